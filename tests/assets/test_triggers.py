"""Ticks of the sensor and the schedule, with a real instance and a clock that the tests turn."""

import os
import re
import time

import dagster as dg
import pytest

from brainpro.artifacts.locks import running
from brainpro.config import load_plan
from brainpro.datasets import watching
from brainpro.errors import BrainProError
from brainpro_assets import attempts
from brainpro_assets.automation import sensor
from support import built_in, noise


class Daemon:
    def __init__(self, project, instance):
        self.project, self.instance, self.cursor, self.ahead = project, instance, None, 0

    def time(self):
        return time.time() + self.ahead

    def sense(self, after=0, definitions=None):
        """The runs that are asked for, or else the reason."""
        self.ahead += after
        definitions = definitions or self.project.definitions()
        own, repository = (
            definitions.resolve_sensor_def("test_arrivals"),
            definitions.get_repository_def(),
        )
        context = dg.build_sensor_context(self.instance, self.cursor, repository_def=repository)
        tick = own.evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests or tick.skip_message

    def settled(self):
        self.sense()
        return self.sense(after=61)

    def schedule(self, definitions=None):
        own = (definitions or self.project.definitions()).resolve_schedule_def("test_retraining")
        tick = own.evaluate_tick(dg.build_schedule_context(self.instance))
        return tick.run_requests or tick.skip_message

    def launch(self, request):
        job = self.project.definitions().resolve_implicit_global_asset_job_def()
        selection = request.asset_selection and list(request.asset_selection)
        return job.execute_in_process(
            instance=self.instance,
            tags=request.tags,
            asset_selection=selection,
            raise_on_error=False,
        )

    def started(self, request):
        job = self.project.definitions().resolve_job_def("all")
        run = self.instance.create_run_for_job(
            job, tags=request.tags, status=dg.DagsterRunStatus.STARTED
        )
        self.instance.report_engine_event("Started.", run)
        return run


@pytest.fixture
def daemon(project, tmp_path, monkeypatch):
    project.train_in_this_process(monkeypatch)
    project.add_corpus()
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        daemon = Daemon(project, instance)
        for module in (sensor, attempts):
            monkeypatch.setattr(module, "time", daemon)
        monkeypatch.setattr(watching.time, "sleep", lambda _: None)
        yield daemon


def datasets_in(requests):
    return [{key.path[1] for key in each.asset_selection} for each in requests]


def test_sensor_turns_a_dataset_green_once_its_fault_is_undone(project, daemon):
    assert daemon.launch(daemon.settled()[0]).success
    project.configure("datasets/lab", cap="no such cap")
    assert not daemon.launch(daemon.settled()[0]).success
    project.configure("datasets/lab", cap=None)
    assert daemon.launch(daemon.settled()[0]).success
    assert daemon.settled() == "No dataset has changed."


def test_sensor_waits_for_a_growing_file_and_runs_only_its_dataset(project, daemon):
    project.add_benchmark()
    project.materialise("prepare")
    assert daemon.settled() == "No dataset has changed."
    project.record("whole.edf", noise(4))
    content, file = (project.folder / "whole.edf").read_bytes(), project.lab / "4_1.edf"
    for end in (1000, 2000, len(content)):
        file.write_bytes(content[:end])
        os.utime(file, (0, 0))  # as `cp -p` would
        assert "lab: waiting for changes to stop, the last being 4_1.edf" in daemon.sense(after=61)
    assert "waiting" in daemon.sense(after=30)
    requests = daemon.sense(after=31)
    assert datasets_in(requests) == [{"lab"}]
    assert daemon.launch(requests[0]).success
    assert daemon.settled() == "No dataset has changed."
    assert len(project.index()) == 32


@pytest.mark.parametrize(
    ("change", "is_noticed"),
    [
        (lambda p: p.record("lab/1_1.edf", noise(9)), True),
        (lambda p: (p.lab / "1_1.edf").unlink(), True),
        (lambda p: p.record("lab/new/5_1.vhdr", noise(9)), True),
        (lambda p: p.configure("datasets/lab", mains=50), True),
        (lambda p: p.configure("profiles/test", preprocessing={"windows": {"seconds": 2}}), True),
        (lambda p: p.configure("profiles/test", pretraining={"epochs": 3}), False),
        (lambda p: (p.lab / "4_1.edf.part").write_text("so far"), False),
        (lambda p: (p.lab / "amplifier.log").write_text("a line"), False),
    ],
)
def test_what_counts_as_a_change(project, change, is_noticed):
    project.add_corpus()
    before = watching.sources_of(project.workspace, project.plan, "lab")
    change(project)
    after = watching.sources_of(project.workspace, project.plan, "lab")
    assert (before.stamp != after.stamp) == is_noticed


@pytest.mark.parametrize("file", ["1_1.eeg", "1_1.vmrk", "people.CSV", "2_1.mff/signal1.bin"])
def test_companions_and_tables_are_watched_too(project, file):
    project.record("lab/1_1.vhdr", noise(1))
    (project.lab / "2_1.mff").mkdir()
    project.configure("datasets/lab", files="{subject}_{run}.*", table="people.csv")
    (project.lab / file).write_text("changed")
    assert watching.sources_of(project.workspace, project.plan, "lab").newest == file


def test_automatic_run_does_not_read_a_file_that_is_being_copied(project, monkeypatch):
    project.add_corpus()
    pieces, said = [b"a", b"b"], []

    def copy_some(_seconds):
        if pieces:
            with (project.lab / "4_1.edf").open("ab") as file:
                file.write(pieces.pop())

    monkeypatch.setattr(watching.time, "sleep", copy_some)
    found = watching.settled_sources(project.workspace, project.plan, "lab", said.append)
    assert found == watching.sources_of(project.workspace, project.plan, "lab")
    assert said[1:] == ["waiting for 4_1.edf to stop changing"] * 2


def test_new_and_broken_yaml(project, daemon):
    project.materialise("prepare")
    loaded = project.definitions()
    project.record("more/1_1.edf", noise(7))
    project.configure("datasets/more", extends="lab", folder="more")
    project.configure("datasets/typo", foldr="more")
    assert "The settings have changed" in daemon.sense(definitions=loaded)
    (request,) = daemon.settled()
    assert datasets_in([request]) == [{"more"}]
    assert daemon.launch(request).success
    assert "typo.yaml:\n  unknown setting 'foldr'" in daemon.settled()


def test_folder_that_vanishes_holds_back_training_but_no_other_dataset(project, daemon):
    project.add_benchmark()
    project.configure("profiles/test", allow_partial=True)
    project.materialise("prepare")
    project.materialise(only=["windows/lab"])
    loaded = project.definitions()
    (project.folder / "exam").rename(project.folder / "unmounted")
    assert re.fullmatch(r"exam: .*exam is not there.*", daemon.sense(61, loaded))
    assert "exam is not there" in daemon.schedule(loaded)
    project.record("lab/4_1.edf", noise(4))
    daemon.sense(0, loaded)
    assert datasets_in(daemon.sense(61, loaded)) == [{"lab"}]


def test_grow_corpus_takes_folders_that_no_benchmark_is_on(project):
    project.add_benchmark()
    project.configure("profiles/test", benchmarks=[])
    project.configure("datasets/shared", process="motor", mains=50)
    project.configure("datasets/More", extends="shared", folder="more", files="{subject}.edf")
    project.configure("datasets/._more", folder="more")
    assert list(project.plan.profile.corpus) == ["lab"]
    project.configure("profiles/test", grow_corpus=True)
    assert list(project.plan.profile.corpus) == ["lab", "more"]
    (project.folder / "configs/benchmarks/task.yaml").write_text("dataset: [")
    with pytest.raises(BrainProError, match=r"kept for testing, but .*task\.yaml"):
        load_plan("test", project.folder)


@pytest.mark.parametrize("trigger", ["settled", "schedule"])
def test_failed_run_is_not_asked_for_again_until_something_changes(project, daemon, trigger):
    for file in project.lab.iterdir():
        file.write_text("not EEG")
    (request,) = getattr(daemon, trigger)()
    assert not daemon.launch(request).success
    assert "failed. It waits for a change" in getattr(daemon, trigger)()
    project.add_corpus()
    assert len(getattr(daemon, trigger)()) == 1


def test_dead_run_is_told_from_a_live_one_and_retried_only_twice(project, daemon):
    for _ in range(attempts.MOST_ATTEMPTS):
        (request,) = daemon.schedule()
        run, daemon.ahead = daemon.started(request), 0
        assert "is under way" in daemon.schedule()
        daemon.ahead = 3600
        with running(project.workspace, run.run_id):
            assert "is under way" in daemon.schedule()
    assert "3 runs did not finish it" in daemon.schedule()
    assert {run.status.value for run in daemon.instance.get_runs()} == {"FAILURE"}


@pytest.mark.slow
def test_ten_arrivals_cause_one_pretraining(project, daemon):
    unchanged = "The corpus and the benchmarks have not changed."
    project.materialise()
    assert daemon.schedule() == unchanged
    (project.lab / "1_1.edf").touch()
    assert daemon.launch(*daemon.settled()).success
    assert daemon.schedule() == unchanged
    for subject in range(4, 14):
        project.record(f"lab/{subject}_1.edf", noise(subject))
        if subject in (4, 9, 12):  # the schedule's run prepares the last itself
            assert daemon.launch(*daemon.settled()).success
    assert len(project.built("pretrained")) == 1
    assert daemon.launch(*daemon.schedule()).success
    assert daemon.schedule() == unchanged
    assert len(project.built("pretrained")) == 2
    assert built_in(project.materialise()) == set()


def test_cron_line_and_time_zone(project):
    project.configure(
        "profiles/test", automation={"cron": " 30 3  * * SAT", "timezone": "europe/berlin"}
    )
    schedule = project.definitions().resolve_schedule_def("test_retraining")
    assert (schedule.cron_schedule, schedule.execution_timezone) == (
        "30 3 * * sat",
        "Europe/Berlin",
    )
    assert schedule.default_status == dg.DefaultScheduleStatus.STOPPED
    project.configure("profiles/test", automation={"cron": "nightly"})
    with pytest.raises(BrainProError, match=r"test\.yaml: automation\.cron: 'nightly' is not"):
        project.definitions()
