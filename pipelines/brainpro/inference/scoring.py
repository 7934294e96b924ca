"""Turning windows into a table's rows, without an answer for those that a decoder cannot judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from brainpro.datasets.readers.source import Block
from brainpro.errors import BrainProError
from brainpro.inference import refusals
from brainpro.inference.trials import Trials
from brainpro.inference.windows import WindowSignal
from brainpro.models.metadata import Domain, ModelMetadata
from brainpro.preprocess.band import Band
from brainpro_core.batch import Batch
from brainpro_core.template import MICROVOLTS_PER_UNIT

WINDOWS_AT_ONCE = 32


@dataclass(frozen=True)
class Scorer:
    """Scores windows: `function` gives `width` numbers for each, and `columns` tabulates them."""

    function: Callable[[Batch], torch.Tensor]
    width: int
    columns: Callable[[NDArray[np.float64]], pl.DataFrame]
    metadata: ModelMetadata
    domain: Domain | None = None  # outside which it refuses
    anyway: bool = False  # then a window keeps its answer, beside the reason

    def refusal(self, sites: Sequence[str], band: Band, sample: Iterable[Block] = ()) -> str | None:
        """Return why a whole recording gets no answer, from a sample of its windows."""
        if not self.domain:
            return None
        return (
            refusals.about_sites(self.domain, sites)
            or refusals.about_band(self.domain, self.metadata, band)
            or refusals.about_signals(self.domain, ((each, sites) for each in sample))
        )

    def rows(
        self, windows: Iterator[WindowSignal], sites: Sequence[str], refusal: str | None = None
    ) -> Iterator[pl.DataFrame]:
        """Score the windows of one cap, a few at a time. A `refusal` holds for them all."""
        while some := list(islice(windows, WINDOWS_AT_ONCE)):
            values, reasons = self._scored(some, sites, refusal)
            places = [each[:2] for each in some]
            table = pl.DataFrame(places, {"onset": pl.Float64, "event": pl.String}, orient="row")
            coverage = [len(sites) / len(self.metadata.sites)] * len(some)
            ending = [pl.Series("reason", reasons, pl.String), pl.Series("coverage", coverage)]
            yield table.hstack([*self.columns(values), *ending])

    def rows_of_trials(self, trials: Trials) -> pl.DataFrame:
        """Score trials, which are judged together as the windows of one recording are."""
        sample = trials.each[:: -(-len(trials.each) // refusals.WINDOWS_SAMPLED)]
        signals = [(e.window.signal, e.sites) for e in sample if e.window.signal is not None]
        of_all = refusals.about_signals(self.domain, signals) if self.domain else None
        if self.domain and trials.unmet_reach:
            of_all = refusals.about_margin(trials.unmet_reach)
            if not self.anyway:
                raise BrainProError(f"The epochs are {of_all}")
        parts: list[pl.DataFrame] = []
        for (sites, band), alike in groupby(trials.each, lambda each: (each.sites, each.band[:2])):
            refusal = self.refusal(sites, Band(*band)) or of_all
            parts += self.rows((each.window for each in alike), sites, refusal)
        return pl.concat(parts)

    @torch.no_grad()
    def _scored(
        self, windows: Sequence[WindowSignal], sites: Sequence[str], refusal: str | None
    ) -> tuple[NDArray[np.float64], list[str | None]]:
        """Return each window's values, which are NaN without an answer, and its reason."""
        values, reasons = np.full((len(windows), self.width), np.nan), [e.reason for e in windows]
        usable = {n: each.signal for n, each in enumerate(windows) if each.signal is not None}
        if not usable:
            return values, reasons
        rows, signals = np.array([*usable]), np.stack([*usable.values()])
        doubts = [refusal] * len(rows)
        if self.domain and not refusal:
            doubts = refusals.about_windows(self.domain, signals, sites)
        for row, doubt in zip(rows, doubts, strict=True):
            reasons[row] = doubt
        if (kept := np.array([self.anyway or not doubt for doubt in doubts])).any():
            batch = Batch.from_names(torch.from_numpy(signals[kept]) / MICROVOLTS_PER_UNIT, sites)
            values[rows[kept]] = self.function(batch).cpu().numpy()
            if not np.isfinite(values[rows[kept]]).all():
                raise BrainProError("The model's output is not finite, so its weights are damaged.")
        return values, reasons
