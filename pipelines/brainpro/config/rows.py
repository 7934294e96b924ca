"""The rows of a benchmark's tables: which model each is, and how it is trained."""

from dataclasses import dataclass
from typing import Literal

from brainpro.config.baselines import BASELINES, LEARNING_RATE, ONLY_BRAINPROS, Baseline, Network
from brainpro.config.benchmark import Benchmark
from brainpro.config.profile import BRAINPRO, SCRATCH, Profile
from brainpro.config.studies import NO_PRETRAINING, Studies
from brainpro.config.training import Finetuning
from brainpro_core.config import SHARED

MAIN, PARTS = "main", "parts"
FULL = "full"  # the pretrained model without any ablation
SPECTRA = "brainpro-spectra"
_SPECTRAL_HEAD = Baseline("linear", "spectra.Spectra", "spectra")


@dataclass(frozen=True)
class Row:
    model: str
    kind: Literal["brainpro", "network", "linear", "combined", "chance"]
    study: str = MAIN
    recipe: Finetuning | None = None
    pretrained: str | None = None  # FULL, an ablation, or None from scratch
    versus: str | None = None  # the row that a study compares it with

    @property
    def seeds(self) -> list[int]:
        return self.recipe.seeds if self.recipe else [0]

    @property
    def baseline(self) -> Baseline:
        """The entry for one of our own baselines, or for the spectral head alone."""
        return _SPECTRAL_HEAD if self.model == SPECTRA else BASELINES[self.model]

    @property
    def is_baseline(self) -> bool:
        return self.study == MAIN and self.model not in (BRAINPRO, SCRATCH)


def network_of(model: str) -> str:
    """Name the row of a BrainPro model without its spectral head."""
    return f"{model}-network"


def rows_of(profile: Profile, benchmark: Benchmark, studies: Studies) -> list[Row]:
    recipe = benchmark.finetuning
    spectral = recipe.spectral and not recipe.linear_probe
    rows, parts = [], []
    for model in profile.table_rows:
        if model in (BRAINPRO, SCRATCH):
            start = FULL if model == BRAINPRO else None
            rows.append(Row(model, "combined" if spectral else "brainpro", MAIN, recipe, start))
            if spectral:
                versus = BRAINPRO if BRAINPRO in profile.table_rows else SCRATCH
                parts.append(Row(network_of(model), "brainpro", PARTS, recipe, start, versus))
        elif model in BASELINES and BASELINES[model].family != "network":
            rows.append(Row(model, BASELINES[model].family))
        else:
            network = profile.networks.get(model, Network())
            longer = 1 if network.factory else BASELINES[model].epochs
            rows.append(Row(model, "network", MAIN, _baseline_recipe(recipe, network, longer)))
    if parts:
        parts.append(Row(SPECTRA, "linear", PARTS, versus=parts[0].versus))
    # The studies are of the encoders, and a spectral head would hide what they change.
    full = network_of(BRAINPRO) if spectral else BRAINPRO
    return [*rows, *parts, *_variants(recipe, studies, full)]


def _variants(recipe: Finetuning, studies: Studies, full: str) -> list[Row]:
    def variant(study: str, name: str, start: str | None = FULL, **changes: object) -> Row:
        changed = recipe.model_copy(update=changes)
        return Row(f"{BRAINPRO}-{name}", "brainpro", study, changed, start, full)

    rows = [
        variant("ablations", name, None if name == NO_PRETRAINING else name)
        for name in studies.ablations
    ]
    rows += [
        variant("branches", "+".join([SHARED, *branches]), branches=branches)
        for branches in studies.branches
    ]
    if studies.linear_probe:
        rows.append(variant("linear_probe", "linear-probe", linear_probe=True))
    return rows


def _baseline_recipe(own: Finetuning, network: Network, longer: int) -> Finetuning:
    """Take BrainPro's batches, augmentation, seeds and choice of epoch, so neither is favoured."""
    values = own.model_dump(exclude=ONLY_BRAINPROS) | {"learning_rate": LEARNING_RATE}
    for key in ("epochs", "warmup_epochs", "stop_after"):
        values[key] = values[key] and longer * values[key]
    return Finetuning.model_validate(values | network.finetuning.model_dump(exclude_unset=True))
