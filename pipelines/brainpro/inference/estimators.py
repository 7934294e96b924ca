"""BrainPro for scikit-learn. `X` is MNE Epochs, or an array of (trial, channel, time) in volts."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import mne
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from brainpro.artifacts import fingerprint
from brainpro.config.benchmark import Benchmark
from brainpro.config.files import checked, lineage, load
from brainpro.config.launcher import Launcher
from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.config.profile import COMPACT
from brainpro.config.reading import AUTO, Reading
from brainpro.config.training import Finetuning, RecipeFile
from brainpro.datasets.advice import for_keywords
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.inference.model import Model, as_names
from brainpro.inference.trials import Trials, as_epochs, cut_trials, has_clock
from brainpro.models.card import describe
from brainpro.models.domain import domain_of, some_of_each_class
from brainpro.models.metadata import Domain, ModelMetadata, require_free
from brainpro.progress import Callbacks
from brainpro.store.shards import write_windows
from brainpro.training.device import named_device
from brainpro.training.refit import train_on_all
from brainpro_core import SITES, SIZES, BrainPro, Classifier, Compact
from brainpro_core.config import SHARED, Backbone
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES, SFREQ


class _OnTrials(BaseEstimator):  # type: ignore[misc]
    ch_names: Sequence[str] | None
    sfreq: float | None
    reading: Mapping[str, Any] | None
    model_: Model

    def _first_trials(self, X: Any, metadata: ModelMetadata) -> tuple[Trials, ModelMetadata]:
        """Fix the window, the sites and the notch, so that no later trial depends on another."""
        epochs = as_epochs(X, self.ch_names, self.sfreq)[0]
        if not (samples := _window_samples(epochs)):
            raise BrainProError("A trial must last 0.1 s or more.")
        # Every trial must get an answer, so none is dropped for a peak or for a flat spell.
        own = {"windows": Windows(seconds=samples / SFREQ), "keep_faults": True}
        settings = metadata.preprocessing.model_copy(update=own)
        metadata = metadata.model_copy(update={"preprocessing": settings, "events": []})
        self.tmin_ = float(epochs.tmin) if has_clock(X) else None
        trials = self._trials(X, metadata, AUTO)
        return trials, metadata.model_copy(update={"sites": trials.sites, "mains": trials.notch})

    def _trials(self, X: Any, metadata: ModelMetadata, mains: object) -> Trials:
        reading = checked(Reading, {**(self.reading or {})}, "reading")
        if "mains" not in reading.model_fields_set or reading.mains == AUTO:
            reading = reading.model_copy(update={"mains": mains})
        start = self.tmin_ if has_clock(X) else None
        domain = None if has_clock(X) else metadata.domain
        band = domain.widest if domain and domain.bands else None
        try:
            epochs = as_epochs(X, self.ch_names, self.sfreq)
            trials = cut_trials(epochs, reading, metadata, start, band)
        except SetAsideError as why:
            why.detail = f"{for_keywords(why.detail)} Settings go in the parameter `reading`."
            raise
        for number, (window, *_) in enumerate(trials.each):
            if window.reason:
                raise BrainProError(f"Trial {number} cannot be used: {window.reason}. Drop it.")
        return trials

    def _later_trials(self, X: Any) -> Trials:
        check_is_fitted(self)
        metadata, epochs = self.model_.metadata, as_epochs(X, self.ch_names, self.sfreq)[0]
        has_place, fitted = has_clock(X) and self.tmin_ is not None, metadata.preprocessing.windows
        if not has_place and _window_samples(epochs) > fitted.samples:
            raise BrainProError(
                f"These trials are longer than the fitted {fitted.seconds:g} s, and an array does "
                "not say where the window lies. Crop them as for `fit`."
            )
        trials = self._trials(X, metadata, metadata.mains)
        if lacking := trials.lacking(metadata.sites):
            warnings.warn(f"{lacking}, and are taken without them.", stacklevel=3)
        return trials


class BrainProFeatures(TransformerMixin, _OnTrials):  # type: ignore[misc]
    """A transformer that gives each trial's mean token in `branches`, by default all trained.

    `model` is a folder or a hub id. `reading` takes a dataset's settings, as in {"mains": 50}.
    """

    def __init__(
        self,
        model: str | Path,
        branches: Sequence[str] | None = None,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        reading: Mapping[str, Any] | None = None,
        device: str = "cpu",
    ) -> None:
        self.model, self.branches, self.device = model, branches, device
        self.ch_names, self.sfreq, self.reading = ch_names, sfreq, reading

    def fit(self, X: Any, y: Any = None) -> Self:
        model = Model.load(self.model, self.device)
        self.branches_ = model.branches(self.branches)
        self.model_ = Model(model.network, self._first_trials(X, model.metadata)[1])
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        trials = self._later_trials(X)
        table = self.model_.embedder(self.branches_).rows_of_trials(trials)
        return table["embedding"].to_numpy(writable=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        width = self.model_.network.architecture.width
        return np.array([f"{each}_{n}" for each in self.branches_ for n in range(width)], object)


class BrainProClassifier(ClassifierMixin, _OnTrials):  # type: ignore[misc]
    """A classifier that trains the compact decoder on whole trials, or fine-tunes a `model`.

    `finetuning` overrides the recipe's settings, as in {"epochs": 10}. Without a `model`, any
    `recipe` but the compact one trains the paper's encoder, at size `small`. `mirrored` has
    the pairs of classes that are each other's mirror image, as in ["left", "right"].
    Trials unlike the fitted ones get no answer, unless `score_anyway` is set. Without a
    `device`, it trains on a GPU if there is one, and predicts on the CPU.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        recipe: str | None = None,
        finetuning: Mapping[str, Any] | None = None,
        random_state: int = 0,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        reading: Mapping[str, Any] | None = None,
        score_anyway: bool = False,
        mirrored: Sequence[Any] | None = None,
        device: str | None = None,
    ) -> None:
        self.mirrored, self.device = mirrored, device
        self.model, self.recipe, self.finetuning = model, recipe, finetuning
        self.random_state, self.score_anyway = random_state, score_anyway
        self.ch_names, self.sfreq, self.reading = ch_names, sfreq, reading

    def fit(self, X: Any, y: Any) -> Self:
        with torch.random.fork_rng(devices=[]):  # training seeds torch's generator
            return self._fit(X, y)

    def _fit(self, X: Any, y: Any) -> Self:
        check_classification_targets(y := column_or_1d(y, warn=True))
        self.classes_, targets = np.unique(y, return_inverse=True)
        start = self._start()
        on_cpu = self.device is not None and named_device(self.device).type == "cpu"
        launcher = Launcher(gpus=0) if on_cpu else Launcher()
        name = self.recipe or ("laptop" if start else COMPACT)
        recipes = load(RecipeFile, Path.cwd(), "recipes", name)
        # A trial has no signal around it, so nothing that is done to it may need any.
        own = {
            "preprocessing": SignalSettings(filter=None, detrend=True, windows=Windows(seconds=1))
        }
        known = start.metadata.model_dump() if start else {"sites": list(SITES)}
        trials, metadata = self._first_trials(X, ModelMetadata(**known | own))
        if len(targets) != len(trials.each) or len(self.classes_) < 2:
            raise BrainProError(
                f"Give a label for each of the {len(trials.each)} trials, of two classes or more."
            )
        classes, recipe = [*map(str, self.classes_)], self._recipe(recipes, start)
        facts = {"classes": classes, "domain": _domain(trials, targets, recipe)}
        metadata = metadata.model_copy(update=facts | {"branches": [], "imported": None})
        benchmark = Benchmark(
            dataset="trials",
            windows=metadata.preprocessing.windows,
            classes={str(number): {} for number in range(len(classes))},
            mirrored=self._mirrored_targets(classes),
            finetuning=recipe,
        )
        initial: BrainPro | Backbone = SIZES["small"]
        if start and isinstance(start.network, BrainPro):
            initial = start.network
        elif COMPACT in lineage(Path.cwd(), "recipes", name):
            initial = Compact()
        standardise = recipes.pretraining.standardise
        network = _trained(benchmark, launcher, initial, standardise, trials, targets)
        self.model_ = Model(network, metadata).to(self.device or "cpu")
        self.n_trials_ = len(targets)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return class probabilities: equal for a trial unlike the fitted, an error if most are."""
        trials = self._later_trials(X)
        scorer = self.model_.classifier(self.score_anyway)
        table = scorer.rows_of_trials(trials)
        refused = table.with_row_index().filter(pl.col("label").is_null())
        if 2 * len(refused) > len(table):
            raise BrainProError(_about(refused, len(table), "get no answer"))
        if len(refused):
            outcome = "get equal probabilities, and so the first class"
            warnings.warn(_about(refused, len(table), outcome), stacklevel=2)
        chances = table.select(pl.col("^p_.*$")).fill_null(1 / len(self.classes_))
        return chances.to_numpy(writable=True)

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def save(self, folder: str | Path, events: Sequence[str] = ()) -> None:
        """Write a model folder for `brainpro predict`, which cuts at `events` if they are given."""
        check_is_fitted(self)
        folder, events = Path(folder).expanduser(), as_names(events)
        require_free(folder)
        settings, offset = self.model_.metadata.preprocessing, self.tmin_ if events else None
        windows = settings.windows.model_copy(update={"offset": offset or 0.0})
        settings = settings.model_copy(update={"windows": windows, "keep_faults": False})
        update = {"preprocessing": settings, "events": events}
        self.model_.network.save(folder)
        data = f"Fitted on {self.n_trials_:,} trials. It was not tested."
        metadata = self.model_.metadata.model_copy(update=update)
        describe(folder, metadata, "A BrainPro decoder", [data])

    def _start(self) -> Model | None:
        start = None if self.model is None else Model.load(self.model)
        if start and isinstance(start.network, Classifier):
            raise BrainProError(f"{self.model} is a decoder. Give a pretrained model, or None.")
        return start

    def _mirrored_targets(self, classes: list[str]) -> list[list[str]]:
        """Return the pairs by class number, as the trials' benchmark names its classes."""
        names = [
            *map(str, np.ravel(np.array(() if self.mirrored is None else self.mirrored, object)))
        ]
        if len(names) % 2 or len({*names} & {*classes}) < len(names):
            raise BrainProError(
                f"mirrored: give pairs of different classes, from {abbreviate(classes)}."
            )
        numbers = [str(classes.index(each)) for each in names]
        return [numbers[first : first + 2] for first in range(0, len(numbers), 2)]

    def _recipe(self, recipes: RecipeFile, start: Model | None) -> Finetuning:
        values = {
            **recipes.finetuning.model_dump(exclude_unset=True),
            **recipes.at_events.model_dump(exclude_unset=True),
            "seeds": [int(self.random_state)],
            **(self.finetuning or {}),
        }
        recipe = checked(Finetuning, values, "finetuning")
        chosen = start.branches(recipe.branches) if start else recipe.branches or ["other"]
        return recipe.model_copy(update={"branches": [each for each in chosen if each != SHARED]})


def _window_samples(epochs: mne.BaseEpochs) -> int:
    samples = int(len(epochs.times) * SFREQ / epochs.info["sfreq"] + 1e-6)
    return samples - samples % (PATCH_SAMPLES if samples <= MAX_SAMPLES else MAX_SAMPLES)


def _domain(trials: Trials, targets: NDArray[Any], recipe: Finetuning) -> Domain:
    rows = some_of_each_class(pl.DataFrame({"target": targets}).with_row_index()).rows()
    chosen = ((trials.each[row], target) for row, target in rows)
    windows = ((np.asarray(each.window.signal), each.sites, target) for each, target in chosen)
    return domain_of(windows, [each.band for each in trials.each], dropped=recipe.drop_electrodes)


def _about(refused: pl.DataFrame, total: int, outcome: str) -> str:
    return (
        f"{len(refused)} of {total} trials ({abbreviate(refused['index'])}) are unlike the fitted "
        f"ones, and {outcome}. The first has {refused['reason'][0]} Settings go in the parameter "
        "`reading`, and `score_anyway=True` scores such trials."
    )


def _trained(
    benchmark: Benchmark,
    launcher: Launcher,
    initial: BrainPro | Backbone,
    standardise: bool,
    trials: Trials,
    targets: NDArray[Any],
) -> Classifier:
    """Train with the pipeline's own loop, through a temporary shard for each cap."""
    by_cap, places = defaultdict[Any, list[Any]](list), []
    for window, sites, _ in trials.each:
        places.append((fingerprint(sites), len(by_cap[sites])))
        by_cap[sites].append(window.signal)
    index = pl.DataFrame(places, ["shard", "row"], orient="row").with_columns(target=targets)
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        for sites, signals in by_cap.items():
            shape, peak = (len(signals), benchmark.windows.samples), float(np.abs(signals).max())
            write_windows(home / fingerprint(sites), signals, shape, [*sites], peak)
        callbacks = Callbacks(lambda _: None)
        return train_on_all(
            home, benchmark, launcher, initial, standardise, index, home / "steps", callbacks
        )[0]
