"""The model that `pretrained` or `pretraining.start_from` names, and what it has already seen."""

from pathlib import Path

import polars as pl
from safetensors import SafetensorError, safe_open

from brainpro.artifacts import Artifact, Summary, Workspace, describe_file, fingerprint
from brainpro.config import Plan
from brainpro.config.dataset import UNKNOWN_SUBJECT, Dataset
from brainpro.config.files import load
from brainpro.config.training import Imported
from brainpro.errors import BrainProError
from brainpro.models.hub import find_model, is_on_the_hub
from brainpro.models.metadata import DESCRIPTION, WEIGHTS, read_description
from brainpro.store.index import SEEN, read_table
from brainpro.store.seen import SEEN_SCHEMA, as_seen


def earlier_model(workspace: Workspace, plan: Plan, may_download: bool = True) -> Artifact | None:
    """Find the model to start from. Its weights and recordings identify it, wherever it is."""
    profile, places = plan.profile, [Path(plan.project), workspace.home]
    given = profile.pretrained or profile.pretraining.start_from
    if not given or (is_on_the_hub(given, places) and not may_download):
        return None
    try:
        folder = find_model(given, places)
        found = _described(plan, folder, description := read_description(folder))
        _require_same_model(plan, folder, description)
    except BrainProError as error:
        key = "pretrained" if profile.pretrained else "pretraining.start_from"
        raise BrainProError(f"{plan.file('profiles', plan.name)}: {key}: {error}") from None
    return found


def seen_by(earlier: Artifact | None) -> pl.DataFrame:
    """List a model's recordings. An imported one may have seen anyone of its datasets."""
    if earlier and (earlier.path / SEEN).exists():
        table = read_table(earlier.path / SEEN)
        if "origin" not in table.columns:  # from before 0.7.0
            origin = pl.lit(earlier.inputs.get("corpus", earlier.identity))
            table = table.with_columns(
                origin=pl.when(pl.col("recording").is_not_null()).then(origin)
            )
        return as_seen(table)
    datasets = earlier.summary["imported"]["datasets"] if earlier else []
    rows = [{"dataset": name, "subject": UNKNOWN_SUBJECT, "held_out": False} for name in datasets]
    return pl.DataFrame(rows, SEEN_SCHEMA)


def _described(plan: Plan, folder: Path, description: Summary) -> Artifact:
    if description.get("kind") != "pretrained":
        raise BrainProError(f"{folder} is a decoder. Give a pretrained model.")
    stated, usage = plan.profile.pretraining.imported, description.get("usage", {})
    if stated and (folder / SEEN).exists():
        raise BrainProError(f"{folder} lists its recordings. Remove pretraining.imported.")
    if found := own_model(folder):
        return found
    if (folder / SEEN).exists() or not (stated or usage.get("imported")):
        raise BrainProError(
            f"{folder} is not a whole folder from pretraining. Without its manifest and {SEEN}, "
            "nothing shows that it has not seen the people who are tested. For a model from "
            f"elsewhere, with {DESCRIPTION} and {WEIGHTS}, say what is known of its corpus under "
            "pretraining.imported."
        )
    known = [
        each for each in (usage.get("imported") and Imported(**usage["imported"]), stated) if each
    ]
    both = Imported(
        datasets=list(dict.fromkeys(name for each in known for name in each.datasets)),
        note=" ".join(each.note for each in known if each.note),
    )
    for name in both.datasets:  # a misspelt one would guard nothing
        load(Dataset, Path(plan.project), "datasets", name, "pretraining.imported.datasets")
    summary = {
        "identity": fingerprint([describe_file(folder / WEIGHTS)["sha256"], both]),
        "imported": both.model_dump(),
        "trained_branches": list(plan.model.processes),
    }
    return Artifact(folder, folder.name, summary)


def own_model(folder: Path) -> Artifact | None:
    """Return the pretrained model in `folder` if its weights and list of recordings are intact."""
    manifest = Workspace(folder.parent).manifest(folder.name)
    if manifest is None or SEEN not in manifest["files"] or not (folder / SEEN).exists():
        return None
    written = [manifest["files"][name]["sha256"] for name in (WEIGHTS, SEEN)]
    if written != [describe_file(folder / name)["sha256"] for name in (WEIGHTS, SEEN)]:
        return None
    return Artifact(folder, folder.name, manifest["summary"] | {"identity": fingerprint(written)})


def _require_same_model(plan: Plan, folder: Path, description: Summary) -> None:
    try:
        with safe_open(folder / WEIGHTS, "numpy"):
            pass
    except SafetensorError as error:
        raise BrainProError(f"{folder} is damaged, or not wholly fetched: {error}") from None
    wanted = {
        "architecture": plan.model.core_architecture(),
        "processes": plan.model.core_processes(),
    }
    for name, own in wanted.items():
        if fingerprint(description.get(name)) != fingerprint(own):
            raise BrainProError(f"{folder} differs from model {plan.profile.model} in its {name}.")
    if plan.profile.pretrained:
        return
    options = description.get("options", {})
    if options.get("encoders_only"):
        raise BrainProError(f"{folder} has no decoders to pretrain with. Name it as `pretrained`.")
    if (standardise := options.get("standardise", False)) != plan.profile.pretraining.standardise:
        raise BrainProError(
            f"{folder} was trained on other input. Set pretraining.standardise to "
            f"{str(standardise).lower()}."
        )
