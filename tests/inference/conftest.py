"""One trained project for all tests of using a model."""

import numpy as np
import pytest
from click.testing import CliRunner

from brainpro.cli import main
from support import CAP, Project, busy_or_calm


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`task` tiles whole recordings, with crops and a spectral head. `cued` cuts at events."""
    project = Project(tmp_path_factory.mktemp("trained"))
    for subject in range(1, 4):
        project.record(f"lab/{subject}_1.edf", busy_or_calm([subject, 9], "calm"), CAP, 250)
    for subject in range(1, 5):
        for task in ("calm", "busy"):
            cues = [(onset, 0, task) for onset in (0.504, 3.1, 6.3, 11.5)]
            signal = busy_or_calm(subject, task)
            if subject == 4 and task == "busy":
                signal[:, 1100:1400], signal[2, 2400] = np.float64(0), 900
            project.record(f"exam/{subject}_{task}.edf", signal, CAP, 250, cues)
    project.configure(
        "datasets/exam", folder="exam", files="{subject}_{task}.edf", process="motor", mains=50
    )
    split = {"sound": {"train": [1, 2], "validation": 3, "test": 4}}
    project.configure(
        "benchmarks/task",
        dataset="exam",
        filter={"low": 1, "high": 60},
        average_reference=True,
        windows={"seconds": 2, "offset": 0.5, "reject_uv": 300},
        classes={"calm": {"task": "calm"}, "=busy": {"task": "busy"}},
        protocols=split,
        finetuning={"spectral": True, "crop_seconds": 1.2},
    )
    project.configure(
        "benchmarks/cued",
        dataset="exam",
        windows={"seconds": 1, "offset": -0.2},
        classes={each: {"event": each} for each in ("calm", "busy")},
        protocols=split,
    )
    pretraining = {"epochs": 1, "batch_size": 8, "standardise": True}
    project.configure(
        "profiles/test",
        benchmarks=["task", "cued"],
        rows="brainpro",
        decoders=True,
        pretraining=pretraining,
    )
    with pytest.MonkeyPatch.context() as patch:
        project.train_in_this_process(patch)
        project.materialise()
    return project


@pytest.fixture
def brainpro(trained, monkeypatch):
    """The command line, in this process and in the trained project's folder."""
    monkeypatch.chdir(trained.folder)
    monkeypatch.delenv("BRAINPRO_HOME", raising=False)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
