"""All that a job lacks, found before any work starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from brainpro.artifacts import Workspace
from brainpro.config import Plan, load_plan
from brainpro.config.plan import ALLOW_PARTIAL
from brainpro.datasets.availability import Availability, availability_in, with_what_is_there
from brainpro.datasets.choice import choose
from brainpro.datasets.downloads.content import require_space, room_for
from brainpro.datasets.ledger import NO_CLASS
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError, abbreviate
from brainpro.launch.slurm import require_slurm
from brainpro.stages.pretrain.start_from import earlier_model
from brainpro.text import plain_table, printable, size_in_words

FIRST_OPENED = 5


@dataclass(frozen=True)
class Needs:
    workspace: Workspace
    plan: Plan
    datasets: dict[str, Availability]
    trains: bool

    def overview(self) -> str:
        """Describe a dry run. It opens a few recordings, and raises if none can be read."""
        problems: list[str] = []
        rows = [["Dataset", "State", "To download", "Opened"]]
        for name, each in self.datasets.items():
            state: str = "simulated" if self.plan.datasets[name].simulate else each.state
            opened = ""
            if (root := each.folder) and each.state == "ready":
                state = "present"
                try:
                    opened = self._opened(name, each.listed or Folder(root, walk(root)))
                except BrainProError as error:
                    state = "unusable"
                    problems.append(str(error))
            rows.append([name, state, _to_download(each), opened])
        sizes = [each.bytes_to_fetch for each in self.datasets.values()]
        total = f"To download: about {size_in_words(sum(filter(None, sizes)))}"
        if unknown := sizes.count(None):
            total += f", and {unknown} of unknown size"
        total = f"{total}." if any(sizes) or unknown else "Nothing to download."
        lines = [plain_table(rows), "", total]
        if self.plan.profile.allow_partial and (lacking := self._lacking()):
            lines += ["", "The run will go on without these:", lacking]
        if problems:
            with _noting(problems):
                self.require_met()
            parts = ["The run would fail.", "\n".join(lines), *dict.fromkeys(problems)]
            raise BrainProError("\n\n".join(parts))
        return "\n".join(lines)

    def _opened(self, name: str, folder: Folder) -> str:
        from brainpro.cli.survey import MAX_OPENED, look_at

        chosen = [each for each in choose(self.plan, name, folder) if each.reason != NO_CLASS]
        for most in (FIRST_OPENED, MAX_OPENED):
            found = look_at(self.plan.datasets[name], folder, chosen, Path(self.plan.project), most)
            if found.seconds:
                return f"{found.opened} as a sample, of which {len(found.seconds)} can be read"
        start = f"No recording of {name} can be used, of {found.opened} that were opened."
        raise BrainProError(f"{start}\n{plain_table(found.set_aside_rows())}".strip())

    def require_met(self) -> None:
        problems = []
        if not self.plan.profile.allow_partial and (lacking := self._lacking()):
            problems += [f"Profile {self.plan.name} lacks files:\n{lacking}\n\n{ALLOW_PARTIAL}"]
        if gaps := {k: v.not_in_mirror for k, v in self.datasets.items() if v.not_in_mirror}:
            lines = [printable(f"  {k}: {abbreviate(paths, most=2)}") for k, paths in gaps.items()]
            start = f"BRAINPRO_MIRROR is the only source, and {self.workspace.mirror} has no:"
            problems.append("\n".join([start, *lines]))
        for name, found in self.datasets.items():
            if found.listed:
                with _noting(problems):
                    choose(self.plan, name, found.listed)
        if self.trains:
            with _noting(problems):
                earlier_model(self.workspace, self.plan, may_download=False)
            with _noting(problems):
                self.plan.network_versions()
            if self.plan.profile.launcher.kind == "slurm":
                with _noting(problems):
                    require_slurm()
        room = sum(
            room_for(each.bytes_to_fetch, download)
            for name, each in self.datasets.items()
            if (download := self.plan.datasets[name].download)
        )
        with _noting(problems):
            require_space(self.workspace.home / "downloads", room, "Downloading")
            with_what_is_there(self.workspace, self.plan)
        if problems:
            raise BrainProError("\n\n".join(problems))

    def _lacking(self) -> str:
        parts = []
        for name, each in self.datasets.items():
            if each.advice:
                size = self.plan.datasets[name].gigabytes
                what = f"lacks {abbreviate(each.lacks, '; ')}" if each.lacks else "is missing"
                whole = f"about {size_in_words(1e9 * size)}" if size else "size unknown"
                advice = "\n".join(map(printable, each.advice.splitlines()))
                parts.append(f"\n{name} ({whole}) {what}.\n{indent(advice, '  ')}")
        return "\n".join(parts)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except BrainProError as error:
        problems.append(str(error))


def needs_of(job: str) -> Needs:
    workspace, plan = Workspace.from_environment(), load_plan()
    names = plan.profile.corpus if job == "pretrain" else plan.datasets
    found = {name: availability_in(workspace, plan, name) for name in names}
    return Needs(workspace, plan, found, trains=job != "prepare")


def _to_download(found: Availability) -> str:
    if found.files_to_fetch == 0:
        return ""
    size = size_in_words(found.bytes_to_fetch) if found.bytes_to_fetch else "size unknown"
    return f"{size}, {found.files_to_fetch:,} files" if (found.files_to_fetch or 0) > 1 else size
