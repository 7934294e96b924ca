"""Folds, the shuffled control and the positive class."""

from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from brainpro.config.benchmark import ROLES, Benchmark, Split
from brainpro.config.files import all_names, checked, load
from brainpro.errors import BrainProError
from brainpro.evaluation import permutation
from brainpro.evaluation.protocols import TrialFold, folds_of, require_usable, with_targets
from support import noise

IDS = st.from_regex(r"(S|sub-)?[0-9]{1,3}|[a-z]{3}", fullmatch=True)


def benchmark(classes="ab", **settings):
    values = {"dataset": "lab", "windows": {"seconds": 1}} | settings
    return checked(Benchmark, values | {"classes": {c: {"task": str(c)} for c in classes}}, "here")


@given(st.dictionaries(IDS, st.sampled_from(["a", "b", "ab"]), min_size=2), st.integers(3, 7))
def test_folds_test_everyone_once_and_have_each_class_that_enough_people_have(people, count):
    folds = folds_of(Split(folds=count), people)
    assert sorted(subject for fold in folds for subject in fold.test) == sorted(people)
    assert folds == folds_of(Split(folds=count), dict(reversed(people.items())))
    for fold in folds:
        assert sorted(fold.train + fold.validation + fold.test) == sorted(people)
        for label, size in Counter("".join(people.values())).items():
            assert size < count or any(label in people[subject] for subject in fold.test)


@given(st.dictionaries(IDS, st.sampled_from("abc"), min_size=2), st.integers(3, 7))
def test_people_with_one_class_are_spread_evenly(people, count):
    tested = [Counter(map(people.get, fold.test)) for fold in folds_of(Split(folds=count), people)]
    for label in "abc":
        assert max(each[label] for each in tested) - min(each[label] for each in tested) <= 1


def test_people_with_every_class_go_by_number_where_that_fills_each_fold():
    fold = folds_of(Split(folds=6), {f"{n:02}": "ab" for n in range(14) if n != 2})[1]
    assert (fold.test, fold.validation) == (["01", "07", "13"], ["08"])
    tens = folds_of(Split(folds=5), {f"{n}0": "ab" for n in range(1, 6)})
    assert [fold.test for fold in tens] == [["10"], ["20"], ["30"], ["40"], ["50"]]


def test_shipped_benchmarks_keep_their_folds(tmp_path):
    mumtaz = {f"H S{n}": ["healthy"] for n in range(1, 30)}
    mumtaz |= {f"MDD S{n}": ["depressed"] for n in range(1, 34) if n != 8}
    ids = {"atten": range(1, 27), "bci-iv-2a": range(1, 10), "mental-arithmetic": range(36)}
    crossed = {}
    for name in all_names(tmp_path, "benchmarks"):
        own = load(Benchmark, tmp_path, "benchmarks", name)
        for split in (each for each in own.protocols.values() if each.folds):
            people = {str(n): own.classes for n in ids[name]} if name in ids else mumtaz
            crossed[name] = split.folds
            for k, fold in enumerate(folds_of(split, people)):
                numbers = {s: int(s.rpartition("S")[2]) % split.folds for s in sorted(people)}
                assert fold.test == [s for s, n in numbers.items() if n == k]
                assert fold.validation == [
                    s for s, n in numbers.items() if n == (k + 1) % split.folds
                ]
    assert crossed == {"atten": 5, "bci-iv-2a": 9, "mental-arithmetic": 6, "mumtaz2016": 5}


def index_of(people):
    """For each person their recordings, each with a letter for a trial of three windows."""
    rows = [
        (str(subject), f"{subject}_{file}", 1, number, label)
        for subject, recordings in enumerate(people)
        for file, trials in enumerate(recordings.split())
        for number, label in enumerate(trials)
        for _ in range(3)
    ]
    return pl.DataFrame(
        rows, ["subject", "recording", "part", "event_number", "label"], orient="row"
    )


@pytest.mark.parametrize(
    ("people", "unit", "counts_kept"),
    [
        (["aa a"] * 5 + ["bb b"] * 7, ["subject"], False),
        (["a"] * 20 + ["b"] * 10 + ["c"] * 15, ["subject"], False),
        (["aaa bbb"] * 10, ["recording"], True),
        (["abababab aabb"] * 5, ["recording", "event_number"], True),
        (["aa aa"] * 10 + ["aa bb"] * 10, ["recording"], False),
        (["aaaa"] * 5 + ["bbbb"] * 5 + ["abab"] * 5, ["recording", "event_number"], False),
    ],
)
def test_control_permutes_at_the_level_at_which_labels_vary(people, unit, counts_kept):
    index = index_of(people)
    control = benchmark(sorted(set(index["label"])), shuffle_labels=True)
    folds = folds_of(Split(folds=5), {str(n): set(own) - {" "} for n, own in enumerate(people)})
    shuffled = with_targets(control, index, folds)
    require_usable(control, folds, shuffled)
    assert len(shuffled.unique([*unit, "label"])) == len(index.unique(unit))
    if counts_kept:
        assert shuffled.sort("subject", "label")["label"].equals(
            index.sort("subject", "label")["label"]
        )
    # A model that finds the true class of every window is at chance.
    right = shuffled.with_columns(right=shuffled["label"] == index["label"])
    score = right.group_by("label").agg(pl.mean("right"))["right"].mean()
    assert score == pytest.approx(1 / len(control.classes), abs=0.09)
    backwards = with_targets(control, index.reverse(), folds)
    assert backwards["label"].reverse().equals(shuffled["label"])


def test_control_within_subjects_keeps_each_splits_classes():
    index, control = index_of(["ab" * 4] * 6), benchmark(shuffle_labels=True)
    trials = [range(4), (4, 5), (6, 7)]
    fold = TrialFold(*([f"{s}_0#1#{n}" for s in range(6) for n in own] for own in trials))
    shuffled = with_targets(control, index, [fold])
    assert (shuffled["label"] == index["label"]).mean() == 0.5
    for role in ROLES:
        shares = fold.windows(shuffled, role).group_by("subject").agg(pl.mean("target"))
        assert set(shares["target"]) == {0.5}


def test_five_patients_against_seven_controls(project, monkeypatch):
    patients = (1, 2, 6, 7, 11)  # by their numbers, three folds would have none
    for n in range(1, 13):
        group, gain = ("ADHD", 3) if n in patients else ("Control", 1)
        project.record(f"exam/{n}_{group}.edf", noise(n, 4) * [[gain], [1], [1]])
    project.configure(
        "datasets/exam", folder="exam", files="{subject}_{group}.edf", process="motor", mains=None
    )
    classes = {name: {"group": name} for name in ("ADHD", "Control")}
    project.configure(
        "benchmarks/task", dataset="exam", windows={"seconds": 1}, classes=classes, positive="adhd"
    )
    project.add_corpus()
    project.configure(
        "profiles/test", benchmarks=["task"], rows="bandpower", pretraining={"epochs": 1}
    )

    real = project.predictions()
    assert real["label"].equals(real["predicted"])
    assert roc_auc_score(real["label"] == "ADHD", real["probabilities"].list.get(1)) == 1
    assert real.filter(label="ADHD").group_by("fold").len()["len"].to_list() == [4] * 5

    project.configure("benchmarks/task", shuffle_labels=True)
    control = project.predictions()
    assert (control["label"] == control["predicted"]).mean() < 0.7
    assert len(control.unique(["subject", "label"])) == 12
    monkeypatch.setattr(permutation, "VERSION", permutation.VERSION - 1)
    assert not {*project.predictions()["run"]} & {*control["run"], *real["run"]}

    project.configure("benchmarks/task", shuffle_labels=False, protocols={"sound": {"folds": 4}})
    assert not {*project.predictions()["run"]} & {*real["run"]}
    project.configure("benchmarks/task", protocols={"sound": {"folds": 5, "stratify": False}})
    with pytest.raises(
        BrainProError, match="validation split of fold 0 has no window of class Control"
    ):
        project.predictions()


def test_positive_class_comes_second_under_every_protocol():
    changed = {"sound": {"folds": 3, "changes": {"average_reference": True}}}
    assert list(benchmark([1, 0], positive=1, protocols=changed).under("sound").classes) == [
        "0",
        "1",
    ]
    assert list(benchmark("ba").classes) == ["b", "a"]
    with pytest.raises(BrainProError, match=r"c is not a class\. Choose from: a, b"):
        benchmark(positive="c")
    with pytest.raises(BrainProError, match="one of two classes, and there are 3"):
        benchmark("abc", positive="c")
