"""Which channel stands for which template site, and why the others are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from brainpro.datasets.positions import (
    NAMED_HEAD,
    Fit,
    HeadFrame,
    Points,
    cap_positions,
    fit_cap,
    is_turned,
    standard_head,
)
from brainpro.preprocess.caps import electrodes_on
from brainpro.preprocess.names import electrodes, plain_labels, repeated, sockets, why_not_scalp
from brainpro_core.template import SITES

# How far named electrodes may typically lie from their places, for the positions to be believed.
MAX_DISAGREEMENT_METRES = 0.04
TAKEN = "its nearest site is taken"
# Claims by name come before any by position.
_NAMED_IN_YAML, _NAMED_IN_FILE = -2.0, -1.0


@dataclass(frozen=True)
class Channel:
    name: str
    site: str | None
    reason: str


@dataclass(frozen=True)
class Claim:
    site: str
    metres: float
    reason: str


def claims_of(
    names: Sequence[str],
    positions: Mapping[str, Points] | None = None,
    cap: str | None = None,
    given: Mapping[str, str | None] | None = None,
) -> dict[str, Claim | str]:
    """Return the site that each channel asks for, or the reason why it has none.

    A named `cap` replaces the file's `positions`. `given` has new names, or None to leave out.
    """
    given = given or {}
    own = plain_labels({name: name for name in names if name not in given})
    renamed = plain_labels({name: new for name, new in given.items() if new})
    labels, plugs = own | renamed, sockets(own) | sockets(renamed)
    if cap:
        worn = electrodes_on(cap, labels)
        positions = {name: cap_positions(cap)[electrode] for name, electrode in worn.items()}
        fit = _named_fit(cap)
        has_names = "Fp1" in cap_positions(cap)
        named = {name: worn[name].lower() for name in plugs & worn.keys() if has_names}
        labels, plugs = labels | named, plugs - named.keys()
    else:
        positions = positions or {}
        fit = _believable_fit(positions, {k: v for k, v in labels.items() if k not in plugs})
    twice = repeated(own)

    def claim(name: str) -> Claim | str:
        if name not in labels:
            return "left out under `channels`"
        if name in twice:
            return "its label occurs twice; say which is meant under `channels`"
        if name not in plugs:
            if reason := why_not_scalp(labels[name]):
                return reason
            if electrode := electrodes().get(labels[name]):
                if electrode not in SITES:
                    return _nearest(cap_positions(NAMED_HEAD)[electrode], standard_head(NAMED_HEAD))
                rank = _NAMED_IN_YAML if name in given else _NAMED_IN_FILE
                return Claim(electrode, rank, "by name")
        if fit and name in positions:
            return _nearest(fit.move(positions[name]), fit.head)
        kind = "a socket label" if name in plugs else "an unknown name"
        return f"{kind} without a usable position"

    return {name: claim(name) for name in names}


def award(claims: Mapping[str, Claim | str]) -> list[Channel]:
    """Give each site to the channel with its name, or else to the nearest that claims it."""
    asking = {name: claim for name, claim in claims.items() if isinstance(claim, Claim)}
    winners: dict[str, str] = {}
    # The name breaks ties, so that the order in the file never does.
    for name in sorted(asking, key=lambda name: (round(asking[name].metres, 6), name)):
        winners.setdefault(asking[name].site, name)
    channels = []
    for name, claim in claims.items():
        if isinstance(claim, str):
            channels.append(Channel(name, None, claim))
        elif (winner := winners[claim.site]) == name:
            channels.append(Channel(name, claim.site, claim.reason))
        else:
            channels.append(Channel(name, None, f"{TAKEN} ({claim.site}, by {winner})"))
    return channels


@cache
def _named_fit(cap: str) -> Fit | None:
    """Fit the whole cap, which is steadier than the few electrodes that a recording may have."""
    return fit_cap(np.array(list(cap_positions(cap).values())))


def _believable_fit(positions: Mapping[str, Points], labels: Mapping[str, str]) -> Fit | None:
    """Fit a file's positions, unless they seem turned, as by a wrong coordinate system."""
    points = np.array(list(positions.values())).reshape(-1, 3)
    if not (fit := fit_cap(points)):
        return None
    errors = [
        np.linalg.norm(fit.move(point) - fit.head.sites[SITES.index(site)])
        for name, point in positions.items()
        if (site := electrodes().get(labels.get(name, ""), "")) in SITES and site != "Cz"
    ]
    is_wrong = np.median(errors) > MAX_DISAGREEMENT_METRES if errors else is_turned(points)
    return None if is_wrong else fit


def _nearest(point: Points, head: HeadFrame) -> Claim | str:
    distances = np.linalg.norm(head.sites - point, axis=1)
    site, metres = SITES[distances.argmin()], float(distances.min())
    if metres > head.reach:
        return f"{1000 * metres:.0f} mm from the nearest site, {site}"
    return Claim(site, metres, f"by position, {1000 * metres:.0f} mm away")
