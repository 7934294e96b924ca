"""A model folder, ready to embed or classify recordings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Self, TypeAlias

import mne
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from tqdm import tqdm

from brainpro.artifacts import Report, Workspace
from brainpro.config.cut import Windows
from brainpro.config.files import checked
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.config.reading import AUTO, Reading
from brainpro.datasets.locating import Locator, Placed
from brainpro.datasets.readers import Source, configured, open_source, require_signal
from brainpro.datasets.readers.bids import stated_mains
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.source import Block
from brainpro.datasets.readers.triggers import with_triggers
from brainpro.errors import BrainProError, SetAsideError, some
from brainpro.using.cutting import Piece, coverage, filtered
from brainpro.using.finding import find_model
from brainpro.using.recovering import recovered_usage
from brainpro.using.trials import Trials, cut_trials
from brainpro.using.usage import Usage, read_description
from brainpro_core import BrainPro, Classifier
from brainpro_core.batch import Batch
from brainpro_core.classifier import pieces_of, probabilities
from brainpro_core.config import SHARED
from brainpro_core.template import MAX_SAMPLES, MICROVOLTS_PER_UNIT, SFREQ

WINDOWS_AT_ONCE = 32
Recorded: TypeAlias = str | Path | mne.io.BaseRaw | mne.BaseEpochs
Scorer = Callable[[Sequence[Piece], Sequence[str]], pl.DataFrame]


def _silent(_: str) -> None:
    pass


@dataclass(frozen=True)
class Model:
    """`network` is the torch module, and `usage` says how its input is prepared."""

    network: BrainPro | Classifier
    usage: Usage

    @classmethod
    def load(cls, model: str | Path) -> Self:
        """From a folder, here or under `$BRAINPRO_HOME`, or by its id on the Hugging Face hub."""
        folder = find_model(model, [Path.cwd(), Workspace.from_environment().home])
        description = read_description(folder)
        kinds: dict[Any, Any] = {"pretrained": BrainPro, "fine-tuned": Classifier}
        if description.get("kind") not in kinds:
            raise BrainProError(f"{folder} holds a baseline. Give a BrainPro model.")
        try:
            network = kinds[description["kind"]].load(folder)
        except (ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            raise BrainProError(f"{folder} is damaged: {str(error)[:300]}") from None
        if "usage" not in description:
            return cls(network, recovered_usage(folder, isinstance(network, Classifier)))
        usage = checked(Usage, description["usage"], f"{folder}: usage")
        if isinstance(network, Classifier) and len(usage.classes) != network.settings.n_classes:
            raise BrainProError(f"{folder} is damaged: its classes do not fit its weights.")
        return cls(network, usage)

    def predict(
        self,
        recording: Recorded,
        events: Sequence[str] | None = None,
        step: float | None = None,
        report: Report = _silent,
        **settings: Any,
    ) -> pl.DataFrame:
        """A row a window: `onset` or `epoch`, `event`, `label`, `p_CLASS` and `reason`.

        `settings` are those of a dataset's YAML, such as `cap` or `mains`.
        """
        return self._table(recording, self.classifier(), events, step, report, settings)

    def embed(
        self,
        recording: Recorded,
        events: Sequence[str] | None = None,
        step: float | None = None,
        seconds: float | None = None,
        branches: Sequence[str] | None = None,
        report: Report = _silent,
        **settings: Any,
    ) -> pl.DataFrame:
        """As `predict`, with an `embedding`: the mean token of each branch, one after the other."""
        model = self.with_windows_of(seconds)
        return model._table(recording, self.embedder(branches), events, step, report, settings)

    def with_windows_of(self, seconds: float | None) -> Self:
        if seconds is None:
            return self
        shaping = self.usage.preprocessing
        windows = checked(
            Windows, shaping.windows.model_dump() | {"seconds": seconds}, "The window"
        )
        update = {"preprocessing": shaping.model_copy(update={"windows": windows})}
        return replace(self, usage=self.usage.model_copy(update=update))

    def classifier(self) -> Scorer:
        network, classes = self.network, self.usage.classes
        if not isinstance(network, Classifier):
            raise BrainProError(
                "This model is only pretrained, and knows no classes. Use `embed`, or make a "
                "decoder with `brainpro train`."
            )

        def classify(pieces: Sequence[Piece], sites: Sequence[str]) -> pl.DataFrame:
            chances = _applied(
                lambda batch: probabilities(network(batch)), pieces, sites, len(classes)
            )
            table = pl.DataFrame(chances, [f"p_{each}" for each in classes], orient="row")
            labels = [None if np.isnan(row[0]) else classes[row.argmax()] for row in chances]
            return table.fill_nan(None).insert_column(0, pl.Series("label", labels, pl.String))

        return classify

    def embedder(self, branches: Sequence[str] | None = None) -> Scorer:
        network, chosen = self.network, self.branches(branches)
        encoders = [network.encoders[network.branches.index(each)] for each in chosen]
        if isinstance(network, Classifier):
            longest, standardise = network.piece_samples, network.settings.standardise
        else:
            longest, standardise = MAX_SAMPLES, network.standardise

        def mean_tokens(batch: Batch) -> torch.Tensor:
            parts = pieces_of(batch, min(longest, batch.signal.shape[-1]))
            parts = [each.standardised() if standardise else each for each in parts]
            means = [torch.cat([encode(each).mean(1) for encode in encoders], 1) for each in parts]
            return torch.stack(means).mean(0)

        def embed(pieces: Sequence[Piece], sites: Sequence[str]) -> pl.DataFrame:
            vectors = _applied(mean_tokens, pieces, sites, len(chosen) * network.architecture.width)
            is_scored = pl.Series(~np.isnan(vectors[:, 0]))
            return pl.select(
                embedding=pl.when(is_scored).then(pl.Series(vectors.astype(np.float32)))
            )

        return embed

    def branches(self, asked: Sequence[str] | None = None) -> list[str]:
        """By default all that were trained, with the shared one first."""
        is_decoder, own = isinstance(self.network, Classifier), self.network.branches
        others = [b for b in own if b != SHARED and (is_decoder or b in self.usage.branches)]
        wanted = [
            each.strip().lower() for each in ([asked] if isinstance(asked, str) else asked or [])
        ]
        for branch in (each for each in wanted if each not in (SHARED, *others)):
            raise BrainProError(
                f"The model has no trained branch {branch}. It has: {some([SHARED, *others])}."
            )
        return wanted or [SHARED, *others]

    def _table(
        self,
        recording: Recorded,
        scorer: Scorer,
        events: Sequence[str] | None,
        step: float | None,
        report: Report,
        settings: Mapping[str, Any],
    ) -> pl.DataFrame:
        reading = checked(Reading, {"mains": AUTO, **settings}, "The settings")
        if isinstance(recording, mne.BaseEpochs):
            if events is not None or step is not None:
                raise BrainProError("Epochs are cut already, so they take no `events` or `step`.")
            start = self.usage.preprocessing.windows.offset if self.usage.events else None
            trials = cut_trials([recording], reading, self.usage, start)
            report(trials.coverage(self.usage))
            table = scored_trials(scorer, trials).drop("onset", "event")
            return table.insert_column(0, pl.Series("epoch", recording.selection))
        if isinstance(recording, mne.io.BaseRaw):
            source = configured(require_signal(from_mne(recording)), reading)
        else:
            placed = Locator(Path.cwd(), None, settings).place(_file(recording))
            source, reading = opened(placed, settings)
        return pl.concat(self.parts(source, reading, scorer, as_names(events), step, report))

    def parts(
        self,
        source: Source,
        reading: Reading,
        scorer: Scorer,
        events: list[str],
        step: float | None,
        report: Report,
    ) -> Iterator[pl.DataFrame]:
        """The rows of one recording, a few at a time."""
        if step is not None and (events or not 1 / SFREQ <= step < np.inf):
            raise BrainProError(f"The step is {1 / SFREQ:g} s or more, and cannot go with events.")
        wanted = events or ([] if step else self.usage.events)
        if wanted:
            source.events = with_triggers(source, reading)
        is_found = _has_event(source, wanted)
        if events and not is_found:
            raise SetAsideError("no events", _no_event(source, events))

        def watched(blocks: Iterable[Block]) -> Iterator[Block]:
            with _progress("filtering", round(source.seconds), "s") as bar:
                for block in blocks:
                    bar.update(block.shape[1] // SFREQ)
                    yield block

        with filtered(source, reading, self.usage, events, watched) as found:
            count, pieces = found.pieces(wanted if is_found else [], step)
            for line in [coverage(found.sites, self.usage, found.notch), *source.notes]:
                report(line)
            if absent := [name for name in events if not _has_event(source, [name])]:
                report(_no_event(source, absent))
            if wanted and not is_found:
                report(
                    f"the model learnt from windows at the events {some(wanted)}, and this has "
                    "none, so its windows follow each other. Name its own cues with --events."
                )
            with _progress("scoring", count, "window") as bar:
                for part in scored(scorer, pieces, found.sites):
                    bar.update(len(part))
                    yield part


def as_names(events: Any) -> list[str]:
    """One event or several, by name or by code."""
    return [] if events is None else [*map(str, [events] if np.isscalar(events) else events)]


def _has_event(source: Source, names: list[str]) -> bool:
    return any(each.is_among(names) for each in source.events)


def _no_event(source: Source, names: list[str]) -> str:
    own = some(sorted({each.untyped for each in source.events}), most=20) or "none"
    return f"it has no event {some(names, ' or ')}. It has: {own}."


def _file(recording: object) -> Path:
    if not isinstance(recording, str | Path):
        raise BrainProError(
            f"Give a file's path, or MNE's Raw or Epochs, and no {type(recording).__name__}. "
            "For an array there are mne.io.RawArray and mne.EpochsArray."
        )
    if not (file := Path(recording).expanduser()).exists():
        raise BrainProError(f"There is no file {recording}.")
    if file.is_dir() and ending_of(file.name) not in FOLDER_FORMATS:
        raise BrainProError(f"{recording} is a folder. Give a file, or use the command line.")
    return file


def opened(placed: Placed, settings: Mapping[str, Any]) -> tuple[Source, Reading]:
    """The mains are as given, or as its dataset or its sidecar has them, or else `auto`."""
    recording, reading = placed.recording, placed.reading
    files = [placed.root / file for file in recording.files]
    mains = reading.mains if placed.dataset or "mains" in settings else AUTO
    if mains == AUTO:
        mains = stated_mains(files) or AUTO  # type: ignore[assignment]
    source = open_source(files, reading, recording.events, recording.fields)
    source.notes += recording.notes
    return source, reading.model_copy(update={"mains": mains})


def _progress(what: str, total: int, unit: str) -> "tqdm[Any]":
    return tqdm(desc=what, total=total, unit=unit, delay=2, leave=False, disable=None)


def scored(scorer: Scorer, pieces: Iterator[Piece], sites: Sequence[str]) -> Iterator[pl.DataFrame]:
    schema = {"onset": pl.Float64, "event": pl.String}
    while some_pieces := list(islice(pieces, WINDOWS_AT_ONCE)):
        places = pl.DataFrame([each[:2] for each in some_pieces], schema, orient="row")
        reasons = pl.Series("reason", [each.reason for each in some_pieces], pl.String)
        yield places.hstack(scorer(some_pieces, sites)).with_columns(reasons)


def scored_trials(scorer: Scorer, trials: Trials) -> pl.DataFrame:
    return pl.concat(
        part
        for sites, alike in groupby(trials.each, lambda trial: trial.sites)
        for part in scored(scorer, (trial.piece for trial in alike), sites)
    )


@torch.no_grad()
def _applied(
    function: Callable[[Batch], torch.Tensor],
    pieces: Sequence[Piece],
    sites: Sequence[str],
    width: int,
) -> NDArray[np.float64]:
    """A row for each piece, which is not a number if it has no signal."""
    rows = np.full((len(pieces), width), np.nan)
    if usable := {n: each.signal for n, each in enumerate(pieces) if each.signal is not None}:
        signal = torch.from_numpy(np.stack([*usable.values()])) / MICROVOLTS_PER_UNIT
        rows[list(usable)] = function(Batch.from_names(signal, sites)).numpy()
        if not np.isfinite(rows[list(usable)]).all():
            raise BrainProError("The model's output is not finite, so its weights are damaged.")
    return rows
