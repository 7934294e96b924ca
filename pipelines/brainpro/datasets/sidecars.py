"""Which files of a folder are recordings, and which others belong to each."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from brainpro.config.paths import FOLDER_FORMATS, composed, ending_of, stem_of
from brainpro.datasets.spreadsheets import text_of
from brainpro.errors import BrainProError, SetAsideError
from brainpro.isolation import isolated

MAX_HEADER_BYTES = 2**20
# The endings of files with the same stem that a recording needs.
_SAME_STEM = {
    ".vhdr": (".eeg", ".dat", ".seg", ".vmrk"),
    ".ahdr": (".eeg", ".amrk"),
    ".set": (".fdt",),
    ".cnt": (".evt", ".seg", ".trg"),
    ".eeg": (".pnt", ".log", ".21e"),
    ".data": (".head",),
    ".lay": (".dat",),
    ".dat": (".dap", ".rs3", ".cef", ".ceo"),
    ".cdt": (".cdt.dpa", ".cdt.dpo", ".cdt.cef", ".cdt.ceo"),
}
_BIDS_NAME = re.compile(r"((?:[a-z]+-[^_]+_)*)([a-z]+\..*)", re.IGNORECASE)
_SIDECARS = ("eeg.json", "channels.tsv", "events.tsv", "electrodes.tsv", "coordsystem.json")
_NOT_DATA = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")


def walk(root: Path, above: tuple[Path, ...] = ()) -> list[str]:
    """List the files below `root`, through links too, without hidden ones such as `._` twins."""
    if not root.is_dir():
        raise BrainProError(f"The folder {root} does not exist.")
    if (real := root.resolve()) in above:
        return []
    paths = []
    for entry in os.scandir(root):
        if entry.name.startswith(".") or entry.name in _NOT_DATA:
            continue
        if entry.is_dir() and ending_of(entry.name) not in FOLDER_FORMATS:
            paths += [f"{entry.name}/{path}" for path in walk(root / entry.name, (*above, real))]
        else:
            paths.append(entry.name)
    return sorted(paths)


def companion_endings(endings: Iterable[str]) -> tuple[str, ...]:
    """Return the endings of the files that recordings with these endings may need."""
    return (*(each for ending in endings for each in _SAME_STEM.get(ending, ())), *_SIDECARS)


def entities_of(path: str) -> dict[str, str]:
    """Return `{"sub": "01", "task": "rest"}` for `sub-01_task-rest_eeg.edf`."""
    found = _BIDS_NAME.fullmatch(PurePosixPath(path).name)
    return dict(re.findall(r"([^-_]+)-([^_]+)_", found[1])) if found else {}


class Folder:
    """A dataset's files, indexed so that finding each recording's costs no further listing."""

    def __init__(self, root: Path, paths: Iterable[str], from_host: bool = False) -> None:
        self.root, self.paths, self.from_host = root, sorted(paths), from_host
        self._spelled = {path.lower(): path for path in self.paths}
        self._sidecars: dict[tuple[PurePosixPath, str | None], list[str]] = defaultdict(list)
        for path in self.paths:
            if _suffix(path) in _SIDECARS:
                self._sidecars[PurePosixPath(path).parent, entities_of(path).get("sub")] += [path]

    @cached_property
    def _has_lone_fdt(self) -> bool:
        """Whether some .fdt has no .set of its stem. Only then can a header name other samples."""
        samples = (path for path in self._spelled if path.endswith(".fdt"))
        return any(f"{stem_of(path)}.set" not in self._spelled for path in samples)

    def files_of(self, path: str) -> list[str]:
        return list(dict.fromkeys([path, *self.companions_of(path), *self._sidecars_of(path)]))

    def companions_of(self, path: str) -> list[str]:
        stem, ending = stem_of(path), ending_of(path)
        wanted = [stem + each for each in _SAME_STEM.get(ending, ())]
        if ending in (".vhdr", ".ahdr"):
            with suppress(SetAsideError, OSError):  # said when the recording is opened
                named = brainvision_files(self.root / path)
                wanted += [str(PurePosixPath(path).with_name(f.name)) for f in named if f]
        if ending == ".set" and wanted[0].lower() not in self._spelled and self._has_lone_fdt:
            with suppress(Exception):  # said when the recording is opened
                named_fdt = eeglab_samples(self.root / path, isolated(_data_of, self.root / path))
                wanted.append(str(PurePosixPath(path).with_name(named_fdt.name)))
        if ending == ".fif":
            while (part := _fif_part(path, len(wanted) + 1)).lower() in self._spelled:
                wanted.append(part)
        return [self._spelled[each.lower()] for each in wanted if each.lower() in self._spelled]

    def _sidecars_of(self, path: str) -> list[str]:
        """Return the sidecars that apply by BIDS's inheritance principle, the nearest last."""
        own = entities_of(path)
        if "sub" not in own or not _suffix(path).startswith("eeg."):
            return []
        found = []
        for folder in reversed(PurePosixPath(path).parents):
            near = [*self._sidecars[folder, None], *self._sidecars[folder, own["sub"]]]
            for sidecar in sorted(near, key=_precedence):
                theirs = entities_of(sidecar)
                theirs.pop("space", None)
                if theirs.items() <= own.items():
                    found.append(sidecar)
        return found


def _suffix(path: str) -> str:
    return path.rpartition("/")[2].rpartition("_")[2].lower()


def _precedence(sidecar: str) -> tuple[int, bool, str]:
    """Return a sort key that keeps a space's sidecars together, and prefers the head's own."""
    entities = entities_of(sidecar)
    space = entities.pop("space", "")
    return len(entities), space == "CapTrak", space


def _fif_part(path: str, number: int) -> str:
    """Return the name that MNE gives to a later part of a split file."""
    if "_split-01_" in path:
        return path.replace("_split-01_", f"_split-{number + 1:02}_")
    return f"{stem_of(path)}-{number}.fif"


def brainvision_files(header: Path) -> tuple[Path, Path | None]:
    """Return the data and marker files that a header names, or those with its own name."""
    with header.open("rb") as file:
        text = text_of(file.read(MAX_HEADER_BYTES))

    def find(key: str) -> Path | None:
        found = re.search(rf"(?im)^{key} *= *(?:.*[\\/])?(.*?)\s*$", text)
        if not found or not (name := found[1].replace("$b", stem_of(header.name))):
            return None
        named = _spelled(header, name)
        own = _spelled(header, stem_of(header.name) + ending_of(name))
        # The name in the header is not repeated: before renaming, it was often the person's.
        if not (named or own):
            problem = f"its {ending_of(name)} file is not beside it. Put it there"
        elif named and own and not named.samefile(own):
            problem = f"it points to {named.name}, though {own.name} is beside it. Correct {key}"
        else:
            return named or own
        raise SetAsideError("unreadable", f"{problem}.")

    if not (data := find("DataFile")):
        raise SetAsideError("unreadable", "it is no BrainVision header. Copy or export it again.")
    return data, find("MarkerFile")


def eeglab_samples(header: Path, stated: str) -> Path:
    """Return the file of samples that a header names, or the one with its own name."""
    name = re.split(r"[\\/]", stated)[-1]
    named, own = _spelled(header, name), _spelled(header, f"{stem_of(header.name)}.fdt")
    # After a copy, the header still names the samples of the other recording.
    is_anothers = named and named != own and (own or _spelled(header, f"{stem_of(name)}.set"))
    if is_anothers or not (found := named or own) or ending_of(found.name) != ".fdt":
        raise SetAsideError(
            "unreadable",
            f"its samples should be in {stem_of(header.name)}.fdt, but that is missing or the "
            "header names another recording's. Give both files one name, or save it again from "
            "EEGLAB.",
        )
    return found


def _data_of(header: Path) -> str:
    from pymatreader import read_mat

    from brainpro.datasets.readers.limits import require_loadable_mat

    require_loadable_mat(header)
    variables = read_mat(header, ["data", "EEG"])
    return data if isinstance(data := variables.get("EEG", variables)["data"], str) else ""


def _spelled(header: Path, name: str) -> Path | None:
    stem, ending = stem_of(name), ending_of(name)
    spellings = (name, composed(name), stem + ending, stem + ending.upper())
    return next((path for each in spellings if (path := header.with_name(each)).exists()), None)
