"""The settings that made the results, read from manifests since the profile may have changed.

The report is for sending, so no folder, file or account is among them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from brainpro.artifacts import Artifact, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.profile import BRAINPRO, SCRATCH
from brainpro.models.metadata import WEIGHTS, read_description
from brainpro.report.upstream import Upstream, inputs_of, preparations

OTHER_SETTINGS = (
    "The profile has other settings now than those that made these results, which are listed at "
    "the end."
)
_OF_READING = ("headset", "cap", "unit", "scale")
_OF_FILTERING = ("filter", "mains", "average_reference", "ica_eog", "keep_faults")
_OF_A_ROW = ("factory", "arguments", "standardise", "mirrored")


def settings_behind(workspace: Workspace, upstream: Upstream) -> Summary:
    """Return the settings under the report's headings."""
    model, benchmarks = upstream.pretrained_model, _benchmarks(workspace, upstream)
    sections = {
        "pretraining": _pretraining(upstream),
        "model": _model(model, benchmarks),
        "benchmarks": benchmarks,
        "datasets": {
            dataset: {use: _preparation(workspace, each) for use, each in uses.items()}
            for dataset, uses in upstream.windows.items()
        },
    }
    return {heading: values for heading, values in sections.items() if values}


def about_profile(workspace: Workspace, plan: Plan, upstream: Upstream) -> str:
    """Name the profile's model and recipe, if they are what was trained."""
    profile, benchmarks = plan.profile, _benchmarks(workspace, upstream)
    pairs: list[tuple[Summary, Summary]] = []
    if trained := _model(upstream.pretrained_model, benchmarks):
        pairs.append((trained["architecture"], vars(plan.model.core_architecture())))
    if recipe := upstream.pretrained_model.inputs.get("recipe"):
        pairs.append((recipe, profile.pretraining.in_use()))
    for name in benchmarks.keys() & plan.benchmarks.keys():
        for row in plan.rows(name):
            stored = benchmarks[name]["rows"].get(row.model, {}).get("finetuning")
            if stored and row.recipe:
                pairs.append((stored, row.recipe.in_use() | {"spectral": row.kind == "combined"}))
    if any(_compared(then) != _compared(now) for then, now in pairs):
        return OTHER_SETTINGS
    model = profile.model if {BRAINPRO, SCRATCH} & {*profile.table_rows} else profile.decoder_row
    return f"{profile.description} Model {model or profile.model}, {profile.recipe} recipe.".strip()


def _compared(settings: Summary) -> Summary:
    """Keep the settings that compare. A manifest names an earlier model by identity, not folder."""
    earlier = ("start_from", "imported")
    return {key: each for key, each in settings.items() if each is not None and key not in earlier}


def _among(values: Mapping[str, Any], keys: tuple[str, ...]) -> Summary:
    return {key: values[key] for key in keys if key in values}


def _pretraining(upstream: Upstream) -> Summary:
    inputs, corpus = upstream.pretrained_model.inputs, upstream.corpus
    if not corpus:
        return {"pretrained": inputs["given"]} if inputs.get("given") else {}
    weights = {name: inputs["weights"].get(name, 1) for name in corpus.summary["by_dataset"]}
    return {
        "corpus": {name: {"weight": weight} for name, weight in weights.items()},
        "held_out": corpus.inputs["held_out"],
        "start_from": inputs["start"],
        **inputs["recipe"],
    }


def _model(pretrained: Artifact, benchmarks: Summary) -> Summary:
    if (pretrained.path / WEIGHTS).exists():
        return _among(read_description(pretrained.path), ("architecture", "processes"))
    rows = (each["rows"].get(SCRATCH, {}) for each in benchmarks.values())
    return next((_among(row, ("architecture",)) for row in rows if "architecture" in row), {})


def _benchmarks(workspace: Workspace, upstream: Upstream) -> Summary:
    predictions = map(workspace.open, upstream.tables.inputs["predictions"])
    return {each.summary["benchmark"]: _benchmark(workspace, each) for each in predictions}


def _benchmark(workspace: Workspace, predictions: Artifact) -> Summary:
    tables, inputs = predictions.summary["tables"], predictions.inputs
    pretraining = inputs_of(workspace, inputs["pretrained"]).get("recipe", {})
    seeds = {row["model"]: row["seeds"] for table in tables for row in table["rows"]}
    rows: Summary = {}
    splits: dict[str, dict[int, Summary]] = defaultdict(dict)
    for place in inputs["runs"]:
        model, folds = place["model"], splits[place["protocol"]]
        if model not in rows:
            rows[model] = dict(_row(workspace, place["run"], seeds[model], pretraining))
        if place["fold"] not in folds:
            fold = inputs_of(workspace, place["run"]).get("fold", {})
            folds[place["fold"]] = {role: len(members) for role, members in fold.items()}
    return {
        "classes": tables[0]["classes"],
        "shuffle_labels": tables[0]["shuffled_labels"],
        "protocols": {name: [each[n] for n in sorted(each)] for name, each in splits.items()},
        "rows": rows,
    }


def _row(
    workspace: Workspace, run: str, seeds: list[int], pretraining: Summary
) -> Iterator[tuple[str, Any]]:
    inputs = inputs_of(workspace, run)
    if has_head := "from" in inputs and "level" not in inputs:
        inputs = inputs_of(workspace, inputs["from"][0])
    yield from ((key, value) for key, value in _among(inputs, _OF_A_ROW).items() if value)
    if "recipe" in inputs:
        yield "finetuning", inputs["recipe"] | {"seeds": seeds, "spectral": has_head}
    if isinstance(start := inputs.get("start"), dict):
        yield "architecture", start
    elif start:  # where it is an ablated model, how that differs
        own = inputs_of(workspace, f"pretrained/{start}").get("recipe", {})
        if other := {key: value for key, value in own.items() if value != pretraining.get(key)}:
            yield "pretraining", other


def _preparation(workspace: Workspace, windows: Artifact) -> Summary:
    """Return how windows were prepared, with all values of a setting where recordings differ."""
    found: dict[str, list[Any]] = defaultdict(list)
    for cut, filtered in preparations(workspace, windows):
        reading = inputs_of(workspace, filtered.get("montage")).get("reading", {})
        own = _among(reading, _OF_READING) | _among(filtered, _OF_FILTERING)
        for key, value in (own | _among(cut, ("windows", "detrend"))).items():
            if value not in found[key]:
                found[key].append(value)
    settings = {key: values[0] if len(values) == 1 else values for key, values in found.items()}
    selection = windows.inputs.get("selection", {})
    return settings | selection | {"process": [*windows.summary["by_process"]]}
