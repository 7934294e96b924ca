"""Saving a run as it goes, and taking it up again.

A checkpoint is one safetensors file, written aside and renamed, with its checksum in its name.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import torch
import xxhash
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from brainpro.artifacts import FORMAT_VERSION, require_readable, write_atomically
from brainpro.progress import Callbacks, PausedError
from brainpro.training.distributed import Ranks

KEPT = 2
PATTERN = "step-*.safetensors"


class Part(Protocol):
    def state_dict(self) -> Mapping[str, Tensor]: ...

    def load_state_dict(self, tensors: Mapping[str, Tensor], /) -> object: ...


class RandomState:
    """Torch's own generators, which dropout draws from."""

    def __init__(self, device: torch.device) -> None:
        self._gpu = device if device.type == "cuda" else None

    def state_dict(self) -> dict[str, Tensor]:
        state = {"cpu": torch.get_rng_state()}
        return state | {"cuda": torch.cuda.get_rng_state(self._gpu)} if self._gpu else state

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        torch.set_rng_state(tensors["cpu"])
        if self._gpu and "cuda" in tensors:
            torch.cuda.set_rng_state(tensors["cuda"], self._gpu)


class Checkpoints:
    """A run's checkpoints. Every rank calls every method, and the main rank alone writes."""

    def __init__(
        self,
        folder: Path,
        minutes: float,
        ranks: Ranks,
        callbacks: Callbacks,
        parts: dict[str, Part],
    ) -> None:
        self._folder, self._seconds = folder, 60 * minutes
        self._ranks, self._callbacks = ranks, callbacks
        self._parts = parts | {"random": RandomState(ranks.device)}
        self._saved = time.monotonic()
        self._warned = False

    def resume(self) -> bool:
        name = self._ranks.broadcast(self._newest_whole() if self._ranks.is_main else None)
        if name is None:
            return False
        file = self._folder / name
        with safe_open(file, "pt") as opened:
            require_readable(file, json.loads(opened.metadata()["format_version"]))
        tensors = load_file(file)
        for key, part in self._parts.items():
            own = {k.split("/", 1)[1]: v for k, v in tensors.items() if k.startswith(f"{key}/")}
            # Copies, since the file is mapped and will be deleted.
            part.load_state_dict({name: tensor.clone() for name, tensor in own.items()})
        return True

    def _newest_whole(self) -> str | None:
        for unfinished in self._folder.glob(".step-*"):
            unfinished.unlink()
        for file in sorted(self._folder.glob(PATTERN), reverse=True):
            if file.stem.endswith(f"-{xxhash.xxh3_64_hexdigest(file.read_bytes())}"):
                return file.name
            file.replace(file.with_suffix(".damaged"))
            self._callbacks.report(f"checkpoint {file} is damaged, so the run goes back before it")
        return None

    def due(self) -> bool:
        late = time.monotonic() - self._saved >= self._seconds
        late, self._warned = self._ranks.any(late, self._callbacks.warned())
        return late or self._warned

    def save(self, step: int, may_pause: bool = True) -> None:
        """Write a checkpoint, and then raise PausedError if the job's time is nearly up."""
        if self._ranks.is_main:
            tensors = {
                f"{key}/{name}": tensor.to("cpu", copy=True).contiguous()  # weights may be tied
                for key, part in self._parts.items()
                for name, tensor in part.state_dict().items()
            }
            content = save(tensors, {"format_version": str(FORMAT_VERSION)})
            name = f"step-{step:012}-{xxhash.xxh3_64_hexdigest(content)}.safetensors"
            write_atomically(self._folder / name, content)
            for old in sorted(self._folder.glob(PATTERN))[:-KEPT]:
                old.unlink()
        self._ranks.any(False)  # nobody leaves before the file is there
        self._saved = time.monotonic()
        if self._warned and may_pause:
            raise PausedError(f"time is nearly up: saved step {step}")
