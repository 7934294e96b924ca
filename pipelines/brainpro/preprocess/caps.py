"""Where a named cap puts the channels of a recording."""

import re
from collections.abc import Mapping
from string import ascii_lowercase

from brainpro.datasets.positions import cap_positions
from brainpro.errors import SetAsideError, abbreviate
from brainpro.preprocess.names import MIN_SOCKETS, plain_label, sockets

# MNE lists these by electrode, in the order of their sockets: A1 to A32, then B1 to B32.
_NAMED_BY_ELECTRODE = ("biosemi16", "biosemi32", "biosemi64")
_BANK = 32
MIN_SHARE_FILLED = 0.75
_BIOSEMI_SIZES = (16, 32, 64, 128, 160, 256)
_NETS = {32: "32", 64: "64_1.0", 65: "65_1.0", 128: "128", 129: "129", 256: "256", 257: "257"}


def _socket(number: int) -> str:
    return f"{ascii_lowercase[number // _BANK]}{number % _BANK + 1}"


def likely_cap(labels: Mapping[str, str]) -> str | None:
    """Guess the smallest cap with all these sockets, if they fill most of it."""
    present = {each for each in labels.values() if re.fullmatch(r"[a-h]\d+", each)}
    caps = {f"biosemi{size}": set(map(_socket, range(size))) for size in _BIOSEMI_SIZES}
    for size, name in _NETS.items():
        caps[f"GSN-HydroCel-{name}"] = {f"e{number + 1}" for number in range(size)}
    fitting = (cap for cap, own in caps.items() if present <= own)
    return next((cap for cap in fitting if len(present) >= MIN_SHARE_FILLED * len(caps[cap])), None)


def electrodes_on(cap: str, labels: Mapping[str, str]) -> dict[str, str]:
    listed = list(cap_positions(cap))
    known = {plain_label(name): name for name in listed}
    plugs = sockets(labels)
    if cap.lower() in _NAMED_BY_ELECTRODE and plugs:
        by_socket = {_socket(number): name for number, name in enumerate(listed)}
        found = {name: by_socket[labels[name]] for name in plugs if labels[name] in by_socket}
    else:
        if "e1" in known:  # a net's last electrode is the vertex, and exports drop the E
            known |= {f"e{len(listed)}": listed[-1]}
            known |= {label[1:]: name for label, name in known.items() if label[0] == "e"}
        found = {name: known[label] for name, label in labels.items() if label in known}

    numbered = {name for name, label in labels.items() if label.isdecimal()}
    strangers = sorted((plugs | numbered if numbered & found.keys() else plugs) - found.keys())
    if len(strangers) >= MIN_SOCKETS or any(labels[name] == "0" for name in strangers):
        raise _other_cap(f"the cap {cap} has no electrodes {abbreviate(strangers)}")
    smaller = likely_cap({name: re.sub(r"^(?=\d)", "e", labels[name]) for name in found})
    if smaller and (plugs or "e1" in known) and len(cap_positions(smaller)) + 1 < len(listed):
        raise _other_cap(f"its channels are those of {smaller}, not of {cap}")
    return found


def _other_cap(problem: str) -> SetAsideError:
    return SetAsideError(
        "another cap",
        f"{problem}. Correct `cap` in the dataset's YAML, under `overrides` if files differ, or "
        "name the electrodes with `channels`.",
    )
