from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainpro.datasets.positions import cap_positions
from brainpro.errors import SetAsideError
from brainpro.preprocess.montage import award, claims_of
from brainpro_core import SITES


def map_channels(*arguments, **options):
    return award(claims_of(*arguments, **options))


def sites(channels):
    return {channel.name: channel.site for channel in channels}


@pytest.mark.parametrize(
    ("name", "site"),
    [
        ("EEG FP1-REF", "Fp1"),
        ("EEG Fp1-LE", "Fp1"),
        ("Fc5.", "FC5"),
        ("C3-M2", "C3"),
        ("C3:A2", "C3"),
        ("C4M1", "C4"),
        ("Cz A1", "Cz"),
        ("Fp1-G2", "Fp1"),
        ("F4-(A1+A2)/2", "F4"),
        ("EEG O1-AVG", "O1"),
        ("EEG.AF3", "AF3"),
        ("EEGCz", "Cz"),
        ("Pz (µV)", "Pz"),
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
        ("EEG Fpz-Cz", "bipolar"),
        ("A1-T3", "bipolar"),
        ("Status", "not EEG"),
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
@pytest.mark.parametrize("size", [0.85, 1.1, 10.5, 1000], ids=["small", "large", "unit", "mm"])
def test_caps_map_by_position_with_their_names_hidden(cap, size):
    # This cap lists T3 to T6 at the very places of T7 to P8.
    real = {k: v for k, v in cap_positions(cap).items() if k not in ("T3", "T4", "T5", "T6")}
    hidden = {f"ch{number}": size * point for number, point in enumerate(real.values())}
    found = dict(zip(real, sites(map_channels(list(hidden), hidden)).values(), strict=True))
    assert {name: found[name] for name in real if name in SITES} == {
        name: name for name in real if name in SITES
    }
    assert not any(found.get(ear) for ear in ("A1", "A2", "M1", "M2"))


@pytest.mark.parametrize("named", [[], ["Fp1", "C3", "O2"]])
def test_positions_in_another_frame_are_not_believed(named):
    cap = cap_positions("biosemi64")
    turned = {
        k if k in named else f"ch{n}": cap[k][[1, 0, 2]] * [1, -1, 1] for n, k in enumerate(cap)
    }
    assert [each.site for each in map_channels(list(turned), turned) if each.site] == named


def test_common_scalp_reference_is_no_bipolar_pair():
    assert [c.site for c in map_channels(["Fp1-Cz", "C3-Cz", "T5-Cz", "F7-T3"])] == [
        "Fp1",
        "C3",
        "P7",
        None,
    ]
    chains = [["Fp1", "F7", "T3", "T5", "O1"], ["Fp1", "F3", "C3", "P3", "O1"], ["Fz", "Cz", "Pz"]]
    banana = ["C3-Cz", "C4-Cz", *("-".join(pair) for chain in chains for pair in pairwise(chain))]
    assert not any(sites(map_channels(banana)).values())


def test_part_of_a_named_net():
    expected = {"E36": "C3", "E104": "C4", "EEG 011": "Fz", "E75": "Oz", "E129": "Cz"}
    assert sites(map_channels(list(expected), cap="gsn-hydrocel-129")) == expected


def plugs(count):
    return [f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)][:count]


@pytest.mark.parametrize(
    ("cap", "count", "expected"),
    [
        ("biosemi32", 32, {"A1": "Fp1", "A2": "AF3", "A8": "C3", "A32": "Cz"}),
        ("biosemi64", 64, {"A1": "Fp1", "A13": "C3", "B1": "Fpz", "B16": "Cz", "B32": "O2"}),
        ("biosemi128", 128, {"A1": "Cz", "D19": "C3", "B22": "C4", "C21": "Fz", "C17": "Fpz"}),
    ],
)
def test_sockets_map_only_through_their_own_cap(cap, count, expected):
    assert not any(sites(map_channels(plugs(count))).values())
    found = sites(map_channels([*plugs(count), "EXG1"], cap=cap))
    assert {socket: found[socket] for socket in expected} == expected
    for other in {"biosemi32", "biosemi64", "biosemi128", "biosemi256"} - {cap}:
        with pytest.raises(SetAsideError, match="Correct `cap`"):
            map_channels(plugs(count), cap=other)


def test_smaller_net_does_not_pass_for_part_of_a_larger():
    with pytest.raises(SetAsideError, match="those of GSN-HydroCel-128"):
        map_channels([f"E{n}" for n in range(2, 128)], cap="GSN-HydroCel-257")


def test_given_names_win_over_sockets_and_the_files_own():
    given = {"A5": "C3", "A6": None}
    assert {k: v for k, v in sites(map_channels(plugs(96), given=given)).items() if v} == {
        "A5": "C3"
    }
    assert sites(map_channels(["C3", "X"], given={"X": "c3"})) == {"C3": None, "X": "C3"}


def test_a_few_sockets_are_still_sockets():
    assert not any(sites(map_channels(["A1", "B2", "C3", "F4"])).values())
    sleep = map_channels(["C3", "F4", "A1", "A2", "E1", "E2"])
    assert [channel.site for channel in sleep if channel.site] == ["C3", "F4"]


def test_short_banks_are_sockets_but_auxiliary_inputs_spoil_no_names():
    banks = [f"{bank}{number}" for bank in "ABCDEFGHI" for number in range(1, 9)]
    assert not any(sites(map_channels(banks)).values())
    clinical = map_channels(["C3", "F4", "A1", "E1", "E2", "E3", "X1", "X2", "X3"])
    assert [channel.site for channel in clinical if channel.site] == ["C3", "F4"]


def test_flat_drawing_is_not_taken_for_positions():
    ring = {f"ch{n}": 0.09 * np.array([np.cos(n), np.sin(n), 0]) for n in range(12)}
    assert not any(sites(map_channels(list(ring), ring)).values())
