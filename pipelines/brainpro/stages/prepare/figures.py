"""Pictures of a dataset's stages, stored so that a run with nothing to do draws nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from brainpro.artifacts import Artifact, BuildSpec, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.config import Plan
from brainpro.datasets.recordings import Recording, read_listing
from brainpro.stages.prepare.dataset_files import DatasetFiles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE = "figure.png"
RECORDINGS_IN_A_SPECTRUM = 4


def electrode_map(workspace: Workspace, montage: Artifact) -> bytes | None:
    """Return a PNG of the dataset's commonest cap on the template."""
    caps = montage.summary["recordings_by_cap"]
    commonest = max(caps, key=caps.get, default="").split()
    mapped = (workspace.open(each.artifact) for each in _in_stable_order(montage))
    example = next((each for each in mapped if each.summary["sites"] == commonest), None)
    if example is None:
        return None

    def draw() -> "Figure":
        from brainpro.report.data import channels_of, mapped_names
        from brainpro.report.scalp import cap_map

        return cap_map(mapped_names(channels_of(example.path)), with_names=True)

    return _picture(workspace, [example.name], draw, simulated=False)


def spectrum(workspace: Workspace, plan: Plan, name: str, filtered: Artifact) -> bytes | None:
    """Return a PNG of a few recordings' spectra before and after filtering."""
    chosen = _in_stable_order(filtered)[:RECORDINGS_IN_A_SPECTRUM]
    if not chosen:
        return None

    def draw() -> "Figure":
        from brainpro.report.filtering import before_and_after, spectra_figure

        dataset = DatasetFiles(workspace, plan, name)
        spectra = [before_and_after(workspace, each, dataset.files(each).open()) for each in chosen]
        return spectra_figure(spectra)

    simulated = plan.datasets[name].simulate is not None
    return _picture(workspace, [each.artifact for each in chosen], draw, simulated)


def _in_stable_order(listed: Artifact) -> list[Recording]:
    """Sort recordings by content, so that a new file seldom changes which are shown."""
    return sorted((e for e in read_listing(listed) if not e.reason), key=lambda each: each.digest)


def _picture(
    workspace: Workspace, of: list[str], draw: Callable[[], "Figure"], simulated: bool
) -> bytes:
    def make(folder: Path) -> Summary:
        from brainpro.report.drawing import rendered, style

        with style():
            (folder / PICTURE).write_bytes(rendered(draw(), simulated, "png", dpi=90))
        return {}

    inputs = {"version": KINDS["figures"].version, "of": of, "simulated": simulated}
    return (workspace.build(BuildSpec("figures", inputs, make)).path / PICTURE).read_bytes()
