"""Which of the recordings behind a model are of a benchmark's people, by content or by id."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.dataset import SUBJECT, UNKNOWN_SUBJECT, Dataset
from brainpro.config.files import is_public_dataset, load
from brainpro.config.selection import bare_id
from brainpro.datasets.downloads.listing import pinned_checksums
from brainpro.datasets.inventory import inventory
from brainpro.datasets.layout import layout_of
from brainpro.datasets.recordings import remembered_sha256
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError
from brainpro.evaluation.leakage import OTHER_IDS, PERHAPS_SAME_IDS, SAME_IDS
from brainpro.evaluation.overlaps import overlaps
from brainpro.stages.prepare.raw import remember_digests, remembered_digests, root_of
from brainpro.store.seen import as_seen

_OWNERS = pl.Schema(
    {"row": pl.UInt32(), "owner": pl.String(), "copy_of": pl.String(), "where": pl.String()}
)


def traced(
    workspace: Workspace, plan: Plan, tested: str, prepared: pl.DataFrame, seen: pl.DataFrame
) -> pl.DataFrame:
    """Add to each recording that a model has `seen` how it relates to the dataset `tested`.

    A row that shares content with it has that recording as `copy_of`, and its subject as `owner`.
    It is repeated for each such recording. `ids` says whether its ids mean the same people.
    `prepared` has the tested recordings and their signatures.
    """
    seen = as_seen(seen).with_row_index("row")
    datasets = _Datasets(workspace, plan, tested, prepared, seen)
    copies = pl.concat([_same_samples(prepared, seen), datasets.same_files(seen)])
    copies = copies.unique(["row", "copy_of"], keep="first", maintain_order=True)
    rows = seen.drop("signature").join(copies, "row", how="left", maintain_order="left")
    parts = rows.partition_by("origin", "dataset", maintain_order=True)
    judged = [part.with_columns(ids=pl.lit(datasets.ids_of(part))) for part in parts]
    return pl.concat(judged) if judged else rows.with_columns(ids=pl.lit(OTHER_IDS))


def _same_samples(prepared: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    owners = prepared.select("samples_digest", owner="subject", copy_of="recording")
    whole = seen.join(owners, "samples_digest").select("row", "owner", "copy_of")
    shared = [
        (each.other, *owners.row(each.one)[1:], each.in_words)
        for each in overlaps(prepared["signature"], seen["signature"])
    ]
    return pl.concat([whole, pl.DataFrame(shared, _OWNERS, orient="row")], how="diagonal")


class _Datasets:
    """The tested dataset, and what this project knows by the names that a model has seen."""

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        tested: str,
        prepared: pl.DataFrame,
        seen: pl.DataFrame,
    ) -> None:
        # Through `start_from`, a model may have seen datasets that the profile no longer names.
        self._defined, self._project = dict(plan.datasets), Path(plan.project)
        for name in set(seen["dataset"]) - self._defined.keys():
            with suppress(BrainProError):
                self._defined[name] = load(Dataset, self._project, "datasets", name)
        self._plan = plan.model_copy(update={"datasets": self._defined})
        self._workspace, self._tested, self._prepared = workspace, tested, prepared
        self._root, self._known = self._root_of(tested), remembered_digests(workspace, tested)

    def same_files(self, seen: pl.DataFrame) -> pl.DataFrame:
        """Match seen files with all of the tested dataset's, even those that no benchmark reads."""
        found = [*self._files_here(set(seen["file_bytes"].drop_nulls())), *self._published()]
        schema = dict.fromkeys(["file_sha256", "owner", "copy_of", "where"], pl.String)
        files = pl.DataFrame(found, schema, orient="row")
        return seen.join(files, "file_sha256").select(_OWNERS.names())

    def ids_of(self, rows: pl.DataFrame) -> str:
        """Say whether the ids in these rows mean the tested dataset's people of the same ids."""
        name, copies = rows["dataset"][0], rows.drop_nulls("owner").select(SUBJECT, "owner")
        if any(bare_id(own) in (UNKNOWN_SUBJECT, bare_id(owner)) for own, owner in copies.rows()):
            return SAME_IDS
        if not self._is_ours(name, rows):
            in_our_folder = (rows["copy_of"].is_not_null() & rows["owner"].is_null()).any()
            return SAME_IDS if in_our_folder else OTHER_IDS
        if name not in self._defined:
            return PERHAPS_SAME_IDS
        return SAME_IDS if self._shares_people(name, rows) else OTHER_IDS

    def _root_of(self, name: str) -> Path:
        return root_of(self._workspace, self._plan, name)

    def _pinned(self, name: str) -> dict[str, str]:
        download = self._defined[name].download
        return pinned_checksums(self._project, download) if download else {}

    def _published(self) -> Iterator[tuple[str | None, ...]]:
        for path, checksum in self._pinned(self._tested).items():
            if subject := (self._defined[self._tested].fields_of(path) or {}).get(SUBJECT):
                yield checksum.removeprefix("sha256:"), subject, path, None

    def _files_here(self, sizes: set[int]) -> list[tuple[str | None, ...]]:
        """Checksum the tested dataset's files that have one of these sizes, each only once."""
        if not (sizes and self._root.is_dir()):
            return []
        folder, hashes, before = Folder(self._root, walk(self._root)), {}, dict(self._known)
        for path in folder.paths:
            with suppress(OSError):
                if (self._root / path).stat().st_size in sizes:
                    hashes[path] = remembered_sha256(self._root / path, self._known)
        if self._known != before:
            remember_digests(self._workspace, self._tested, self._known)
        owners: dict[str, tuple[str | None, str]] = {}
        if hashes:
            with suppress(BrainProError):  # a file without an owner still ties the ids together
                listed, _ = inventory(layout_of(self._defined[self._tested], folder), ())
                owners = {file: (each.subject, each.name) for each in listed for file in each.files}
        return [(sha, *owners.get(path, (None, path)), None) for path, sha in hashes.items()]

    def _is_ours(self, name: str, rows: pl.DataFrame) -> bool:
        """Tell whether `name` meant to the model what it does here. Two labs may have a `lab`."""
        origin, hashes = rows["origin"][0], set(rows["file_sha256"].drop_nulls())
        if origin is None or self._workspace.manifest(origin):
            return True
        if is_public_dataset(name):
            return True
        known = remembered_digests(self._workspace, name)
        if any(each["sha256"] in hashes for each in known.values()):
            return True
        roots = {self._root, self._root_of(name) if name in self._defined else self._root}
        named = rows.drop_nulls("recording")
        files = (f for each in named["recording"] for r in roots if (f := r / each).is_file())
        if hashes:
            sizes = set(rows["file_bytes"])
            alike = (file for file in files if file.stat().st_size in sizes)
            return any(remembered_sha256(file, known) in hashes for file in alike)
        # A model from before 0.7.0 has only names, which count unless the samples belie them.
        both = named.join(self._prepared, "recording")
        return any(files) and (both["samples_digest"] == both["samples_digest_right"]).all()

    def _shares_people(self, name: str, rows: pl.DataFrame) -> bool:
        root, tested_root = self._root_of(name).resolve(), self._root.resolve()
        if root.is_relative_to(tested_root) or tested_root.is_relative_to(root):
            return not _are_two_releases(self._defined[name], self._defined[self._tested])
        # As when someone adds their own copy of a public dataset, under another name.
        if published := set(self._pinned(name).values()):
            own = (f for each in self._prepared["recording"] if (f := self._root / each).is_file())
            if any(f"sha256:{remembered_sha256(file, self._known)}" in published for file in own):
                return True
        # It may have been in the tested folder when the model saw it.
        files = rows["recording"].drop_nulls()
        return any((tested_root / file).exists() and not (root / file).exists() for file in files)


def _are_two_releases(one: Dataset, other: Dataset) -> bool:
    differ = one.files != other.files and one.citation != other.citation
    return bool(one.expect and other.expect and differ)
