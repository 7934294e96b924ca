"""Real torchrun processes, and runs that are killed."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
import torch

from brainpro import stages
from brainpro.artifacts import describe_file
from brainpro.errors import BrainProError
from brainpro.progress import Callbacks, PausedError
from brainpro.stages.pretrain.pretrained_model import PretrainingRun
from brainpro.training.distributed import Ranks
from processes import Forked, wait_for

PRETRAIN = """import os, pathlib, torch
from support import Project
torch.set_num_threads(2)
Project.at(pathlib.Path.cwd()).elsewhere(os.environ["BRAINPRO_HOME"]).pretrained()
"""


def use_ranks(project, count):
    project.configure("profiles/test", launcher={"gpus": 0, "processes": count})


def assert_same_training(first, second):
    for table in ("history", "validation"):
        found = [
            pl.read_parquet(each.pretrained().path / f"{table}.parquet") for each in (first, second)
        ]
        found = [each.drop("dataset", strict=False).to_numpy() for each in found]
        np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-5)
    ours, theirs = first.weights(), second.weights()
    # Adam turns the rounding noise in a gradient that is really zero into whole steps.
    for name in (name for name in ours if not re.search(r"convolutions.\d.bias", name)):
        torch.testing.assert_close(ours[name], theirs[name], atol=1e-4, rtol=0, msg=name)


def test_two_ranks_match_one_with_absent_processes_and_a_last_batch_of_one(project):
    project.add_mixed_corpus()
    alone = project.elsewhere("alone")
    assert alone.pretrained().summary["windows"] % 8 == 1
    use_ranks(project, 2)
    lines = []
    stages.pretrained_model(project.workspace, project.plan, project.corpus(), lines.append)
    assert any("on 2 × the CPU" in line for line in lines)
    assert_same_training(project, alone)
    untrained = "encoders.0.transformer.positions"
    assert torch.equal(project.weights()[untrained], alone.weights()[untrained])


@pytest.mark.slow
def test_run_resumes_on_another_number_of_ranks(project):
    project.add_mixed_corpus()
    alone = project.elsewhere("alone")
    alone.pretrained()
    run = PretrainingRun(project.workspace, project.plan, project.corpus())
    with pytest.raises(PausedError):
        run.lead(Callbacks(warned=lambda: bool(project.checkpoints())), Ranks(torch.device("cpu")))
    use_ranks(project, 3)
    lines = []
    stages.pretrained_model(project.workspace, project.plan, project.corpus(), lines.append)
    assert "resuming after step 6" in lines
    assert_same_training(project, alone)


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
def test_nan_on_one_rank_stops_all_and_names_the_recording(project, ranks):
    project.add_mixed_corpus()
    use_ranks(project, ranks)
    corpus = project.corpus()
    shard = pl.read_parquet(corpus.path / "index.parquet").filter(recording="5_2.edf")["shard"][0]
    description = project.workspace.home / shard / "zarr.json"
    description.write_text(description.read_text().replace('per_step": 0.1', 'per_step": NaN'))
    sealed = description.parents[1] / "manifest.json"  # or training would refuse the shard
    manifest = json.loads(sealed.read_text())
    manifest["files"]["windows.zarr/zarr.json"] = describe_file(description)
    sealed.write_text(json.dumps(manifest))
    lines = []
    with pytest.raises(BrainProError, match=r"of 8 windows, from 5_2\.edf of lab\. "):
        stages.pretrained_model(project.workspace, project.plan, corpus, lines.append)
    assert not any("Traceback" in line for line in lines)
    assert not project.built("pretrained")
    assert not project.checkpoints()


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.device_count() > 1, reason="this machine has the GPUs")
def test_missing_gpus_are_an_error_and_not_a_slow_run(project):
    project.add_corpus()
    project.configure("profiles/test", launcher={"gpus": 2})
    with pytest.raises(BrainProError, match="needs 2 GPUs"):
        project.pretrained()


@pytest.mark.slow
def test_ranks_end_with_a_killed_run(project):
    project.add_mixed_corpus()
    project.configure("profiles/test", pretraining={"epochs": 10_000})
    use_ranks(project, 2)
    with project.fork() as run:
        run.wait_for("epoch 1/")
    (task,) = project.workspace.home.glob("jobs/*")
    wait_for(
        lambda: task.name not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="relies on process groups")
def test_ten_kills_end_in_the_same_weights_bit_for_bit(project):
    project.add_mixed_corpus()
    project.configure(
        "profiles/test",
        model="small",
        pretraining={"epochs": 25, "batch_size": 4, "learning_rate": 1e-3},
        launcher={"gpus": 0, "checkpoint_minutes": 0.002},
    )
    whole = project.elsewhere("whole")
    with Forked(whole, PRETRAIN) as run:
        run.finish()

    def half_written():
        return list(project.workspace.home.glob("checkpoints/*/*/.step-*"))

    def freeze_within_a_write(group):
        while True:
            if half_written():
                os.killpg(group, signal.SIGSTOP)
                time.sleep(0.05)
                if half_written():
                    return
                os.killpg(group, signal.SIGCONT)

    chance, torn, resumed = random.Random(0), 0, []
    for kill in range(10):
        with Forked(project, PRETRAIN) as run:  # leaving it is a kill -9
            before = project.checkpoints()
            wait_for(lambda before=before: project.checkpoints() != before)
            time.sleep(chance.uniform(0, 0.4))
            if kill % 2:
                freeze_within_a_write(run.process.pid)
        torn += bool(half_written())
        assert not project.built("pretrained")
        resumed.append(project.checkpoints()[-1].name)
    assert torn >= 5
    assert len(set(resumed)) == 10
    with project.start(OMP_NUM_THREADS=2) as run:
        assert "resuming after step" in run.finish()
    torch.testing.assert_close(project.weights(), whole.weights(), atol=0, rtol=0)
