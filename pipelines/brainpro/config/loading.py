"""From a profile's name to its plan."""

import os
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from brainpro.config.base import Settings, is_name, merged, suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.files import all_names, checked, find, lineage, load
from brainpro.config.plan import Broken, Plan
from brainpro.config.profile import BRAINPRO, COMPACT, OURS, CorpusEntry, Profile
from brainpro.config.registered import registered_folders
from brainpro.config.studies import Studies
from brainpro.config.training import Finetuning, ModelSettings, RecipeFile, Recipes
from brainpro.errors import BrainProError

DEFAULT_PROFILE = "demo"


def load_plan(
    profile: str | None = None, project: str | Path = ".", whole_project: bool = False
) -> Plan:
    """Resolve a profile, by default `BRAINPRO_PROFILE` or else the demo.

    With `whole_project` the plan also lists the registered folders that the profile leaves out,
    and a dataset whose YAML is broken is listed too instead of being an error.
    """
    name = (profile or os.environ.get("BRAINPRO_PROFILE") or DEFAULT_PROFILE).lower()
    project = Path(project).resolve()
    settings = load(Profile, project, "profiles", name)
    if os.environ.get("BRAINPRO_ALLOW_PARTIAL") == "1":
        settings = settings.model_copy(update={"allow_partial": True})
    if os.environ.get("BRAINPRO_LOCAL") == "1":
        settings = settings.model_copy(update={"launcher": settings.launcher.on_this_machine()})
    file = find(project, "profiles", name)
    model = load(ModelSettings, project, "models", settings.model, f"{file}: model")
    by_size = "laptop" if model.size == "small" else "paper"
    is_compact = {*settings.table_rows} & {*OURS} == {COMPACT}
    recipe_name = settings.recipe or (COMPACT if is_compact else by_size)
    recipes = load(RecipeFile, project, "recipes", recipe_name, f"{file}: recipe")
    settings = _resolved(settings.model_copy(update={"recipe": recipe_name}), recipes, file)
    benchmarks = {
        each: load(Benchmark, project, "benchmarks", each, f"{file}: benchmarks")
        for each in settings.benchmarks
    }
    if settings.pretrained:  # so that it can extend a profile that pretrains
        settings = settings.model_copy(update={"corpus": {}, "grow_corpus": False})
    others = []
    if whole_project or settings.grow_corpus:
        registered = registered_folders(project, for_training=settings.grow_corpus)
        others = [each for each in registered if each not in settings.corpus]
    if settings.grow_corpus:
        grown = settings.corpus | {each: CorpusEntry() for each in others if is_name(each)}
        settings = settings.model_copy(update={"corpus": grown})
    named_by = dict.fromkeys(settings.corpus, f"{file}: corpus")
    for each, benchmark in benchmarks.items():
        named_by.setdefault(benchmark.dataset, f"{find(project, 'benchmarks', each)}: dataset")

    empty = Plan(
        name=name, project=str(project), profile=settings, model=model, datasets={}, benchmarks={}
    )
    plan = _with_datasets(empty, benchmarks, named_by, others if whole_project else None)
    _check_studies(plan, file)
    # Known from the YAML alone, so nothing is downloaded for a run that cannot finish.
    plan.require_trainable_branches()
    return plan


def _with_datasets(
    empty: Plan, benchmarks: dict[str, Benchmark], named_by: dict[str, str], spare: list[str] | None
) -> Plan:
    """Add the datasets and their benchmarks. Without `spare`, a broken dataset is an error."""
    names, profile = list(dict.fromkeys([*named_by, *(spare or [])])), empty.profile
    misnamed = {} if spare is None else dict(_misnamed(empty, names))
    problems, datasets, resolved = dict(misnamed), dict[str, Dataset](), dict[str, Benchmark]()
    for name in (each for each in names if each not in misnamed):
        try:
            alone = _with_dataset(empty, name, named_by.get(name, ""), benchmarks)
        except BrainProError as error:
            if spare is None:
                raise
            problems[name] = str(error)
        else:
            datasets |= alone.datasets
            resolved |= alone.benchmarks
    corpus = {name: entry for name, entry in profile.corpus.items() if name in datasets}
    update = {
        "profile": profile.model_copy(update={"corpus": corpus}),
        "datasets": {name: own for name, own in datasets.items() if name in named_by},
        "benchmarks": {name: resolved[name] for name in benchmarks if name in resolved},
        "spare": {name: own for name, own in datasets.items() if name not in named_by},
        "broken": Broken(
            datasets=problems,
            misnamed=list(misnamed),
            corpus=[name for name in profile.corpus if name in problems],
            benchmarks={k: v.dataset for k, v in benchmarks.items() if v.dataset in problems},
        ),
    }
    return empty.model_copy(update=update)


def with_changes(plan: Plan, changes: dict[str, Any], origin: str) -> Plan:
    """Return the plan with other `pretraining`, `finetuning` or `rows`, whatever the files say.

    `benchmarks` gives fine-tuning settings by benchmark, which override those of `finetuning`.
    """

    def changed[S: Settings](settings: S, values: dict[str, Any], key: str = "") -> S:
        return checked(type(settings), settings.model_dump() | values, f"{origin}{key}")

    pretraining = changed(plan.profile.pretraining, changes.get("pretraining", {}), ": pretraining")
    update: dict[str, Any] = {"pretraining": pretraining}
    if "rows" in changes:
        update["rows"] = changed(plan.profile, {"rows": changes["rows"]}).rows
    benchmarks = {}
    for name, each in plan.benchmarks.items():
        recipe = changed(each.finetuning, changes.get("finetuning", {}), ": finetuning")
        own = changes.get("benchmarks", {}).get(name, {})
        recipe = changed(recipe, own, f": benchmarks.{name}")
        benchmarks[name] = each.model_copy(update={"finetuning": recipe})
    profile = plan.profile.model_copy(update=update)
    plan = plan.model_copy(update={"profile": profile, "benchmarks": benchmarks})
    _check_studies(plan, origin)
    return plan


def _misnamed(plan: Plan, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the names that no asset can have, and why. Dagster's steps do not tell - from _."""
    first: dict[str, str] = {}
    for name in names:
        if not is_name(name):
            yield name, f"{plan.file('datasets', name)}: rename it with letters, digits, - and _."
        elif (other := first.setdefault(name.replace("-", "_"), name)) != name:
            yield name, f"{plan.file('datasets', name)}: its name is too like {other}. Rename it."


def _with_dataset(plan: Plan, name: str, named_by: str, benchmarks: dict[str, Benchmark]) -> Plan:
    """Return the plan with one dataset and the benchmarks on it, checked against each other."""
    project = Path(plan.project)
    dataset = load(Dataset, project, "datasets", name, named_by)
    entry = plan.profile.corpus.get(name)
    if entry and entry.process:
        dataset = dataset.model_copy(update={"process": entry.process, "process_rules": []})
    own = {
        key: _in_profile(key, benchmark, plan.profile, project, dataset)
        for key, benchmark in benchmarks.items()
        if benchmark.dataset == name
    }
    plan = plan.model_copy(update={"datasets": {name: dataset}, "benchmarks": own})
    _check_references(plan)
    return plan


def _layered(*layers: Settings) -> dict[str, Any]:
    """Merge the values that these layers set. A later one wins."""
    return reduce(merged, (layer.model_dump(exclude_unset=True) for layer in layers), {})


def _resolved(profile: Profile, recipes: Recipes, file: Path) -> Profile:
    """Fill in the recipe's settings for the corpus, and give each benchmark all its studies."""
    update: dict[str, Any] = {}
    for key in ("preprocessing", "pretraining"):
        own = getattr(profile, key)
        update[key] = checked(type(own), _layered(getattr(recipes, key), own), f"{file}: {key}")
    update["benchmarks"] = {}
    for name, each in profile.benchmarks.items():
        studies = Studies(**_layered(profile.studies, each.studies))
        update["benchmarks"][name] = each.model_copy(update={"studies": studies})
    return profile.model_copy(update=update)


def _in_profile(
    name: str, benchmark: Benchmark, profile: Profile, project: Path, dataset: Dataset
) -> Benchmark:
    entry = profile.benchmarks[name]
    for protocol in entry.protocols:
        if protocol not in benchmark.protocols:
            raise BrainProError(
                f"Benchmark {name} has no {protocol} protocol. Set benchmarks.{name}.protocols in "
                f"the profile to {' or '.join(benchmark.protocols)}."
            )
    for each in sorted(benchmark.recipes.keys() - set(known := all_names(project, "recipes"))):
        file = find(project, "benchmarks", name)
        raise BrainProError(f"{file}: recipes: unknown recipe {each}. {suggestion(each, known)}")
    at_events = bool(benchmark.events) and benchmark.windows.per_event == 1

    def of_recipe(names: list[str], *changes: Finetuning) -> dict[str, Any]:
        own = load(RecipeFile, project, "recipes", names[-1])
        for_these = (benchmark.recipes[each] for each in names if each in benchmark.recipes)
        return _layered(
            own.finetuning, own.at_events if at_events else Finetuning(), *for_these, *changes
        )

    recipes = lineage(project, "recipes", profile.recipe or "")
    recipe = of_recipe(recipes, *(each.finetuning for each in (benchmark, profile, entry)))
    recipe["branches"] = recipe.get("branches") or [dataset.process]
    update = {
        "finetuning": Finetuning(**recipe),
        # What is set for another model must not change the compact decoder, so it keeps its own.
        "recipes": {} if COMPACT in recipes else {COMPACT: Finetuning(**of_recipe([COMPACT]))},
        "protocols": {protocol: benchmark.protocols[protocol] for protocol in entry.protocols},
    }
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


def _check_studies(plan: Plan, file: Path | str) -> None:
    pretraining = plan.profile.pretraining
    if pretraining.imported and not (pretraining.start_from or plan.profile.pretrained):
        raise BrainProError(
            f"{file}: pretraining.imported describes the model of start_from or of `pretrained`, "
            "and neither is set."
        )
    if plan.ablations and not plan.pretrains:
        raise BrainProError(f"{file}: studies.ablations: they pretrain, and there is no corpus.")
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
        is_within = all(each.within_subject for each in benchmark.protocols.values())
        for study in ("calibration", "training_people"):
            if getattr(studies, study) and is_within:
                raise BrainProError(
                    f"{file}: studies.{study} needs new people, and {name} is within-subject. "
                    f"Set benchmarks.{name}.studies.{study} to []."
                )
