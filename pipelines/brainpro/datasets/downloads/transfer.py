"""Bringing files into the download folder. Each is checked aside, and kept only when whole."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, BinaryIO

import pooch
import requests

from brainpro.artifacts import Log, describe_file, fingerprint
from brainpro.config.paths import stem_of
from brainpro.datasets.downloads import web
from brainpro.datasets.downloads.archives import is_as_unpacked, is_unpacked, unpack
from brainpro.datasets.downloads.content import digest_of, require_data, require_space, room_for
from brainpro.datasets.downloads.listing import FIRST_SEEN, LISTING, Remote
from brainpro.datasets.recordings import remembered_sha256
from brainpro.errors import BrainProError, abbreviate
from brainpro.text import printable, size_in_words

CONNECTIONS = 4
CHUNK_BYTES = 2**18
REPORT_SECONDS = 15.0
# With this many failures and no success between them, the host is down or refuses us.
MAX_FAILURES_IN_A_ROW = 4


class _StoppedError(Exception):
    pass


def fetch(remote: Remote, paths: Iterable[str], known: dict[str, Any], report: Log) -> None:
    """Download the files that are missing or damaged, so that an interrupted run goes on."""
    with remote.workspace.lock(fingerprint(str(remote.root)), f"the downloads in {remote.root}"):
        remote.list_offline()  # another run may have recorded checksums meanwhile
        staging = remote.root / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            _Transfer(remote, staging, known).run(list(dict.fromkeys(paths)), report)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _set_aside(path: Path) -> None:
    """Rename a file that is not what we fetched, as a user's edit looks like damage."""
    path.rename(path.with_name(f".{path.name}.replaced-{time.time_ns()}"))


class _Transfer:
    def __init__(self, remote: Remote, staging: Path, known: dict[str, Any]) -> None:
        self._remote, self._staging, self._known = remote, staging, known
        self._stop, self._counting = threading.Event(), threading.Lock()
        self._received = self._finished = self._failures_in_a_row = 0
        self._problems: list[str] = []

    def run(self, paths: list[str], report: Log) -> None:
        remote = self._remote
        missing = [path for path in paths if not self._is_sound(path)]
        if not missing:
            return
        size, origin = remote.size_of(missing), remote.workspace.mirror or remote.settings.url
        room = room_for(size, remote.settings)
        require_space(remote.root, room, f"Downloading {len(missing)} files from {origin}")
        total = f" of about {size_in_words(size)}" if size else ""
        report(f"fetching {len(missing)} files{total} from {origin}")
        pooch.get_logger().setLevel("WARNING")
        # Unlike an executor's, these threads do not hold up Ctrl-C while a server stalls.
        with ThreadPool(CONNECTIONS) as pool:
            try:
                tasks = pool.map_async(self._attempt, missing, chunksize=1)
                tasks.wait(REPORT_SECONDS)
                while not tasks.ready():
                    so_far = f"{size_in_words(self._received)}{total}"
                    report(f"fetched {self._finished} of {len(missing)} files, {so_far}")
                    tasks.wait(REPORT_SECONDS)
                tasks.get()
            finally:
                self._stop.set()
        if self._problems:
            lines = abbreviate(map(printable, sorted(self._problems)), separator="\n  ")
            raise BrainProError(
                f"Could not download {len(missing) - self._finished} of {len(missing)} files:\n  "
                f"{lines}\nNothing of these is kept. Finished files are, so run again to go on, "
                "or `exclude` what cannot be had. BRAINPRO_MIRROR can name a folder or URL with "
                "copies: the one above the host's folder, as `wget -r` leaves it."
            )

    def _is_sound(self, path: str) -> bool:
        file, listed = self._remote.root / path, self._remote.files[path]
        if not file.is_file():
            return False
        sha256 = remembered_sha256(file, self._known)
        if not listed.checksum:  # put there by hand, or from a mirror that has since gone
            try:
                require_data(file, listed)
            except BrainProError:
                return False
        elif listed.checksum != f"sha256:{sha256}" and self._known.get(listed.checksum) != sha256:
            if digest_of(file, listed.checksum) != listed.checksum:
                return False
            self._known[listed.checksum] = sha256
        if self._remote.is_archive(path):
            try:
                self._unpack(file, path, sha256)
            except BrainProError as error:
                raise BrainProError(f"{file}: {error}") from None
        if not listed.checksum:
            self._remote.note_first_seen(path, sha256)
        return True

    def _attempt(self, path: str) -> None:
        try:
            web.retrying(self._stop.wait)(self._from_any_place, path)
        except _StoppedError:
            return
        except (BrainProError, OSError) as error:
            with self._counting:
                self._problems.append(f"{path}: {error.__notes__[0]}{web.in_words(error)}")
                self._failures_in_a_row += web.is_transient(error)
                if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                    self._stop.set()
        else:
            with self._counting:
                self._finished, self._failures_in_a_row = self._finished + 1, 0

    def _from_any_place(self, path: str) -> None:
        errors = []
        for place in self._remote.places(path):
            if self._stop.is_set():
                raise _StoppedError
            try:
                return self._retrieve(place, path)
            except (BrainProError, OSError) as error:
                error.add_note(f"from {place}, " if isinstance(place, str) else "")
                errors.append(error)
        # What another attempt may mend comes first, and that a place lacks the file last.
        raise min(errors, key=lambda error: (not web.is_transient(error), web.is_absent(error)))

    def _retrieve(self, place: str | Path, path: str) -> None:
        listed, target = self._remote.files[path], self._remote.root / path
        if isinstance(place, Path) and not place.is_file():
            raise FileNotFoundError(f"The mirror has no {place}.")

        def check_headers(response: requests.Response, **_: Any) -> None:
            length = response.headers.get("Content-Length", "")
            if response.is_redirect or not response.ok:
                return
            if response.status_code != 200:
                answer = f"the server answered {response.status_code}"
                raise web.CutShortError(f"it is cut short: {answer}.")
            if length.isdecimal():
                require_space(self._staging, int(length), "it")
            elif not (listed.checksum or listed.size or "Transfer-Encoding" in response.headers):
                raise BrainProError("it comes without a length, so it may be cut short.")

        def download(_: str, file: str, __: object) -> None:
            with Path(file).open("wb") as opened:
                counted = _Counted(opened, self)
                if isinstance(place, Path):
                    with place.open("rb") as source:
                        shutil.copyfileobj(source, counted, CHUNK_BYTES)
                else:
                    options = {"timeout": web.TIMEOUT_SECONDS, "hooks": {"response": check_headers}}
                    pooch.HTTPDownloader(chunk_size=CHUNK_BYTES, **options)(place, counted, None)
            require_data(Path(file), listed)

        with self._aside() as aside:
            file = Path(aside, "file")
            try:
                pooch.retrieve(str(place), listed.checksum, file.name, aside, downloader=download)
            except requests.RequestException:
                raise  # some of which are value errors too
            except ValueError:
                raise BrainProError(self._wrong_checksum(path)) from None
            is_archive = self._remote.is_archive(path)
            sha256 = describe_file(file)["sha256"] if is_archive or not listed.checksum else ""
            if is_archive:
                self._unpack(file, path, sha256)
            file.chmod(self._remote.root.stat().st_mode & 0o666)  # pooch hides it from colleagues
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                _set_aside(target)
            file.replace(target)
        if not listed.checksum:
            self._remote.note_first_seen(path, sha256)

    def _unpack(self, archive: Path, path: str, sha256: str) -> None:
        folder = self._remote.root / stem_of(path)
        if is_unpacked(folder, sha256):
            return
        with self._aside() as aside:
            unpack(archive, sha256, Path(aside, "new"))
            if is_as_unpacked(folder):
                folder.rename(Path(aside, "old"))
            elif folder.exists():
                _set_aside(folder)
            folder.parent.mkdir(parents=True, exist_ok=True)
            Path(aside, "new").rename(folder)

    def _aside(self) -> tempfile.TemporaryDirectory[str]:
        self._staging.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self._staging)

    def _wrong_checksum(self, path: str) -> str:
        remote = self._remote
        if path in remote.pinned:
            return (
                f"it does not have the pinned checksum {remote.pinned[path]}. It is damaged, or "
                "another version of the file."
            )
        records = (remote.root / name for name in (LISTING, FIRST_SEEN))
        present = " and ".join(str(each) for each in records if each.exists())
        return (
            f"it does not have the checksum on record, {remote.files[path].checksum}. If the "
            f"publisher has changed it, delete {present or 'the listing'}."
        )

    def count(self, n_bytes: int) -> None:
        if self._stop.is_set():
            raise _StoppedError
        with self._counting:
            self._received += n_bytes


class _Counted:
    def __init__(self, file: BinaryIO, transfer: _Transfer) -> None:
        self._file, self._transfer, self.flush = file, transfer, file.flush

    def write(self, chunk: bytes) -> int:
        self._transfer.count(len(chunk))
        return self._file.write(chunk)
