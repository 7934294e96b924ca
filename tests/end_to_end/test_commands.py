"""The real commands, in a project folder, with no server running."""

import sys

import dagster as dg
import pytest
from filelock import FileLock

from processes import shell
from support import Project


def stamps(home):
    return {file: file.stat().st_mtime_ns for file in home.rglob("manifest.json")}


@pytest.mark.slow
def test_dagster_job_launch_builds_waits_reuses_and_fails_loudly(tmp_path):
    project = Project(tmp_path)
    project.add_corpus()
    project.add_dagster_files()

    def launch():
        return shell(
            "dagster job launch -j pretrain",
            tmp_path,
            BRAINPRO_PROFILE="test",
            PYTHONIOENCODING="ascii",
        )

    first = launch()
    assert first.returncode == 0, first.stdout
    assert "epoch 2/2: reconstruction" in first.stdout
    assert len(project.built("pretrained")) == 1
    built = stamps(project.workspace.home)

    second = launch()
    assert second.returncode == 0, second.stdout
    assert second.stdout.count(": reused") == 6
    assert "epoch 2/2" not in second.stdout
    assert stamps(project.workspace.home) == built

    (tmp_path / "lab/2_1.edf").write_text("not EEG")
    third = launch()
    assert third.returncode == 1
    assert "33.3% of what the corpus wanted is lost" in third.stdout
    assert "2_1.edf: it cannot be read" in third.stdout
    assert len(project.built("corpus")) == 1
    assert "Traceback" not in third.stdout

    with dg.DagsterInstance.from_config(str(tmp_path / ".dagster")) as instance:
        runs = instance.get_runs()
        assert [run.status.value for run in runs] == ["FAILURE", "SUCCESS", "SUCCESS"]
        assert any("epoch 1/2" in log.user_message for log in instance.all_logs(runs[-1].run_id))
        records = instance.fetch_materializations(dg.AssetKey("pretrained_model"), 2).records
    reused, trained = (record.asset_materialization for record in records)
    assert (reused.metadata["reused"].value, trained.metadata["reused"].value) == (True, False)
    assert reused.tags["dagster/data_version"] == trained.tags["dagster/data_version"]
    assert "data:image/png" in trained.metadata["loss_curves"].value


@pytest.mark.slow
def test_error_in_the_training_process_is_shown_plainly(project):
    project.add_corpus()
    project.configure("profiles/test", pretraining={"learning_rate": 1e30, "batch_size": 2})
    with project.fork() as run:
        assert "Training diverged" in run.finish(1)
    assert "Traceback" not in run.output
    assert not project.built("pretrained")


@pytest.mark.slow
def test_killed_run_takes_its_training_along_and_blocks_nothing(project):
    project.add_corpus()
    project.configure("profiles/test", pretraining={"epochs": 10_000})
    with project.fork() as run:
        run.wait_for("epoch 1/")
        run.process.kill()
        for lock in [
            *project.workspace.home.glob("locks/*.lock"),
            *project.workspace.home.glob("locks/runs/*"),
        ]:
            with FileLock(lock, timeout=60):
                pass
    assert list((project.workspace.home / "pretrained").iterdir()) == []


def test_mistyped_profile_gets_a_message(tmp_path):
    result = shell("brainpro run --profile dmeo", tmp_path)
    assert result.returncode == 1
    assert result.stdout.startswith(
        "Error: There is no configs/profiles/dmeo.yaml. Did you mean demo"
    )


SLOW_TAIL = """import sys, time
with open(sys.argv[-1], "rb") as file:
    while True:
        time.sleep(0.25)
        sys.stdout.buffer.write(file.read())
        sys.stdout.flush()
"""


def test_last_lines_reach_the_terminal_of_a_busy_machine(project, tmp_path):
    """Dagster relays a run's output through `tail`."""
    (tail := tmp_path / "tail").write_text(f"#!{sys.executable}\n{SLOW_TAIL}")
    tail.chmod(0o755)
    (project.lab / "1_1.edf").touch()
    result = shell(f"PATH={tmp_path}:$PATH brainpro run prepare --profile test", project.folder)
    assert "Error in windows lab: No 1 s window is left" in result.stdout
