"""`brainpro run` against a real Slurm."""

import os
import signal
from contextlib import closing

import dagster as dg
import psutil
import pytest
import torch

from brainpro.config import load_plan
from cluster import IS_INSTALLED, Cluster
from processes import still_alive, wait_for
from support import Project, scores_of

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IS_INSTALLED, reason="Slurm is not here")]
ON_CPUS = {"kind": "slurm", "gpus": 0, "processes": 1, "cpus": 1}
SUBMITTED = r"submitted Slurm job (\d+)"
HOLD = "until [ -e go ]; do sleep 0.2; done"


@pytest.fixture(scope="module")
def running_cluster():
    with closing(Cluster()) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.clear()


@pytest.fixture
def project(tmp_path):
    # Every character here means something to a shell or to Slurm.
    project = Project(tmp_path / "it's 100%j $(touch pasted) prøject")
    project.add_mixed_corpus()
    return project


def configure(project, epochs, **launcher):
    recipe = {"epochs": epochs, "batch_size": 4, "learning_rate": 1e-3}
    project.configure("profiles/test", pretraining=recipe, launcher=ON_CPUS | launcher)


def ranks_of(project):
    def is_rank(words):
        return words[3:4] == ["brainpro.stages.worker"] and str(project.folder) in words[4]

    return [
        each for each in psutil.process_iter(["cmdline"]) if is_rank(each.info["cmdline"] or [])
    ]


def test_two_ranks_pretrain_and_an_array_fine_tunes_whose_warned_run_requeues_alone(
    cluster, project
):
    project.add_benchmark()
    hostile = "x; touch pasted `touch pasted` \"' #SBATCH"
    in_an_array = f'if [ "$SLURM_ARRAY_TASK_ID" ]; then touch up-$SLURM_ARRAY_TASK_ID; {HOLD}; fi'
    setup = ["export GREETING='set up'", 'echo "$GREETING in $PWD"', in_an_array]
    configure(project, 2, processes=2, account=hostile, options={"comment": hostile}, setup=setup)
    with project.start("all", **cluster.variables) as run:
        pretraining = run.wait_for(SUBMITTED)[1]
        array = run.wait_for(f"predictions task: {SUBMITTED}")[1]
        wait_for(lambda: len(list(project.folder.glob("up-*"))) == 2)
        cluster.ask("scancel", "--batch", "--signal=USR1", f"{array}_1")  # it has the array's id
        wait_for(lambda: list(project.workspace.home.glob("jobs/*/*.warned")))
        (project.folder / "go").touch()
        output = run.finish()
    assert "on 2 × the CPU (1 threads)" in output
    assert f"set up in {project.folder}" in output
    assert hostile in cluster.ask("scontrol", "show", "job", pretraining)
    assert not list(project.folder.rglob("pasted"))
    assert [state for job, state in cluster.jobs().items() if job.startswith(f"{array}_")] == [
        "COMPLETED"
    ] * 2
    for number in (0, 1):
        assert f"Restarts={number}" in cluster.ask("scontrol", "show", "job", f"{array}_{number}")
    assert "brainpro-scratch, seed 0, fold 0: resuming after step" in output
    assert "sound, brainpro-scratch, seed 0, fold 0: chose epoch" in output
    assert len(scores_of(project.workspace.home, "test")) == 3

    with dg.DagsterInstance.local_temp(str(project.workspace.home / "dagster")) as instance:
        records = instance.fetch_observations(dg.AssetKey("pretrained_model"), 9).records
    figures = [record.asset_observation.metadata for record in records]
    assert [each["epoch"].value for each in figures] == [2, 1]
    assert figures[0]["held_out_masked_error/lab"].value > 0

    before = cluster.jobs()
    with project.fork("all", **cluster.variables) as again:
        again.finish()
    assert cluster.jobs() == before


def test_crashed_run_costs_its_cell_and_a_second_array_builds_on_the_others(cluster, project):
    project.add_benchmark()
    project.pretrained()
    (project.folder / "crash.py").write_text("import os\n\ndef Net():\n    os._exit(1)\n")
    project.configure(
        "profiles/test",
        rows=["brainpro", "mine"],
        networks={"mine": {"factory": "crash.Net"}},
        finetuning={"epochs": 1, "seeds": 0, "spectral": True},
        launcher=ON_CPUS,
    )
    with project.fork("all", **cluster.variables) as run:
        output = run.finish()
    assert output.count("submitted Slurm job") == 2
    assert "mine failed in seed 0, fold 0: Its Slurm job ended without a result" in output
    scores = scores_of(project.workspace.home, "test")
    assert scores["task", "sound", "mine"] is None
    assert scores["task", "sound", "brainpro"] > 0.5


def test_crash_then_two_nodes_warned_of_the_time_limit_end_in_the_same_weights(cluster, project):
    configure(project, 30, processes=2)
    with project.fork(**cluster.variables) as run:
        job = run.wait_for(SUBMITTED)[1]
        run.wait_for("epoch 2/")
        ranks_of(project)[1].kill()
        assert f"Slurm job {job}: FAILED without a pretrained model" in run.finish(1)
    assert not project.built("pretrained")

    configure(project, 30, nodes=2, time="10 min", warning_seconds=300)
    with project.fork(**cluster.variables) as run:
        job = run.wait_for(SUBMITTED)[1]
        run.wait_for("resuming after step")
        # Slurm itself then sends the warning, at its next look at the clock. The ranks wait for it.
        (rank := ranks_of(project)[0]).suspend()
        cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=5")
        wait_for(lambda: list(project.workspace.home.glob("jobs/*/*.warned")))
        cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=60")
        rank.resume()
        step = run.wait_for(r"saved step (\d+)")[1]
        assert f"resuming after step {step}\n" in run.finish()
    assert "on 2 × the CPU" in run.output
    assert {"Restarts=1", "NumNodes=2"} < set(cluster.ask("scontrol", "show", "job", job).split())
    assert not project.checkpoints()

    here = project.elsewhere("uninterrupted")
    here.configure("profiles/test", launcher={"gpus": 0, "processes": 2})
    here.pretrained()
    torch.testing.assert_close(project.weights(), here.weights(), atol=0, rtol=0)


def test_papers_job_is_accepted_and_its_cancelling_while_pending_fails_the_run(cluster, project):
    launcher = load_plan("paper").profile.launcher.model_dump(exclude_unset=True)
    project.configure("profiles/test", launcher=launcher | {"partition": "gpus"})
    with project.fork(**cluster.variables) as run:
        job = run.wait_for(r"Slurm job (\d+): pending")[1]
        assert "gpu:5" in cluster.ask("scontrol", "show", "job", job)
        cluster.ask("scancel", job)
        assert f"Slurm job {job}: CANCELLED without" in run.finish(1)


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_cancelling_the_run_cancels_the_job(cluster, project, stop):
    configure(project, 10_000)
    project.corpus()
    with project.start(**cluster.variables) as run:
        job = run.wait_for(SUBMITTED)[1]
        run.wait_for("epoch 1/")
        if stop == "kill":
            run.process.terminate()
        else:
            os.killpg(run.process.pid, signal.SIGINT)
        assert run.process.wait(60)
    wait_for(lambda: cluster.jobs()[job] == "CANCELLED", 60)


def test_job_that_cannot_be_cancelled_is_named_then_and_by_the_next_run(cluster, project):
    configure(project, 2, partition="gpus")
    project.corpus()
    with project.start(**cluster.variables) as run:
        job = run.wait_for(r"Slurm job (\d+): pending")[1]
        with cluster.without_controller():
            run.process.terminate()
            assert "the job may still run" in run.finish(1)
    configure(project, 3, partition="gpus")
    with project.fork(**cluster.variables) as run:
        run.wait_for(f"job {job}, for other work")
        run.wait_for(SUBMITTED)


def test_dead_driver_finds_its_job_again_through_a_controller_restart(cluster, project):
    configure(project, 2, setup=HOLD)
    before = cluster.jobs()
    with project.fork(**cluster.variables) as run:
        job = run.wait_for(r"Slurm job (\d+): running")[1]
        below = psutil.Process(run.process.pid).children()
        (worker,) = [each for each in below if "brainpro_assets.pipes.worker" in each.cmdline()]
        run.process.kill()
        wait_for(lambda: not still_alive([worker]))
    with project.fork(**cluster.variables) as run:
        run.wait_for(f"following the earlier Slurm job {job}")
        with cluster.without_controller():
            run.wait_for("cannot be looked up")
        (project.folder / "go").touch()
        assert "epoch 2/2" in run.finish()
    assert cluster.jobs().keys() - before.keys() == {job}


@pytest.mark.parametrize(
    ("launcher", "message"),
    [
        ({"partition": "typo"}, "sbatch failed: sbatch: error: invalid partition"),
        ({"setup": ["source no-such-file", "true"]}, "A line of launcher.setup failed"),
    ],
)
def test_wrong_settings_are_named(cluster, project, launcher, message):
    configure(project, 1, **launcher)
    with project.fork(**cluster.variables) as run:
        assert message in run.finish(1)
    assert "Traceback" not in run.output
