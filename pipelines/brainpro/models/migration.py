"""The metadata of a model from before 0.6.0, which only its workspace's manifests record."""

from pathlib import Path

from brainpro.artifacts import Workspace
from brainpro.artifacts.inventory import inventory_of, windows_by_identity
from brainpro.config.preprocessing import SignalSettings
from brainpro.config.reading import AUTO
from brainpro.errors import BrainProError
from brainpro.models.metadata import ModelMetadata
from brainpro.store.integrity import shards_of, sites_in


def recovered_usage(folder: Path, is_decoder: bool) -> ModelMetadata:
    try:
        workspace = Workspace(folder.parents[1 + is_decoder])
        inventory = inventory_of(workspace)
        model = inventory[folder.relative_to(workspace.home).as_posix()]
        if is_decoder:
            indexed = windows_by_identity(inventory)[model.inputs["windows"]].artifact
        else:
            indexed = inventory[model.inputs["corpus"]].artifact
        cuts = [inventory[name].inputs for name in shards_of(indexed)]
        filtering, summary = inventory[cuts[0]["filtered"]].inputs, model.artifact.summary
    except (KeyError, IndexError):
        raise BrainProError(
            f"{folder} does not say how its input was prepared. A model from before 0.6.0 must lie "
            "where its run put it, beside its windows. Or run its profile again, for a decoder."
        ) from None
    settings = {
        key: value for key, value in filtering.items() if key in SignalSettings.model_fields
    }
    return ModelMetadata(
        sites=sites_in(workspace, indexed),
        preprocessing=SignalSettings(**settings, windows=cuts[0]["windows"]),
        mains=filtering["mains"] if is_decoder else AUTO,
        events=sorted({e for cut in cuts for events in cut["classes"].values() for e in events}),
        classes=summary.get("classes", []),
        branches=summary.get("trained_branches", []),
    )
