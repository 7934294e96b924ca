"""The checks of a dataset's windows. Dagster shows each verdict's docstring with its check."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from brainpro.artifacts import Artifact, Workspace, fingerprint
from brainpro.artifacts.results import ledger_file
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.plan import ALLOW_PARTIAL
from brainpro.datasets.ledger import LEDGER
from brainpro.datasets.ledger_text import losses
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.counts import compare_counts
from brainpro.store.amplitude import amplitudes_of
from brainpro.store.index import read_table
from brainpro.store.integrity import require_whole_shards
from brainpro.store.shards import MICROVOLTS_PER_STEP
from brainpro.text import printable

USUAL_MICROVOLTS = (1, 200)
LEAST_MICROVOLTS = 2 * MICROVOLTS_PER_STEP  # below which rounding is much of what is stored
FAR_FROM_THE_OTHERS = 8

Uses = Mapping[str, Artifact]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str
    blocks: bool = True  # if it fails
    figures: dict[str, Any] = field(default_factory=dict)


def loss_verdict(workspace: Workspace, plan: Plan, name: str, windows: Uses) -> Verdict:
    """Check that no use of the dataset loses more than its `max_loss`."""
    use = max(windows, key=lambda each: windows[each].summary.get("lost_share", 0))
    ledger = read_table(windows[use].path / LEDGER)
    share, most = windows[use].summary["lost_share"], plan.datasets[name].max_loss
    text = f"{share:.1%} of what {use} wanted is lost, and max_loss is {most:.0%}."
    if share > most:
        text += (
            f"{losses(ledger)}\nMend or `exclude` the files, or raise `max_loss` in "
            f"{plan.file('datasets', name)}."
        )
    figures = {
        "lost_share": share,
        "max_loss": most,
        "ledger": ledger_file(workspace, plan.name, name),
    }
    return Verdict(share <= most, text, figures=figures)


def shards_verdict(workspace: Workspace, windows: Uses, reread: bool) -> Verdict:
    """Check that every shard in the index has the checksum that it was written with."""
    try:
        count = sum(require_whole_shards(workspace, each, reread) for each in windows.values())
    except BrainProError as error:
        return Verdict(False, printable(str(error)))
    return Verdict(
        True, f"All {count:,} arrays are as they were written.", figures={"arrays": count}
    )


def amplitude_verdict(workspace: Workspace, plan: Plan, name: str, windows: Uses) -> Verdict:
    """Check that the windows are about as large as scalp EEG, and no recording is far off."""
    doubts, figures, is_lost = [], {}, False
    for use, artifact in windows.items():
        sizes = amplitudes_of(workspace, artifact, f"{name}-{fingerprint([plan.name, use])}")
        typical = figures[f"{use}: typical µV"] = median(sizes.values())
        if not USUAL_MICROVOLTS[0] <= typical <= USUAL_MICROVOLTS[1]:
            low, high = USUAL_MICROVOLTS
            doubts.append(f"The windows for {use} have {typical:.3g} µV, and EEG {low} to {high}.")
        if typical < LEAST_MICROVOLTS:
            is_lost = True
            doubts.append(f"Stored in steps of {MICROVOLTS_PER_STEP} µV, little of them is left.")
        far = [
            f"{recording} has {size:.3g}"
            for recording, size in sizes.items()
            if max(size, typical) > FAR_FROM_THE_OTHERS * min(size, typical)
        ]
        if far:
            doubts.append(
                f"For {use} most recordings have {typical:.3g} µV, but {abbreviate(far, most=5)}."
            )
    if doubts:
        doubts.append(f"Check the filter, and `unit` and `scale` in {plan.file('datasets', name)}.")
    text = "\n  ".join(map(printable, doubts)) or "The windows are as large as scalp EEG."
    return Verdict(not doubts, text, is_lost, figures)


def counts_verdict(plan: Plan, name: str, windows: Uses) -> Verdict:
    """Check that each protocol has the windows, recordings and people that are declared."""
    differences = {
        f"{protocol}: {each}": each.is_confirmed
        for protocol, use in plan.uses(name).items()
        for each in compare_counts(plan.benchmarks[name], protocol, for_use(windows, use))
    }
    text = f"{name} has the expected counts."
    if differences:
        text = "\n  ".join([f"{name} does not have the expected counts.", *differences])
    if blocks := any(differences.values()) and not plan.profile.allow_partial:
        text += f"\nThe ledger says what was dropped. {ALLOW_PARTIAL}"
    return Verdict(not differences, text, blocks)


def check_name(kind: str, benchmark: str) -> str:
    return f"{kind}_{benchmark.replace('_', '__').replace('-', '_')}"


def dataset_checks(workspace: Workspace, plan: Plan, name: str) -> dict[str, partial[Verdict]]:
    """Return the checks of a dataset by name. Each is called with its windows."""
    counted = [
        key
        for key, each in plan.benchmarks.items()
        if each.dataset == name and any(protocol.expect for protocol in each.protocols.values())
    ]
    return {
        "little_is_lost": partial(loss_verdict, workspace, plan, name),
        "amplitude_is_plausible": partial(amplitude_verdict, workspace, plan, name),
        **{check_name("counts_of", each): partial(counts_verdict, plan, each) for each in counted},
    }


def require_passed(workspace: Workspace, plan: Plan, name: str, windows: Uses) -> None:
    """Raise if the dataset's windows fail a blocking check."""
    for check, judge in dataset_checks(workspace, plan, name).items():
        if (verdict := judge(windows)).blocks and not verdict.passed:
            raise BrainProError(f"windows/{name} fails its check {check}. {verdict.text}")
