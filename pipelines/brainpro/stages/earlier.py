"""The model that `pretraining.start_from` names, and what it has already seen."""

import json
from dataclasses import replace
from pathlib import Path

from brainpro.artifacts import MANIFEST, Artifact, Workspace, fingerprint
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.store.index import SEEN

WEIGHTS = "model.safetensors"


def earlier_model(workspace: Workspace, plan: Plan) -> Artifact | None:
    """Its identity is that of its weights and recordings, wherever the folder is moved."""
    if not (given := plan.profile.pretraining.start_from):
        return None
    key = f"{plan.file('profiles', plan.name)}: pretraining.start_from"
    places = [base / Path(given).expanduser() for base in (Path(plan.project), workspace.home)]
    folder = next((place.resolve() for place in places if place.is_dir()), None)
    if folder is None:
        raise BrainProError(
            f"{key}: there is no folder {given} in {plan.project} or {workspace.home}."
        )
    found = Workspace(folder.parent).find(folder.name)
    if found is None or not (folder / SEEN).is_file():
        raise BrainProError(
            f"{key}: {folder} is not a whole folder from pretraining. Without its manifest and "
            f"{SEEN}, nothing shows that it has not seen the people who are tested."
        )
    manifest = json.loads((folder / MANIFEST).read_bytes())
    wanted = {
        "architecture": plan.model.core_architecture(),
        "processes": plan.model.core_processes(),
    }
    for name, own in wanted.items():
        if fingerprint(manifest["inputs"][name]) != fingerprint(own):
            raise BrainProError(
                f"{key}: {folder} differs from model {plan.profile.model} in its {name}."
            )
    identity = fingerprint([manifest["files"][name]["sha256"] for name in (WEIGHTS, SEEN)])
    return replace(found, summary=found.summary | {"identity": identity})
