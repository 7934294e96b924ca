"""A profile with everything that it names looked up and checked against each other."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field

from brainpro.config.base import Settings, suggestion
from brainpro.config.benchmark import PROTOCOLS, Benchmark
from brainpro.config.code import code_version
from brainpro.config.dataset import Dataset
from brainpro.config.files import find
from brainpro.config.preprocessing import WindowSelection
from brainpro.config.profile import BRAINPRO, CorpusEntry, Profile
from brainpro.config.rows import Row, rows_of
from brainpro.config.selection import Where
from brainpro.config.studies import Studies
from brainpro.config.training import ModelSettings
from brainpro.errors import BrainProError, abbreviate

CORPUS = "the corpus"  # a use of a dataset; the space keeps it from being a benchmark's name
ALLOW_PARTIAL = (
    "To go on with what is there, give --allow-partial, or set `allow_partial: true` in the "
    "profile. The results will say so."
)


class Condition(NamedTuple):
    key: str  # the file and the setting that hold it
    where: Where
    must_match: bool = True


class Broken(Settings):
    """Datasets whose YAML cannot be used. The plan lacks them, and the benchmarks on them."""

    datasets: dict[str, str] = Field(default={})  # what is wrong with each
    misnamed: list[str] = Field(default=[])  # those of them whose name can be no asset's
    corpus: list[str] = Field(default=[])  # those of them that belong in it
    benchmarks: dict[str, str] = Field(default={})  # with their dataset

    @property
    def with_assets(self) -> list[str]:
        return [name for name in self.datasets if name not in self.misnamed]

    @property
    def in_profile(self) -> list[str]:
        return [*self.corpus, *self.benchmarks.values()]

    def require_none(self, among: Collection[str]) -> None:
        if among:
            raise BrainProError("\n".join(self.datasets[name] for name in dict.fromkeys(among)))


class Plan(Settings):
    name: str
    project: str
    profile: Profile
    model: ModelSettings
    datasets: dict[str, Dataset]
    benchmarks: dict[str, Benchmark]  # with the profile's protocols and recipe applied
    # With `allow_partial`, those whose files are not there.
    left_out_of_corpus: list[str] = Field(default=[])
    benchmarks_left_out: list[str] = Field(default=[])
    # Only in a plan of the whole project.
    spare: dict[str, Dataset] = Field(default={})  # registered folders that the profile leaves out
    broken: Broken = Broken()

    def preparing(self, name: str) -> Self:
        """Return the plan for a dataset's own stages. A spare one is cut as for the corpus."""
        if name in self.datasets:
            return self
        profile = self.profile.model_copy(update={"corpus": {name: CorpusEntry()}})
        return self.model_copy(update={"profile": profile, "datasets": {name: self.spare[name]}})

    def without(self, absent: Collection[str]) -> Self:
        """Return the plan without these datasets, and without the benchmarks on them."""
        corpus = {k: v for k, v in self.profile.corpus.items() if k not in absent}
        benchmarks = {k: v for k, v in self.benchmarks.items() if v.dataset not in absent}
        if self.profile.corpus and not corpus and not self.broken.corpus:
            names = abbreviate(self.profile.corpus)
            raise BrainProError(f"No dataset of the corpus is there: {names}.")
        update = {
            "profile": self.profile.model_copy(update={"corpus": corpus}),
            "datasets": {k: v for k, v in self.datasets.items() if k not in absent},
            "benchmarks": benchmarks,
            "left_out_of_corpus": [k for k in self.profile.corpus if k not in corpus],
            "benchmarks_left_out": [k for k in self.benchmarks if k not in benchmarks],
        }
        plan = self.model_copy(update=update)
        plan.require_trainable_branches()
        return plan

    def cuts(self, dataset: str) -> dict[str, WindowSelection]:
        """Return the windows to cut for each use of a dataset: `CORPUS`, and its benchmarks."""
        cuts: dict[str, WindowSelection] = {}
        own = {name: each for name, each in self.benchmarks.items() if each.dataset == dataset}
        if entry := self.profile.corpus.get(dataset):
            settings = self.profile.preprocessing
            tested = [where for benchmark in own.values() for where in benchmark.kept_out()]
            cuts[CORPUS] = WindowSelection(
                select=entry.select,
                leave_out=tested,
                filter=settings.filter,
                windows=settings.windows,
            )
        for name, benchmark in own.items():
            cuts |= {use: benchmark.under(protocol) for protocol, use in self.uses(name).items()}
        return cuts

    def uses(self, benchmark: str) -> dict[str, str]:
        """Return the name of each protocol's windows. Protocols that cut alike share them."""
        return {
            name: f"{benchmark} {name}" if protocol.changes else benchmark
            for name, protocol in self.benchmarks[benchmark].protocols.items()
        }

    def studies(self, benchmark: str) -> Studies:
        """Return a benchmark's studies. The objective that the full model has is no ablation."""
        own, same = self.profile.benchmarks[benchmark].studies, self.profile.pretraining.objective
        ablations = [each for each in own.ablations if each != f"{same}-objective"]
        return own.model_copy(update={"ablations": ablations})

    def rows(self, benchmark: str) -> list[Row]:
        return rows_of(self.profile, self.benchmarks[benchmark], self.studies(benchmark))

    def validates(self, benchmark: str, protocol: str) -> bool:
        """Return whether any model of the benchmark's tables needs people to validate on."""
        rows = (row for row in self.rows(benchmark) if row.kind != "chance")
        return any(row.validates(protocol) for row in rows)

    def decoder_protocol(self, name: str) -> str | None:
        """Return the protocol whose windows train the benchmark's decoder, if it has one."""
        benchmark = self.benchmarks[name]
        if benchmark.shuffle_labels or not (self.profile.decoders and self.profile.decoder_row):
            return None
        return min(benchmark.protocols, key=PROTOCOLS.index)

    def network_versions(self) -> dict[str, str]:
        """Return the version of the code of each torch model that the profile names and uses."""
        return {
            name: code_version(Path(self.project), network.factory)
            for name, network in self.profile.networks.items()
            if network.factory and name in self.profile.table_rows
        }

    @property
    def ablations(self) -> list[str]:
        """The ablations for which some benchmark needs a pretrained model."""
        return list(dict.fromkeys(a for b in self.benchmarks for a in self.studies(b).pretrained))

    def ablated(self, ablation: str) -> Self:
        """Return the plan that pretrains the model of an ablation."""
        pretraining = self.profile.pretraining.ablated(ablation)
        profile = self.profile.model_copy(update={"pretraining": pretraining})
        return self.model_copy(update={"profile": profile})

    def file(self, kind: str, name: str) -> Path:
        return find(Path(self.project), kind, name)

    def benchmark_file(self, use: str) -> Path:
        return self.file("benchmarks", use.split()[0])

    def conditions(self, dataset: str) -> Iterator[Condition]:
        own = self.datasets[dataset]
        # A publisher's release may be here only in part.
        is_whole = not (own.expect or own.download or own.access)
        for rule in own.process_rules:
            key = f"{self.file('datasets', dataset)}: process_rules"
            yield Condition(key, rule.where, is_whole)
        for use, cut in self.cuts(dataset).items():
            if use == CORPUS:
                start = f"{self.file('profiles', self.name)}: corpus.{dataset}."
            else:
                start = f"{self.benchmark_file(use)}: "
            yield from (Condition(f"{start}select", where) for where in cut.select)
            yield Condition(f"{self.file('profiles', self.name)}: select of {use}", cut.only)
            yield from (Condition(f"{start}leave_out", where, False) for where in cut.leave_out)
            for name, where in cut.field_conditions().items():
                yield Condition(f"{start}classes.{name}", where)
        for name in (name for name, each in self.benchmarks.items() if each.dataset == dataset):
            for protocol, split in self.benchmarks[name].protocols.items():
                key = f"{self.file('benchmarks', name)}: protocols.{protocol}"
                yield from (Condition(key, each, False) for each in split.field_conditions())

    def require_fields(self, dataset: str, known: Collection[str]) -> None:
        for key, where, _ in self.conditions(dataset):
            for field in sorted(where.keys() - known):
                raise BrainProError(
                    f"{key}: dataset {dataset} has no field {{{field}}}. {suggestion(field, known)}"
                )

    @property
    def pretrains(self) -> bool:
        return bool(self.profile.corpus or self.broken.corpus)

    def require_trainable_branches(self) -> None:
        """Check the branches against the corpus's YAML, unless `start_from` may supply others."""
        if self.profile.corpus and not (self.broken.corpus or self.profile.pretraining.start_from):
            datasets = (self.datasets[name] for name in self.profile.corpus)
            self.require_trained_branches({p for each in datasets for p in each.processes})

    def require_trained_branches(self, trained: Collection[str]) -> None:
        if BRAINPRO not in self.profile.table_rows:
            return
        for name in self.benchmarks:
            for key, branches in self.branches_asked(name).items():
                for branch in sorted(branches - set(trained)):
                    raise BrainProError(
                        f"Benchmark {name} asks for the {branch} branch, which pretraining never "
                        f"trains: profile {self.name} gives it only {' and '.join(sorted(trained))}"
                        f" windows. Add {branch} recordings to the corpus, or choose a trained "
                        f"branch under benchmarks.{name}.{key}."
                    )

    def branches_asked(self, benchmark: str) -> dict[str, set[str]]:
        """Return the branches that a benchmark needs, by the setting that asks for them."""
        combinations = self.studies(benchmark).branches
        return {
            "finetuning.branches": set(self.benchmarks[benchmark].finetuning.branches or []),
            "studies.branches": {branch for each in combinations for branch in each},
        }
