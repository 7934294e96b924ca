"""From a profile's name to its plan."""

import os
from functools import reduce
from pathlib import Path
from typing import Any

from brainpro.config.base import Settings, merged, suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.files import all_names, checked, find, lineage, load
from brainpro.config.plan import Plan
from brainpro.config.profile import BRAINPRO, BenchmarkEntry, Profile
from brainpro.config.recipes import Finetuning, Model, RecipeFile, Recipes
from brainpro.config.studies import Studies
from brainpro.errors import BrainProError

DEFAULT_PROFILE = "demo"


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
    model = load(Model, project, "models", settings.model, f"{file}: model")
    recipe_name = settings.recipe or ("laptop" if model.size == "small" else "paper")
    recipes = load(RecipeFile, project, "recipes", recipe_name, f"{file}: recipe")
    settings = _resolved(settings.model_copy(update={"recipe": recipe_name}), recipes, file)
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
        model=model,
        datasets=datasets,
        benchmarks={
            each: _in_profile(each, benchmark, settings, project, datasets[benchmark.dataset])
            for each, benchmark in benchmarks.items()
        },
    )
    _check_references(plan)
    _check_studies(plan, file)
    # Known from the YAML alone, so nothing is downloaded for a run that cannot finish.
    plan.require_trained_branches({p for each in settings.corpus for p in datasets[each].processes})
    return plan


def _layered(*layers: Settings) -> dict[str, Any]:
    """The values that these set, of which a later one wins."""
    return reduce(merged, (layer.model_dump(exclude_unset=True) for layer in layers), {})


def _resolved(profile: Profile, recipes: Recipes, file: Path) -> Profile:
    """With its recipe's settings for the corpus, and each benchmark with all its studies."""
    update: dict[str, Any] = {}
    for key in ("preprocessing", "pretraining"):
        own = getattr(profile, key)
        update[key] = checked(type(own), _layered(getattr(recipes, key), own), f"{file}: {key}")
    update["benchmarks"] = {
        name: each.model_copy(
            update={"studies": Studies(**_layered(profile.studies, each.studies))}
        )
        for name, each in profile.benchmarks.items()
    }
    return profile.model_copy(update=update)


def _in_profile(
    name: str, benchmark: Benchmark, profile: Profile, project: Path, dataset: Dataset
) -> Benchmark:
    entry: BenchmarkEntry = profile.benchmarks[name]
    for protocol in entry.protocols:
        if protocol not in benchmark.protocols:
            raise BrainProError(
                f"Benchmark {name} has no {protocol} protocol. Set benchmarks.{name}.protocols in "
                f"the profile to {' or '.join(benchmark.protocols)}."
            )
    for each in sorted(benchmark.recipes.keys() - set(known := all_names(project, "recipes"))):
        file = find(project, "benchmarks", name)
        raise BrainProError(f"{file}: recipes: unknown recipe {each}. {suggestion(each, known)}")
    recipes = lineage(project, "recipes", profile.recipe or "")
    own = load(RecipeFile, project, "recipes", recipes[-1])
    recipe = _layered(
        own.finetuning,
        own.at_events if benchmark.events and benchmark.windows.per_event == 1 else Finetuning(),
        *(benchmark.recipes[each] for each in recipes if each in benchmark.recipes),
        *(each.finetuning for each in (benchmark, profile, entry)),
    )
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
        for key, branches in plan.branches_asked(name).items():
            asked[f"{plan.file('benchmarks', name)} or the profile: {key}"] = branches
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


def _check_studies(plan: Plan, file: Path) -> None:
    pretraining = plan.profile.pretraining
    if plan.ablations and (pretraining.start_from or pretraining.ablation):
        key = "start_from" if pretraining.start_from else "ablation"
        raise BrainProError(
            f"{file}: studies.ablations: each must differ from the full model in one thing, from "
            f"the first step on. Remove them, or pretraining.{key}."
        )
    for name, benchmark in plan.benchmarks.items():
        studies = plan.studies(name)
        if studies.vary_brainpro and BRAINPRO not in plan.profile.table_rows:
            raise BrainProError(f"{file}: studies: they compare with {BRAINPRO}, which rows lacks.")
        if studies.calibration and all(p.within_subject for p in benchmark.protocols.values()):
            raise BrainProError(
                f"{file}: studies.calibration needs new people, and {name} is within-subject. "
                f"Set benchmarks.{name}.studies.calibration to []."
            )
