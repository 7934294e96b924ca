"""The model that `pretraining.start_from` names, and what it has already seen."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
from safetensors import SafetensorError, safe_open

from brainpro.artifacts import (
    MANIFEST,
    Artifact,
    Workspace,
    describe_file,
    fingerprint,
    require_readable,
)
from brainpro.config import Plan
from brainpro.config.dataset import UNKNOWN_SUBJECT, Dataset
from brainpro.config.files import load
from brainpro.config.recipes import Imported
from brainpro.errors import BrainProError
from brainpro.store.index import SEEN, read_table

WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"
SEEN_SCHEMA = pl.Schema(
    dict.fromkeys(["dataset", "recording", "subject", "samples_digest"], pl.String())
    | {"held_out": pl.Boolean()}
)


def earlier_model(workspace: Workspace, plan: Plan) -> Artifact | None:
    """Its identity is that of its weights and recordings, wherever the folder is moved."""
    recipe = plan.profile.pretraining
    if not (given := recipe.start_from):
        return None
    key = f"{plan.file('profiles', plan.name)}: pretraining.start_from"
    places = [base / Path(given).expanduser() for base in (Path(plan.project), workspace.home)]
    folder = next((place.resolve() for place in places if place.is_dir()), None)
    if folder is None:
        raise BrainProError(
            f"{key}: there is no folder {given} in {plan.project} or {workspace.home}."
        )
    is_ours = (folder / SEEN).exists()
    if recipe.imported and is_ours:
        raise BrainProError(f"{key}: {folder} lists its recordings. Remove pretraining.imported.")
    found = _imported(plan, folder, recipe.imported) if recipe.imported else _own(folder)
    if found is None:
        raise BrainProError(
            f"{key}: {folder} is not a whole folder from pretraining. Without its manifest and "
            f"{SEEN}, nothing shows that it has not seen the people who are tested. For a model "
            f"from elsewhere, with {DESCRIPTION} and {WEIGHTS}, say what is known of its corpus "
            "under pretraining.imported."
        )
    _require_same_model(plan, folder, key)
    return found


def seen_by(earlier: Artifact | None) -> pl.DataFrame:
    """Its recordings. Of a dataset that an imported model saw, it may have seen anyone."""
    if earlier and (earlier.path / SEEN).exists():
        return read_table(earlier.path / SEEN).select(SEEN_SCHEMA.names())
    datasets = earlier.summary["imported"]["datasets"] if earlier else []
    rows = [(name, None, UNKNOWN_SUBJECT, None, False) for name in datasets]
    return pl.DataFrame(rows, SEEN_SCHEMA, orient="row")


def _own(folder: Path) -> Artifact | None:
    found = Workspace(folder.parent).find(folder.name)
    if found is None or not (folder / SEEN).is_file():
        return None
    files = json.loads((folder / MANIFEST).read_bytes())["files"]
    identity = fingerprint([files[name]["sha256"] for name in (WEIGHTS, SEEN)])
    return replace(found, summary=found.summary | {"identity": identity})


def _imported(plan: Plan, folder: Path, known: Imported) -> Artifact | None:
    if not all((folder / name).is_file() for name in (WEIGHTS, DESCRIPTION)):
        return None
    key = f"{plan.file('profiles', plan.name)}: pretraining.imported.datasets"
    for name in known.datasets:  # a misspelt one would guard nothing
        load(Dataset, Path(plan.project), "datasets", name, key)
    summary = {
        "identity": fingerprint([describe_file(folder / WEIGHTS)["sha256"], known]),
        "imported": known.model_dump(),
        "trained_branches": list(plan.model.processes),
    }
    return Artifact(folder, folder.name, summary)


def _require_same_model(plan: Plan, folder: Path, key: str) -> None:
    try:
        described = dict(json.loads((folder / DESCRIPTION).read_bytes()))
        with safe_open(folder / WEIGHTS, "numpy"):
            pass
        require_readable(folder, described.get("format_version", 0))
    except (ValueError, TypeError, SafetensorError) as error:
        raise BrainProError(f"{key}: {folder} is damaged, or not wholly fetched: {error}") from None
    wanted = {
        "architecture": plan.model.core_architecture(),
        "processes": plan.model.core_processes(),
    }
    for name, own in wanted.items():
        if fingerprint(described.get(name)) != fingerprint(own):
            raise BrainProError(
                f"{key}: {folder} differs from model {plan.profile.model} in its {name}."
            )
    standardise = described.get("options", {}).get("standardise", False)
    if standardise != plan.profile.pretraining.standardise:
        raise BrainProError(
            f"{key}: {folder} was trained on other input. Set pretraining.standardise to "
            f"{str(standardise).lower()}."
        )
