"""Which channel stands for which template site, and why the others are left out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from string import ascii_lowercase

import mne
import numpy as np

from brainpro.errors import BrainProError, some
from brainpro.preprocess.positions import (
    NAMED_HEAD,
    Head,
    Points,
    cap_positions,
    fit_cap,
    positions_in,
    standard_head,
)
from brainpro_core.template import OLD_NAMES, SITES

_AGAINST_REFERENCE = re.compile(r"\s*-\s*(ref|le|ar|avg?|car|[am][12]|a1a2|m1m2)$")
_OFF_SCALP = re.compile(r"[am][12]|tp?[lr]m|[lr]m|[lr]pa|nz|nas")
_NOT_EEG = re.compile(r"eog|ecg|ekg|emg|gsr|resp|trig|status|^[hv]eo")
_SOCKET = re.compile(r"[a-z]\d+")
MIN_SOCKETS = 3


@dataclass(frozen=True)
class Channel:
    name: str
    site: str | None
    reason: str


@dataclass(frozen=True)
class _Claim:
    site: str
    metres: float
    reason: str


@cache
def _electrodes() -> dict[str, str]:
    """The 10-05 names, by their lower-case spelling."""
    return {name.lower(): OLD_NAMES.get(name, name) for name in cap_positions(NAMED_HEAD)}


def plain_label(name: str) -> str:
    """`EEG FP1-REF` and `Fp1.` are both `fp1`."""
    label = re.sub(r"^eeg[\s_:-]+", "", name.strip().lower()).strip(". ")
    return _AGAINST_REFERENCE.sub("", label)


def map_recording(info: mne.Info, cap: str | None = None) -> list[Channel]:
    """Map the channels of a recording. The positions of a named `cap` replace the file's."""
    names = info["ch_names"]
    kinds = dict(zip(names, info.get_channel_types(), strict=True))
    unusable = dict.fromkeys(info["bads"], "marked as bad, or recorded at too low a rate")
    unusable |= {name: "not EEG" for name in names if kinds[name] != "eeg"}
    if cap is None:
        channels = map_channels(names, positions_in(info), unusable)
    else:
        whole = {plain_label(name): point for name, point in cap_positions(cap).items()}
        strangers = [name for name in _sockets(names) if plain_label(name) not in whole]
        if len(strangers) >= MIN_SOCKETS:
            raise BrainProError(f"the cap {cap} has no electrodes {some(strangers)}.")
        worn = {name: whole[label] for name in names if (label := plain_label(name)) in whole}
        channels = map_channels(names, worn, unusable, whole_cap=list(whole.values()))
    if not any(channel.site for channel in channels):
        raise BrainProError(
            f"none of its channels ({some(names)}) maps to a scalp site. If they are sockets or "
            "numbers, name the cap in the dataset's YAML, such as `cap: GSN-HydroCel-129`."
        )
    return channels


def map_channels(
    names: Sequence[str],
    positions: Mapping[str, Points] | None = None,
    unusable: Mapping[str, str] | None = None,
    whole_cap: Sequence[Points] = (),
) -> list[Channel]:
    """A site's own name wins it. Other electrodes take their nearest site if it is free and close.

    `unusable` gives reasons for leaving channels out.
    `whole_cap` steadies the fit when the recording has only some of a cap's electrodes.
    """
    sockets = _sockets(names)
    placed = _place(positions or {}, whole_cap)
    outcomes = {
        name: (unusable or {}).get(name) or _claim(name, name in sockets, placed.get(name))
        for name in names
    }
    claims = {name: claim for name, claim in outcomes.items() if isinstance(claim, _Claim)}
    winners: dict[str, str] = {}
    # The name breaks ties, so that the order in the file never does.
    for name in sorted(claims, key=lambda name: (round(claims[name].metres, 6), name)):
        winners.setdefault(claims[name].site, name)
    channels = []
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            channels.append(Channel(name, None, outcome))
        elif winners[outcome.site] == name:
            channels.append(Channel(name, outcome.site, outcome.reason))
        else:
            channels.append(Channel(name, None, f"{outcome.site} went to {winners[outcome.site]}"))
    return channels


def _sockets(names: Sequence[str]) -> list[str]:
    """Among labels such as A3, B7 and C19, the C3 and F4 are sockets too, not electrodes."""
    lettered = {name: label for name in names if _SOCKET.fullmatch(label := plain_label(name))}
    strangers = Counter(label[0] for label in lettered.values() if label not in _electrodes())
    banks = {letter for letter, count in strangers.items() if count >= MIN_SOCKETS}
    if "a" in banks:  # banks run on from A, and a short one may hold electrodes' names alone
        letters = {label[0] for label in lettered.values()}
        banks |= set(takewhile(letters.__contains__, ascii_lowercase))
    return [name for name, label in lettered.items() if label[0] in banks]


def _place(
    positions: Mapping[str, Points], whole_cap: Sequence[Points]
) -> dict[str, tuple[Points, Head]]:
    fit = fit_cap(np.array(whole_cap or list(positions.values())).reshape(-1, 3))
    return {name: (fit.move(point), fit.head) for name, point in positions.items()} if fit else {}


def _claim(name: str, is_socket: bool, placed: tuple[Points, Head] | None) -> _Claim | str:
    """The site that a channel asks for, or the reason why it has none."""
    label = plain_label(name)
    if not is_socket:
        if _NOT_EEG.search(label):
            return "not EEG"
        if _OFF_SCALP.fullmatch(label):
            return "an ear, mastoid or nose lead"
        if electrode := _electrodes().get(label):
            if electrode in SITES:
                return _Claim(electrode, -1.0, "by name")
            return _nearest(cap_positions(NAMED_HEAD)[electrode], standard_head(NAMED_HEAD))
        if "-" in label and all(part.strip() in _electrodes() for part in label.split("-")):
            return "a bipolar pair"
    if placed:
        return _nearest(*placed)
    return f"{'a socket label' if is_socket else 'an unknown name'} without a usable position"


def _nearest(point: Points, head: Head) -> _Claim | str:
    distances = np.linalg.norm(head.sites - point, axis=1)
    site, metres = SITES[distances.argmin()], float(distances.min())
    if metres > head.reach:
        return f"{1000 * metres:.0f} mm from the nearest site, {site}"
    return _Claim(site, metres, f"by position, {1000 * metres:.0f} mm away")
