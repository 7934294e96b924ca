"""Protocols that cut otherwise, split by more than subjects, and declare their counts."""

import shutil

import dagster as dg
import numpy as np
import polars as pl
import pytest

from brainpro.errors import BrainProError
from brainpro_assets.graph import build_definitions
from support import noise

PEOPLE = {"train": [1, 2], "validation": 3, "test": 4}
HALVES = {"train": {"event_number": "1..4"}, "validation": {"event_number": [5, 6]}}
HALVES |= {"test": {"event_number": [7, 8]}}


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", rows="bandpower", pretraining={"epochs": 1})
    return project


def set_protocols(project, **protocols):
    project.configure("benchmarks/task", protocols=protocols)
    project.configure("profiles/test", benchmarks={"task": {"protocols": list(protocols)}})


def add_trials(project):
    for subject in range(1, 5):
        events = [(onset, 1, "ab"[onset % 2]) for onset in range(8)]
        project.record(f"exam/{subject}_calm.edf", noise([subject, 1]), events=events)
    classes = {name: {"event": name, "task": "calm"} for name in "ab"}
    project.configure("benchmarks/task", classes=classes)


def table(project):
    return " ".join((project.results() / "results.md").read_text().split())


def test_each_protocol_is_trained_and_reported_on_its_own_windows(project):
    add_trials(project)
    reference = HALVES | {"within_subject": True, "caveat": "Mind *this*."}
    reference |= {"changes": {"windows": {"seconds": 0.5, "per_event": 2}}, "expect": {"test": 99}}
    set_protocols(project, sound=PEOPLE, reference=reference)
    project.configure("profiles/test", rows=["brainpro", "bandpower"], allow_partial=True)
    sound, reference = table(project).split("## task, ")[1:]
    assert sound.startswith("sound protocol BrainPro scores")
    assert (
        "8 test windows from 1 unseen person. Chance is 0.500. The positive class is b. |" in sound
    )
    assert reference.startswith("reference protocol (within-subject)")
    assert "16 test windows from 4 people who" in reference
    assert r"Mind \*this\*. Not the expected counts: 16 test windows, not 99." in reference
    results = project.workspace.home / "results/test"
    flags = pl.read_parquet(results / "results.parquet").select("protocol", "within_subject")
    assert set(flags.rows()) == {("sound", False), ("reference", True)}
    saved = pl.read_parquet(results / "predictions.parquet").filter(protocol="reference")
    assert set(saved["onset"]) == {6, 6.5, 7, 7.5}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (HALVES, "subject 1 is in more than one split"),
        ({"train": [1, 2, 3], "validation_share": 0.25, "test": 4}, "more than one split"),
        (HALVES | {"test": {"event_number": "6..8"}}, "are in validation and test"),
        (HALVES | {"test": {"sesion": 2}}, "has no field {sesion}"),
        (PEOPLE | {"train": {"subject": 1, "part": 1}}, "subject 2 is in no split"),
        (PEOPLE | {"within_subject": True}, "keeps people apart"),
        (PEOPLE | {"changes": {"keep_copies": True}}, "a sound protocol has none"),
        (PEOPLE | {"changes": {"window": {}}}, "Did you mean windows?"),
        (PEOPLE | {"changes": {"filter": {"low": 39, "high": 2}}}, "changes: filter: low must be"),
    ],
)
def test_unsound_protocol_is_refused(project, split, message):
    add_trials(project)
    set_protocols(project, sound=split)
    project.configure("profiles/test", corpus={"exam": {"select": {"task": "busy", "subject": 1}}})
    with pytest.raises(BrainProError) as error:
        project.corpus()
    assert message in str(error.value)


def test_a_profiles_part_narrows_the_benchmarks_own(project):
    add_trials(project)
    project.record("exam/1_other.edf", noise(9), events=[(1, 1, "a")])
    classes = {name: {"event": name} for name in "ab"}
    reference = PEOPLE | {"changes": {"only": {"task": "calm", "subject": "1..3"}}}
    protocols = {"sound": PEOPLE, "reference": reference}
    project.configure(
        "benchmarks/task", classes=classes, only={"task": "calm"}, protocols=protocols
    )
    entry = {"protocols": list(protocols), "select": {"subject": 1}}
    project.configure("profiles/test", benchmarks={"task": entry})
    for use in ("task", "task reference"):
        assert set(project.index("exam", use)["recording"]) == {"1_calm.edf"}


def test_kept_copies_never_reach_the_test(project):
    shutil.copy(project.folder / "exam/1_busy.edf", project.folder / "exam/4_busy.edf")
    set_protocols(project, reference=PEOPLE | {"changes": {"keep_copies": True}})
    with pytest.raises(BrainProError, match=r"4_busy\.edf is a copy of 1_busy\.edf"):
        project.predictions()


def test_keep_faults_keeps_flat_and_marked_windows(project):
    signal = noise(5)
    signal[:, 400:600] = 0
    project.record("exam/1_calm.edf", signal, events=[(5.2, 0.1, "BAD_blink")])
    set_protocols(project, sound=PEOPLE, reference=PEOPLE | {"changes": {"keep_faults": True}})
    assert [len(project.index("exam", use)) for use in ("task", "task reference")] == [62, 64]


def test_without_a_filter_the_samples_stay_as_they_are(project):
    signal = noise(5) + 300
    project.record("exam/1_calm.edf", signal)
    project.configure("benchmarks/task", filter=None)
    row = project.index("exam", "task").filter(recording="1_calm.edf").row(1, named=True)
    np.testing.assert_allclose(project.read(row)["C3"], signal[0, 200:400], atol=0.06)


@pytest.mark.parametrize(
    ("expect", "allow_partial", "outcome"),
    [
        ({"windows": 64, "train": 32, "test": 16, "recordings": 8, "subjects": 4}, False, None),
        ({"windows": 64, "validation": 17}, False, dg.AssetCheckSeverity.ERROR),
        ({"windows": 64, "validation": 17}, True, dg.AssetCheckSeverity.WARN),
        ({"validation": 17, "unconfirmed": "validation"}, False, dg.AssetCheckSeverity.WARN),
        ({"windows": 1, "test": 1, "unconfirmed": "test"}, False, dg.AssetCheckSeverity.ERROR),
    ],
)
def test_counts_check_blocks_only_on_a_confirmed_figure(project, expect, allow_partial, outcome):
    set_protocols(project, sound=PEOPLE | {"expect": expect})
    project.configure("profiles/test", allow_partial=allow_partial)
    job = build_definitions(project.workspace, project.plan).resolve_job_def("prepare")
    result = job.execute_in_process(raise_on_error=False)
    (check,) = (e for e in result.get_asset_check_evaluations() if e.check_name == "counts_of_task")
    assert (None if check.passed else check.severity) == outcome
    assert result.success == (outcome != dg.AssetCheckSeverity.ERROR)


def test_stopping_early_leaves_the_schedule_as_it_was(project):
    def losses(**recipe):
        project.configure(
            "profiles/test", rows="brainpro-scratch", finetuning={"seeds": 0} | recipe
        )
        run = project.workspace.home / project.predictions()["run"][0]
        return pl.read_parquet(run / "history.parquet")["validation_loss"].to_list()

    assert losses(epochs=4, stop_after=2) == losses(epochs=4)[:2] != losses(epochs=2)
