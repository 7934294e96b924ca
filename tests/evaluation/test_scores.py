import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from brainpro.evaluation.comparisons import Comparison, holm, paired_p_value, study_verdict
from brainpro.evaluation.export import inert, write_results
from brainpro.evaluation.notes import Notes
from brainpro.evaluation.results import Results
from brainpro.evaluation.tables import tables_of
from brainpro.metrics import metric_names, resampled_scores, score


@given(st.integers(0, 1000), st.integers(2, 4))
def test_resampled_scores_equal_scikit_learns_on_repeated_subjects(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth, subjects = rng.integers(n_classes, size=200), rng.integers(5, size=200)
    chances = rng.dirichlet(np.ones(n_classes), 200).round(1)  # with ties
    draw = rng.multinomial(5, [0.2] * 5)
    rows = np.repeat(np.arange(200), draw[subjects])
    found = resampled_scores(truth, chances, subjects, draw[None].astype(float))
    for metric in metric_names(n_classes):
        assert found[metric][0] == pytest.approx(score(metric, truth[rows], chances[rows]))


def results_of(models, failed=(), people=10, targets=lambda _: [0, 1] * 50):
    """`models` says whether each is right on a seed and a subject. The first has `failed`."""
    first = next(iter(models))
    rows = [
        {"model": model, "seed": seed, "fold": subject % 2, "subject": str(subject)}
        | {"benchmark": "b", "protocol": "sound", "target": target}
        | {"probabilities": [0.9, 0.1] if target ^ is_right(seed, subject) else [0.1, 0.9]}
        for model, is_right in models.items()
        for seed in (0, 1)
        for subject in range(people)
        for target in targets(subject)
        if model != first or (seed, subject % 2) not in failed
    ]
    failures = [{"seed": seed, "fold": fold, "reason": "It broke."} for seed, fold in failed]
    table = (
        {"benchmark": "b", "protocol": "sound", "based_on": "sound", "folds": 2}
        | dict.fromkeys(["simulated", "shuffled_labels", "within_subject"], False)
        | dict.fromkeys(["subjects_lost", "recordings_lost", "caveat"])
    )
    table["rows"] = [
        {"model": model, "study": "main", "versus": None, "seeds": [0, 1]}
        | {"is_baseline": "brainpro" not in model, "failures": failures * (model == first)}
        for model in models
    ]
    tables = [table | {"classes": ["no", "yes"]}]
    notes = Notes(profile="p", pretraining={}, benchmarks_left_out=[], tables=tables)
    return Results(pl.DataFrame(rows), notes)


def below(count, by_seed=0):
    return lambda seed, subject: subject < count + by_seed * seed


def main_score(results):
    return results.scores.filter(metric="balanced_accuracy").row(0, named=True)


def test_folds_are_pooled_seeds_averaged_and_people_resampled():
    results = results_of({"m": below(6, by_seed=2)})
    row = main_score(results)
    assert (row["value"], row["seed_std"]) == pytest.approx((0.7, 0.02**0.5))
    assert (row["seeds"], row["folds"], row["subjects"], row["windows"]) == (2, 2, 10, 1000)
    # Resampling the 1,000 windows would give about ±0.03.
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((0.45, 0.93), abs=0.06)
    people = results.subjects().filter(metric="balanced_accuracy")["value"]
    assert people.to_list() == [1] * 6 + [0.5] * 2 + [0] * 2


@given(st.integers(0, 6), st.integers(2, 6))
def test_paired_test_on_equal_differences_is_the_sign_test(wins, losses):
    differences = np.array([0.1] * wins + [-0.1] * losses + [0])
    assert paired_p_value(differences) == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_every_table_of_two_classes_names_the_positive_one(tmp_path):
    results = results_of({"brainpro": below(6), "riemann": below(3)})
    write_results(tmp_path, results)
    for name in ("results", "subjects", "comparisons"):
        for table in (
            pl.read_parquet(tmp_path / f"{name}.parquet"),
            pl.read_csv(tmp_path / f"{name}.csv"),
        ):
            assert set(table["positive_class"]) == {"yes"}
    for name in ("results.md", "results.tex"):
        assert "The positive class is yes." in (tmp_path / name).read_text()


def test_numbers_stay_numbers_in_csv_and_formulas_stay_text():
    numbers = ["-1", "+1", "-0.5", "-.5", "-1e-3", "7"]
    formulas = ["-1+1", "=1", "-A1", "+1;=2", "-1\n=2", "-", "@1", " -1", "\t1", "-1e"]
    written = inert(pl.DataFrame({"label": numbers + formulas, "p": -0.5})).write_csv()
    rows = list(csv.DictReader(io.StringIO(written)))
    assert [row["label"] for row in rows] == numbers + [f"'{each}" for each in formulas]
    assert {row["p"] for row in rows} == {"-0.5"}


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("ours", "scratch", "words"),
    [
        (10, 9, r"clearly above the best baseline, riemann \(\+0.700, p = 0.016\).* no clear"),
        (6, 0, r"not clearly different .* \(\+0.300, p = 0.250\), and pretraining helps"),
        (1, 9, "and pretraining does harm"),
    ],
)
def test_verdict_counts_people_and_not_windows(ours, scratch, words):
    counts = {"brainpro": ours, "brainpro-scratch": scratch, "bandpower": 2, "riemann": 3}
    (table,) = tables_of(results_of({name: below(count) for name, count in counts.items()}))
    assert pl.Series([table.verdict]).str.contains(words).item(), table.verdict


def test_five_people_allow_no_conclusion():
    (table,) = tables_of(results_of({"brainpro": below(5), "riemann": below(0)}, people=5))
    assert table.verdict.endswith(
        "(+1.000, p = 0.062); with 5 tested, no difference could be clear."
    )


def test_people_who_each_have_one_class_can_be_compared():
    models = {"brainpro": below(10), "riemann": below(3)}
    results = results_of(models, targets=lambda subject: [subject % 2] * (1 + subject))
    rows = results.protocols[0].rows
    assert rows["riemann"].contributions.sum() == pytest.approx(rows["riemann"].value)
    assert results.comparisons()["p_value"].item() == 2 / 2**7
    assert set(results.subjects()["metric"]) == {"balanced_accuracy"}


def test_one_person_of_each_class_gives_no_interval():
    results = results_of({"m": below(1)}, people=2, targets=lambda subject: [subject] * 9)
    assert (main_score(results)["value"], main_score(results)["ci_low"]) == (0.5, None)


def test_study_says_when_its_people_are_too_few_for_so_many_tests():
    seven = [Comparison("ablations", "a", "full", 0.4, 0, 1, 8, 2 / 2**8, 14 / 2**8)] * 7
    assert study_verdict(seven, "full", rows=8) == (
        "No row differs clearly from full; with 8 tested, no difference could be clear; "
        "1 could not be compared."
    )


def test_seed_that_lacks_a_fold_is_left_out_and_the_cell_says_so():
    results = results_of({"brainpro": below(6, by_seed=2), "riemann": below(3)}, failed=[(1, 0)])
    row = main_score(results)
    assert (row["value"], row["seeds"], row["failed_runs"], row["runs"]) == (0.6, 1, 1, 4)
    (table,) = tables_of(results)
    assert table.rows[0][1].endswith("(1 of 4 runs failed)")
    assert table.verdict.endswith("; 1 of this table's runs failed.")
    assert table.notes[-1] == "brainpro failed in seed 1, fold 0: It broke."


def test_row_that_missed_some_people_is_compared_with_nothing():
    models = {"riemann": below(9), "brainpro": below(6), "bandpower": below(3)}
    results = results_of(models, failed=[(0, 0), (1, 0)])
    assert (main_score(results)["value"], main_score(results)["subjects"]) == (0.8, 5)
    assert results.comparisons()["versus"].to_list() == ["bandpower"]
    assert "the best baseline that finished, bandpower" in tables_of(results)[0].verdict
