"""`configs/profiles/NAME.yaml`: the datasets, model, recipes and benchmarks of a run."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from brainpro.config.automation import Automation
from brainpro.config.base import Name, OneOrMore, Settings, lower_keys, suggestion
from brainpro.config.baselines import BASELINES, OUR_NETWORKS, Network
from brainpro.config.benchmark import ProtocolName
from brainpro.config.launcher import Launcher
from brainpro.config.selection import Where
from brainpro.config.studies import Studies
from brainpro.config.training import Distinct, Finetuning, FinetuningChanges, Recipes

BRAINPRO, SCRATCH, COMPACT = OURS = "brainpro", "brainpro-scratch", "compact"
ROWS = (*OURS, *BASELINES)
# A user's network may have these names, and then takes that baseline's place.
_REPLACEABLE = ("shallow", "filterbank")
ONLY_PRETRAINED = {"branches", "hidden_factor", "linear_probe", "keep_positions"}


def _by_name(entries: Any) -> Any:
    """Read a bare name, or one with nothing under it, as an entry with the default settings."""
    if isinstance(entries, str):
        entries = [entries]
    if isinstance(entries, list) and all(isinstance(name, str) for name in entries):
        entries = dict.fromkeys(entries)
    if isinstance(entries, dict):
        return {name: {} if entry is None else entry for name, entry in lower_keys(entries).items()}
    return entries


class CorpusEntry(Settings):
    select: OneOrMore[Where] = Field(default=[])
    process: Name | None = None
    weight: Annotated[float, Field(gt=0, le=100)] = 1.0


class BenchmarkEntry(Settings):
    protocols: Annotated[OneOrMore[ProtocolName], Distinct] = Field(default=["sound"])
    select: Where = Field(default={})
    finetuning: Finetuning = Finetuning()
    studies: Studies = Studies()


class Profile(Recipes):
    model: Name = "small"
    recipe: Name | None = None  # None: by the rows and the model's size
    corpus: Annotated[dict[Name, CorpusEntry], BeforeValidator(_by_name)] = Field(default={})
    pretrained: str | None = None  # a model in place of the corpus and of pretraining
    grow_corpus: bool = False
    allow_partial: bool = False
    benchmarks: Annotated[dict[Name, BenchmarkEntry], BeforeValidator(_by_name)] = Field(default={})
    networks: Annotated[dict[Name, Network], BeforeValidator(_by_name)] = Field(default={})
    rows: Annotated[OneOrMore[Name], Distinct] | None = None
    compact: FinetuningChanges = Finetuning()
    studies: Studies = Studies()
    decoders: bool = True
    launcher: Launcher = Launcher()
    automation: Automation = Automation()

    @model_validator(mode="after")
    def _known_rows(self) -> Self:
        for name, network in self.networks.items():
            is_taken = name in ROWS and name not in (
                _REPLACEABLE if network.factory else OUR_NETWORKS
            )
            if name == COMPACT and not network.factory:
                raise ValueError(
                    f"networks.{name}: its settings go under `compact`, at the top level"
                )
            if (
                is_taken
                or name.startswith(BRAINPRO)
                or name in (f"{COMPACT}-network", f"{COMPACT}-spectra")
            ):
                raise ValueError(f"networks.{name}: that name is taken by one of our rows")
            if name not in OUR_NETWORKS and not network.factory:
                raise ValueError(
                    f"networks.{name}.factory: give the model's class, such as "
                    "braindecode.models.Deep4Net"
                )
        known = [*ROWS, *self.networks]
        for name in self.rows or []:
            if name not in known:
                raise ValueError(f"rows: unknown model {name!r}. {suggestion(name, known)}")
        return self

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if self.model == COMPACT:
            raise ValueError(f"model: {COMPACT} is a row. Remove this line, and list it in `rows`")
        for key in sorted(self.compact.model_fields_set & ONLY_PRETRAINED):
            raise ValueError(f"compact.{key}: the compact decoder has no such setting")
        if BRAINPRO in self.table_rows and not (self.corpus or self.pretrained):
            raise ValueError(
                "corpus: name the datasets to pretrain on. Or name a `pretrained` model, or leave "
                f"{BRAINPRO} out of `rows`"
            )
        if self.pretrained and self.pretraining.start_from:
            raise ValueError("give either pretrained or pretraining.start_from")
        return self

    @property
    def table_rows(self) -> list[str]:
        return self.rows or [*dict.fromkeys([*OURS, *OUR_NETWORKS, *self.networks, *ROWS])]

    @property
    def decoder_row(self) -> str | None:
        """The row that gives the decoders: compact if it is the first of ours, or else BrainPro."""
        ours = [each for each in self.table_rows if each in OURS]
        return COMPACT if ours[:1] == [COMPACT] else min(ours, key=OURS.index, default=None)

    @property
    def weights(self) -> dict[str, float]:
        """The weights of the corpus's datasets, where they are not 1."""
        return {name: each.weight for name, each in sorted(self.corpus.items()) if each.weight != 1}
