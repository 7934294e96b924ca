"""The classes that `brainpro train` finds in a folder, and who has them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from brainpro.cli.survey import Findings
from brainpro.config.base import suggestion
from brainpro.config.benchmark import ROLES
from brainpro.config.preprocessing import EVENT
from brainpro.config.selection import canonical, is_among
from brainpro.datasets.advice import as_options
from brainpro.datasets.recordings import Event, Recording
from brainpro.datasets.words import likely_meant, likeness_to_control
from brainpro.errors import BrainProError, abbreviate
from brainpro.text import count_of, counted, plain_table, printable

LABEL_FIELDS = ("label", "class", "condition", "task", "group")
MOST_CLASSES = 20
MOST_EXAMPLES = 6


@dataclass(frozen=True)
class Classes:
    field: str
    recordings: dict[str, list[Recording]]  # the usable ones of each class

    @property
    def people(self) -> dict[str, set[str]]:
        """The classes that each person has."""
        people = defaultdict(set)
        for name, own in self.recordings.items():
            for each in own:
                people[each.subject or ""].add(name)
        return people

    @property
    def used(self) -> dict[str, Recording]:
        """The recordings that have a class, by name."""
        return {each.name: each for own in self.recordings.values() for each in own}

    def having(self, name: str) -> list[str]:
        return sorted({each.subject or "" for each in self.recordings[name]})

    def may_hold(self, recording: Recording) -> bool:
        value = recording.fields.get(self.field)
        return value is None or is_among(value, list(self.recordings))

    def positive(self, given: str | None) -> tuple[str | None, str]:
        """Choose the positive one of two classes, and return it with a line that says why."""
        names = list(self.recordings)
        if len(names) != 2:
            if not given:
                return None, ""
            raise BrainProError(
                f"--positive is one of two classes, and these are {abbreviate(names)}."
            )
        if given:
            name = _spelled(given, names, "--positive")
            return name, f"The positive class is {name}."
        likeness = {a: likeness_to_control(a, b) for a, b in (names, names[::-1])}
        names.sort(key=lambda each: -likeness[each])
        is_plain = likeness[names[0]] > likeness[names[1]]
        why = f"{names[0]} sounds like a control" if is_plain else "it comes second"
        other = as_options({"positive": names[0]})
        return names[1], f"The positive class is {names[1]}, since {why}. {other} changes that."

    def pairs(self, given: Sequence[str]) -> list[list[str]]:
        """Return the classes of `--mirrored`, two by two."""
        names = [_spelled(each, list(self.recordings), "--mirrored") for each in given]
        if len(names) % 2 or len(set(names)) < len(names):
            raise BrainProError("--mirrored: give pairs of different classes, as in left,right.")
        return [names[first : first + 2] for first in range(0, len(names), 2)]

    def require_enough_people(self) -> None:
        """Require three people in each class, for training, validation and test."""
        if len(self.people) < len(ROLES):
            names = printable(abbreviate(sorted(self.people)))
            raise BrainProError(
                "Training, validation and test need three people, and the usable recordings are "
                f"of {len(self.people)}: {names}. For fewer, use BrainProClassifier from Python."
            )
        common = [name for name in self.recordings if len(self.having(name)) >= len(ROLES)]
        lines = [self._too_rare(name, common) for name in self.recordings if name not in common]
        if not lines:
            return
        lines.append("A class needs three people, for training, validation and test.")
        if len(common) > 1:
            option = "events" if self.field == EVENT else "classes"
            lines[-1] += f" To go on without these, give {as_options({option: ','.join(common)})}."
        raise BrainProError("\n".join(map(printable, lines)))

    def _too_rare(self, name: str, common: Collection[str]) -> str:
        files = abbreviate((each.name for each in self.recordings[name]), most=3)
        if not files:
            return f"No usable recording has the {self.field} {name}."
        people = count_of(len(self.having(name)), "person", "people")
        text = f"The {self.field} {name} is found in only {people}: {files}."
        if meant := likely_meant(name, common):
            text += f" It looks like a mistyped {meant}, which {len(self.having(meant))} have."
        return text

    def lines(self) -> list[str]:
        """Describe the classes, with paths of different people and classes as examples."""
        counts = [("Class", "People", "Recordings")]
        for name, own in self.recordings.items():
            counts.append((name, str(len(self.having(name))), str(len(own))))
        examples: dict[str, Recording] = {}
        for end in (0, -1):
            examples |= {own[end].name: own[end] for own in self.recordings.values()}
        rows = [("For example", "Person", "Class")]
        for path, each in sorted(list(examples.items())[:MOST_EXAMPLES]):
            names = (name for name, own in self.recordings.items() if each in own)
            rows.append((path, each.subject or "", abbreviate(names, most=4)))
        people = f"{len(self.people)} people: {abbreviate(sorted(self.people))}"
        return [people, "", *plain_table(counts).splitlines(), "", *plain_table(rows).splitlines()]


def by_events(found: Findings, usable: Sequence[Recording], events: Sequence[str]) -> Classes:
    """Take the classes from events. A recording that was not opened is assumed to have them all."""

    def has(texts: Collection[str], event: str) -> bool:
        return any(is_among(own, [Event(0, 0, event).untyped]) for own in texts)

    def may_have(recording: Recording, event: str) -> bool:
        return recording.name not in found.events_of or has(found.events_of[recording.name], event)

    recordings = {event: [each for each in usable if may_have(each, event)] for event in events}
    if absent := [event for event, own in recordings.items() if not own]:
        known = counted(found.events, most=20) or "none"
        text = f"--events: no file has {abbreviate(absent)}. They have: {known}."
        raise BrainProError(printable(text))
    return Classes(EVENT, recordings)


def by_field(
    found: Findings,
    usable: Sequence[Recording],
    fields: Collection[str],
    label: str | None,
    chosen: Sequence[str],
) -> Classes:
    """Take the classes from a field. One with no usable file is kept, so that its loss is seen."""
    values = {field: _values(found.recordings, field) for field in fields}
    field = _label_field(found, values, label, chosen)
    names = [_spelled(each, values[field], "--classes") for each in chosen] or values[field]
    recordings = {
        name: [each for each in usable if canonical(each.fields.get(field, "")) == canonical(name)]
        for name in names
    }
    return Classes(field, recordings)


def _spelled(given: str, names: Sequence[str], option: str) -> str:
    for name in names:
        if canonical(name) == canonical(given):
            return name
    raise BrainProError(printable(f"{option}: {given} is not a class. {suggestion(given, names)}"))


def _values(recordings: Sequence[Recording], field: str) -> list[str]:
    """Return the values of a field, each in its commonest spelling."""
    counts = Counter(filter(None, (each.fields.get(field) for each in recordings)))
    return sorted({canonical(each): each for each, _ in reversed(counts.most_common())}.values())


def _label_field(
    found: Findings, values: Mapping[str, list[str]], given: str | None, chosen: Sequence[str]
) -> str:
    if given and given not in values:
        raise BrainProError(
            f"--label {given}: the files have no such field. {suggestion(given, values)}"
        )
    asked = [field for field in ([given] if given else LABEL_FIELDS) if field in values]
    if chosen:
        usable = [f for f in asked if any(is_among(each, chosen) for each in values[f])]
    else:
        usable = [f for f in asked if 2 <= len(values[f]) <= MOST_CLASSES]
    if len(usable) == 1:
        return usable[0]
    lines = [f"Say where the classes are, of which there must be 2 to {MOST_CLASSES}."]
    lines += [f"  --label {field}  {abbreviate(values[field], most=6)}" for field in sorted(values)]
    if found.events:
        lines.append(f"  --events A,B  from: {counted(found.events, most=20)}")
    lines.append("  --table FILE  with the columns file and label")
    raise BrainProError("\n".join(map(printable, lines)))
