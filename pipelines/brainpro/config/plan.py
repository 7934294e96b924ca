"""A profile with everything that it names looked up and checked against each other."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from brainpro.config.base import Settings, suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.cut import Cut
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.files import find, load
from brainpro.config.profile import BenchmarkEntry, Profile
from brainpro.config.recipes import Finetuning, Model
from brainpro.config.selection import Where
from brainpro.errors import BrainProError

DEFAULT_PROFILE = "demo"
CORPUS = "the corpus"  # names a cut; with its space, it cannot be a benchmark's name


class Plan(Settings):
    name: str
    project: str
    profile: Profile
    model: Model
    datasets: dict[str, Dataset]
    benchmarks: dict[str, Benchmark]  # with the profile's protocols and recipe applied

    def cuts(self, dataset: str) -> dict[str, Cut]:
        """The uses of a dataset: `CORPUS`, and the benchmarks on it."""
        cuts: dict[str, Cut] = {}
        if entry := self.profile.corpus.get(dataset):
            settings = self.profile.preprocessing
            cuts[CORPUS] = Cut(
                select=entry.select, filter=settings.filter, windows=settings.windows
            )
        return cuts | {name: cut for name, cut in self.benchmarks.items() if cut.dataset == dataset}

    def file(self, kind: str, name: str) -> Path:
        return find(Path(self.project), kind, name)

    def conditions(self, dataset: str) -> Iterator[tuple[str, Where]]:
        """Each condition on a dataset's recordings, after the file and the key that hold it."""
        for rule in self.datasets[dataset].process_rules:
            yield f"{self.file('datasets', dataset)}: process_rules", rule.where
        for use, cut in self.cuts(dataset).items():
            if use == CORPUS:
                start = f"{self.file('profiles', self.name)}: corpus.{dataset}."
            else:
                start = f"{self.file('benchmarks', use)}: "
            yield from ((f"{start}select", where) for where in cut.select)
            yield from ((f"{start}classes.{k}", v) for k, v in cut.field_conditions().items())

    def require_fields(self, dataset: str, known: Collection[str]) -> None:
        for key, where in self.conditions(dataset):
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
    file = find(project, "profiles", name)
    benchmarks = {
        each: load(Benchmark, project, "benchmarks", each, f"{file}: benchmarks")
        for each in settings.benchmarks
    }
    named_by = dict.fromkeys(settings.corpus, f"{file}: corpus")
    for each, benchmark in benchmarks.items():
        named_by.setdefault(benchmark.dataset, f"{find(project, 'benchmarks', each)}: dataset")
    datasets = {each: load(Dataset, project, "datasets", each, by) for each, by in named_by.items()}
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
    return benchmark.model_copy(update={"finetuning": Finetuning(**recipe), "protocols": protocols})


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
