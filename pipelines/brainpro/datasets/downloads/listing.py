"""A publisher's files, with the size and checksum that each must have."""

import json
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import ParseError

from pydantic_core import to_json

from brainpro.artifacts import FORMAT_VERSION, Workspace, write_atomically
from brainpro.config.dataset import Dataset
from brainpro.config.download import Download
from brainpro.config.files import find
from brainpro.config.paths import compiled, filled, stem_of
from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.completeness import is_wanted
from brainpro.datasets.downloads import web
from brainpro.datasets.downloads.checksums import parse_checksums, stays_inside
from brainpro.datasets.downloads.hosts import HOSTS, SUMS, RemoteFile
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError

# Both lie among the downloads, so a dataset stays as it was first seen, and works offline.
LISTING, FIRST_SEEN = "brainpro-listing.json", "brainpro-first-seen.sha256"
_CHECKSUM_ENDINGS = (".sha256", ".md5")


class Remote:
    def __init__(self, workspace: Workspace, project: Path, dataset: Dataset) -> None:
        assert dataset.download
        self.workspace, self.dataset, self.settings = workspace, dataset, dataset.download
        self.root = web.download_folder(workspace, self.settings.url)
        self.files: dict[str, RemoteFile] = {}
        self._from_host = False
        self._project, self._folder = project, web.host_and_path(self.settings.url)

    def list_offline(self) -> bool:
        """Fill `files` without any request, if that can be done."""
        url, expect = self.settings.url, self.dataset.expect
        if self.settings.save_as:
            self._take([RemoteFile(self.settings.save_as, url)])
        elif not self.settings.listed_by:
            grid = expect.combinations() if expect else [{}]
            names = [filled(name, fields) for fields in grid for name in self.settings.names]
            self._take(RemoteFile(name, web.below(url, name)) for name in names or self.pinned)
        elif listed := self._saved(self.root / LISTING) or self._mirrors_listing(is_offline=True):
            self._take(listed, from_host=True)
        elif (mirror := web.mirror_folder(self.workspace.mirror)) is not None:
            # Never saved, since it is only what the mirror holds today.
            paths = walk(copy) if (copy := mirror / self._folder).is_dir() else []
            self._take(RemoteFile(path, web.below(url, path)) for path in paths)
        return bool(self.files)

    def list_online(self) -> None:
        if self.list_offline() and (not self._from_host or (self.root / LISTING).exists()):
            return
        if self.settings.listed_by:
            listed = self._mirrors_listing() or self._ask_host()
            self._take(listed, from_host=True)
            content = {"format_version": FORMAT_VERSION, "files": listed}
            write_atomically(self.root / LISTING, to_json(content))

    def places(self, path: str) -> list[str | Path]:
        """Return where a file may be had, in the order in which to try."""
        urls = [self.files[path].url, *(web.below(each, path) for each in self.settings.also_at)]
        mirror = self.workspace.mirror
        copies = [web.in_mirror(mirror, f"{self._folder}/{path}")] if mirror else []
        return list(dict.fromkeys([*copies, *(web.located(url, mirror) for url in urls)]))

    def not_in_mirror(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that the mirror lacks, if it is a folder and so can tell offline."""
        if not web.mirror_folder(self.workspace.mirror):
            return []
        if not self.files:
            return [self._folder]
        absent = (p for p in paths if not any(Path(each).is_file() for each in self.places(p)))
        return [f"{self._folder}/{path}" for path in absent]

    def is_archive(self, path: str) -> bool:
        return bool(self.settings.archives and compiled(self.settings.archives).fullmatch(path))

    def archives(self, cuts: Collection[WindowSelection]) -> list[str]:
        found = map(compiled(self.settings.archives or "").fullmatch, self.files)
        return [each.string for each in found if each and is_wanted(each.groupdict(), cuts)]

    def listed(self) -> Folder:
        return Folder(self.root, self.files, self._from_host)

    def unpacked(self, archives: Iterable[str]) -> Folder:
        folders = map(stem_of, archives)
        paths = [f"{folder}/{path}" for folder in folders for path in walk(self.root / folder)]
        return Folder(self.root, paths)

    def size_of(self, paths: Collection[str]) -> int | None:
        """Return the files' total size. One without a size gets its share of `gigabytes`."""
        sizes, total = [self.files[path].size for path in paths], self.dataset.gigabytes
        if None in sizes and not total:
            return None
        parts = sum(bool(self.is_archive(p) or self.dataset.fields_of(p)) for p in self.files)
        share = round(1e9 * (total or 0) / (parts or len(self.files) or 1))
        return sum(share if size is None else size for size in sizes)

    @cached_property
    def pinned(self) -> dict[str, str]:
        return pinned_checksums(self._project, self.settings)

    def note_first_seen(self, path: str, sha256: str) -> None:
        with (self.root / FIRST_SEEN).open("a", encoding="utf-8") as file:
            file.write(f"{sha256}  {path}\n")
        self.files[path] = self.files[path]._replace(checksum=f"sha256:{sha256}")

    def _take(self, files: Iterable[RemoteFile], from_host: bool = False) -> None:
        self._from_host = from_host
        record = self.root / FIRST_SEEN
        seen = parse_checksums(record.read_bytes(), record) if record.exists() else {}
        for file in files:
            if not stays_inside(file.path):
                url = self.settings.url
                raise BrainProError(
                    f"{url} lists {file.path!r}, which would lie outside its folder."
                )
            checksum = self.pinned.get(file.path) or file.checksum or seen.get(file.path)
            self.files[file.path] = file._replace(checksum=checksum)

    def _saved(self, place: str | Path) -> list[RemoteFile]:
        try:
            return [RemoteFile(*each) for each in json.loads(web.read(place))["files"]]
        except OSError as error:
            if web.is_absent(error):
                return []
            raise BrainProError(f"Could not read {place}: {web.in_words(error)}") from None
        except (ValueError, KeyError, TypeError):
            raise BrainProError(f"{place} is no listing of ours. Delete it.") from None

    def _mirrors_listing(self, is_offline: bool = False) -> list[RemoteFile]:
        """Read a listing that we saved in the mirror or, in a folder, the publisher's checksums."""
        mirror, folder = self.workspace.mirror, web.mirror_folder(self.workspace.mirror)
        if not mirror or (is_offline and not folder):
            return []
        has_sums = folder and (folder / self._folder / SUMS).exists()
        if has_sums and self.settings.listed_by == "sha256sums":
            return self._ask_host()
        return self._saved(web.in_mirror(mirror, f"{self._folder}/{LISTING}"))

    def _ask_host(self) -> list[RemoteFile]:
        url, host, mirror = self.settings.url, self.settings.listed_by, self.workspace.mirror
        try:
            files = list(HOSTS[str(host)](url, lambda page: web.read(web.located(page, mirror))))
        except (ValueError, KeyError, TypeError, AttributeError, ParseError):
            why = f"the answer is not a listing as {host} gives it."
        except OSError as error:
            absent = mirror and web.is_absent(error)
            why = f"the mirror has no {self._folder}." if absent else web.in_words(error)
        else:
            if files:
                return files
            why = "it has no files. Check the id."
        raise BrainProError(f"Could not list {url}{f' in {mirror}' if mirror else ''}: {why}")


def pinned_checksums(project: Path, download: Download) -> dict[str, str]:
    if not (name := download.checksums):
        return {}
    stem = name.removesuffix(".sha256").removesuffix(".md5")
    file = find(project, "checksums", stem, _CHECKSUM_ENDINGS)
    return parse_checksums(file.read_bytes(), file)
