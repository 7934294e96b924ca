"""A stretch of a recording beside what the pretrained model makes of it with half hidden."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from matplotlib.figure import Figure

from brainpro.config.training import Pretraining
from brainpro.models.arrays import Array
from brainpro.report.drawing import BLUE, INK, SMALLEST_TEXT, new_figure
from brainpro.store.index import read_in_parts
from brainpro.store.shards import WindowReader
from brainpro.training.dataloader import Loader
from brainpro.training.pretrain_data import masked_batch
from brainpro_core import SITES, BrainPro
from brainpro_core.template import MICROVOLTS_PER_UNIT, PATCH_SAMPLES, SFREQ

SECONDS = 2
ELECTRODES_SHOWN = 5


class Example(NamedTuple):
    """A stretch and its reconstruction, in arrays of shape (electrode, time)."""

    dataset: str
    is_held_out: bool
    sites: list[str]
    original: Array
    rebuilt: Array
    hidden: Array
    unit: str


def _windows(home: Path, index: Path) -> pl.DataFrame:
    """Take windows from the middle of the first held-out recording, whatever they look like."""
    parts = (part.filter("held_out") for part in read_in_parts(index))
    part = next((each for each in parts if len(each)), None)
    part = next(read_in_parts(index)) if part is None else part
    own = part.filter(shard=part["shard"][0])
    window, _ = WindowReader(home).read(own["shard"][0], own["row"][0])
    count = math.ceil(SECONDS * SFREQ / window.shape[1])
    return own.slice(max(0, len(own) - count) // 2, count)


@torch.no_grad()
def example_of(model: BrainPro, recipe: Pretraining, home: Path, index: Path) -> Example:
    rows = _windows(home, index)
    batch = Loader(home, torch.device("cpu")).read(rows.select("shard", "row").rows())
    channels = len(batch.caps[0])
    given = _spread(channels, recipe.electrodes or channels)
    every = recipe.model_copy(update={"electrodes": None})
    places = range(len(batch))
    batch, mask, filter_rows = masked_batch(
        every, places, batch.keeping([given] * len(batch)), places
    ).part(places)
    rebuilt = model(batch, rows["y_proc"].to_list(), mask, 0, filter_rows).reconstruction
    shown = _spread(len(given), ELECTRODES_SHOWN)
    scale = 1 if model.standardise else MICROVOLTS_PER_UNIT
    signals = scale * batch.signal, scale * rebuilt, mask.repeat_interleave(PATCH_SAMPLES, -1)
    original, guess, hidden = (
        each[:, shown].transpose(0, 1).flatten(1)[:, : SECONDS * SFREQ].numpy() for each in signals
    )
    sites = [SITES[batch.caps[0][channel]] for channel in shown]
    unit = "Standardised" if model.standardise else "µV"
    return Example(rows["dataset"][0], rows["held_out"][0], sites, original, guess, hidden, unit)


def _spread(available: int, wanted: int) -> list[int]:
    return np.linspace(0, available - 1, min(available, wanted)).round().astype(int).tolist()


def traces(example: Example) -> Figure:
    figure = new_figure(1 + 0.65 * len(example.sites))
    panels = figure.subplots(len(example.sites), squeeze=False, sharex=True)[:, 0]
    seconds = np.arange(example.original.shape[1]) / SFREQ
    for row, axes in enumerate(panels):
        axes.plot(seconds, example.original[row], color=INK, linewidth=0.4, label="Original")
        axes.plot(seconds, example.rebuilt[row], color=BLUE, linewidth=0.6, label="Reconstruction")
        band = {"where": example.hidden[row], "transform": axes.get_xaxis_transform()}
        axes.fill_between(seconds, 0, 1, **band, color="#eceff3", label="Hidden")
        axes.set_ylabel(example.sites[row], rotation=0, ha="right")
        axes.margins(x=0)
    panels[-1].set(xlabel="Seconds")
    figure.supylabel(example.unit, size=SMALLEST_TEXT)
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper left", ncols=3, columnspacing=1, handlelength=1)
    return figure
