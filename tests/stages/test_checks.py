"""A notebook that calls the stages is stopped by the same checks as Dagster's jobs."""

import pytest

from brainpro import stages
from brainpro.errors import BrainProError


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", rows="bandpower")
    return project


def test_corpus_stops_at_a_dataset_that_lost_too_much(project):
    for name in ("4_1", "5_1"):
        (project.lab / f"{name}.edf").write_bytes(name.encode())
    with pytest.raises(BrainProError, match="windows/lab fails its check little_is_lost"):
        project.corpus()
    assert not project.built("corpus")
    project.configure("datasets/lab", max_loss=0.5)
    assert project.corpus().summary["by_dataset"].keys() == {"lab"}


def test_corpus_stops_at_a_tested_person(project):
    project.configure("profiles/test", corpus=["exam"])
    with pytest.raises(BrainProError, match="subject 4 of exam"):
        project.corpus()


@pytest.mark.parametrize("check", ["little_is_lost", "counts_of_task"])
def test_predictions_stop_before_any_run(project, check):
    project.configure("profiles/test", corpus=[])
    if check == "little_is_lost":
        for name in ("5_calm", "5_busy", "6_calm"):
            (project.folder / f"exam/{name}.edf").write_bytes(name.encode())
    else:
        split = {"train": [1, 2], "validation": 3, "test": 4, "expect": {"windows": 999}}
        project.configure("benchmarks/task", protocols={"sound": split})
    workspace, plan = project.workspace, project.plan
    model = stages.given_model(workspace, plan)
    with pytest.raises(BrainProError, match=f"windows/exam fails its check {check}"):
        stages.predictions(workspace, plan, "task", project.windows("exam"), model)
    assert not project.built("bandpower")
