"""What a channel's label says: an electrode, a socket, a pair, or something else."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from itertools import takewhile
from string import ascii_lowercase

from brainpro.datasets.positions import NAMED_HEAD, cap_positions
from brainpro_core.template import OLD_NAMES

_PREFIX = re.compile(r"^eeg([\s_:.-]+|(?=\d|[a-z]{1,3}(\d|z)))")
_UNIT = re.compile(r"\s*[(\[].?v[)\]]$")
_EARS = r"[am][12]([+/&]?[am]?[12])?"
_REFERENCES = rf"ref\w*|rf|le|ar|aa|av[gr]?|car|cms|g2|linked|{_EARS}"
_AGAINST_REFERENCE = re.compile(rf"(\s*[-:/_]\s*|(?<=[\dz]) *)\(?({_REFERENCES})\)?(/2)?$")
_PAIR = re.compile(r"(\w+?)\.*\s*[-:/_]\s*(\w+)")
_OFF_SCALP = re.compile(r"[am][12]|tp?[lr]m|[lr]m|[lr]pa|nz|nas|.*(\bear|_ear|mastoid).*")
_NOT_EEG = re.compile(r"eog|ecg|ekg|emg|gsr|resp|trig|status|s[ap]o2|^[hv]eo|^exg|^sti")
_SOCKET = re.compile(r"[a-z]\d+")
MIN_SOCKETS = 3
MIN_SHARING_A_REFERENCE = 3


@cache
def electrodes() -> dict[str, str]:
    """Return the 10-05 names, by their lower-case spelling."""
    return {name.lower(): OLD_NAMES.get(name, name) for name in cap_positions(NAMED_HEAD)}


def plain_label(name: str) -> str:
    """Simplify a label: `EEG FP1-REF` and `Fp1.` are both `fp1`, and `EEG 007` is `7`."""
    label = _PREFIX.sub("", _UNIT.sub("", name.strip().lower())).strip(". ")
    label = _AGAINST_REFERENCE.sub("", label).strip(". ")
    # BioSemi puts the box's number first. O01 may be a slip for O1, so zeros go only from sockets.
    return re.sub(r"^(?:1-(?=[a-z]))?([a-e]?)0*(?=\d)|^1-(?=[a-z])", r"\1", label)


def plain_labels(names: Mapping[str, str]) -> dict[str, str]:
    """Return each channel's plain label, without a reference that most of them share."""
    labels = {name: plain_label(called) for name, called in names.items()}
    pairs = {name: pair for name, label in labels.items() if (pair := _pair(label))}
    for reference, count in Counter(second for _, second in pairs.values()).most_common(1):
        if count >= MIN_SHARING_A_REFERENCE and 2 * count > len(pairs):
            labels |= {name: pair[0] for name, pair in pairs.items() if pair[1] == reference}
    return labels


def _pair(label: str) -> tuple[str, str] | None:
    found = _PAIR.fullmatch(label)
    return (found[1], found[2]) if found and {*found.groups()} <= electrodes().keys() else None


def why_not_scalp(label: str) -> str | None:
    if _NOT_EEG.search(label):
        return "not EEG"
    if _OFF_SCALP.fullmatch(label):
        return "an ear, mastoid or nose lead"
    return "a bipolar pair" if _pair(label) else None


def repeated(names: Collection[str]) -> set[str]:
    """Return the names that MNE numbered because they share a label, as in `F1-0`, `F1-1`."""
    stems = {name[:-2] for name in names if name.endswith("-0") and f"{name[:-1]}1" in names}
    return {name for name in names if name.rpartition("-")[0] in stems}


def sockets(labels: Mapping[str, str]) -> set[str]:
    """Return the channels that are named by socket. Beside A3, B7 and C19, so are C3 and F4."""
    lettered = {name: label for name, label in labels.items() if _SOCKET.fullmatch(label)}
    strangers = Counter(label[0] for label in lettered.values() if label not in electrodes())
    banks = {letter for letter, count in strangers.items() if count >= MIN_SOCKETS}
    letters = {label[0] for label in lettered.values()}
    if "a" in banks:  # banks run on from A, and a short one may hold electrodes' names alone
        banks |= set(takewhile(letters.__contains__, ascii_lowercase))
    named = {label for label in labels.values() if label in electrodes()}
    if strangers.keys() & set("abcd") and all(re.fullmatch(r"[acf]\d+", each) for each in named):
        banks |= letters & set("abcdefgh")  # no label, such as Cz or O1, is surely an electrode
    return {name for name, label in lettered.items() if label[0] in banks}
