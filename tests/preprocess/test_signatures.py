"""Signatures find altered copies, and nothing else."""

import tracemalloc
from itertools import product

import mne
import numpy as np
import pytest
from scipy.signal import butter, chirp, lfilter, resample_poly, sawtooth, sosfilt, square

from brainpro.evaluation.overlaps import overlaps
from brainpro.preprocess.names import electrodes, plain_label
from brainpro.preprocess.signature import Signature
from brainpro.store.signatures import encode, time_line, tracks_of
from brainpro_core import SITES
from support import CAP, REAL_DATA, needs_real_data, noise

MUSE = ["F7", "F8", "TP7", "TP8"]


def signature_of(signal, sites=CAP, sfreq=250, block=8192):
    signature = Signature(sites, sfreq)
    for at in range(0, signal.shape[1], block):
        signature.see(signal[:, at : at + block].astype(np.float32))
    return signature.encoded()


def eeg(seed, seconds=40, channels=9):
    return lfilter([1], [1, -0.9], noise(seed, seconds, 250, channels))


@pytest.mark.parametrize("sites", [CAP, MUSE])
def test_fifteen_seconds_are_found_after_every_change_at_once(sites):
    originals = [eeg(seed, channels=len(sites)) for seed in range(8)]
    copies, starts = [], [1 + 777 * number for number in range(8)]
    cases = product([(1, 40), (0.5, 45), (4, 38), (8, 30)], ["FIR", "causal"])
    for number, (band, kind) in enumerate(cases):
        part = originals[number][:, starts[number] :][:, : 15 * 250]
        part = part - [part.mean(0), part[1], eeg(99, 15, 1)][number % 3]
        if kind == "FIR":
            part = mne.filter.filter_data(part, 250, *band, verbose="error")
        else:
            part = sosfilt(butter(4, band, "band", fs=250, output="sos"), part)
        rate = [100, 128, 160, 512][number // 2]
        rows = [row for row in range(len(sites))[::-1] if row != number % 4]
        part = -3 * resample_poly(part[rows], rate, 250, axis=1) + 5000
        copies.append(signature_of(part, [sites[row] for row in rows], rate))
    found = overlaps([signature_of(each, sites) for each in originals], copies)
    assert [each[:2] for each in found] == [(number, number) for number in range(8)]
    shifts = [each.at_one - each.at_other for each in found]
    assert shifts == pytest.approx(np.divide(starts, 250), abs=0.08)


def test_a_gain_for_each_channel_hides_nothing_even_where_the_reference_dominates():
    signal = eeg(0) + 20 * eeg(1, channels=1)
    scaled = signal * np.arange(1, 10)[:, None]
    assert len(overlaps([signature_of(signal), signature_of(scaled[:, :4000])])) == 1


def test_two_crops_match_by_what_they_share():
    signal = eeg(0, 200)
    crops = [signal[:, 250 * a : 250 * b] for a, b in ((0, 80), (65, 140), (140, 200))]
    crops[0][:, 5000] = np.nan
    assert [each[:2] for each in overlaps(map(signature_of, crops))] == [(0, 1)]


def test_machine_made_signals_match_nothing():
    times, gains = np.arange(40 * 250) / 250, np.arange(1, 10)[:, None]
    turns = 2 * np.pi * times
    waves = [0 * times, 0 * times + 3000, times, chirp(times, 1, 40, 45)]
    waves += [np.sin(hz * turns) for hz in (0.5, 2.37, 10, 10.37, 16, 17.3, 49.98, 50, 60)]
    waves += [shape(hz * turns) for shape in (square, sawtooth) for hz in (0.5, 1, 1.3, 2, 4, 7)]
    waves += [np.sin(15 * turns) + np.sin(hz * turns) for hz in (15.7, 17, 18.31)]
    waves += [np.resize(noise(1, 3, 250, 1)[0, :length], len(times)) for length in (250, 700)]
    signals = [(50 * gains * wave).round(1) for wave in waves for _ in range(2)]
    # People under one stimulator, or in trials that were joined without a mark.
    for seed, period in enumerate(2 * [125, 160, 190, 250, 500]):
        signals.append(eeg(seed) + 300 * gains * (np.arange(len(times)) % period == 0))
    signals += [eeg(seed) + 2000 * gains * np.sin(50 * turns) for seed in range(20, 24)]
    assert overlaps(map(signature_of, signals)) == []


def test_blocks_change_nothing_and_memory_does_not_hold_the_signal():
    signal = eeg(0, 200)
    tracks = (tracks_of(signature_of(signal, block=size)).values() for size in (97, 10**6))
    np.testing.assert_allclose(*(time_line([*enumerate(each)]) for each in tracks), rtol=0, atol=1)
    signature, block = Signature(CAP, 250), signal[:, :8192].astype(np.float32)
    tracemalloc.start()
    for _ in range(220):  # two hours, which is 65 MB
        signature.see(block)
    assert len(signature.encoded()) > 25 * 7200
    assert tracemalloc.get_traced_memory()[1] < 8e6
    tracemalloc.stop()
    assert len(signature_of(signal)) < 36 * 200


def test_long_pauses_survive_storage():
    ticks = np.cumsum([1, 254, 255, 508, 509, 100_000, 60])
    (track,) = tracks_of(encode([(("Fp1", "O2"), ticks)])).values()
    assert time_line([(0, track), (1, b""), (2, track)]).tolist() == [*ticks, *(ticks + 2 * 2**32)]


def real(test):
    return needs_real_data[0](needs_real_data[1](test))


@real
def test_no_two_real_recordings_match_but_each_its_own_altered_copy():
    whole, copies = [], []
    files = sorted(f for each in ("mirror", "sam40") for f in (REAL_DATA / each).rglob("*.edf"))
    for file in files:
        raw = mne.io.read_raw(file, verbose="error")
        sites = {electrodes().get(plain_label(name)): name for name in raw.ch_names}
        sites = {site: name for site, name in sites.items() if site in SITES}
        signal, sfreq = raw.get_data(list(sites.values())) * 1e6, raw.info["sfreq"]
        whole.append(signature_of(signal, list(sites), sfreq))
        part = signal[:, 333:][:, : round(15 * sfreq)]
        part = sosfilt(butter(4, (4, 38), "band", fs=sfreq, output="sos"), part - part.mean(0))
        copies.append(signature_of(resample_poly(part, 100, int(sfreq), axis=1), list(sites), 100))
    assert len(files) == 268
    assert overlaps(whole) == []
    assert [each[:2] for each in overlaps(whole, copies)] == [(n, n) for n in range(268)]
