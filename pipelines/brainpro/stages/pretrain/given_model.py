"""The stage that stands in for pretraining where a profile has no corpus."""

import shutil
from pathlib import Path

from brainpro.artifacts import CARD, Artifact, BuildSpec, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.config import Plan
from brainpro.models.metadata import DESCRIPTION, WEIGHTS, read_description
from brainpro.stages.pretrain.pretrained_model import CURVES
from brainpro.stages.pretrain.start_from import earlier_model, seen_by
from brainpro.store.index import HISTORY, SEEN, write_table

NO_MODEL = "unpretrained"


def given_model(workspace: Workspace, plan: Plan) -> Artifact:
    """Store a copy of the profile's `pretrained` model, or a record that nothing was seen."""
    given = earlier_model(workspace, plan) if plan.profile.pretrained else None

    def make(folder: Path) -> Summary:
        write_table(folder / SEEN, seen_by(given))
        if given is None:
            return {"trained_branches": []}
        for name in (WEIGHTS, DESCRIPTION, CARD, HISTORY, CURVES):
            if (given.path / name).exists():
                shutil.copyfile(given.path / name, folder / name)
        standardise = read_description(folder).get("options", {}).get("standardise", False)
        facts = {key: value for key, value in given.summary.items() if key != "identity"}
        return {"simulated": False, **facts, "standardise": standardise}

    inputs = {"version": KINDS[NO_MODEL].version, "given": given and given.identity}
    return workspace.build(BuildSpec("pretrained" if given else NO_MODEL, inputs, make))
