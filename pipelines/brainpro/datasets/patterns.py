"""Proposing `files` patterns for a folder, where its paths plainly say whose each recording is."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from os.path import commonprefix

from brainpro.config.dataset import SUBJECT
from brainpro.config.paths import TEMPLATE_FIELD, compiled, composed, ending_of, stem_of
from brainpro.datasets.words import is_control, is_group

MAX_PATTERNS = 8
_GENERIC = {"s", "sub", "subj", "subject", "participant"}
_SURE = re.compile(
    r"(?<![^\W\d_])"
    r"(sub-(?=[a-z])|(?:sub|subj|subject|participant|patient|proband|vp|pp)[ _-]?(?=\d))"
    r"([a-z]*\d+|[a-z]+)",
    re.IGNORECASE,
)
# These could also count sessions or parts, so they hold only where nothing differs before them.
_LIKELY = re.compile(r"(?<![^\W_])((?:s|p|c|hc|id|pt|pat|ctrl|control)[ _-]?)(\d+)", re.IGNORECASE)
_KEYS = {"ses": "session", "sess": "session", "r": "run", "acq": "acquisition", "cond": "condition"}
_KEYED = (
    r"(?<![^\W\d_])(?P<key>(?:task|ses|acq|cond|run)-|"
    r"(?:ses|sess|session|run|r|block|day|trial|visit)[ _-]?(?=\d))(?P<value>\d+|[^\W_]+)"
)
_SEPARATORS = " _-."


def propose(paths: Sequence[str]) -> list[str] | None:
    """Return patterns for the paths that name a subject, or None unless most plainly do."""
    paths = list(map(composed, paths))
    marked = _marked(paths, _SURE) or _without_rival(_marked(paths, _LIKELY))
    if 2 * len(marked) <= len(paths):
        return None
    if sum(is_group(path) or is_control(path) for path in {*paths} - marked.keys()) > 1:
        return None  # such as MDD01 beside HC01, of which only the second is marked
    words = [found[2].lower() for found in marked.values() if found[2].isalpha()]
    if len(set(words)) == len(marked):
        return None  # such as annaPre and annaPost
    # P1 and C1 are two people, and sub1 and S1 one.
    markers = {found[1].rstrip(_SEPARATORS).lower() for found in marked.values()}
    with_marker = len(markers) > 1 and not markers <= _GENERIC
    groups = defaultdict(list)
    for path, found in marked.items():
        if re.match(r"[^\W\d_]+(?![^\W_])|-\d\d-\d\d", stem_of(path)[found.end() :]):
            return None  # 01a and 01b may be one person or two, and 2024-05-06 is nobody
        anchors, texts = _split(stem_of(path), found, with_marker)
        shapes = tuple(map(_shape, texts, ["/", *anchors], [*anchors, "/"]))
        groups[tuple(a.lower() for a in anchors), shapes, ending_of(path)].append((anchors, texts))
    patterns = [_pattern(group) + ending for (_, _, ending), group in groups.items()]
    patterns = _without_special_cases(patterns)

    for path, found in marked.items():
        fit = next(filter(None, (compiled(each).fullmatch(path) for each in patterns)), None)
        if not fit or fit[SUBJECT] != found[0 if with_marker else 2]:
            return None
    return patterns if len(patterns) <= MAX_PATTERNS else None


def _marked(paths: Sequence[str], marker: re.Pattern[str]) -> dict[str, re.Match[str]]:
    return {path: found for path in paths if (found := marker.search(stem_of(path)))}


def _without_rival(marked: dict[str, re.Match[str]]) -> dict[str, re.Match[str]]:
    """Return `marked` if the marker is the first thing to differ, and the only one that does."""
    before = {path[: found.start()].lower() for path, found in marked.items()}
    rivals = {
        other[0].lower()
        for path, found in marked.items()
        for other in _LIKELY.finditer(stem_of(path), found.end())
        if other[0] != found[0]
    }
    ids = {found[0].lower() for found in marked.values()}
    return marked if len(before) == 1 and len(ids) > 1 and len(rivals) < 2 else {}


def _split(stem: str, subject: re.Match[str], with_marker: bool) -> tuple[list[str], list[str]]:
    """Split a stem into anchors (slashes and fields that name themselves) and the text between."""
    again = rf"(?P<subject>(?<![^\W\d_]){re.escape(subject[0])}(?!\d))|{_KEYED}|/"
    anchors, texts, end, values = [], [], 0, dict[str, str]()
    for found in re.finditer(again, stem, re.IGNORECASE):
        anchor = "/"
        if found[SUBJECT]:
            anchor = ("" if with_marker else subject[1]) + "{subject}"
        elif found["key"]:
            key = found["key"].rstrip(_SEPARATORS).lower()
            if values.setdefault(key := _KEYS.get(key, key), found["value"]) != found["value"]:
                continue
            anchor = f"{found['key']}{{{key}}}"
        anchors.append(anchor)
        texts.append(stem[end : found.start()])
        end = found.end()
    return anchors, [*texts, stem[end:]]


def _shape(text: str, before: str, after: str) -> str:
    """Return a key that texts share if they can be one field, which takes separators around."""
    inner = text.strip(_SEPARATORS)
    start, _, end = text.partition(inner) if inner else ("", "", "")
    if inner and (start or before == "/") and (end or after == "/"):
        return f"{start}*{end}"
    return text.lower()


def _pattern(group: list[tuple[list[str], list[str]]]) -> str:
    anchors = group[0][0]
    taken, parts = set(re.findall(r"\{(\w+)\}", "".join(anchors))), []
    columns = list(zip(*(texts for _, texts in group), strict=True))
    for values in reversed(columns):  # so that the file's own name gets the best field names
        if len({value.lower() for value in values}) == 1:
            parts.append(values[0])
            continue
        start = _shared_words(values)
        end = _shared_words([value[len(start) :][::-1] for value in values])[::-1]
        numeric = all(value[len(start) : len(value) - len(end)].isdecimal() for value in values)
        names = ["run" if numeric else "task", *(f"part{n}" for n in range(1, len(columns) + 1))]
        taken.add(name := next(name for name in names if name not in taken))
        parts.append(f"{start}{{{name}}}{end}")
    return "".join(map(str.__add__, reversed(parts), [*anchors, ""]))


def _shared_words(values: Sequence[str]) -> str:
    shared = commonprefix([value.rstrip(_SEPARATORS) for value in values])  # noqa: RUF071
    return shared[: max(map(shared.rfind, _SEPARATORS)) + 1]


def _without_special_cases(patterns: list[str]) -> list[str]:
    """Sort longest first, and drop a pattern that only adds text, such as ` copy`, to another."""
    kept: list[str] = []
    for pattern in sorted(set(patterns), key=lambda each: (len(each), each)):
        alike = (other for other in kept if other.count("{") == pattern.count("{"))
        if not any(compiled(other).fullmatch(pattern) for other in alike):
            kept.append(pattern)
    return kept[::-1]


def may_count_sessions(pattern: str) -> bool:
    """Return whether one letter marks the subject, which could mean session or part too."""
    is_letter = re.search(r"(?<![^\W_])[spc][ _-]?\{subject\}", pattern, re.IGNORECASE)
    return bool(is_letter) and "{session}" not in pattern


def unmarked_fields(patterns: Sequence[str]) -> list[str]:
    """Return the fields other than the subject and those that the path names, as `task-` does."""
    fields = (
        found[1]
        for pattern in patterns
        for found in TEMPLATE_FIELD.finditer(pattern)
        if not re.search(f"{_KEYED}$", f"{pattern[: found.start()]}1", re.IGNORECASE)
    )
    return [each for each in dict.fromkeys(fields) if each != SUBJECT]


def with_blanks(paths: Collection[str], numbers_apart: bool = False) -> str:
    """Return a pattern with a numbered field for each word in which the usual paths differ.

    With `numbers_apart`, a word such as `HC01` is two fields.
    """
    kinds = defaultdict(list)
    for path in map(composed, paths):
        kinds[path.count("/"), ending_of(path)].append(stem_of(path).split("/"))
    (_, ending), group = max(kinds.items(), key=lambda kind: len(kind[1]))
    names: dict[tuple[str, ...], str] = {}

    def blank(column: Sequence[str], form: str = "") -> str:
        if len(set(column)) == 1:
            return column[0]
        return f"{{{names.setdefault(tuple(column), f'part{len(names) + 1}')}{form}}}"

    def blanks(column: Sequence[str]) -> str:
        found = [each for word in column if (each := re.fullmatch(r"(\D+)(\d{1,9})", word))]
        letters, digits = ([each[n] for each in found] for n in (1, 2))
        is_pair = len(found) == len(column) and len(set(map(len, digits))) == 1
        if numbers_apart and is_pair and len(set(letters)) > 1:
            return blank(letters) + blank(digits, f":0{len(digits[0])}")
        return blank(column)

    levels = ("".join(map(blanks, _columns(level))) for level in zip(*group, strict=True))
    return "/".join(levels) + ending


def _columns(names: Sequence[str]) -> list[Sequence[str]]:
    """Return words and separators in turn, as far as all names have the same separators."""
    split = [re.split(r"([ _.-]+)", name) for name in names]
    shared = 2 * len(commonprefix([words[1::2] for words in split]))  # noqa: RUF071
    return list(zip(*([*each[:shared], "".join(each[shared:])] for each in split), strict=True))
