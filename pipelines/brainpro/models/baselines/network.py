"""Any torch model that takes (window, channel, time), fitted to the batches that BrainPro takes."""

import inspect
import json
import pkgutil
import sys
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from brainpro.config.baselines import NetworkCode
from brainpro.config.benchmark import Benchmark
from brainpro.models.arrays import sites_of, windows_of
from brainpro_core.batch import Batch
from brainpro_core.classifier import pieces_of
from brainpro_core.device import send
from brainpro_core.template import MICROVOLTS_PER_UNIT, SFREQ, Cap
from brainpro_core.weights import DESCRIPTION, read_model, write_model

KIND = "baseline"
WINDOWS_FOR_THE_SCALE = 500


class FixedCap(nn.Module):
    """A model that gets the sites of `cap` in template order, over `scale`. An absent one is 0."""

    architecture = None

    def __init__(
        self, code: NetworkCode, cap: Cap, scale: float, samples: int, classes: int
    ) -> None:
        super().__init__()
        self._settings = {"cap": list(cap), "scale": scale, "samples": samples, "classes": classes}
        self._cap, self._scale, self._samples, self._classes = list(cap), scale, samples, classes
        self._network = network = code.settings
        shape = {"n_chans": len(cap), "n_outputs": classes, "n_times": samples, "sfreq": SFREQ}
        if network.factory and code.project not in sys.path:
            sys.path.insert(0, code.project)
        factory = pkgutil.resolve_name(code.factory)
        taken = inspect.signature(factory).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
        given = {key: value for key, value in shape.items() if takes_all or key in taken}
        self.model = factory(**given | network.arguments).eval()
        with torch.no_grad():  # a wrong shape fails at once, and lazy layers get their size
            self._logits(torch.zeros(2, len(cap), samples))
        self.train()

    @classmethod
    def for_windows(
        cls, code: NetworkCode, home: Path, benchmark: Benchmark, train: pl.DataFrame
    ) -> Self:
        """Build an untrained model for the sites and the usual amplitude of the windows."""
        some = train.gather_every(max(1, len(train) // WINDOWS_FOR_THE_SCALE))
        size = np.median([window.std(1).mean() for window, _ in windows_of(home, some)])
        cap, scale = tuple(sites_of(home, train).tolist()), float(size) / MICROVOLTS_PER_UNIT or 1
        whole = benchmark.windows.samples
        samples = benchmark.finetuning.crop_samples(whole) or whole
        return cls(code, cap, scale, samples, len(benchmark.classes))

    def _logits(self, signal: Tensor) -> Tensor:
        logits = self.model(signal)
        if (shape := tuple(logits.shape)) != (len(signal), self._classes):
            raise ValueError(f"expected logits of shape (batch, {self._classes}), not {shape}")
        return logits[:, 1:] - logits[:, :1] if self._classes == 2 else logits

    def forward(self, batch: Batch) -> Tensor:
        """Return logits as a `Classifier` does, averaged over the crops that cover a window."""
        windows, channels, samples = batch.signal.shape
        device = batch.signal.device
        present, channel = (send(self._cap, device)[:, None] == batch.sites()[:, None]).max(2)
        rows = channel + channels * torch.arange(windows, device=device)[:, None]
        signal = (
            batch.signal.flatten(0, 1).index_select(0, rows.flatten()).view(windows, -1, samples)
        )
        signal *= present[..., None] / self._scale
        crops = pieces_of(Batch(signal, (tuple(self._cap),) * windows), self._samples)
        logits = [self._logits(each.signal.contiguous()) for each in crops]
        return torch.stack(logits).float().mean(0)

    def save(self, folder: Path) -> None:
        network = self._network.model_dump(exclude={"finetuning"})
        write_model(folder, KIND, self, {"network": network, "input": self._settings})

    @classmethod
    def load(cls, folder: Path, code: NetworkCode, seed: int) -> Self:
        """Load a saved model. The caller names the code to run, and the folder never does."""
        torch.manual_seed(seed)  # as in training, for what it draws and does not save
        model = cls(code, **json.loads((folder / DESCRIPTION).read_bytes())["input"])
        model.load_state_dict(read_model(folder, KIND)[1])
        return model.eval()
