import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainpro.errors import BrainProError
from brainpro.preprocess.montage import map_channels, map_recording
from brainpro.preprocess.positions import cap_positions
from brainpro_core import SITES


def sites(channels):
    return {channel.name: channel.site for channel in channels}


@pytest.mark.parametrize(
    ("name", "site"),
    [
        ("EEG FP1-REF", "Fp1"),
        ("EEG Fp1-LE", "Fp1"),
        ("Fc5.", "FC5"),
        ("C3-M2", "C3"),
        ("EEG T3", "T7"),
        ("t6", "P8"),
        ("FT9", "FT7"),
        ("TP10", "TP8"),
        ("PO9", "PO7"),
        ("Iz..", "Oz"),
    ],
)
def test_names_and_near_neighbours(name, site):
    assert map_channels([name])[0].site == site


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("A1", "ear"),
        ("M2", "mastoid"),
        ("EEG A2-A1", "ear"),
        ("Fp1-F7", "bipolar"),
        ("ECG ECG", "not EEG"),
        ("VEO", "not EEG"),
        ("EEG 026", "unknown name"),
    ],
)
def test_other_leads_are_left_out_with_a_reason(name, reason):
    (channel,) = map_channels([name])
    assert channel.site is None
    assert reason in channel.reason


@given(st.permutations(["T9", "T3", "A1", "AF1", "AF5", "AFz", "TP9"]))
def test_own_name_then_nearest_claimant_wins_in_any_order(names):
    winners = {name: site for name, site in sites(map_channels(names)).items() if site}
    assert winners == {"T3": "T7", "AF1": "AF3", "TP9": "TP7"}


@pytest.mark.parametrize(
    "cap",
    ["biosemi16", "biosemi64", "easycap-M1", "colin27_1020", "spherical_1010", "spherical_1005"],
)
@pytest.mark.parametrize("head_size", [0.85, 1.1])
def test_caps_map_by_position_with_their_names_hidden(cap, head_size):
    # This cap lists T3 to T6 at the very places of T7 to P8.
    real = {k: v for k, v in cap_positions(cap).items() if k not in ("T3", "T4", "T5", "T6")}
    hidden = {f"ch{number}": head_size * point for number, point in enumerate(real.values())}
    info = mne.create_info(list(hidden), 200, "eeg")
    info.set_montage(mne.channels.make_dig_montage(hidden, coord_frame="head"), verbose="error")
    found = dict(zip(real, sites(map_recording(info)).values(), strict=True))
    assert {name: found[name] for name in real if name in SITES} == {
        name: name for name in real if name in SITES
    }
    assert not any(found.get(ear) for ear in ("A1", "A2", "M1", "M2"))


def test_part_of_a_named_net():
    expected = {"E36": "C3", "E104": "C4", "E11": "Fz", "E75": "Oz"}
    info = mne.create_info(list(expected), 200, "eeg")
    assert sites(map_recording(info, "gsn-hydrocel-129")) == expected


def test_socket_labels_never_map_by_name():
    info = mne.create_info([f"{row}{n}" for row in "ABCD" for n in range(1, 33)], 200, "eeg")
    with pytest.raises(BrainProError, match="name the cap"):
        map_recording(info)
    with pytest.raises(BrainProError, match="biosemi64 has no electrodes"):
        map_recording(info, "biosemi64")
    found = sites(map_recording(info, "biosemi128"))
    expected = {"A1": "Cz", "D19": "C3", "B22": "C4", "C21": "Fz", "A23": "Oz", "C17": "Fpz"}
    assert {socket: found[socket] for socket in expected} == expected


def test_short_banks_are_sockets_but_auxiliary_inputs_spoil_no_names():
    banks = [f"{bank}{number}" for bank in "ABCDEFGHI" for number in range(1, 9)]
    assert not any(sites(map_channels(banks)).values())
    clinical = map_channels(["C3", "F4", "A1", "E1", "E2", "E3", "X1", "X2", "X3"])
    assert [channel.site for channel in clinical if channel.site] == ["C3", "F4"]


def test_flat_drawing_is_not_taken_for_positions():
    ring = {f"ch{n}": 0.09 * np.array([np.cos(n), np.sin(n), 0]) for n in range(12)}
    assert not any(sites(map_channels(list(ring), ring)).values())
