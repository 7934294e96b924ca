"""This machine's speed, and what a profile would cost on it."""

from collections.abc import Iterator, Mapping
from typing import Any

from brainpro.artifacts import Workspace
from brainpro.bench import workload
from brainpro.bench.steps import GB_PER_WINDOW, GFLOP_PER_WINDOW, Case, Timer, machine_speed
from brainpro.bench.workload import Workload
from brainpro.config import Plan
from brainpro.config.profile import COMPACT
from brainpro.errors import abbreviate
from brainpro.text import duration_in_words, plain_table
from brainpro.training.device import choose_device
from brainpro.training.distributed import Ranks
from brainpro.training.finetune import head_of
from brainpro.training.steps import Stepper
from brainpro_core import SITES

ROUNDS = 3
_RATES = {"pretrain": "Pretraining", "finetune": "Fine-tuning", "inference": "Inference"}


def measure_costs(workspace: Workspace, plan: Plan) -> dict[str, Any]:
    launcher = plan.profile.launcher.on_this_machine()
    timer = Timer(Stepper(Ranks(choose_device(launcher.gpus and 1)), fast=launcher.compile))
    speed = machine_speed(timer)
    costs = [_pretraining(workspace, plan, timer)] if plan.pretrains else []
    for name in plan.benchmarks:
        rows = [row for row in plan.rows(name) if row.kind == "brainpro" and not row.is_compact]
        if runs := sum(len(row.seeds) for row in rows):
            costs += _benchmark(workspace, plan, timer, name, runs)
    return speed | {"profile": plan.name, "model": plan.profile.model, "costs": costs}


def _pretraining(workspace: Workspace, plan: Plan, timer: Timer) -> dict[str, Any]:
    recipe, corpus = plan.profile.pretraining, plan.profile.corpus
    parts = {each: workload.of_corpus_dataset(workspace, plan, each) for each in corpus}
    size = min(timer.batch_size, recipe.batch_size)
    samples = plan.profile.preprocessing.windows.samples
    electrodes = min(_electrodes(parts), recipe.electrodes or len(SITES))
    case = Case(plan.model.core_architecture(), [electrodes] * size, samples)
    (seconds,) = timer.seconds([timer.pretraining(case)], ROUNDS)
    return _cost("pretraining", parts, (1 + len(plan.ablations)) * recipe.epochs, seconds / size, 0)


def _benchmark(
    workspace: Workspace, plan: Plan, timer: Timer, name: str, runs: int
) -> Iterator[dict[str, Any]]:
    benchmark = plan.benchmarks[name]
    recipe, head = benchmark.finetuning, head_of(benchmark)
    parts = {
        each: workload.of_protocol(workspace, plan, name, each) for each in benchmark.protocols
    }
    size = min(timer.batch_size, recipe.batch_size)
    case = Case(plan.model.core_architecture(), [_electrodes(parts)] * size, head.n_times)
    train, infer = timer.seconds(timer.finetuning_and_inference(case, head), ROUNDS)
    folds = sum(each.folds or 1 for each in benchmark.protocols.values())
    _, epochs = recipe.epochs_for(sum(part.train for part in parts.values() if part) // folds or 1)
    yield _cost(name, parts, runs * epochs, train / size, infer / size)
    if (protocol := plan.decoder_protocol(name)) and plan.profile.decoder_row != COMPACT:
        parts = {protocol: workload.of_decoder(workspace, plan, name, protocol)}
        yield _cost(f"{name} decoder", parts, epochs, train / size, 0)


def _electrodes(parts: Mapping[str, Workload | None]) -> int:
    known = [part for part in parts.values() if part]
    total = sum(part.train for part in known)
    weighted = sum(part.train * part.electrodes for part in known)
    return round(weighted / total) if total else len(SITES)


def _cost(
    what: str, parts: Mapping[str, Workload | None], epochs: int, train: float, infer: float
) -> dict[str, Any]:
    """Add up the cost of some work. `train` and `infer` are in seconds for each window."""
    known = [part for part in parts.values() if part]
    seconds = epochs * sum(part.train * train + part.validation * infer for part in known)
    return {
        "what": what,
        "windows_per_s": 1 / train,
        "windows": epochs * sum(part.train for part in known) if known else None,
        "seconds": seconds if known else None,
        "prepared": bool(known) and all(part.prepared for part in known),
        "not_counted": [name for name, part in parts.items() if not part],
    }


def _against_ceiling(facts: Mapping[str, Any]) -> str:
    if "share_of_bandwidth" in facts:
        share, rate = facts["share_of_bandwidth"], facts["memory_gb_per_s"]
        return (
            f"At {GB_PER_WINDOW} GB a window, pretraining reaches {share:.0%} of its memory "
            f"bandwidth of {rate:,.0f} GB/s."
        )
    return (
        f"At {GFLOP_PER_WINDOW} GFLOP a window, pretraining reaches {facts['share_of_matmul']:.0%} "
        f"of its float32 matrix-multiply rate of {facts['matmul_gflops']:,.0f} GFLOP/s."
    )


def as_text(facts: Mapping[str, Any]) -> str:
    rates = [
        [f"  {label}", f"{facts[f'{key}_windows_per_s']:,.1f} windows a second"]
        for key, label in _RATES.items()
    ]
    rows = [["", "Windows a second", "Windows", "Time", ""]]
    for cost in facts["costs"]:
        amount = ["unknown", "unknown", ""]
        if cost["windows"] is not None:
            notes = [] if cost["prepared"] else ["estimated"]
            if cost["not_counted"]:
                notes.append(f"without {abbreviate(cost['not_counted'], most=3)}")
            amount = [f"{cost['windows']:,}", duration_in_words(cost["seconds"]), ", ".join(notes)]
        rows.append([cost["what"], f"{cost['windows_per_s']:,.1f}", *amount])
    if counted := [cost["seconds"] for cost in facts["costs"] if cost["seconds"]]:
        title = "total counted" if any(cost["not_counted"] for cost in facts["costs"]) else "total"
        rows.append([title, "", "", duration_in_words(sum(counted)), ""])
    lines = [
        f"The base model on 60-channel, 10 s windows, on {facts['device']}:",
        plain_table(rates),
        _against_ceiling(facts),
        "",
        f"Profile {facts['profile']} (model {facts['model']}), one run at a time on that device:",
        plain_table(rows),
    ]
    if not all(cost["prepared"] and not cost["not_counted"] for cost in facts["costs"]):
        lines.append(
            "Until the data is prepared, sizes are unknown, or estimated from published ones at "
            "60 electrodes. For the true ones, run "
            f"`brainpro run prepare --profile {facts['profile']}`."
        )
    return "\n".join(lines)
