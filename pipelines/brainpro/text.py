"""Text for terminals and Markdown: escaping, tables, sizes and durations."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from brainpro.errors import abbreviate


def printable(text: str) -> str:
    """Replace control characters, so that a name cannot steer the terminal or start a line."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def once_each(texts: Iterable[tuple[str, str]]) -> list[str]:
    """Group (file, remark) pairs into one line for each remark."""
    names: dict[str, list[str]] = {}
    for name, text in texts:
        names.setdefault(text, []).append(name)
    return [f"{abbreviate(own, most=2)}: {text}" for text, own in names.items()]


def counted(counts: Counter[str], most: int = 12) -> str:
    """Return a short list such as `T1 (15), T2 (14)`, with the commonest first."""
    return abbreviate((f"{text} ({count})" for text, count in counts.most_common()), most=most)


def escaped(text: str) -> str:
    """Escape a user's text for Markdown. An underscore within a word is harmless, and stays."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def escaped_line(text: str) -> str:
    """Escape text that starts a line, where it must not open a heading or a list either."""
    return re.sub(r"^(\d*)([#+=.)-])(?!\d)", r"\1\\\2", escaped(text.strip()))


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]


def plain_table(rows: Sequence[Sequence[str]]) -> str:
    cells = aligned([list(map(printable, row)) for row in rows])
    return "\n".join("  ".join(row).rstrip() for row in cells)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows as a Markdown table, with the first as its header."""
    header, *body = aligned(rows)
    rule = ["-" * len(cell) for cell in header]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def count_of(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def size_in_words(n_bytes: float) -> str:
    power = min(max(len(f"{n_bytes:.0f}") - 1, 0) // 3, 4)
    number = n_bytes / 1000**power
    return (
        f"{number:,.{int(power > 0 and number < 10)}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
    )


def duration_in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.{int(seconds < 10 * length)}f} {unit}"
    return f"{seconds:.0f} s"
