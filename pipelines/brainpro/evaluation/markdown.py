"""`results.md`, laid out so that it also reads well in a terminal."""

from textwrap import fill
from typing import Any

import polars as pl

from brainpro.artifacts import Summary
from brainpro.errors import some
from brainpro.text import escaped, markdown_table

TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "f1_weighted": "Weighted F1",
    "auroc": "AUROC",
    "auc_pr": "AUC-PR",
}
# As in the paper. results.parquet has them all.
SHOWN_FOR_TWO_CLASSES = ("balanced_accuracy", "auroc", "auc_pr")
SHOWN_FOR_MORE = ("balanced_accuracy", "kappa", "f1_weighted")


def results_markdown(
    profile: str, scores: pl.DataFrame, pretraining: Summary, left_out: list[str]
) -> str:
    parts = [f"# Results of the {profile} profile", _pretraining(pretraining)]
    if left_out:
        parts.append(f"Benchmarks left out, for lack of their files: {', '.join(left_out)}.")
    for table in scores.partition_by("benchmark", "protocol", maintain_order=True):
        parts += _section(table)
    parts.append(
        "In brackets: the 95% interval from resampling test subjects, which is too narrow when "
        "they are few.\nAfter ±: the standard deviation over seeds, where there are several."
    )
    return "\n\n".join(parts) + "\n"


def _pretraining(summary: Summary) -> str:
    data = ", ".join(summary["datasets"])
    text = f"Pretrained for {summary['steps']} steps on {summary['windows']} windows of {data}"
    if earlier := summary.get("earlier_datasets"):
        text += f", after {summary['earlier_steps']} steps on {', '.join(earlier)}"
    text += " (simulated)." if summary["simulated"] else "."
    if lacks := summary.get("corpus_lacks"):
        text += f"\nThe corpus is partial. It lacks {escaped(', '.join(lacks))}."
    if zeros := summary["held_out_zero_fill_error"]:
        text += (
            "\nMean squared error on the masked patches of held-out recordings: "
            f"{summary['held_out_masked_error']:.4f}, against {zeros:.4f} for zeros."
        )
    return text


def _section(scores: pl.DataFrame) -> list[str]:
    facts = scores.row(0, named=True)
    heading = f"## {facts['benchmark']}, {facts['protocol']} protocol"
    folds = f" in {facts['folds']} folds" if facts["folds"] > 1 else ""
    people = f"{facts['subjects']} unseen people{folds}"
    if facts["within_subject"]:
        heading += " (within-subject)"
        people = f"{facts['subjects']} people who were also trained on"
    note = f"{facts['windows']} test windows from {people}. Chance is {1 / facts['classes']:.3f}."
    if lost := facts["subjects_lost"]:
        note += (
            f"\nLost, for lack of any usable window: subject {some(map(escaped, lost), most=100)}."
        )
    if facts["recordings_lost"]:
        note += (
            f"\nRecordings set aside: {facts['recordings_lost']}. The dataset's ledger says why."
        )
    if facts["shuffled_labels"]:
        note += " The labels are shuffled, as a control."
    if facts["caveat"]:
        note += "\n" + fill(escaped(" ".join(facts["caveat"].split())), 100)
    if facts["simulated"]:
        heading += " (simulated)"
        note += "\nSimulated data: this checks the wiring and is not a result."

    shown = SHOWN_FOR_TWO_CLASSES if facts["classes"] == 2 else SHOWN_FOR_MORE
    cells = {(row["model"], row["metric"]): _cell(row) for row in scores.iter_rows(named=True)}
    rows = [["Model", *(TITLES[metric] for metric in shown)]]
    for model in scores["model"].unique(maintain_order=True):
        rows.append([model, *(cells[model, metric] for metric in shown)])
    return [heading, note, markdown_table(rows)]


def _cell(row: dict[str, Any]) -> str:
    text = f"{row['value']:.3f}"
    if row["seed_std"] is not None:
        text += f" ± {row['seed_std']:.3f}"
    if row["ci_low"] is not None:
        text += f" [{row['ci_low']:.2f}, {row['ci_high']:.2f}]"
    return text
