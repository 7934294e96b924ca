"""Patterns for paths within a dataset, and the endings that mark a recording."""

import re
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

# What describes itself and may hold EEG, by the name of the file that stands for a recording.
FORMATS = {
    ".edf": "EDF",
    ".bdf": "BDF",
    ".gdf": "GDF",
    ".vhdr": "BrainVision",
    ".ahdr": "BrainVision",
    ".set": "EEGLAB",
    ".fif": "FIF",
    ".fif.gz": "FIF",
    ".xdf": "XDF",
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
ARRAY_FORMATS = {
    ".mat": "MAT",
    ".npy": "NPY",
    ".npz": "NPZ",
    ".pkl": "a pickled array",
    **TEXT_FORMATS,
}
ALL_FORMATS = FORMATS | ARRAY_FORMATS
NAME_THEIR_HEADSET = (".edf", ".bdf", ".xdf", *TEXT_FORMATS)
FOLDER_FORMATS = (".mff", ".mefd", ".ds")
# Other programs use these endings too, so such a file is a recording only if a pattern says so.
COMMON_ENDINGS = {".dat", *ARRAY_FORMATS}
ANY_FORMAT = ".*"
ARCHIVE_ENDINGS = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")

# After a colon: d for digits, 02 for two digits, or choices such as left|right.
_FIELD = r"\{([a-z][a-z0-9_]*)(?::(d|0\d|\w+(?:\|\w+)+))?\}"
TEMPLATE_FIELD = re.compile(_FIELD, re.IGNORECASE)
PLACEHOLDER = re.compile(rf"{_FIELD}|\*\*/|\*", re.IGNORECASE)


def ending_of(path: str) -> str:
    """Return a path's ending in lower case, such as `.edf` for `Rest.EDF`."""
    found = re.search(r"(\.fif)?\.gz$|\.[^./]*$", path.lower())
    return found[0] if found else ""


def stem_of(path: str) -> str:
    return path[: len(path) - len(ending_of(path))]


def composed(text: str) -> str:
    """Join accents to their letters, as keyboards type them. macOS stores them apart."""
    return unicodedata.normalize("NFC", text)


def fits(path: str, glob: str) -> bool:
    path, glob = composed(path).lower(), composed(glob).lower()
    return path == glob or fnmatchcase(path, glob)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Turn a pattern into a regular expression with a group for each `{field}`."""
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
            value = _allowed(found[2])
            regex += f"(?P={field})" if field in seen else f"(?P<{field}>{value})"
            seen.add(field)
    return re.compile(regex + re.escape(pattern[end:]) + ending, re.IGNORECASE)


def _allowed(form: str | None) -> str:
    if form and form.isdecimal():
        return rf"\d{{{int(form)}}}"
    return r"\d+" if form == "d" else form or "[^/]+?"


def filled(template: str, fields: Mapping[str, str]) -> str:
    """Fill in a template, so that `S{subject:02}` gives `S07` for subject 7."""

    def value(found: re.Match[str]) -> str:
        width = int(found[2]) if (found[2] or "").isdecimal() else 0
        return fields[found[1].lower()].zfill(width)

    return TEMPLATE_FIELD.sub(value, template)


def template_fields(template: str) -> set[str]:
    return {field.lower() for field, _ in TEMPLATE_FIELD.findall(template)}
