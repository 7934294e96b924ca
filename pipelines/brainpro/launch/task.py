"""What a job is to build. It reads this file, and needs neither Dagster nor a network."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from brainpro.artifacts import FORMAT_VERSION, Workspace, fingerprint, write_atomically
from brainpro.config import Plan
from brainpro.config.launcher import Launcher

TASK = "task.json"


class Task(BaseModel):
    """Pretraining, or with `benchmark` its fine-tuning runs. Artifacts are given by name."""

    format_version: int = FORMAT_VERSION
    home: Path
    plan: Plan
    outputs: dict[str, str]  # by label
    upstream: str  # the corpus, or the pretrained model
    benchmark: str | None = None
    windows: dict[str, str] = {}
    ablated: dict[str, str] = {}

    @property
    def launcher(self) -> Launcher:
        launcher = self.plan.profile.launcher
        return launcher.for_finetuning() if self.benchmark else launcher

    @property
    def name(self) -> str:
        """The job's name, which is the same for the same outputs, so that it can be found again."""
        digest = fingerprint([self.home, sorted(self.outputs.values())])[:12]
        return f"brainpro-{self.benchmark or 'pretrain'}-{digest}"

    @property
    def folder(self) -> Path:
        return self.home / "jobs" / self.name

    def missing(self) -> list[int]:
        """Return the positions of the outputs that have not been published."""
        find = Workspace(self.home).find
        return [number for number, name in enumerate(self.outputs.values()) if not find(name)]

    def write(self) -> Path:
        write_atomically(self.folder / TASK, self.model_dump_json(indent=1).encode())
        return self.folder / TASK

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls.model_validate_json(file.read_bytes())
