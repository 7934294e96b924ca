"""`configs/datasets/NAME.yaml`: where recordings come from and what their paths say."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from brainpro.config.base import AnyCase, Name, Note, OneOrMore, Settings, suggestion
from brainpro.config.download import Download
from brainpro.config.expected import Contents
from brainpro.config.paths import (
    ALL_FORMATS,
    ANY_FORMAT,
    PLACEHOLDER,
    compiled,
    composed,
    ending_of,
    filled,
    fits,
    template_fields,
)
from brainpro.config.reading import Mains, Override, Reading
from brainpro.config.selection import Text, Where, holds

BIDS = "bids"
SUBJECT = "subject"
UNKNOWN_SUBJECT = "unknown"
WHOLE_DATASET = "dataset"
BIDS_FIELDS = {"sub": SUBJECT, "ses": "session", "task": "task", "acq": "acquisition", "run": "run"}
_SIMPLE_ID = re.compile(r"((s|sub|subj|subject|p|participant)[ _-])?[^\W_]+", re.IGNORECASE)


def is_simple_id(subject: str) -> bool:
    """Return whether an id has only one part. One in several parts may hide a session."""
    return bool(_SIMPLE_ID.fullmatch(subject))


def full_id(fields: Mapping[str, str], per: Iterable[str]) -> str:
    """Return an id such as `HC 01`, where ids start anew for each value of the fields `per`."""
    return " ".join([*(fields[each] for each in per if fields.get(each)), fields[SUBJECT]])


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


class Table(Settings):
    file: str
    columns: dict[AnyCase[str], Text] = Field(default={})  # our name for it, and its heading


class Dataset(Reading):
    description: Note = ""
    citation: Note = ""
    licence: Note = ""
    access: AnyCase[Literal["account", "agreement"]] | None = None
    apply: Note = ""
    gigabytes: PositiveFloat | None = None
    hours: PositiveFloat | None = None
    expect: Contents | None = None
    download: Download | None = None
    folder: Text | None = None
    simulate: Simulation | None = None
    files: Annotated[OneOrMore[str], Field(min_length=1)]
    subject: str | None = None
    companions: OneOrMore[str] = Field(default=[])
    alternative_layouts: bool = False
    one_file_per: OneOrMore[AnyCase[str]] = Field(default=[])
    table: Table | None = None
    events: Table | None = None
    ids_per: OneOrMore[AnyCase[str]] = Field(default=[])
    compound_ids: bool = False
    subjects_unknown: bool = False
    exclude: OneOrMore[str] = Field(default=[])
    process: Name
    process_rules: list[ProcessRule] = Field(default=[])
    mains: Mains
    overrides: OneOrMore[Override] = Field(default=[])
    max_loss: Annotated[float, Field(ge=0, le=1)] = 0.25

    @field_validator("table", "events", mode="before")
    @classmethod
    def _file_alone(cls, table: Any) -> Any:
        return {"file": table} if isinstance(table, str) else table

    @field_validator("ids_per")
    @classmethod
    def _several_fields(cls, given: list[str]) -> list[str]:
        fields = [field.strip() for each in given for field in each.split(",")]
        if SUBJECT in fields or (WHOLE_DATASET in fields and len(fields) > 1):
            raise ValueError(f"give fields such as group, or else {WHOLE_DATASET} alone")
        return fields

    @field_validator("files")
    @classmethod
    def _usable_patterns(cls, files: list[str]) -> list[str]:
        if [pattern.lower() for pattern in files] == [BIDS]:
            return [BIDS]
        endings = [*ALL_FORMATS, ANY_FORMAT]
        for pattern in files:
            if "{event}" in pattern.lower():
                raise ValueError("{event} is kept for annotations; give the field another name")
            if ending_of(pattern) not in endings:
                raise ValueError(f"give {BIDS}, or a pattern that ends in {', '.join(endings)}")
            if re.search(r"[}*][{*]", re.sub(r"\*\*/|\{\w+:0\d\}", "/", pattern)):
                raise ValueError("put text between two fields, or it is unclear where one ends")
        return [PLACEHOLDER.sub(lambda found: found[0].lower(), pattern) for pattern in files]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sources = [each for each in (self.download, self.folder, self.simulate) if each is not None]
        if len(sources) > 1 or not (sources or self.access):
            raise ValueError("give exactly one of download, folder and simulate")
        if self.access and not self.apply:
            raise ValueError("access: say under `apply` where to apply")
        self._require_fields()
        named = [SUBJECT in compiled(each).groupindex for each in self.files]
        named = [each or self.is_bids or bool(self.subject) for each in named]
        if self.subjects_unknown and any(named):
            raise ValueError("subjects_unknown: remove this line, as `files` names the subject")
        if not (all(named) or self.subjects_unknown or (self.table and not any(named))):
            raise ValueError(
                "files: each pattern needs {subject}, so that one person's recordings stay in one "
                "split. Or give a `table` with the columns file and subject"
            )
        return self

    def _require_fields(self) -> None:
        each = self.expect.each if self.expect else {}
        known = self.file_fields
        asked = {
            "subject": template_fields(self.subject or ""),
            "companions": {field for one in self.companions for field in template_fields(one)},
            "one_file_per": set(self.one_file_per),
            "overrides.where": {field for one in self.overrides for field in one.where},
            "expect.each": set(each),
        }
        for key, fields in asked.items():
            for field in sorted(fields - known):
                raise ValueError(f"{key}: `files` has no {{{field}}}. {suggestion(field, known)}")
        for name in self.download.names if self.download else []:
            for field in sorted(template_fields(name) - each.keys()):
                raise ValueError(f"download.names: list the values of {field} under expect.each")

    @property
    def is_bids(self) -> bool:
        return self.files == [BIDS]

    @property
    def id_fields(self) -> list[str]:
        """The fields that tell two people with one id apart."""
        return [each for each in self.ids_per if each != WHOLE_DATASET]

    @property
    def path_fields(self) -> set[str]:
        own = {field for pattern in self.files for field in compiled(pattern).groupindex}
        return own | {SUBJECT} if self.subject else own

    @property
    def file_fields(self) -> set[str]:
        """The fields that a file's name gives, by pattern or by BIDS."""
        return set(BIDS_FIELDS.values()) if self.is_bids else self.path_fields

    def folder_from(self, project: Path) -> Path:
        return project / Path(self.folder or "").expanduser()

    def fields_of(self, path: str) -> dict[str, str] | None:
        """Read the fields of a path within the dataset, by the first pattern that it fits."""
        for pattern in self.files:
            if found := compiled(pattern).fullmatch(composed(path)):
                fields = dict.fromkeys(sorted(self.path_fields), "") | found.groupdict()
                return fields | {SUBJECT: filled(self.subject, fields)} if self.subject else fields
        return None

    def reading_of(self, path: str, fields: Mapping[str, str]) -> Reading:
        settings = self.model_dump(include=set(Reading.model_fields))
        for override in self.overrides:
            if override.applies(path, fields):
                settings |= override.model_dump(exclude={"paths", "where"}, exclude_unset=True)
        return Reading(**settings)

    def excludes(self, path: str) -> bool:
        return any(fits(path, pattern) for pattern in self.exclude)

    def process_of(self, fields: Mapping[str, str]) -> str:
        ruled = (rule.process for rule in self.process_rules if holds(rule.where, fields))
        return next(ruled, self.process)

    @property
    def processes(self) -> set[str]:
        return {self.process, *(rule.process for rule in self.process_rules)}
