import dagster as dg

from brainpro.cli import JOBS
from brainpro_assets.graph import build_definitions


def keys_of(job):
    return {key.to_user_string() for key in job.asset_layer.executable_asset_keys}


def test_asset_keys_of_each_job(project):
    project.add_benchmark()
    definitions = build_definitions(project.workspace, project.plan)
    lab, exam = (
        {f"{stage}/{name}" for stage in ("raw", "montage", "filtered", "windows")}
        for name in ("lab", "exam")
    )
    pretrain = lab | {"corpus", "pretrained_model"}
    everything = pretrain | exam | {"predictions/task", "tables", "report"}
    assert {job: keys_of(definitions.resolve_job_def(job)) for job in JOBS} == {
        "prepare": lab | exam,
        "pretrain": pretrain,
        "evaluate": everything,
        "all": everything,
    }


def test_loss_check_goes_by_the_datasets_share(project):
    project.add_corpus()
    (project.lab / "4_1.edf").touch()
    for max_loss, passes in ((0.25, True), (0.2, False)):
        project.configure("datasets/lab", max_loss=max_loss)
        job = build_definitions(project.workspace, project.plan).resolve_job_def("prepare")
        result = job.execute_in_process(raise_on_error=False)
        (check,) = result.get_asset_check_evaluations()
        assert (check.passed, result.success) == (passes, passes)
        assert check.metadata["lost_share"].value == 0.25


def test_one_asset_can_be_materialised_alone(project):
    project.add_corpus()
    job = build_definitions(project.workspace, project.plan).resolve_job_def("prepare")

    def materialise(stage):
        selection = [dg.AssetKey([stage, "lab"])]
        return job.execute_in_process(asset_selection=selection, raise_on_error=False)

    (failure,) = materialise("montage").get_step_failure_events()
    assert "raw/lab has not been built" in failure.step_failure_data.user_failure_data.description
    assert materialise("raw").success
    (event,) = materialise("montage").get_asset_materialization_events()
    assert event.materialization.metadata["most_sites"].value == 3
