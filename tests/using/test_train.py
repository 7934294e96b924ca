"""What `brainpro train` makes of a folder, short of the training."""

import pytest
from click.testing import CliRunner

from brainpro.cli import main
from brainpro.config import load_plan
from support import noise, write_recording


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRAINPRO_PROFILE", "")  # which the command sets
    monkeypatch.delenv("BRAINPRO_HOME", raising=False)

    def run(names, *options, events=(), status=0):
        for number, name in enumerate(names):
            write_recording(tmp_path / "My EEG" / name, noise(number), events=events)
        arguments = ["train", "My EEG", "--dry-run", *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output if status else load_plan("my-eeg").benchmarks["my-eeg"]

    return run


def test_classes_from_paths_in_any_letter_case(train):
    names = [f"sub-{n}_{task}.edf" for n in (10, 20, 30) for task in ("Rest", "math")]
    benchmark = train([*names, "sub-40_rest.edf"])
    assert (list(benchmark.classes), benchmark.protocols["sound"].folds) == (["math", "rest"], 3)
    assert "`brainpro run --profile my-eeg` runs it" in train([], status=1)


def test_classes_that_differ_in_a_decimal_zero_stay_apart(train):
    names = [f"sub-{n}_{dose}.edf" for n in (1, 2, 3) for dose in ("0.05", "0.5", "5")]
    benchmark = train(names, "--files", "sub-{subject}_{label}.edf")
    assert list(benchmark.classes) == ["0.05", "0.5", "5"]


def test_classes_from_events(train):
    names, events = [f"sub-{n}.edf" for n in range(5)], [(1, 0, "T1"), (4, 0, "T2")]
    assert "--events A,B  from: T1 (5), T2 (5)" in train(names, events=events, status=1)
    assert "no file has T3. They have: T1 (5)" in train([], "--events", "T1,T3", status=1)
    benchmark = train([], "--events", "T1, T2", "--seconds", "2", "--offset", "0.5")
    assert (benchmark.events, benchmark.windows.offset) == (["T1", "T2"], 0.5)


def test_classes_from_a_table_with_every_class_in_every_fold(train, tmp_path):
    (tmp_path / "My EEG").mkdir()
    rows = [f"r{n}.edf;{n};{'patient' if n < 3 else 'control'}" for n in range(6)]
    (tmp_path / "My EEG/people.csv").write_text("\n".join(["File;Subject;Diagnosis", *rows]))
    benchmark = train([f"r{n}.edf" for n in range(6)], "--label", "Diagnosis")
    assert (list(benchmark.classes), benchmark.protocols["sound"].folds) == (
        ["control", "patient"],
        3,
    )


@pytest.mark.parametrize(
    ("names", "options", "words"),
    [
        (
            [f"{t}/S0{n}.edf" for t in "ab" for n in (1, 2, 3)],
            [],
            "--files '{label}/S{subject}.edf'",
        ),
        ([f"sub-{n}_{run}.edf" for n in (1, 2, 3) for run in (1, 2)], [], "--label run  1, 2"),
        (
            [f"sub-{n}_task-{t}.edf" for n in (1, 2, 3) for t in "ab"],
            ["--label", "tsak"],
            "Did you mean task",
        ),
        ([f"sub-{n}_task-{t}.edf" for n in (1, 2) for t in "ab"], [], "into three groups"),
        (
            [f"sub-{n}_task-{t}.edf" for n in (1, 2, 3) for t in "ab"],
            ["--seconds", "12"],
            "multiple of 10",
        ),
    ],
)
def test_what_is_unclear_is_asked_and_nothing_is_written(train, tmp_path, names, options, words):
    assert words in train(names, *options, status=1)
    assert not (tmp_path / "configs").exists()
