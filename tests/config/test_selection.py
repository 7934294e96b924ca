"""Which spellings of a field or an event are one value."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainpro.config.selection import bare_id, is_among
from support import noise


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("S01", " s1"),
        ("run.01", "Run.1"),
        ("01.5", "1.5"),
        ("10_05", "10_5"),
        ("01.05.20", "1.5.20"),
    ],
)
def test_padding_and_letter_case_are_ignored(one, other):
    assert is_among(one, [other])


@pytest.mark.parametrize("form", ["0.{}", "1,{} Hz", ".{}", "-2.{}", "dose0p{}", "0_{}", "c=.{}"])
@given(digits=st.integers(1, 999), zeros=st.integers(1, 3))
def test_zeros_of_a_fraction_count(form, digits, zeros):
    assert not is_among(form.format("0" * zeros + str(digits)), [form.format(digits)])


def test_ids_that_may_be_one_person_are_matched_generously():
    assert bare_id("sub-1.01") == bare_id("S1.1")


def test_events_that_differ_in_zeros_of_a_fraction_are_not_one_class(project):
    project.record("lab/1_1.edf", noise(0), events=[(1, 0, "0.5"), (3, 0, "0.05"), (5, 0, "2")])
    project.add_events_benchmark(["0.5", "2"])
    assert project.index(use="task")["onset"].to_list() == [1, 5]
