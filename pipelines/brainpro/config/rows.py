"""The rows of a benchmark's tables: which model each is, and how it is trained."""

from dataclasses import dataclass
from typing import Literal

from brainpro.config.baselines import BASELINES, LEARNING_RATE, ONLY_BRAINPROS, Baseline, Network
from brainpro.config.benchmark import Benchmark
from brainpro.config.profile import BRAINPRO, COMPACT, ONLY_PRETRAINED, OURS, SCRATCH, Profile
from brainpro.config.studies import NO_PRETRAINING, Studies
from brainpro.config.training import Finetuning
from brainpro_core.config import SHARED

MAIN, PARTS = "main", "parts"
FULL = "full"  # the pretrained model without any ablation
SPECTRAL_HEAD = "filterbank"  # the baseline that is the same model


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
        """The entry for one of our own baselines, or for a spectral head alone."""
        return BASELINES[SPECTRAL_HEAD if self.study == PARTS else self.model]

    @property
    def is_baseline(self) -> bool:
        return self.study == MAIN and self.model not in OURS

    @property
    def is_compact(self) -> bool:
        return self.model in (COMPACT, network_of(COMPACT))

    def validates(self, protocol: str) -> bool:
        """Return whether it keeps the validation split out of training.

        It does so if it chooses anything there, and always under the paper's own split.
        """
        if protocol == "reference":
            return True
        if self.kind == "combined":  # whose spectral head chooses nothing
            return False
        return not self.recipe.keep_last if self.recipe else self.baseline.validates


def network_of(model: str) -> str:
    """Name the row of one of our models without its spectral head."""
    return f"{model}-network"


def has_spectral_head(recipe: Finetuning) -> bool:
    return recipe.spectral and not recipe.linear_probe


def rows_of(profile: Profile, benchmark: Benchmark, studies: Studies) -> list[Row]:
    recipe, rows = benchmark.finetuning, []
    for model in profile.table_rows:
        network = profile.networks.get(model, Network())
        if model in OURS:
            own = _compact_recipe(profile, benchmark) if model == COMPACT else recipe
            kind: Literal["combined", "brainpro"] = (
                "combined" if has_spectral_head(own) else "brainpro"
            )
            rows.append(Row(model, kind, MAIN, own, FULL if model == BRAINPRO else None))
        elif network.factory or BASELINES[model].family == "network":
            longer = 1 if network.factory else BASELINES[model].epochs
            rows.append(Row(model, "network", MAIN, _baseline_recipe(recipe, network, longer)))
        else:
            rows.append(Row(model, BASELINES[model].family))
    # The studies are of the encoders, and a spectral head would hide what they change.
    full = network_of(BRAINPRO) if has_spectral_head(recipe) else BRAINPRO
    parts = [*_parts(rows, BRAINPRO, SCRATCH), *_parts(rows, COMPACT)]
    return [*rows, *parts, *_variants(recipe, studies, full)]


def _parts(rows: list[Row], *models: str) -> list[Row]:
    """Return the networks of these models, and the spectral head that they share."""
    if not (whole := [row for row in rows if row.model in models and row.kind == "combined"]):
        return []
    versus = min((row.model for row in whole), key=models.index)
    networks = [
        Row(network_of(row.model), "brainpro", PARTS, row.recipe, row.pretrained, versus)
        for row in whole
    ]
    return [*networks, Row(f"{models[0]}-spectra", "linear", PARTS, versus=versus)]


def _compact_recipe(profile: Profile, benchmark: Benchmark) -> Finetuning:
    """Take the profile's recipe if that is the compact one, and otherwise only its seeds."""
    own = benchmark.recipes.get(COMPACT, benchmark.finetuning).model_dump(exclude=ONLY_PRETRAINED)
    changes = profile.compact.model_dump(exclude_unset=True)
    return Finetuning.model_validate(own | {"seeds": benchmark.finetuning.seeds} | changes)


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
    if own.epochs == "auto":
        values["auto_steps"] = [longer * each for each in own.auto_steps]
    else:
        for key in ("epochs", "warmup_epochs", "stop_after"):
            values[key] = values[key] and longer * values[key]
    return Finetuning.model_validate(values | network.finetuning.model_dump(exclude_unset=True))
