"""What `workspace.yaml` loads: the graph of the profile in `BRAINPRO_PROFILE`."""

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro_assets.graph import build_definitions

defs = build_definitions(Workspace.from_environment(), load_plan(whole_project=True))
