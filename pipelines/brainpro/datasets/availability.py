"""Whether a dataset's files are there, and what it would take to get them. Nothing is contacted."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.dataset import Dataset
from brainpro.config.paths import ARCHIVE_ENDINGS, ending_of, stem_of
from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.completeness import is_wanted, missing_recordings
from brainpro.datasets.downloads import Remote
from brainpro.datasets.layout import Layout, layout_of, tables_of
from brainpro.datasets.places import folder_of, is_fetched
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError, abbreviate

State = Literal["ready", "not downloaded", "partly downloaded", "incomplete", "missing"]


@dataclass(frozen=True)
class Availability:
    state: State
    folder: Path | None = None
    files_to_fetch: int | None = 0  # None until the host has been asked
    bytes_to_fetch: int | None = 0  # None if nothing tells
    lacks: list[str] = field(default_factory=list)  # of the publisher's release
    advice: str = ""  # where files must be supplied
    not_in_mirror: list[str] = field(default_factory=list)  # if that is a folder
    listed: Folder | None = None  # its files, if all that tells its recordings apart is at hand


def availability(
    workspace: Workspace,
    project: Path,
    name: str,
    dataset: Dataset,
    cuts: Collection[WindowSelection] = (),
) -> Availability:
    """Return the state of the files that `cuts` select, or else of the whole dataset."""
    if dataset.simulate:
        return Availability("ready")
    root = folder_of(workspace, project, name, dataset)
    if is_fetched(workspace, name, dataset):
        return _of_download(Remote(workspace, project, dataset), cuts)
    if not dataset.expect and root.is_dir():
        return Availability("ready", root)
    folder = Folder(root, walk(root) if root.is_dir() else [])
    layout = layout_of(dataset, folder) if folder.paths else Layout(dataset, folder)
    if not layout.fields:
        return Availability("missing", root, advice=_how_to_supply(layout))
    if lacks := [each.name for each in missing_recordings(layout, cuts)]:
        return Availability("incomplete", root, lacks=lacks, advice=_how_to_supply(layout))
    return Availability("ready", root, listed=folder)


def availability_in(workspace: Workspace, plan: Plan, name: str) -> Availability:
    cuts = plan.cuts(name).values()
    try:
        return availability(workspace, Path(plan.project), name, plan.datasets[name], cuts)
    except BrainProError as error:
        raise BrainProError(f"{plan.file('datasets', name)}: {error}") from None


def with_what_is_there(workspace: Workspace, plan: Plan) -> Plan:
    """Return the plan, without its wholly missing datasets if it has `allow_partial`."""
    if not plan.profile.allow_partial:
        return plan
    absent = []
    for name in plan.datasets:
        with suppress(BrainProError):  # said by the dataset's own stage, which stops no other
            if availability_in(workspace, plan, name).state == "missing":
                absent.append(name)
    return plan.without(absent) if absent else plan


def _how_to_supply(layout: Layout) -> str:
    dataset, folder = layout.dataset, layout.folder
    if not (dataset.access or dataset.expect):
        return f"The folder {folder.root} does not exist."
    lines = [dataset.apply] if dataset.apply else []
    lines.append(f"Put the files in {folder.root}, or make that a link to your copy.")
    content = "the top of the BIDS tree" if dataset.is_bids else abbreviate(dataset.files, " or ")
    lines.append(f"It must hold {content}.")
    if dataset.download:
        lines.append("Without that folder, the dataset is downloaded.")
    if archives := [path for path in folder.paths if ending_of(path) in ARCHIVE_ENDINGS]:
        lines.append(f"Unpack {abbreviate(archives, most=3)}, which will not be done for you.")
    elif folder.paths and not layout.fields:
        lines.append(f"Found instead: {abbreviate(folder.paths, most=3)}.")
    return "\n".join(lines)


def _of_download(remote: Remote, cuts: Collection[WindowSelection]) -> Availability:
    dataset, lacks, perhaps = remote.dataset, [], list[str]()
    if not remote.list_offline():
        grid = dataset.expect.combinations() if dataset.expect else [{}]
        share = sum(is_wanted(fields, cuts) for fields in grid) / len(grid)
        size = round(1e9 * dataset.gigabytes * share) if dataset.gigabytes else None
        unlisted = remote.not_in_mirror([])
        return Availability("not downloaded", remote.root, None, size, not_in_mirror=unlisted)
    if remote.settings.archives:
        wanted = remote.archives(cuts)
        is_unpacked = all((remote.root / stem_of(each)).is_dir() for each in wanted)
        layout = layout_of(dataset, remote.unpacked(wanted)) if is_unpacked else None
    else:
        layout = layout_of(dataset, remote.listed())
        wanted, perhaps = _files_for(cuts, layout)
    listed = None
    if layout:
        lacks = [each.name for each in missing_recordings(layout, cuts)]
        if all((remote.root / table).is_file() for table in tables_of(dataset, layout.folder)):
            listed = layout.folder
    absent = {path for path in (*wanted, *perhaps) if not (remote.root / path).is_file()}
    state: State = "not downloaded" if absent >= {*wanted, *perhaps} else "partly downloaded"
    advice = f"It is not among the files of {remote.workspace.mirror or remote.settings.url}."
    return Availability(
        "incomplete" if lacks else state if absent or not wanted else "ready",
        remote.root,
        files_to_fetch=len(absent),
        bytes_to_fetch=remote.size_of(absent),
        lacks=lacks,
        advice=advice if lacks else "",
        not_in_mirror=remote.not_in_mirror(sorted(absent & {*wanted})),
        listed=listed,
    )


def _files_for(cuts: Collection[WindowSelection], layout: Layout) -> tuple[list[str], list[str]]:
    """Return the files that will be read, and those of which only a table can tell."""
    wanted, perhaps = [], []
    for path, fields in layout.fields.items():
        if not cuts or any(cut.uses(fields) for cut in cuts):
            wanted += layout.files_of(path)
        elif any(cut.may_select(fields) and cut.lacks(fields) for cut in cuts):
            perhaps += layout.files_of(path)
    return wanted, perhaps
