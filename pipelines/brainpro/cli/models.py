"""`brainpro models`: the stored models, or those that have seen a person."""

import json
from typing import Any

import click

from brainpro.artifacts import Workspace
from brainpro.artifacts.history import history_of
from brainpro.artifacts.inventory import Item, inventory_of
from brainpro.artifacts.latest import all_notes
from brainpro.cli.options import json_option
from brainpro.errors import BrainProError, abbreviate
from brainpro.text import plain_table, size_in_words


@click.command("models")
@click.option("--all", "every_kind", is_flag=True, help="Also fine-tuned models and baselines.")
@click.option("--subject", help="Only the models, of every kind, that have seen this person.")
@click.option("--dataset", help="The dataset that the person's id is of. Default: any.")
@json_option
def command(every_kind: bool, subject: str | None, dataset: str | None, as_json: bool) -> None:
    """List the pretrained models that are stored, oldest first."""
    if dataset and not subject:
        raise click.UsageError("--dataset says whose id --subject is. Give that too.")
    workspace = Workspace.from_environment()
    entries = models(workspace, every_kind, subject, dataset and dataset.lower())
    none = f"No model in {workspace.home}{f' has seen {subject}' if subject else ''}."
    text = _as_table(entries) if entries else none
    click.echo(json.dumps(entries, indent=1) if as_json else text)


def models(
    workspace: Workspace, every_kind: bool, subject: str | None, dataset: str | None
) -> list[dict[str, Any]]:
    """Describe the stored models, oldest first."""
    from brainpro.evaluation.exposure import Person

    items, notes = inventory_of(workspace), all_notes(workspace)
    found = [each for each in items.values() if each.is_model]
    if not (every_kind or subject):
        found = [each for each in found if each.kind == "pretrained"]
    histories = {name: [each.model for each in history_of(workspace, name)] for name in notes}

    def entry(model: Item) -> dict[str, Any]:
        current = [k for k, v in notes.items() if model.name in (n.artifact for n in v.values())]
        summary = model.artifact.summary
        return {
            "name": model.name,
            "made": model.made.astimezone().isoformat(timespec="seconds"),
            "bytes": model.size(),
            "profiles": sorted({*current, *(k for k, v in histories.items() if model.name in v)}),
            "current_in": current,
            "corpus": model.inputs.get("corpus"),
            "datasets": summary.get("datasets", []),
            "windows": summary.get("windows", summary.get("train")),
        }

    entries = [entry(each) for each in sorted(found, key=lambda each: each.made)]
    if subject is None:
        return entries
    _require_known(items, dataset)
    person = Person(items, subject, dataset)
    return [e | {"saw": person.seen_by(e["name"])} for e in entries if person.seen_by(e["name"])]


def _require_known(items: dict[str, Item], dataset: str | None) -> None:
    """Refuse an unknown dataset, or a misspelt name would show that no model saw the person."""
    known = {each.name.split("/")[1] for each in items.values() if each.kind == "windows"}
    for summary in (e.artifact.summary for e in items.values() if e.kind == "pretrained"):
        known |= {*summary.get("datasets", []), *summary.get("earlier_datasets", [])}
        known |= {*(summary.get("imported") or {}).get("datasets", [])}
    if dataset and dataset not in known:
        raise BrainProError(
            f"Nothing here is of dataset {dataset}. There are: {abbreviate(sorted(known))}."
        )


def _as_table(entries: list[dict[str, Any]]) -> str:
    def about(entry: dict[str, Any]) -> list[str]:
        if "saw" in entry:
            return ["; ".join(entry["saw"])]
        current = entry["current_in"]
        profiles = [f"{each} (current)" if each in current else each for each in entry["profiles"]]
        windows = "" if entry["windows"] is None else f"{entry['windows']:,}"
        corpus = abbreviate(entry["datasets"], most=4)
        return [size_in_words(entry["bytes"]), windows, corpus, abbreviate(profiles)]

    header = ["How"] if "saw" in entries[0] else ["Size", "Windows", "Corpus", "Profile"]
    rows = [[e["name"], e["made"][:16].replace("T", " "), *about(e)] for e in entries]
    return plain_table([["Model", "Made", *header], *rows])
