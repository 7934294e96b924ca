"""`configs/datasets/NAME.yaml`: where recordings come from and what their paths say."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from brainpro.config.base import AnyCase, Name, Note, OneOrMore, Settings
from brainpro.config.selection import Where, holds

SUFFIXES = (".edf", ".bdf", ".vhdr")
_PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}|\*", re.IGNORECASE)


def fits(path: str, pattern: str) -> bool:
    return path == pattern or fnmatchcase(path.lower(), pattern.lower())


class Download(Settings):
    url: Annotated[str, Field(pattern=r"^https?://[^/]+")]
    checksums: str  # a `sha256sum` listing in configs/checksums, which also lists the files


class Simulation(Settings):
    subjects: PositiveInt
    tasks: OneOrMore[AnyCase[Literal["imagery", "emotion", "rest"]]]
    trials: PositiveInt = 40
    cap: str
    electrodes: list[str] | None = None
    sfreq: Annotated[int, Field(ge=100)]
    format: AnyCase[Literal["edf", "brainvision"]] = "edf"
    seed: Annotated[int, Field(ge=0)] = 0


class ProcessRule(Settings):
    where: Where
    process: Name


class Dataset(Settings):
    description: Note = ""
    citation: Note = ""
    licence: Note = ""
    download: Download | None = None
    folder: str | None = None
    simulate: Simulation | None = None
    files: str
    compound_ids: bool = False
    exclude: OneOrMore[str] = Field(default=[])
    process: Name
    process_rules: list[ProcessRule] = Field(default=[])
    mains: Literal[50, 60] | None
    cap: str | None = None
    unit: AnyCase[Literal["uv", "µv", "mv", "v"]] | None = None

    @field_validator("unit", mode="before")
    @classmethod
    def _either_mu(cls, unit: object) -> object:
        return unit.replace("\N{GREEK SMALL LETTER MU}", "µ") if isinstance(unit, str) else unit

    @field_validator("mains", mode="before")
    @classmethod
    def _known_mains(cls, mains: object) -> object:
        if mains not in (50, 60, None):
            raise ValueError(f"give 50, 60 or null, without quotes or a unit, not {mains!r}")
        return mains

    @field_validator("files")
    @classmethod
    def _usable_pattern(cls, files: str) -> str:
        files = _PLACEHOLDER.sub(lambda found: found[0].lower(), files)
        if "{subject}" not in files:
            raise ValueError(
                "the pattern needs {subject}, so that one person's recordings stay in one split"
            )
        if "{event}" in files:
            raise ValueError("{event} is kept for annotations; give the field another name")
        if not files.lower().endswith(SUFFIXES):
            raise ValueError(f"the pattern must end in one of {', '.join(SUFFIXES)}")
        if re.search(r"[}*][{*]", files):
            raise ValueError("put some text between two fields, or it is unclear where one ends")
        return files

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.download, self.folder, self.simulate].count(None) != 2:
            raise ValueError("give exactly one of download, folder and simulate")
        for rule in self.process_rules:
            self.require_fields(rule.where)
        return self

    def require_fields(self, where: Where) -> None:
        known = self._pattern().groupindex
        for field in where:
            if field not in known:
                raise ValueError(f"the path pattern {self.files} has no field {{{field}}}")

    def _pattern(self) -> re.Pattern[str]:
        regex, end, seen = "", 0, set()
        for found in _PLACEHOLDER.finditer(self.files):
            regex += re.escape(self.files[end : found.start()])
            field, end = found[1], found.end()
            if field is None:
                regex += "[^/]*"
            else:
                regex += f"(?P={field})" if field in seen else f"(?P<{field}>[^/]+?)"
                seen.add(field)
        return re.compile(regex + re.escape(self.files[end:]), re.IGNORECASE)

    def fields_of(self, path: str) -> dict[str, str] | None:
        """What a path, relative to the dataset's root, says. None if it does not fit `files`."""
        found = self._pattern().fullmatch(path)
        return found.groupdict() if found else None

    def excludes(self, path: str) -> bool:
        return any(fits(path, pattern) for pattern in self.exclude)

    def process_of(self, fields: Mapping[str, str]) -> str:
        ruled = (rule.process for rule in self.process_rules if holds(rule.where, fields))
        return next(ruled, self.process)

    @property
    def processes(self) -> set[str]:
        return {self.process, *(rule.process for rule in self.process_rules)}
