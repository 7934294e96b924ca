"""A profile with everything that it names looked up and checked against each other."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field

from brainpro.config.base import Settings, suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.cut import Cut
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.files import find, load
from brainpro.config.profile import BenchmarkEntry, Profile
from brainpro.config.recipes import Finetuning, Model
from brainpro.config.selection import Where
from brainpro.errors import BrainProError, some

DEFAULT_PROFILE = "demo"
CORPUS = "the corpus"  # names a cut; with its space, it cannot be a benchmark's name
ALLOW_PARTIAL = (
    "To go on with what is there, give --allow-partial, or set `allow_partial: true` in the "
    "profile. The results will say so."
)


class Condition(NamedTuple):
    key: str  # the file and the setting that hold it
    where: Where
    must_match: bool = True


class Plan(Settings):
    name: str
    project: str
    profile: Profile
    model: Model
    datasets: dict[str, Dataset]
    benchmarks: dict[str, Benchmark]  # with the profile's protocols and recipe applied
    # With `allow_partial`, those whose files are not there.
    left_out_of_corpus: list[str] = Field(default=[])
    benchmarks_left_out: list[str] = Field(default=[])

    def without(self, absent: Collection[str]) -> Self:
        """Without these datasets, and the benchmarks on them."""
        corpus = {k: v for k, v in self.profile.corpus.items() if k not in absent}
        benchmarks = {k: v for k, v in self.benchmarks.items() if v.dataset not in absent}
        if not corpus:
            raise BrainProError(f"No dataset of the corpus is there: {some(self.profile.corpus)}.")
        update = {
            "profile": self.profile.model_copy(update={"corpus": corpus}),
            "datasets": {k: v for k, v in self.datasets.items() if k not in absent},
            "benchmarks": benchmarks,
            "left_out_of_corpus": [k for k in self.profile.corpus if k not in corpus],
            "benchmarks_left_out": [k for k in self.benchmarks if k not in benchmarks],
        }
        plan = self.model_copy(update=update)
        plan.require_trained_branches({p for k in corpus for p in self.datasets[k].processes})
        return plan

    def cuts(self, dataset: str) -> dict[str, Cut]:
        """The uses of a dataset: `CORPUS`, and the benchmarks' protocols on it."""
        cuts: dict[str, Cut] = {}
        own = {name: each for name, each in self.benchmarks.items() if each.dataset == dataset}
        if entry := self.profile.corpus.get(dataset):
            settings = self.profile.preprocessing
            tested = [where for benchmark in own.values() for where in benchmark.kept_out()]
            cuts[CORPUS] = Cut(
                select=entry.select,
                leave_out=tested,
                filter=settings.filter,
                windows=settings.windows,
            )
        for name, benchmark in own.items():
            cuts |= {use: benchmark.under(protocol) for protocol, use in self.uses(name).items()}
        return cuts

    def uses(self, benchmark: str) -> dict[str, str]:
        """For each protocol, the name of its windows. Protocols that cut alike share them."""
        return {
            name: f"{benchmark} {name}" if protocol.changes else benchmark
            for name, protocol in self.benchmarks[benchmark].protocols.items()
        }

    def file(self, kind: str, name: str) -> Path:
        return find(Path(self.project), kind, name)

    def benchmark_file(self, use: str) -> Path:
        return self.file("benchmarks", use.split()[0])

    def conditions(self, dataset: str) -> Iterator[Condition]:
        for rule in self.datasets[dataset].process_rules:
            yield Condition(f"{self.file('datasets', dataset)}: process_rules", rule.where, False)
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

    def require_trained_branches(self, trained: Collection[str]) -> None:
        if "brainpro" not in self.profile.rows:
            return
        for name, benchmark in self.benchmarks.items():
            for branch in benchmark.finetuning.branches or []:
                if branch not in trained:
                    raise BrainProError(
                        f"Benchmark {name} asks for the {branch} branch, which pretraining never "
                        f"trains: profile {self.name} gives it only {' and '.join(sorted(trained))}"
                        f" windows. Add {branch} recordings to the corpus, or choose a trained "
                        f"branch under benchmarks.{name}.finetuning.branches."
                    )


def load_plan(profile: str | None = None, project: str | Path = ".") -> Plan:
    """Resolve a profile, by default `BRAINPRO_PROFILE` or else the demo."""
    name = (profile or os.environ.get("BRAINPRO_PROFILE") or DEFAULT_PROFILE).lower()
    project = Path(project).resolve()
    settings = load(Profile, project, "profiles", name)
    if os.environ.get("BRAINPRO_ALLOW_PARTIAL") == "1":
        settings = settings.model_copy(update={"allow_partial": True})
    if os.environ.get("BRAINPRO_LOCAL") == "1":
        settings = settings.model_copy(update={"launcher": settings.launcher.on_this_machine()})
    file = find(project, "profiles", name)
    benchmarks = {
        each: load(Benchmark, project, "benchmarks", each, f"{file}: benchmarks")
        for each in settings.benchmarks
    }
    named_by = dict.fromkeys(settings.corpus, f"{file}: corpus")
    for each, benchmark in benchmarks.items():
        named_by.setdefault(benchmark.dataset, f"{find(project, 'benchmarks', each)}: dataset")
    datasets = {each: load(Dataset, project, "datasets", each, by) for each, by in named_by.items()}
    for each, entry in settings.corpus.items():
        if entry.process:
            update = {"process": entry.process, "process_rules": []}
            datasets[each] = datasets[each].model_copy(update=update)
    plan = Plan(
        name=name,
        project=str(project),
        profile=settings,
        model=load(Model, project, "models", settings.model, f"{file}: model"),
        datasets=datasets,
        benchmarks={
            each: _in_profile(each, benchmark, settings, datasets[benchmark.dataset])
            for each, benchmark in benchmarks.items()
        },
    )
    _check_references(plan)
    # Known from the YAML alone, so nothing is downloaded for a run that cannot finish.
    plan.require_trained_branches({p for each in settings.corpus for p in datasets[each].processes})
    return plan


def _in_profile(name: str, benchmark: Benchmark, profile: Profile, dataset: Dataset) -> Benchmark:
    entry: BenchmarkEntry = profile.benchmarks[name]
    for protocol in entry.protocols:
        if protocol not in benchmark.protocols:
            raise BrainProError(
                f"Benchmark {name} has no {protocol} protocol. Set benchmarks.{name}.protocols in "
                f"the profile to {' or '.join(benchmark.protocols)}."
            )
    recipe: dict[str, Any] = {}
    for layer in (benchmark, profile, entry):
        recipe |= layer.finetuning.model_dump(exclude_unset=True)
    recipe["branches"] = recipe.get("branches") or [dataset.process]
    protocols = {protocol: benchmark.protocols[protocol] for protocol in entry.protocols}
    update = {"finetuning": Finetuning(**recipe), "protocols": protocols}
    return benchmark.model_copy(update=update).narrowed_to(entry.select)


def _check_references(plan: Plan) -> None:
    asked = {
        f"{plan.file('datasets', name)}: process": dataset.processes
        for name, dataset in plan.datasets.items()
    }
    for name, benchmark in plan.benchmarks.items():
        key = f"{plan.file('benchmarks', name)} or the profile: finetuning.branches"
        asked[key] = set(benchmark.finetuning.branches or [])
        if plan.datasets[benchmark.dataset].subjects_unknown:
            raise BrainProError(
                f"{plan.file('datasets', benchmark.dataset)}: subjects_unknown: benchmark {name} "
                "must know whose each recording is. Put {subject} in `files`, or give a `table`."
            )
    for key, processes in asked.items():
        for process in sorted(processes - plan.model.processes.keys()):
            raise BrainProError(
                f"{key} names the process {process}, which model {plan.profile.model} lacks. "
                + suggestion(process, plan.model.processes)
            )
    for name, dataset in plan.datasets.items():
        if not dataset.table and not dataset.is_bids:  # whose columns are known only once read
            plan.require_fields(name, dataset.path_fields | {SUBJECT})
