"""Which windows and electrodes the two curves use, and what adding to a study costs."""

import polars as pl
import pytest

from brainpro.errors import BrainProError
from brainpro.evaluation.retests import calibration_halves, without_electrodes
from brainpro_core import SITES
from support import noise


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    return project


def test_dropped_electrodes_go_by_person_and_not_by_class(project):
    for file in (project.folder / "exam").iterdir():
        project.record(file, noise(list(file.name.encode()), channels=20), list(SITES[:20]))
    index, home = project.index("exam", "task"), project.workspace.home
    kept = {}
    for share in (0.25, 0.5, 0.99):
        found = without_electrodes(home, index, share).select("subject", "kept_channels").unique()
        kept[share] = {subject: set(channels) for subject, channels in found.rows()}
        assert len(found) == 4
    assert [len(each["1"]) for each in kept.values()] == [15, 10, 1]
    assert kept[0.5]["1"] < kept[0.25]["1"]
    assert kept[0.5]["1"] != kept[0.5]["2"]


def test_share_that_a_small_cap_cannot_lose_is_refused(project):
    project.configure("profiles/test", studies={"dropped_electrodes": [0.1]})
    with pytest.raises(BrainProError, match=r"0\.1 of the 3 electrodes of subject 4 cannot be"):
        project.predictions()


def test_calibration_takes_whole_early_trials_and_tests_nothing_that_overlaps_them(project):
    def events(*onsets):
        return [(onset, 0, name) for onset, name in zip(onsets, "ab" * 9, strict=False)]

    project.record("lab/9_2.edf", noise(1, seconds=20), events=events(0, 3, 6, 9, 10.5, 15))
    project.record("lab/9_10.edf", noise(2, seconds=20), events=events(0, 3))
    project.add_events_benchmark("ab", per_event=2)
    project.configure("benchmarks/task", protocols={"sound": {"folds": 3}})
    early, late = calibration_halves(project.plan.benchmarks["task"], project.index("lab", "task"))
    assert set(early["recording"]) == {"9_2.edf"}
    assert early.filter(label="a").select("onset", "trial").rows() == [
        (0, 1),
        (1, 1),
        (6, 2),
        (7, 2),
    ]
    assert late.filter(recording="9_2.edf")["onset"].to_list() == [11.5, 15, 16]  # b ends at 11
    assert len(late.filter(recording="9_10.edf")) == 4


def test_too_many_calibration_trials_are_refused_before_training(project):
    project.configure("profiles/test", studies={"calibration": [2, 5]})
    with pytest.raises(
        BrainProError, match="asks for 5 trials of each class, and subject 4 can give only 4"
    ):
        project.predictions()
    assert not project.built("finetuned")


def test_calibration_uses_the_labels_of_its_trials_and_of_no_others(project):
    # This person's classes are the other way round, which only labels can reveal.
    project.record("exam/4_calm.edf", noise(1) * [[3], [1], [1]] * [[1], [1], [4]])
    project.record("exam/4_busy.edf", noise(2) * [[1], [4], [1]])
    project.configure("profiles/test", rows="bandpower", studies={"calibration": [4]})
    saved = project.predictions().with_columns(right=pl.col("label") == pl.col("predicted"))
    before, after = (saved.filter(protocol=f"sound-calibrated-{n}") for n in (0, 4))
    assert before["onset"].to_list() == after["onset"].to_list() == [4, 5, 6, 7] * 2
    assert before["right"].mean() < 0.3 < 0.9 < after["right"].mean()


def test_adding_a_variant_or_a_level_runs_only_that(project):
    def built():
        kinds = ("pretrained", "finetuned", "bandpower", "dropped")
        return [len(project.built(kind)) for kind in kinds]

    studies = {"dropped_electrodes": [0.6]}
    project.configure("profiles/test", studies=studies)
    project.predictions()
    assert built() == [1, 2, 1, 3]
    # These two are rows that the table has already.
    studies |= {"ablations": ["no-pretraining"], "branches": [["motor"]]}
    project.configure("profiles/test", studies=studies)
    assert {"brainpro-no-pretraining", "brainpro-shared+motor"} < set(
        project.predictions()["model"]
    )
    assert built() == [1, 2, 1, 3]
    studies |= {"ablations": ["no-separation"], "dropped_electrodes": [0.3, 0.6]}
    project.configure("profiles/test", studies=studies)
    project.predictions()
    assert built() == [2, 3, 1, 6]
