"""`configs/profiles/NAME.yaml`: the datasets, model, recipes and benchmarks of a run."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from brainpro.config.base import AnyCase, Name, Note, OneOrMore, Settings, lower_keys
from brainpro.config.benchmark import ProtocolName
from brainpro.config.launcher import Launcher
from brainpro.config.recipes import Distinct, Finetuning, Preprocessing, Pretraining
from brainpro.config.selection import Where

Row = AnyCase[Literal["brainpro", "brainpro-scratch", "bandpower"]]


def _by_name(entries: Any) -> Any:
    """Names alone, or a name with nothing under it, mean the default settings."""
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


class Profile(Settings):
    description: Note = ""
    model: Name
    corpus: Annotated[dict[Name, CorpusEntry], Field(min_length=1), BeforeValidator(_by_name)]
    allow_partial: bool = False
    preprocessing: Preprocessing = Preprocessing()
    pretraining: Pretraining = Pretraining()
    benchmarks: Annotated[dict[Name, BenchmarkEntry], BeforeValidator(_by_name)] = Field(default={})
    finetuning: Finetuning = Finetuning()
    rows: Annotated[OneOrMore[Row], Distinct] = Field(
        default=["brainpro", "brainpro-scratch", "bandpower"]
    )
    launcher: Launcher = Launcher()

    @property
    def weights(self) -> dict[str, float]:
        """Those that are not 1."""
        return {name: each.weight for name, each in sorted(self.corpus.items()) if each.weight != 1}
