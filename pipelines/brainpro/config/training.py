"""How models are built and trained. The defaults are the paper's."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from brainpro.config.base import AnyCase, Name, Note, OneOrMore, Settings, suggestion
from brainpro.config.preprocessing import Filter, Windows
from brainpro_core import PAPER_PROCESSES, SIZES, Architecture, Process
from brainpro_core.config import ObjectiveName, Pooling
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES, PREFIXES, SFREQ


def _distinct(values: list[object]) -> list[object]:
    if not values or len(set(values)) < len(values):
        raise ValueError("list one or more values, each once")
    return values


def _whole_patches(seconds: float) -> float:
    patches = seconds * SFREQ / PATCH_SAMPLES
    if not math.isclose(patches, round(patches)) or seconds * SFREQ > MAX_SAMPLES:
        raise ValueError("a crop is a multiple of 0.1 s, up to 10 s")
    return seconds


PretrainingAblation = Literal[
    "no-reconstruction",
    "no-separation",
    "random-retrieval",
    "no-region-prior",
    "random-cue",
    "single-encoder",
    "signal-objective",
    "spectra-objective",
]
AUTO_STEPS_FACTOR = 25  # times the root of the examples, as more of them need fewer passes
Distinct = AfterValidator(_distinct)
Fraction = Annotated[float, Field(ge=0, lt=1)]


class ModelSettings(Settings):
    """A model's size and processes, from `configs/models/NAME.yaml`."""

    size: Name
    architecture: dict[AnyCase[str], int] = Field(default={})
    processes: dict[Name, list[str] | None] = Field(
        default={process.name: list(process.prefixes) for process in PAPER_PROCESSES}, min_length=1
    )

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.size not in SIZES:
            raise ValueError(f"unknown size {self.size!r}. {suggestion(self.size, SIZES)}")
        known = vars(SIZES[self.size])
        for key in self.architecture:
            if key not in known:
                raise ValueError(f"unknown architecture setting {key!r}. {suggestion(key, known)}")
        self.core_architecture()
        self.core_processes()
        return self

    def core_architecture(self) -> Architecture:
        return replace(SIZES[self.size], **self.architecture)

    def core_processes(self) -> list[Process]:
        spelling = {prefix.lower(): prefix for prefix in PREFIXES}
        return [
            Process(name, tuple(spelling.get(each.lower(), each) for each in prefixes or PREFIXES))
            for name, prefixes in self.processes.items()
        ]


class Optimisation(Settings):
    weight_decay: NonNegativeFloat = 0.05
    mixed_precision: bool = True  # on a GPU that has bfloat16
    # Departures from the paper enter a fingerprint only when used, so a new one retrains nothing.
    departures: ClassVar[tuple[str, ...]] = ()

    def in_use(self) -> dict[str, Any]:
        changed = self.model_dump(exclude_defaults=True)
        return self.model_dump(exclude={key for key in self.departures if key not in changed})


class Imported(Settings):
    """What is known of the corpus of a model that lists no recordings."""

    datasets: OneOrMore[Name]
    note: Note = ""


class Pretraining(Optimisation):
    epochs: PositiveInt = 30
    warmup_epochs: NonNegativeFloat = 2.0
    batch_size: PositiveInt = 160
    learning_rate: PositiveFloat = 1e-4
    final_learning_rate: NonNegativeFloat = 1e-5
    max_gradient_norm: PositiveFloat = 3.0
    mask_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.5
    seed: NonNegativeInt = 0
    start_from: str | None = None
    imported: Imported | None = None
    electrodes: PositiveInt | None = None
    standardise: bool = False
    zero_output: bool = False
    ablation: AnyCase[PretrainingAblation] | None = None
    objective: AnyCase[ObjectiveName] = "signal"
    departures = ("electrodes", "standardise", "zero_output", "ablation", "objective")

    @model_validator(mode="after")
    def _standardised_for_spectra(self) -> Self:
        if self.objective_in_use == "spectra":
            if "standardise" in self.model_fields_set and not self.standardise:
                raise ValueError(
                    "the spectra objective needs standardised input. Set standardise to true, or "
                    "objective to signal"
                )
            self.__dict__["standardise"] = True
        return self

    @property
    def objective_in_use(self) -> ObjectiveName:
        """The objective, or the one that an ablation puts in its place."""
        ablated = (each for each in get_args(ObjectiveName) if self.ablation == f"{each}-objective")
        return next(ablated, self.objective)

    def ablated(self, ablation: str) -> Self:
        standardise = self.standardise or ablation == "spectra-objective"
        return self.model_copy(update={"ablation": ablation, "standardise": standardise})


class CorpusWindows(Windows):
    seconds: Annotated[float, Field(gt=0, le=MAX_SAMPLES / SFREQ)] = 10.0
    reject_uv: PositiveFloat | None = 1000.0


class Preprocessing(Settings):
    """How the corpus is prepared. Each benchmark has its own filter and windows."""

    filter: Filter = Filter()
    windows: CorpusWindows = CorpusWindows()
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.02


class Finetuning(Optimisation):
    branches: Annotated[OneOrMore[Name], Distinct] | None = None  # None: the dataset's process
    pooling: AnyCase[Pooling] = "avg"
    hidden_factor: PositiveInt = 1
    dropout: Fraction = 0.1
    linear_probe: bool = False
    epochs: PositiveInt | AnyCase[Literal["auto"]] = 50
    auto_steps: Annotated[list[PositiveInt], Field(min_length=2, max_length=2)] = Field(
        default=[300, 3000]
    )
    stop_after: PositiveInt | None = None  # epochs, while the schedule still spans them all
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 1e-4
    final_learning_rate: NonNegativeFloat = 1e-6
    max_gradient_norm: PositiveFloat = 1.0
    label_smoothing: Fraction = 0.1
    seeds: Annotated[OneOrMore[NonNegativeInt], Distinct] = Field(default=[0, 1, 2, 3, 4])
    warmup_epochs: NonNegativeFloat = 0.0
    keep_positions: bool = False
    keep_last: bool = False
    balance_classes: bool = False
    crop_seconds: Annotated[PositiveFloat, AfterValidator(_whole_patches)] | None = None
    blend: Annotated[float, Field(ge=0, le=1)] = 0.0
    gain_jitter: Annotated[float, Field(ge=0, le=1)] = 0.0
    drop_electrodes: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    smooth_binary: bool = False
    mirror: bool = False  # where the benchmark has `mirrored` classes
    spectral: bool = False
    departures = (
        "auto_steps",
        "drop_electrodes",
        "mirror",
        "smooth_binary",
        "warmup_epochs",
        "keep_positions",
        "keep_last",
        "balance_classes",
        "crop_seconds",
        "blend",
        "gain_jitter",
    )

    def crop_samples(self, window: int) -> int | None:
        """Return a crop's length, or None where windows of this many samples are used whole."""
        samples = round((self.crop_seconds or 0) * SFREQ)
        return samples if 0 < samples < window else None

    def epochs_for(self, examples: int) -> tuple[int, int]:
        """Return how many epochs the schedule spans, and the last one that is trained."""
        if (epochs := self.epochs) == "auto":
            fewest, most = sorted(self.auto_steps)
            steps = min(max(AUTO_STEPS_FACTOR * math.sqrt(examples), fewest), most)
            epochs = math.ceil(steps / math.ceil(examples / self.batch_size))
        return epochs, min(epochs, self.stop_after or epochs)


# Written without its defaults, which in a worker's copy of the plan would override the recipe.
FinetuningChanges = Annotated[
    Finetuning, PlainSerializer(lambda own: own.model_dump(exclude_unset=True))
]


class Recipes(Settings):
    """What a profile takes from its recipe, and may set itself."""

    description: Note = ""
    preprocessing: Preprocessing = Preprocessing()
    pretraining: Pretraining = Pretraining()
    finetuning: Finetuning = Finetuning()


class RecipeFile(Recipes):
    """The training settings of `configs/recipes/NAME.yaml`."""

    at_events: Finetuning = Finetuning()  # for benchmarks with one window at each event
