"""What the graph shows as out of date or broken, and what the launchpad opens with."""

import dagster as dg
import pytest

from brainpro.config import load_plan
from brainpro_assets.assets.broken import failed_run, problems_of, show_problems
from brainpro_assets.graph import build_definitions
from brainpro_assets.resources.settings import filled_in

STAGES = ["raw", "montage", "filtered", "windows"]
SCORES = {"predictions/task", "tables", "report"}
MODEL = {"pretrained_model", *SCORES}


def from_stage(stage, name):
    return {f"{each}/{name}" for each in STAGES[STAGES.index(stage) :]}


def versions(definitions):
    specs = definitions.resolve_all_asset_specs()
    return {each.key.to_user_string(): each.code_version for each in specs}


def unsynced(project, instance):
    """Among the assets that have been materialised."""
    found = set()
    for key, version in versions(project.definitions()).items():
        event = instance.get_latest_materialization_event(dg.AssetKey.from_user_string(key))
        if event and event.tags["dagster/code_version"] != version:
            found.add(key)
    return found


def test_an_edit_outdates_the_assets_that_use_the_setting_and_those_downstream(project):
    project.add_benchmark()
    lab = {stage: from_stage(stage, "lab") | {"corpus", *MODEL} for stage in STAGES}
    exam = {stage: from_stage(stage, "exam") | SCORES for stage in STAGES}
    windows = {"seconds": 1, "reject_uv": 500}
    edits = [
        ("profiles/test", {"automation": {"look_seconds": 5}, "launcher": {"gpus": 0}}, set()),
        ("datasets/lab", {"citation": "Ours"}, {"report"}),
        ("profiles/test", {"finetuning": {"epochs": 7}}, SCORES),
        ("profiles/test", {"rows": ["brainpro"]}, SCORES),
        ("benchmarks/task", {"shuffle_labels": True}, SCORES),
        ("profiles/test", {"pretraining": {"epochs": 7}}, MODEL),
        ("profiles/test", {"corpus": {"lab": {"weight": 2}}}, MODEL),
        ("profiles/test", {"model": "small", "recipe": "paper"}, MODEL),
        ("profiles/test", {"preprocessing": {"windows": windows}}, lab["windows"]),
        (
            "profiles/test",
            {"preprocessing": {"windows": windows, "held_out": 0.3}},
            {"corpus", *MODEL},
        ),
        ("benchmarks/task", {"filter": {"low": 4}}, exam["filtered"]),
        ("benchmarks/task", {"windows": {"seconds": 2}}, exam["filtered"]),
        ("datasets/lab", {"mains": 60}, lab["filtered"]),
        ("datasets/exam", {"scale": 2}, exam["montage"]),
        ("datasets/lab", {"exclude": "3_*"}, lab["raw"]),
        ("benchmarks/task", {"select": {"subject": [1, 2, 3, 4]}}, exam["raw"]),
    ]
    before = versions(project.definitions())
    for file, settings, expected in edits:
        project.configure(file, **settings)
        after = versions(project.definitions())
        assert {key for key in after if after[key] != before[key]} == expected, settings
        before = after

    # `brainpro run` loads no spare dataset, and what it makes must count as fresh in the UI.
    project.configure("datasets/spare", extends="lab")
    of_a_run = versions(build_definitions(project.workspace, project.plan))
    assert of_a_run.items() < versions(project.definitions()).items()


def test_only_what_was_made_by_the_profiles_settings_is_fresh(project, monkeypatch):
    project.add_corpus()
    project.train_in_this_process(monkeypatch)
    with dg.DagsterInstance.ephemeral() as instance:
        project.materialise("pretrain", settings={"pretraining": {"epochs": 1}}, instance=instance)
        assert unsynced(project, instance) == {"pretrained_model"}
        project.configure(
            "profiles/test", pretraining={"epochs": 1, "batch_size": 8, "learning_rate": 1e-3}
        )
        assert unsynced(project, instance) == set()

        project.configure("datasets/lab", max_loss=0.5)
        project.materialise(only=["corpus"], instance=instance)
        assert unsynced(project, instance) == {"windows/lab", "corpus", "pretrained_model"}
        project.materialise("pretrain", instance=instance)
        assert unsynced(project, instance) == set()


def plan_of_a_run(project, settings):
    resource = project.definitions().resources["settings"]
    return resource(dg.build_init_resource_context(settings))()


def test_launchpad_opens_with_the_profiles_values_by_benchmark(project):
    project.add_benchmark()
    project.configure("benchmarks/task-2", extends="task")
    project.configure(
        "profiles/test", benchmarks={"task": {}, "task-2": {"finetuning": {"epochs": 9}}}
    )
    job = project.definitions().resolve_job_def("all")
    shown = job.run_config["resources"]["settings"]["config"]
    assert shown == {
        "pretraining": {
            "epochs": 2,
            "batch_size": 8,
            "learning_rate": 1e-3,
            "mask_ratio": 0.5,
            "seed": 0,
        },
        "finetuning": {
            "batch_size": 16,
            "learning_rate": 3e-3,
            "dropout": 0.1,
            "seeds": [0],
            "linear_probe": False,
        },
        "benchmarks": {"task": {"epochs": 2}, "task-2": {"epochs": 9}},
        "rows": ["brainpro", "brainpro-scratch", "bandpower"],
    }

    def epochs(**changes):
        plan = plan_of_a_run(project, shown | changes)
        return [each.finetuning.epochs for each in plan.benchmarks.values()]

    assert epochs() == epochs(finetuning={"epochs": None}, rows=None) == [2, 9]
    assert epochs(finetuning={"epochs": 4}) == [4, 4]
    assert epochs(finetuning={"epochs": 4}, benchmarks={"task": {"epochs": 5}}) == [5, 4]


@pytest.mark.parametrize("profile", ["demo", "physionet"])
def test_unchanged_launchpad_is_the_profile(project, profile):
    plan = load_plan(profile, project.folder)
    resource = build_definitions(project.workspace, plan).resources["settings"]
    launched = resource(dg.build_init_resource_context(filled_in(plan)))()
    assert launched.model_dump() == plan.model_dump()


def test_missing_folder_is_red_until_it_is_back_even_across_a_restart(project):
    project.add_benchmark()
    plan, keys = project.plan, [dg.AssetKey([s, n]) for n in ("lab", "exam") for s in STAGES]
    with dg.DagsterInstance.ephemeral() as instance:

        def red():
            show_problems(instance, plan, problems_of(plan), before=[])
            return {key.to_user_string() for key in keys if failed_run(instance, key)}

        assert (red(), instance.get_runs()) == (set(), [])
        project.lab.rmdir()
        assert red() == from_stage("raw", "lab")
        project.lab.mkdir()
        assert red() == set()
