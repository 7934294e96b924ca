"""The 60 scalp sites that spatial filters are tied to, their regions, and the input's units."""

from collections.abc import Sequence

SFREQ = 200
MICROVOLTS_PER_UNIT = 100.0
PATCH_SAMPLES = 20
MAX_PATCHES = 100
MAX_SAMPLES = PATCH_SAMPLES * MAX_PATCHES
BAND_EDGES_HZ = (1, 4, 8, 13, 20, 30, 45)
BANDS = len(BAND_EDGES_HZ) - 1

_ROWS = """
    Fp1 Fpz Fp2
    AF3 AF4
    F7 F5 F3 F1 Fz F2 F4 F6 F8
    FT7 FC5 FC3 FC1 FCz FC2 FC4 FC6 FT8
    T7 C5 C3 C1 Cz C2 C4 C6 T8
    TP7 CP5 CP3 CP1 CPz CP2 CP4 CP6 TP8
    P7 P5 P3 P1 Pz P2 P4 P6 P8
    PO7 PO5 PO3 POz PO4 PO6 PO8
    O1 Oz O2
"""
SITES = tuple(_ROWS.split())
PREFIXES = ("Fp", "AF", "F", "FT", "FC", "T", "C", "TP", "CP", "P", "PO", "O")
REGIONS = tuple(f"{prefix}-{side}" for prefix in PREFIXES for side in ("left", "right"))
OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}

_INDEX = {site.casefold(): index for index, site in enumerate(SITES)}
_INDEX |= {old.casefold(): SITES.index(new) for old, new in OLD_NAMES.items()}

Cap = tuple[int, ...]
"""The template index of each channel of a window."""


def prefix_of(site: str) -> str:
    return site[:-1]


def region_of(site: str) -> str | None:
    """Return the site's region, or None on the midline."""
    if site.endswith("z"):
        return None
    return f"{prefix_of(site)}-{'left' if int(site[-1]) % 2 else 'right'}"


def mirrored(site: str) -> str:
    """Return the site at the same place on the other side of the head."""
    if site.endswith("z"):
        return site
    number = int(site[-1])
    return f"{prefix_of(site)}{number + 1 if number % 2 else number - 1}"


def cap_of(ch_names: Sequence[str]) -> Cap:
    """Look up channels by site name, in any letter case, or by the old names T3 to T6."""
    unknown = [name for name in ch_names if name.casefold() not in _INDEX]
    if unknown:
        raise ValueError(
            f"Not template sites: {', '.join(unknown)}. Leave these channels out or rename them "
            f"to one of {' '.join(SITES)}."
        )
    cap = tuple(_INDEX[name.casefold()] for name in ch_names)
    clashing = [name for name, site in zip(ch_names, cap, strict=True) if cap.count(site) > 1]
    if clashing:
        raise ValueError(f"These channels name the same site twice: {', '.join(clashing)}.")
    return cap
