"""What the readers of publishers' files share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainpro.config.paths import ending_of
from brainpro.config.reading import Reading
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Source, parsing
from brainpro.errors import SetAsideError

MAX_ROWS = MAX_COLUMNS = 200


def differs(how: str) -> SetAsideError:
    return SetAsideError("not as published", f"{how}. Compare it with the publisher's release.")


@dataclass(frozen=True)
class Release:
    """One recording of a publisher's release."""

    files: Sequence[Path]
    reading: Reading
    fields: Mapping[str, str]
    open: Callable[[], Source]  # with the general reader of its format

    def number(self, field: str, most: int) -> int:
        value = self.fields.get(field, "")
        if not (value.isdecimal() and 1 <= int(value) <= most):
            raise differs(f"its path gives {field} {value or 'none'}, not 1 to {most}")
        return int(value)

    def companion(self, ending: str) -> Path | None:
        return next((each for each in self.files[1:] if ending_of(each.name) == ending), None)


def cells_of(workbook: Path) -> list[tuple[Any, ...]]:
    """Return the top left of the first sheet, by row."""
    from openpyxl import load_workbook

    with parsing(f"a recording with the workbook {workbook.name}"), workbook.open("rb") as file:
        limits.require_loadable_zip(workbook)
        sheet = load_workbook(file, read_only=True, data_only=True).worksheets[0]
        return list(sheet.iter_rows(1, MAX_ROWS, 1, MAX_COLUMNS, values_only=True))
