"""Filler, dropouts and stray events spoil no window, in any format."""

import os

import mne
import numpy as np
import pytest
from scipy.io import savemat

import rare_writers
import writers
from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.datasets.readers.source import Source
from brainpro.preprocess.continuous import prepare
from brainpro.preprocess.filler import filler_in
from brainpro.preprocess.montage import Channel
from brainpro.preprocess.quality import Watch
from support import inspected, noise, sites_of

NAMES, SFREQ, SECONDS = ["Fp1", "C3", "C4", "O2"], 250, 48
SEEDS = range(int(os.environ.get("BRAINPRO_TEST_SEEDS", 1)))
BURST = np.array([[-300, -600, 0, 600, -900, 900], [3, 9, 14, -8, 2, 5], [1, -7, 12, 4, -9, 6]])
STRAYS = ["edge", "boundary_left", "New Segments", "discontinuity check", "9"]


def timed_csv(path, signal, names, _sfreq, _events, times):
    rows = np.column_stack([1.7e9 + times, signal.T])
    np.savetxt(path, rows, "%.4f", ",", header=",".join(["timestamp", *names]), comments="")


def paused_edf(path, signal, names, sfreq, events, times):
    """Its pauses are whole seconds, and come after the tenth."""
    writers.edf(path, signal, names, sfreq)
    writers.discontinuous(path, times[::sfreq].round().astype(int).tolist())


def array(save):
    return lambda path, signal, *_: save(path, signal)


# The ending, the writer, and what the format can hold: NaN, events as Codes or Words, a cLock.
FORMATS = {
    "EDF": ("edf", writers.edf, "W"),
    "EDF+D": ("edf", paused_edf, "L"),
    "BDF": ("bdf", writers.edf, "W"),
    "GDF": ("gdf", writers.gdf, "NC"),
    "BrainVision": ("vhdr", writers.brainvision, "NW"),
    "EEGLAB": ("set", writers.eeglab, "NW"),
    "EEGLAB pair": ("set", writers.eeglab_pair, "NW"),
    "FIF": ("fif", writers.fif, "NW"),
    "CNT": ("cnt", writers.neuroscan, "C"),
    "EGI": ("raw", writers.egi, "N"),
    "BCI2000": ("dat", rare_writers.bci2000, "C"),
    "Curry": ("cdt", rare_writers.curry, "NC"),
    "NEDF": ("nedf", rare_writers.nedf, "C"),
    "ANT": ("cnt", lambda *arguments: rare_writers.ant(*arguments[:4]), ""),
    "XDF": ("xdf", rare_writers.xdf, "NWL"),
    "NPY": ("npy", array(np.save), "N"),
    "MAT": ("mat", array(lambda path, signal: savemat(path, {"x": signal})), "N"),
    "MAT 7.3": ("mat", array(lambda path, signal: writers.mat73(path, x=signal)), "N"),
    "CSV": ("csv", timed_csv, "NL"),
}


def pulsed(rng):
    """On an amplifier's offsets, with a pulse on C3 at each event. Events are in samples."""
    signal = rng.normal(0, 10, (4, SECONDS * SFREQ)) + rng.uniform(800, 2500, (4, 1))
    events = SFREQ * np.arange(2, SECONDS - 1, 2) + 5 * rng.integers(-20, 20, SECONDS // 2 - 1)
    for sample in events:
        signal[1, sample - 10 : sample + 11] += (
            200 * np.hanning(21) * np.cos(np.linspace(-7, 7, 21))
        )
    return signal, events


def spoiled(rng, signal, kind):
    """The samples, the number of each in the clean recording, and the spans that were harmed."""
    signal, numbers, harmed = signal.copy(), np.arange(signal.shape[1]), []
    can = FORMATS[kind][2]
    harms = ["zero", "zero", "constant", "held", "one channel", *["nan"] * ("N" in can)]
    harms += ["dropout"] * (3 * ("L" in can))
    seconds = rng.choice(np.arange(12, SECONDS - 6, 6), 4, replace=False)
    for start in SFREQ * seconds + rng.integers(0, SFREQ, 4):
        harm, length = rng.choice(harms), int(np.exp(rng.uniform(0, np.log(3 * SFREQ))))
        length = max(length, 5) if harm == "held" else length
        if harm == "dropout" and kind == "EDF+D":
            start, length = start // SFREQ * SFREQ, SFREQ * int(rng.integers(1, 4))
        span = slice(start, start + length)
        harmed.append((start, start + length))
        if harm == "dropout":
            numbers[span] = -1
        elif harm == "one channel":
            signal[rng.integers(4), span] = 0
        else:
            fillers = {"zero": 0, "constant": -999, "nan": np.nan, "held": signal[:, [start - 1]]}
            signal[:, span] = fillers[harm]
    signal, numbers = signal[:, numbers >= 0], numbers[numbers >= 0]
    lead = 0 if kind == "EDF+D" else 5 * int(rng.integers(0, 50))  # both pads make a whole record
    pads = (lead, SFREQ - lead)
    numbers = np.pad(numbers + lead, pads, "linear_ramp", end_values=(0, numbers[-1] + SFREQ))
    return np.pad(signal, ((0, 0), pads)), numbers, harmed, lead


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", FORMATS)
def test_each_kept_window_matches_the_clean_one(project, kind, seed):
    (ending, write, can), rng = FORMATS[kind], np.random.default_rng([seed, *kind.encode()])
    clean, samples = pulsed(rng)
    signal, numbers, harmed, lead = spoiled(rng, clean, kind)
    strays = [
        (at / SFREQ, 0, str(rng.choice(STRAYS)) if "W" in can else "9")
        for at in rng.choice(samples, 6, replace=False) + rng.integers(20, 100, 6)
    ]
    rows = ["subject,onset,label"]
    for subject, values, own, shift in (
        (1, clean, np.arange(12000), 0),
        (2, signal, numbers, lead),
    ):
        events = [((at + shift) / SFREQ, 0, str(1 + n % 2)) for n, at in enumerate(samples)]
        if subject == 2:
            events = sorted(events + [(at + shift / SFREQ, *rest) for at, *rest in strays])
        rows += [f"{subject},{onset},{text}" for onset, _, text in events]
        listed = events if {*can} & {*"CW"} else []
        times = [own / SFREQ] if "L" in can else []
        write(project.lab / f"{subject}_1.{ending}", values, NAMES, SFREQ, listed, *times)
    settings = {"files": f"{{subject}}_{{run}}.{ending}"}
    if not {*can} & {*"CW"}:
        (project.lab / "trials.tsv").write_text("\n".join(rows))
        settings |= {"events": "trials.tsv", "sfreq": SFREQ, "unit": "uV", "channels": NAMES}
    project.configure("datasets/lab", **settings)
    project.add_events_benchmark(["1", "2"], offset=-0.5)

    index, ledger = project.index(use="task"), project.ledger(use="task")
    expected = dict(zip(samples, index.filter(subject="1").to_dicts(), strict=True))
    kept = set()
    for row in index.filter(subject="2").to_dicts():
        kept.add(sample := round((row["onset"] + 0.5) * SFREQ) - lead)
        found, wanted = project.read(row), project.read(expected[sample])
        assert row["label"] == expected[sample]["label"]
        assert found["C3"].argmax() == 100
        assert max(np.sqrt(np.mean((found[n] - wanted[n]) ** 2)) for n in NAMES) < 1
    # Only windows that hold a harm, or end within a sample or two of one, are dropped.
    assert kept >= {at for at in samples if all(not a - 128 < at < b + 128 for a, b in harmed)}
    own = ledger.filter(subject="2")
    assert own["windows"].sum() == len(samples)
    assert own.filter("lost")["windows"].sum() == len(samples) - len(kept)
    pauses = [step - 1 for step in np.diff(numbers) if step > SFREQ / 4]
    assert own["seconds"].sum() == pytest.approx(SECONDS + 1 - sum(pauses) / SFREQ)


def prepared(signal, sfreq=SFREQ, mains=None):
    source = Source(NAMES, sfreq, signal.shape[1], lambda r, a, b: signal[r, a:b], {})
    channels, out = [Channel(name, name, "") for name in NAMES], []

    def sink(blocks):
        out[:] = [np.hstack(list(blocks))]

    return prepare(source, channels, SignalSettings(windows=Windows(seconds=4)), mains, sink)[
        0
    ], out[0]


@pytest.mark.parametrize("length", [1, 2, 30, 200])
def test_drift_and_hum_do_not_ring_around_a_loss(length):
    times = np.arange(60 * SFREQ) / SFREQ
    clean = noise(0, 60, SFREQ, 4) + 40_000 + 20 * times + 300 * np.sin(2 * np.pi * 50.02 * times)
    signal = clean.copy()
    signal[:, 7001 : 7001 + length] = 0
    (_, expected), (found, values) = prepared(clean, mains=50), prepared(signal, mains=50)
    assert len(found.stretches) == (1 if length == 1 else 2)
    for first, last, onset in found.stretches:
        errors = values[:, first:last] - expected[:, round(200 * onset) :][:, : last - first]
        assert np.convolve((errors**2).mean(0), np.ones(800) / 800, "valid").max() < 1


@pytest.mark.parametrize("length", [1, 40])
def test_electrode_that_leaps_to_its_rail_does_not_ring(length):
    signal = noise(0, 60, SFREQ, 4) + 9000
    signal[2, 7001 : 7001 + length] = 187_500
    found, values = prepared(signal)
    assert (found.sites, np.abs(values).max() < 60) == (NAMES, True)


def test_samples_on_the_way_to_a_rail_are_lost_too():
    signal = noise(0, 60, SFREQ, 4) + 20_000
    signal[2, 5000:5029] = [21_000, 90_000, *[187_500] * 25, 120_000, 20_900]
    found, values = prepared(signal)
    assert [each.onset for each in found.stretches] == pytest.approx([0, 20.12])
    assert np.abs(values[:, found.stretches[1].first :]).max() < 60


def test_one_sample_of_padding_is_cut_off():
    signal = noise(0, 8, SFREQ, 4) + np.array([[900], [-700], [500], [800]])
    signal[:, -1] = [100, 200, -300, 50]
    assert np.abs(prepared(signal)[1]).max() < 80


def test_level_that_is_reset_within_a_loss_is_not_bridged():
    signal = noise(0, 20, SFREQ, 4) + 9000
    signal[:, 2500:] += 4000
    signal[:, 2499:2501] = 0
    assert np.abs(prepared(signal)[1]).max() < 60


def test_single_lost_rows_cost_windows_only_where_they_crowd():
    signal = noise(0, 40, SFREQ, 4) + 9000
    signal[:, [0, 1500, 3000, 6000, 6100]] = 0
    found = prepared(signal)[0]
    assert [each.onset for each in found.stretches] == [0, pytest.approx(24.405)]
    assert found.faults["lost samples"] == [pytest.approx([24.4, 24.404])]


@pytest.mark.parametrize("block", [50, 71, 250, 8192])
def test_filler_is_found_to_the_sample_at_the_border_of_a_block(block):
    signal, watch = (noise(0, 8) + 5000).astype(np.float32), Watch(3, 200)
    spans = [[250, 251], [497, 503], [749, 750], [994, 1001]]
    for start, stop in spans:
        signal[:, start:stop] = 0
    for at in range(0, 1600, block):
        watch.see(signal[:, at : at + block])
    assert watch.verdict(window=0).gaps.tolist() == spans


@pytest.mark.parametrize(
    "signal",
    [
        np.rint(noise(0, 60, channels=2) / 5),
        np.rint(np.convolve(noise(0, 60)[0], np.hanning(99) / 20))[None],
        np.rint(np.cumsum(noise(0, 60, channels=8) / 20, axis=1)),
        np.repeat(noise(0, 20), np.random.default_rng(0).integers(1, 7, 4000), axis=1),
        np.tile(noise(0, 60, channels=1), (4, 1)) + 900 * (np.arange(12000) == 500),
        np.insert(noise(0, 60), [5000] * 6, BURST, axis=1),
        30 * np.sin(np.arange(12000) * np.pi / 10) * np.arange(1, 9)[:, None],
        noise(0, 60, channels=8) + 900 * (np.arange(12000) % 400 == 7),
    ],
    ids=[
        "coarse",
        "smooth",
        "slow and coarse",
        "repeated rows",
        "copies",
        "muscle",
        "tone",
        "spikes",
    ],
)
def test_signal_is_not_taken_for_filler(signal):
    assert not filler_in(signal.astype(np.float32), 200).any()


@pytest.mark.parametrize("unused", ["at the rail", "between the rails", "humming"])
@pytest.mark.parametrize("used", [1, 3])
def test_unused_inputs_bring_no_advice_to_scale(tmp_path, unused, used):
    names, signal = (
        ["Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"],
        noise(0, 6, SFREQ, 8) + 30_000,
    )
    swings = {"at the rail": 0, "between the rails": 500, "humming": 50}[unused]
    slow = np.sin(np.arange(1500) / 9 + np.arange(8 - used)[:, None])
    signal[used:] = np.clip(swings * 1000 * slow + 187_500 * (not swings), -187_500, 187_500)
    signal[:, 123] = 0
    writers.csv(file := tmp_path / "a.csv", signal, names)
    facts = inspected(file, sfreq=SFREQ, unit="uV")
    assert (facts["problem"], [*filter(None, sites_of(facts).values())]) == (None, names[:used])
    writers.csv(file, np.clip(500_000 * slow, -187_500, 187_500), names[used:])
    assert "every electrode is saturated" in inspected(file, sfreq=SFREQ, unit="uV")["problem"]


def test_zeros_at_the_ends_of_what_mne_filtered_are_no_loss():
    trials = np.random.default_rng(0).normal(0, 10, (40, 64, 400))
    filtered = mne.filter.filter_data(trials, 200, 8, 30, verbose=False).astype(np.float32)
    assert np.abs(filtered[..., [0, -1]]).max() < 0.1
    assert not any(filler_in(trial, 200).any() for trial in filtered)
