"""Patterns for paths within a dataset, and the endings that mark a recording."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import cache

# What MNE opens and may hold EEG, by the name of the file that stands for a recording.
FORMATS = {
    ".edf": "EDF",
    ".bdf": "BDF",
    ".gdf": "GDF",
    ".vhdr": "BrainVision",
    ".ahdr": "BrainVision",
    ".set": "EEGLAB",
    ".fif": "FIF",
    ".fif.gz": "FIF",
    ".cnt": "Neuroscan or ANT CNT",
    ".mff": "EGI MFF",
    ".egi": "EGI simple binary",
    ".raw": "EGI simple binary",
    ".eeg": "Nihon Kohden",
    ".data": "Nicolet",
    ".cdt": "Curry",
    ".dat": "Curry or BCI2000",
    ".lay": "Persyst",
    ".nedf": "NEDF",
    ".nxe": "eXimia",
    ".ns3": "Blackrock NSx",
    ".mefd": "MEF3",
    ".ds": "CTF",
    ".sqd": "KIT",
    ".con": "KIT",
}
TEXT_FORMATS = {".csv": "CSV", ".tsv": "CSV", ".txt": "CSV"}
ARRAY_FORMATS = {".mat": "MAT", ".npy": "NPY", ".npz": "NPZ", **TEXT_FORMATS}
ALL_FORMATS = FORMATS | ARRAY_FORMATS
FOLDER_FORMATS = (".mff", ".mefd", ".ds")
# Other programs use these endings too, so such a file is a recording only if a pattern says so.
COMMON_ENDINGS = {".dat", *ARRAY_FORMATS}
ANY_FORMAT = ".*"

PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}|\*\*/|\*", re.IGNORECASE)


def ending_of(path: str) -> str:
    """`.edf` for `Rest.EDF`."""
    found = re.search(r"(\.fif)?\.gz$|\.[^./]*$", path.lower())
    return found[0] if found else ""


def stem_of(path: str) -> str:
    return path[: len(path) - len(ending_of(path))]


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and keyboards type them as one."""
    return unicodedata.normalize("NFC", text)


def fits(path: str, glob: str) -> bool:
    path, glob = composed(path).lower(), composed(glob).lower()
    return path == glob or fnmatchcase(path, glob)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """A regular expression with a group for each `{field}`."""
    pattern, ending = composed(pattern), ""
    if pattern.endswith(ANY_FORMAT):
        endings = "|".join(re.escape(each) for each in FORMATS if each not in COMMON_ENDINGS)
        pattern, ending = pattern.removesuffix(ANY_FORMAT), f"(?:{endings})"
    regex, end, seen = "", 0, set()
    for found in PLACEHOLDER.finditer(pattern):
        regex += re.escape(pattern[end : found.start()])
        field, end = found[1], found.end()
        if field is None:
            regex += "[^/]*" if found[0] == "*" else "(?:.*/)?"
        else:
            regex += f"(?P={field})" if field in seen else f"(?P<{field}>[^/]+?)"
            seen.add(field)
    return re.compile(regex + re.escape(pattern[end:]) + ending, re.IGNORECASE)
