"""A file's own times: dropouts stay open, and jitter opens none."""

from contextlib import nullcontext
from datetime import datetime, timedelta

import numpy as np
import pytest

import rare_writers
import writers
from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.datasets.readers.clock import follow_clock
from brainpro.datasets.readers.source import Source
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError
from support import CHANNELS, inspected, noise

SFREQ = 256


def in_packets(times, size, rng, late=0.0):
    """Each has the time at which its last sample arrived."""
    ends = times[np.minimum((np.arange(len(times)) // size + 1) * size, len(times)) - 1]
    delays = np.repeat(rng.exponential(late, len(times) // size + 1), size)[: len(times)]
    return np.maximum.accumulate(ends + delays)


def stalled(times, rng):
    for start in rng.uniform(1, times[-1] - 3, round(times[-1] / 20) or 1):
        times = np.where((times > start) & (times < start + 1.5), start + 1.5, times)
    return times


# How stamps stray from the true times, and how closely a dropout can then be measured.
STAMPS = {
    "exact": (lambda t, rng: t, 0),
    "milliseconds": (lambda t, rng: t.round(3), 0),
    "a slow timer": (lambda t, rng: t // 0.0156 * 0.0156, 0.01),
    "whole seconds": (lambda t, rng: np.floor(t + 0.3), 0.01),
    "jitter": (lambda t, rng: t + rng.normal(0, 0.004, len(t)), 0.01),
    "packets": (lambda t, rng: in_packets(t, 12, rng), 0),
    "late packets": (lambda t, rng: in_packets(t, 12, rng, 0.03), 0.02),
    "large packets": (lambda t, rng: in_packets(t, 96, rng, 0.02), 0.03),
    "counted back": (lambda t, rng: t + np.repeat(rng.normal(0, 0.02, len(t)), 12)[: len(t)], 0.05),
    "stalls": (stalled, 0),
}


def followed(stamps, counter=None):
    source = Source(["C3"], SFREQ, len(counter if stamps is None else stamps), None, {})
    return source, follow_clock(source, stamps, counter)


@pytest.mark.parametrize("kind", STAMPS)
@pytest.mark.parametrize("drift", [1, 1.0013, 0.999])
@pytest.mark.parametrize("seconds", [6, 120])
def test_stamps_that_only_stray_open_no_gap(kind, drift, seconds):
    for seed in range(5):
        times = 5000 + np.arange(seconds * SFREQ + 37 * seed) / SFREQ * drift
        source, _ = followed(5000 + STAMPS[kind][0](times - 5000, np.random.default_rng(seed)))
        assert (len(source.segments), source.lost) == (1, [])


@pytest.mark.parametrize("kind", STAMPS)
def test_dropouts_are_found_where_they_are(kind):
    stamp, error = STAMPS[kind]
    for seed in range(5):
        rng, numbers = np.random.default_rng(seed), np.arange(90 * SFREQ)
        firsts = 96 * (np.array([40, 100, 170]) + rng.integers(0, 20, 3))
        for first, packets in zip(firsts, [6, 100, 9], strict=True):
            numbers[first:] += 96 * packets
        stamps = 5000 + stamp(
            numbers / SFREQ, rng if kind != "stalls" else np.random.default_rng(1)
        )
        source, times = followed(stamps)
        assert [each.start for each in source.segments[1:]] == firsts.tolist()
        assert np.diff(times) == pytest.approx(np.diff(numbers) / SFREQ, abs=error + 1e-9)


@pytest.mark.parametrize("kind", ["exact", "milliseconds", "late packets"])
def test_brief_losses_keep_their_place(kind):
    """Late stamps hide them, and then the counter tells."""
    numbers = np.delete(np.arange(30 * SFREQ), [1000, *range(3000, 3012)])
    stamps = STAMPS[kind][0](numbers / SFREQ, np.random.default_rng(0))
    source, times = followed(stamps, 1.0 * (numbers % 256) if "late" in kind else None)
    assert (source.lost, source.n_times) == ([(1000, 1001), (3000, 3012)], 30 * SFREQ)
    assert times == pytest.approx(numbers / SFREQ)


@pytest.mark.parametrize("share", [0.01, 0.06])
def test_rows_that_are_lost_all_along_are_found(share):
    numbers = np.flatnonzero(np.random.default_rng(0).random(60 * SFREQ) > share)
    _, times = followed(1000 + (numbers / SFREQ).round(3))
    assert times == pytest.approx((numbers - numbers[0]) / SFREQ)


def test_what_cannot_be_placed_is_noted():
    counter = np.delete(np.arange(9000.0) % 256, range(2560, 2700))
    assert "unknown amount at 10.0 s" in followed(None, counter)[0].notes[0]
    assert "-2.0% samples" in followed(np.arange(9000) / SFREQ / 0.98)[0].notes[0]


def test_single_wrong_stamps_and_counts_are_no_gap():
    stamps, counter = 1.7e9 + np.arange(5000) / SFREQ, np.arange(5000) % 256.0
    stamps[[0, 700, 701, 702, 703, 2000, 3000]] = 0, 0, 0, 0, 0, 3e9, np.nan
    counter[[700, 701, 702, 703, 1500]] = 0, 0, 0, 0, 230
    source, _ = followed(stamps, counter)
    assert (len(source.segments), source.lost) == (1, [])


def test_clock_or_counter_that_starts_anew_is_a_break():
    twice = np.tile(np.arange(3000.0), 2)
    for source, _ in (followed(twice / SFREQ), followed(None, twice)):
        assert [each[:2] for each in source.segments] == [(0, 3000), (3000, 6000)]


def timed(file, stamps, heading="time"):
    rows = noise(0, 1, len(stamps)).T
    lines = [
        f"{stamp};{a:.2f};{b:.2f};{c:.2f}" for stamp, (a, b, c) in zip(stamps, rows, strict=True)
    ]
    file.write_text("\n".join([f"{heading};C3;Cz;C4", *lines]))
    return file


DATES = ["%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S.%fZ", "%d.%m.%Y %H:%M:%S,%f", "%H:%M:%S.%f"]
DATES += ["%m/%d/%y %I:%M:%S.%f %p", "%M:%S.%f", "%d %b %Y %H:%M:%S"]


@pytest.mark.parametrize("form", DATES)
def test_dates_in_any_spelling_are_held_against_the_rate(tmp_path, form):
    times = np.arange(4000) / 200 + 60 * (np.arange(4000) >= 3000)
    start = datetime(2026, 12, 31, 23, 59, 52)
    stamps = [(start + timedelta(seconds=each)).strftime(form) for each in times]
    file = timed(tmp_path / "a.csv", stamps, "when")
    assert open_source([file], Reading(sfreq=200)).segments == [(0, 3000, 0), (3000, 4000, 75)]
    with pytest.raises(SetAsideError, match="its times show 200 Hz, not 256"):
        inspected(file, sfreq=256)


@pytest.mark.parametrize(
    ("heading", "start", "per_second"),
    [
        ("Zeit", 0, 1),
        ("", 3, 1000),
        ("Time (min)", 0, 1 / 60),
        ("time", 739316.5, 1 / 86400),
        ("ticks", 6.38452e17, 10000000.0),
    ],
)
def test_clock_under_any_heading_and_in_any_unit(tmp_path, heading, start, per_second):
    times = np.arange(4000) / 200 + 3 * (np.arange(4000) >= 3000)
    file = timed(tmp_path / "a.csv", start + per_second * times, heading)
    assert open_source([file], Reading(sfreq=200)).segments == [(0, 3000, 0), (3000, 4000, 18)]


def test_table_for_a_clock_that_starts_late_gets_a_note(tmp_path):
    file = timed(tmp_path / "a.csv", 2 + np.arange(2000) / 200)
    assert "start at 2 s" in open_source([file], Reading(sfreq=200), [Event(3, 0, "a")]).notes[0]


@pytest.mark.parametrize(
    ("title", "is_refused"),
    [
        ("Sample Rate = 250 Hz", True),
        ("original sampling rate: 1000 Hz", False),
        ("Gyro sample rate = 50\nEEG sample rate = 200", False),
    ],
)
def test_rate_in_a_title_counts_where_it_is_plain(tmp_path, title, is_refused):
    writers.csv(file := tmp_path / "a.csv", noise(0), CHANNELS, above=f"{title}\n")
    with pytest.raises(SetAsideError, match="gives 250 Hz") if is_refused else nullcontext():
        assert inspected(file, sfreq=200)["seconds"] == 8


def test_rate_in_a_heading_is_used_and_held_against_sfreq(tmp_path):
    file = timed(tmp_path / "a.csv", np.arange(1280) / 128, "Time:128Hz")
    assert inspected(file, unit="uV")["sfreq"] == 128
    with pytest.raises(SetAsideError, match="header gives 128 Hz, not 130"):
        inspected(file, sfreq=130)


def test_row_of_totals_is_no_sample(tmp_path):
    source = open_source(
        [timed(tmp_path / "a.csv", [*np.arange(900) / 200, "Total"])], Reading(sfreq=200)
    )
    assert (source.n_times, source.notes) == (
        900,
        ["line 902: text among the samples is not read."],
    )


def test_coarse_stamps_move_no_event(tmp_path):
    file, events = (
        timed(tmp_path / "a.csv", 1.7e9 + (np.arange(2700) + 70) // 200),
        [Event(9, 0, "a")],
    )
    assert open_source([file], Reading(sfreq=200), events).events == events


def test_row_a_second_is_no_count_of_samples(tmp_path):
    assert inspected(timed(tmp_path / "a.csv", range(900)), sfreq=200)["seconds"] == 4.5
    with pytest.raises(SetAsideError, match="its times show 1 Hz, not 200"):
        inspected(timed(tmp_path / "a.csv", range(1_700_000_000, 1_700_000_900)), sfreq=200)


@pytest.mark.parametrize("ending", ["csv", "xdf"])
def test_events_find_their_sample_on_a_clock_that_drifts(tmp_path, ending):
    times = np.arange(120 * 200) / 200.5
    file, events = tmp_path / f"a.{ending}", [Event(times[n], 0, "a") for n in (100, 23_900)]
    if ending == "csv":
        source = open_source([timed(file, times)], Reading(sfreq=200), events)
    else:
        rare_writers.xdf(file, noise(0, 120), CHANNELS, 200, [e[:3] for e in events], times)
        source = open_source([file], Reading())
    assert [200 * each.onset for each in source.events] == pytest.approx([100, 23_900], abs=0.1)
