"""What can be built is in the inventory, from which `clean` and `models` work."""

import pytest

from brainpro.artifacts import BuildSpec, Workspace
from brainpro.artifacts.inventory import inventory_of
from brainpro.artifacts.kinds import KINDS


def test_every_declared_kind_is_found_and_only_simulated_files_are_not(tmp_path):
    workspace = Workspace(tmp_path)
    folders = [f"{name}/{each}" for name, kind in KINDS.items() for each in kind.folders]
    specs = [BuildSpec(each.replace("*", "lab").rstrip("/"), {}, lambda _: {}) for each in folders]
    built = {workspace.build(each).name for each in specs}
    found = inventory_of(workspace)
    assert [name.rpartition("/")[0] for name in built - found.keys()] == ["simulated/lab"]
    models = {each.kind for each in found.values() if each.is_model}
    assert {"pretrained", "finetuned", "decoders", "riemann"} <= models
    assert not models & {"windows", "chance", "predictions"}


@pytest.mark.parametrize("folder", ["novel", "corpus/lab", "finetuned", "raw/lab/recordings"])
def test_what_the_inventory_would_miss_cannot_be_built(tmp_path, folder):
    with pytest.raises(ValueError, match="not declared"):
        Workspace(tmp_path).build(BuildSpec(folder, {}, lambda _: {}))
    assert not [*tmp_path.iterdir()]
