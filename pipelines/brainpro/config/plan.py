"""A profile with everything that it names looked up and checked against each other."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from brainpro.config.base import Settings, suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.cut import Cut
from brainpro.config.dataset import Dataset
from brainpro.config.files import load
from brainpro.config.profile import BenchmarkEntry, Profile
from brainpro.config.recipes import Finetuning, Model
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
    benchmarks = {
        each: load(Benchmark, project, "benchmarks", each) for each in settings.benchmarks
    }
    names = dict.fromkeys([*settings.corpus, *(each.dataset for each in benchmarks.values())])
    datasets = {each: load(Dataset, project, "datasets", each) for each in names}
    plan = Plan(
        name=name,
        project=str(project),
        profile=settings,
        model=load(Model, project, "models", settings.model),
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
    asked = {f"Dataset {name}": dataset.processes for name, dataset in plan.datasets.items()}
    for name, benchmark in plan.benchmarks.items():
        asked[f"Benchmark {name}"] = set(benchmark.finetuning.branches or [])
    for owner, processes in asked.items():
        for process in sorted(processes - plan.model.processes.keys()):
            raise BrainProError(
                f"{owner} names the process {process}, which model {plan.profile.model} lacks. "
                + suggestion(process, plan.model.processes)
            )
    for name, dataset in plan.datasets.items():
        for use, cut in plan.cuts(name).items():
            try:
                for where in (*cut.select, *cut.path_conditions().values()):
                    dataset.require_fields(where)
            except ValueError as error:
                raise BrainProError(f"Cannot select from {name} for {use}: {error}.") from None
