"""SEED-VII, as a CNT file for each session or a MAT file for each person."""

import re
from datetime import time
from pathlib import Path

from brainpro.config.paths import ending_of
from brainpro.datasets.readers.arrays import from_arrays, label_trials, rate_of, rows_of
from brainpro.datasets.readers.published.release import Release, cells_of, differs
from brainpro.datasets.readers.source import Source
from brainpro.datasets.readers.variables import variables_in
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import text_of

EMOTIONS = ("happy", "surprise", "neutral", "sad", "disgust", "fear", "anger")
# Each session shows five emotions forwards, then backwards, twice.
SESSIONS = [
    [EMOTIONS[number] for number in 2 * [*five, *reversed(five)]]
    for five in ((0, 2, 4, 3, 6), (6, 3, 5, 2, 1), (0, 1, 4, 5, 6), (4, 3, 5, 1, 0))
]
LABELS = [label for session in SESSIONS for label in session]
SUBJECTS = 20
# By subject and session: when the two recordings with unusable triggers began.
STARTS = {(14, 1): "14:25:34", (9, 3): "14:01:27"}


def open_seed_vii(release: Release) -> Source:
    if workbook := release.companion(".xlsx"):
        _require_same_labels(workbook)
    return _person(release) if ending_of(release.files[0].name) == ".mat" else _session(release)


def _person(release: Release) -> Source:
    """Open one person's MAT file. The publisher calls trial 7 `7`, and the authors `eeg_7`."""
    variables, reading = variables_in(release.files[0]), release.reading
    trials = {name.removeprefix("eeg_"): array for name, array in variables.items()}
    numbers = [str(number + 1) for number in range(len(LABELS))]
    if absent := [number for number in numbers if number not in trials]:
        raise differs(f"it has no variable {absent[0]} or eeg_{absent[0]}")
    source = from_arrays([trials[n] for n in numbers], rate_of(reading), rows_of(reading))
    label_trials(source, LABELS, "reader")
    return source


def _session(release: Release) -> Source:
    subject, session = release.number("subject", SUBJECTS), release.number("session", len(SESSIONS))
    source, labels = release.open(), SESSIONS[session - 1]
    if start := STARTS.get((subject, session)):
        times = [each - _seconds(start) for each in _logged_times(release)]
    else:
        times = sorted(event.onset for event in source.events if event.text.isdecimal())
    if len(times) != 2 * len(labels):
        raise differs(f"it has {len(times)} triggers, not a start and an end for each of 20 trials")
    if times != sorted(times) or times[0] < 0 or times[-1] > source.seconds:
        raise differs("the times in its trigger log do not lie in order within it")
    trials = zip(times[::2], times[1::2], labels, strict=True)
    source.use_table([Event(onset, end - onset, label) for onset, end, label in trials])
    return source


def _logged_times(release: Release) -> list[float]:
    if not (log := release.companion(".csv")):
        raise differs("its triggers are unusable, and save_info has no trigger log for it")
    rows = [row for row in text_of(log.read_bytes()).splitlines() if re.search(r"\d", row)]
    stamps = [found[0] for row in rows if (found := re.search(r"\d\d:\d\d:\d\d\.\d+", row))]
    if len(stamps) < len(rows):
        raise differs(f"{log.name} has rows without a time to a fraction of a second")
    return list(map(_seconds, stamps))


def _seconds(clock: str) -> float:
    at = time.fromisoformat(clock)
    return 3600 * at.hour + 60 * at.minute + at.second + at.microsecond / 1e6


def _require_same_labels(workbook: Path) -> None:
    """Check the workbook's labels, by rows and by columns, as its layout is undocumented."""
    rows = [[_emotion(str(cell)) for cell in row] for row in cells_of(workbook)]
    orders = [
        [cell for line in lines for cell in line if cell]
        for lines in (rows, zip(*rows, strict=True))
    ]
    if len(orders[0]) == len(LABELS) and LABELS not in orders:
        raise differs(f"{workbook.name} gives the trials other emotions than we have for them")


def _emotion(cell: str) -> str | None:
    """Return the emotion that a cell names: `Sadness` is sad, and `Angry` is anger."""
    stem = re.fullmatch(r"(happ|surpris|neutral|sad|disgust|fear|ang)[a-z]*", cell.strip().lower())
    return stem and next(each for each in EMOTIONS if each.startswith(stem[1]))
