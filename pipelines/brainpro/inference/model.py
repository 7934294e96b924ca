"""A model folder, ready to embed or classify recordings."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from tqdm import tqdm

from brainpro.artifacts import Log, Workspace
from brainpro.config.files import checked
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.config.preprocessing import Windows
from brainpro.config.reading import AUTO, Reading
from brainpro.datasets.advice import for_keywords
from brainpro.datasets.locating import Locator, Placed
from brainpro.datasets.readers import Source, configured, open_source, require_signal
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.source import Block
from brainpro.datasets.readers.triggers import with_triggers
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.inference.refusals import about_events
from brainpro.inference.scoring import Scorer
from brainpro.inference.trials import cut_trials
from brainpro.inference.windows import coverage, filtered
from brainpro.models.domain import inferred_domain
from brainpro.models.hub import find_model
from brainpro.models.metadata import Domain, ModelMetadata, read_description
from brainpro.models.migration import recovered_usage
from brainpro.training.device import named_device
from brainpro_core import BrainPro, Classifier
from brainpro_core.batch import Batch
from brainpro_core.classifier import pieces_of, probabilities
from brainpro_core.config import SHARED
from brainpro_core.template import MAX_SAMPLES, SFREQ

type Recorded = str | Path | mne.io.BaseRaw | mne.BaseEpochs


@dataclass(frozen=True)
class Model:
    """A trained model: its torch `network`, and the `metadata` that says how to prepare input."""

    network: BrainPro | Classifier
    metadata: ModelMetadata

    @classmethod
    def load(cls, model: str | Path, device: str = "cpu") -> Self:
        """Load a folder, here or under `$BRAINPRO_HOME`, or an id on the Hugging Face hub."""
        return cls._loaded(model).to(device)

    def to(self, device: str) -> Self:
        """Move the network to `cpu`, `cuda` or `cuda:N`. It computes in float32 on each."""
        self.network.to(named_device(device))
        return self

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @classmethod
    def _loaded(cls, model: str | Path) -> Self:
        folder = find_model(model, [Path.cwd(), Workspace.from_environment().home])
        description = read_description(folder)
        kinds: dict[Any, Any] = {"pretrained": BrainPro, "fine-tuned": Classifier}
        if description.get("kind") not in kinds:
            raise BrainProError(
                f"{folder} holds a baseline. Give a BrainPro model or a compact decoder."
            )
        try:
            network = kinds[description["kind"]].load(folder)
        except (ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            raise BrainProError(f"{folder} is damaged: {str(error)[:300]}") from None
        if "usage" not in description:
            return cls(network, recovered_usage(folder, isinstance(network, Classifier)))
        metadata = checked(ModelMetadata, description["usage"], f"{folder}: usage")
        if isinstance(network, Classifier) and len(metadata.classes) != network.settings.n_classes:
            raise BrainProError(f"{folder} is damaged: its classes do not fit its weights.")
        return cls(network, metadata)

    @cached_property
    def domain(self) -> Domain:
        """What a decoder's training data looked like, as far as it is known."""
        assert isinstance(self.network, Classifier)
        return self.metadata.domain or inferred_domain(self.metadata.sites, self.network.spectral)

    def predict(
        self,
        recording: Recorded,
        events: Sequence[str] | None = None,
        step: float | None = None,
        report: Log | None = None,
        score_anyway: bool = False,
        **settings: Any,
    ) -> pl.DataFrame:
        """Classify a recording, and return a table with a row for each window.

        Its columns are `onset` or `epoch`, `event`, `label`, `p_CLASS`, `reason` and `coverage`.
        A window unlike the training data gets a `reason`, and a label only with `score_anyway`.
        `settings` are those of a dataset, such as `cap` or `mains`. Without a `report`, remarks on
        the recording are warnings.
        """
        return self._table(recording, self.classifier(score_anyway), events, step, report, settings)

    def embed(
        self,
        recording: Recorded,
        events: Sequence[str] | None = None,
        step: float | None = None,
        seconds: float | None = None,
        branches: Sequence[str] | None = None,
        report: Log | None = None,
        **settings: Any,
    ) -> pl.DataFrame:
        """Return rows as `predict` does, with an `embedding`: each branch's mean token in turn."""
        model = self.with_windows_of(seconds)
        return model._table(recording, self.embedder(branches), events, step, report, settings)

    def with_windows_of(self, seconds: float | None) -> Self:
        if seconds is None:
            return self
        settings = self.metadata.preprocessing
        values = settings.windows.model_dump() | {"seconds": seconds}
        windows = checked(Windows, values, "The window")
        update = {"preprocessing": settings.model_copy(update={"windows": windows})}
        return replace(self, metadata=self.metadata.model_copy(update=update))

    def classifier(self, score_anyway: bool = False) -> Scorer:
        network, classes = self.network, self.metadata.classes
        if not isinstance(network, Classifier):
            raise BrainProError(
                "This model is only pretrained, and knows no classes. Use `embed`, or make a "
                "decoder with `brainpro train`."
            )

        def chances_of(batch: Batch) -> torch.Tensor:
            return probabilities(network(batch.to(self.device)))

        def columns(chances: NDArray[np.float64]) -> pl.DataFrame:
            table = pl.DataFrame(chances, [f"p_{each}" for each in classes], orient="row")
            labels = [None if np.isnan(row[0]) else classes[row.argmax()] for row in chances]
            return table.fill_nan(None).insert_column(0, pl.Series("label", labels, pl.String))

        return Scorer(chances_of, len(classes), columns, self.metadata, self.domain, score_anyway)

    def embedder(self, branches: Sequence[str] | None = None) -> Scorer:
        network, chosen = self.network, self.branches(branches)
        encoders = [network.encoders[network.branches.index(each)] for each in chosen]
        if isinstance(network, Classifier):
            longest, standardise = network.piece_samples, network.settings.standardise
        else:
            longest, standardise = MAX_SAMPLES, network.standardise

        def mean_tokens(batch: Batch) -> torch.Tensor:
            parts = pieces_of(batch.to(self.device), min(longest, batch.signal.shape[-1]))
            parts = [each.standardised() if standardise else each for each in parts]
            means = [torch.cat([encode(each).mean(1) for encode in encoders], 1) for each in parts]
            return torch.stack(means).mean(0)

        def columns(vectors: NDArray[np.float64]) -> pl.DataFrame:
            is_scored, rows = pl.Series(~np.isnan(vectors[:, 0])), vectors.astype(np.float32)
            return pl.select(embedding=pl.when(is_scored).then(pl.Series(rows)))

        return Scorer(mean_tokens, len(chosen) * network.architecture.width, columns, self.metadata)

    def branches(self, asked: Sequence[str] | None = None) -> list[str]:
        """Return the `asked` branches, or else all that were trained, the shared one first."""
        is_decoder, own = isinstance(self.network, Classifier), self.network.branches
        others = [b for b in own if b != SHARED and (is_decoder or b in self.metadata.branches)]
        names = [asked] if isinstance(asked, str) else asked or []
        wanted = [each.strip().lower() for each in names]
        for branch in (each for each in wanted if each not in (SHARED, *others)):
            known = abbreviate([SHARED, *others])
            raise BrainProError(f"The model has no trained branch {branch}. It has: {known}.")
        return wanted or [SHARED, *others]

    def _table(
        self,
        recording: Recorded,
        scorer: Scorer,
        events: Sequence[str] | None,
        step: float | None,
        report: Log | None,
        settings: Mapping[str, Any],
    ) -> pl.DataFrame:
        reading, dataset = checked(Reading, {"mains": AUTO, **settings}, "The settings"), None
        if isinstance(recording, mne.BaseEpochs) and (events is not None or step is not None):
            raise BrainProError("Epochs are cut already, so they take no `events` or `step`.")
        try:
            if isinstance(recording, mne.BaseEpochs):
                return self._table_of_epochs(recording, reading, scorer, report)
            if isinstance(recording, mne.io.BaseRaw):
                source = configured(require_signal(from_mne(recording)), reading)
            else:
                placed = Locator(Path.cwd(), None, settings).place(_file(recording))
                dataset = placed.dataset
                source, reading = opened(placed, settings)
            return pl.concat(self.parts(source, reading, scorer, as_names(events), step, report))
        except SetAsideError as why:
            why.detail = why.detail if dataset else for_keywords(why.detail)
            raise

    def _table_of_epochs(
        self, epochs: mne.BaseEpochs, reading: Reading, scorer: Scorer, report: Log | None
    ) -> pl.DataFrame:
        start = self.metadata.preprocessing.windows.offset if self.metadata.events else None
        trials = cut_trials([epochs], reading, self.metadata, start)
        if report:
            found = coverage(trials.sites, self.metadata, trials.notch)
            report("; ".join(filter(None, [found, trials.lacking(trials.sites)])))
        table = scorer.rows_of_trials(trials)
        return table.drop("onset", "event").insert_column(0, pl.Series("epoch", epochs.selection))

    def parts(
        self,
        source: Source,
        reading: Reading,
        scorer: Scorer,
        events: list[str],
        step: float | None,
        report: Log | None,
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows of one recording, a few at a time."""
        require_step(events, step)
        wanted = events or ([] if step else self.metadata.events)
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

        with filtered(source, reading, self.metadata, events, watched) as found:
            windows, notes = found.windows(wanted if is_found else [], step), [*source.notes]
            refusal = scorer.refusal(windows.sites, found.band, windows.sample)
            if absent := [name for name in events if not _has_event(source, [name])]:
                notes.append(_no_event(source, absent))
            if wanted and not is_found and scorer.domain:
                refusal = refusal or about_events(wanted)
            elif wanted and not is_found:
                notes.append(f"{_no_event(source, wanted)} So its windows follow each other.")
            if report:
                report(coverage(windows.sites, self.metadata, found.notch))
            for note in notes:
                (report or warnings.warn)(note)
            with _progress("scoring", windows.total, "window") as bar:
                for part in scorer.rows(windows.each, windows.sites, refusal):
                    bar.update(len(part))
                    yield part


def require_step(events: Sequence[str], step: float | None) -> None:
    if step is not None and (events or not 1 / SFREQ <= step < np.inf):
        raise BrainProError(f"The step is {1 / SFREQ:g} s or more, and cannot go with events.")


def as_names(events: Any) -> list[str]:
    """Return one event or several, given by name or by code, as a list of names."""
    return [] if events is None else [*map(str, [events] if np.isscalar(events) else events)]


def _has_event(source: Source, names: list[str]) -> bool:
    return any(each.is_among(names) for each in source.events)


def _no_event(source: Source, names: list[str]) -> str:
    own = abbreviate(sorted({each.untyped for each in source.events}), most=20) or "none"
    return f"it has no event {abbreviate(names, ' or ')}. It has: {own}."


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
    """Open a located recording. Its mains are as given or as in its dataset, or else `auto`."""
    recording, reading = placed.recording, placed.reading
    files = [placed.root / file for file in recording.files]
    mains = reading.mains if placed.dataset or "mains" in settings else AUTO
    source = open_source(files, reading, recording.events, recording.fields)
    source.notes += recording.notes
    return source, reading.model_copy(update={"mains": mains})


def _progress(what: str, total: int, unit: str) -> "tqdm[Any]":
    return tqdm(desc=what, total=total, unit=unit, delay=2, leave=False, disable=None)
