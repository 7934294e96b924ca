"""`configs/benchmarks/NAME.yaml`: a labelled task on one dataset, and how it is split."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from brainpro.config.base import (
    AnyCase,
    Name,
    Note,
    OneOrMore,
    Settings,
    merged,
    problems_in,
    suggestion,
)
from brainpro.config.dataset import SUBJECT
from brainpro.config.expected import Counts
from brainpro.config.preprocessing import WindowSelection
from brainpro.config.selection import Text, Where, canonical
from brainpro.config.training import Finetuning

PROTOCOLS = ("sound", "reference")
ROLES = ("train", "validation", "test")
# What a split may ask of a window, beside the fields of its recording.
WINDOW_FIELDS = ("part", "event_number")


def _known_protocol(name: str) -> str:
    if name not in PROTOCOLS:
        raise ValueError(f"unknown protocol {name!r}. {suggestion(name, PROTOCOLS)}")
    return name


def _as_conditions(members: Any) -> Any:
    """Read bare values as subjects."""
    listed = members if isinstance(members, list) else [members]
    return members if any(isinstance(each, dict) for each in listed) else {SUBJECT: members}


def _as_pairs(names: Any) -> Any:
    """Read two bare names as one pair."""
    is_bare = isinstance(names, list) and names and not any(isinstance(e, list) for e in names)
    return [names] if is_bare else names


Pair = Annotated[list[Text], Field(min_length=2, max_length=2)]
Metric = AnyCase[Literal["balanced_accuracy", "kappa", "f1_weighted", "auroc", "auc_pr"]]
ProtocolName = Annotated[AnyCase[str], AfterValidator(_known_protocol)]
Members = Annotated[OneOrMore[Where], Field(min_length=1), BeforeValidator(_as_conditions)]


class Split(Settings):
    """Cross-validation over subjects, or who and what is in each of three splits."""

    folds: Annotated[int, Field(ge=3)] | None = None
    stratify: bool = True
    train: Members | None = None
    validation: Members | None = None
    test: Members | None = None
    validation_share: Annotated[float, Field(gt=0, le=0.5)] | None = None
    validation_seed: NonNegativeInt = 0
    within_subject: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.validation and self.validation_share:
            raise ValueError("give either validation or validation_share")
        given = [self.train, self.validation or self.validation_share, self.test]
        if given.count(None) != (3 if self.folds else 0):
            raise ValueError("give either folds, or all of train, validation and test")
        if not (self.stratify or self.folds):
            raise ValueError("stratify: only folds are stratified. Remove the line")
        if self.within_subject and self.is_by_subject:
            raise ValueError("within_subject: this split keeps people apart. Remove the line")
        return self

    def members(self, role: str) -> list[Where]:
        return getattr(self, role) or []

    def subjects(self, role: str) -> list[str]:
        return [each for where in self.members(role) for each in where.get(SUBJECT, [])]

    @property
    def is_by_subject(self) -> bool:
        conditions = (where for role in ROLES for where in self.members(role))
        return not self.validation_share and all(each.keys() == {SUBJECT} for each in conditions)

    def field_conditions(self) -> list[Where]:
        return [
            {field: values for field, values in where.items() if field not in WINDOW_FIELDS}
            for role in ROLES
            for where in self.members(role)
        ]


class Protocol(Split):
    changes: dict[AnyCase[str], Any] = Field(default={})  # to how the benchmark is cut
    expect: Counts | None = None
    quoted: dict[Text, dict[Metric, Annotated[float, Field(ge=-1, le=1)]]] = Field(default={})
    caveat: Note = ""


class Benchmark(WindowSelection):
    description: Note = ""
    caveat: Note = ""
    dataset: Name
    classes: Annotated[dict[Text, Where], Field(min_length=2)]
    positive: Text | None = None
    mirrored: Annotated[list[Pair], BeforeValidator(_as_pairs)] = Field(default=[])
    protocols: dict[ProtocolName, Protocol] = Field(
        default={"sound": Protocol(folds=5)}, min_length=1
    )
    keep_out_of_corpus: bool = False
    finetuning: Finetuning = Finetuning()
    recipes: dict[Name, Finetuning] = Field(default={})  # what applies only under each
    shuffle_labels: bool = False

    @model_validator(mode="after")
    def _positive_second(self) -> Self:
        """Put the positive class second, where scores, models and stored results expect it."""
        if self.positive is None:
            return self
        if (count := len(self.classes)) != 2:
            raise ValueError(f"positive: it is one of two classes, and there are {count}")
        name = self._class_named(self.positive, "positive")
        self.classes[name] = self.classes.pop(name)
        return self

    @model_validator(mode="after")
    def _mirrored_once(self) -> Self:
        names = [self._class_named(each, "mirrored") for pair in self.mirrored for each in pair]
        if len(set(names)) < len(names):
            raise ValueError("mirrored: a class has one mirror image, so name each at most once")
        return self

    def _class_named(self, given: str, key: str) -> str:
        alike = [name for name in self.classes if canonical(name) == canonical(given)]
        if not alike:
            raise ValueError(f"{key}: {given} is not a class. {suggestion(given, self.classes)}")
        return given if given in alike else alike[0]

    @property
    def mirror_targets(self) -> list[int]:
        """The class that each becomes in a mirror, by number. Empty if nothing is mirrored."""
        if not (self.mirrored and self.finetuning.mirror):
            return []
        names, targets = list(self.classes), list(range(len(self.classes)))
        for pair in self.mirrored:
            one, other = (names.index(self._class_named(each, "mirrored")) for each in pair)
            targets[one], targets[other] = other, one
        return targets

    @model_validator(mode="after")
    def _usable_protocols(self) -> Self:
        changeable = WindowSelection.model_fields.keys() - {"classes"}
        for name, protocol in self.protocols.items():
            if protocol.quoted and name != "reference":
                raise ValueError(f"protocols.{name}.quoted: only reference is the paper's task")
            key = f"protocols.{name}.changes"
            for setting in sorted(protocol.changes.keys() - changeable):
                raise ValueError(f"{key}: {setting} is not one. {suggestion(setting, changeable)}")
            try:
                keeps_copies = self.under(name).keep_copies
            except ValidationError as error:
                raise ValueError(f"{key}: {'; '.join(problems_in(error))}") from None
            if keeps_copies and name == "sound":
                raise ValueError("keep_copies: a sound protocol has none. Set it under reference")
        return self

    def under(self, protocol: str) -> Self:
        """Return the benchmark with this protocol's changes made."""
        if not (changes := self.protocols[protocol].changes):
            return self
        values = merged(self.model_dump(exclude={"protocols"}), changes)
        unchanged = self.protocols[protocol].model_copy(update={"changes": {}})
        return self.model_validate(values | {"protocols": {protocol: unchanged}})

    def kept_out(self) -> list[Where]:
        """Return the people whom pretraining on the same dataset must leave out."""
        tested = (each.subjects("test") for each in self.protocols.values())
        return [{SUBJECT: each} for each in tested if each and self.keep_out_of_corpus]

    def narrowed_to(self, subset: Where) -> Self:
        """Return a part of the benchmark, without the counts and scores that hold for the whole."""
        if not subset:
            return self
        note = "; ".join(f"{field} {', '.join(values)}" for field, values in subset.items())
        protocols = {}
        for name, each in self.protocols.items():
            changes = each.changes and each.changes | {"only": self.under(name).only | subset}
            unknown: dict[str, Any] = {"expect": None, "quoted": {}}
            protocols[name] = each.model_copy(update={"changes": changes, **unknown})
        update = {
            "only": self.only | subset,
            "caveat": f"Only a part of the benchmark: {note}. {self.caveat}".strip(),
            "protocols": protocols,
        }
        return self.model_copy(update=update)
