"""How a recording's signature is stored: about a byte for each peak.

A zero byte ends the version, and each track but the last. A track is the numbers of its two sites,
from 1, and then the ticks from each peak to the next. 255 stands for 254 ticks without a peak.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from brainpro.errors import BrainProError
from brainpro_core.template import SITES

SIGNATURE = "signature.bin"
TICKS_PER_SECOND = 256
OWNER_BITS = 32  # 31 days have fewer ticks
_VERSION, _END = b"\1", b"\0"
_WAIT, _WAIT_TICKS = 255, 254

Ticks = NDArray[np.int64]


def encode(tracks: Iterable[tuple[tuple[str, str], Ticks]]) -> bytes:
    """Pack the peaks of each pair of sites, given as ticks that rise from 1."""
    parts = [_VERSION]
    for pair, ticks in tracks:
        waits, rest = np.divmod(np.diff(ticks, prepend=0) - 1, _WAIT_TICKS)
        steps = np.full(len(ticks) + waits.sum(), _WAIT, np.uint8)
        steps[np.cumsum(waits + 1) - 1] = rest + 1
        parts.append(bytes(SITES.index(site) + 1 for site in pair) + steps.tobytes())
    return _END.join(parts)


def tracks_of(signature: bytes | None) -> dict[bytes, bytes]:
    """Split a signature into its packed tracks, by their pair of sites."""
    version, *tracks = (signature or _VERSION).split(_END)
    if version != _VERSION:
        raise BrainProError("a signature is from a later release. Upgrade brainpro.")
    return {track[:2]: track[2:] for track in tracks}


def time_line(tracks: Sequence[tuple[int, bytes]]) -> Ticks:
    """Unpack the peaks of numbered tracks, each with its track's number above `OWNER_BITS`."""
    lengths = np.array([len(track) for _, track in tracks])
    steps = np.frombuffer(b"".join(track for _, track in tracks), np.uint8)
    ticks = np.concatenate([[0], np.minimum(steps, _WAIT_TICKS).cumsum(dtype=np.int64)])
    owners = np.array([number for number, _ in tracks]) << OWNER_BITS
    ticks[1:] += np.repeat(owners - ticks[lengths.cumsum() - lengths], lengths)
    return ticks[1:][steps != _WAIT]
