"""Events from a trigger channel, read a block at a time."""

from contextlib import suppress

import numpy as np

from brainpro.config.reading import Reading
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.clock import Integers
from brainpro.datasets.readers.source import Source
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError, abbreviate

# Of several trigger channels, these hold the sum of the others.
_COMBINED = ("status", "sti101", "sti 014", "trigger")
# BioSemi keeps the amplifier's own state above these bits.
_STATUS_MASK = 0xFFFF


def with_triggers(source: Source, reading: Reading) -> list[Event]:
    """Return the annotations and triggers. Of a code that is both, only one kind is kept."""
    if source.events_problem and not source.has_event_table:
        raise source.events_problem
    if reading.trigger:  # then the triggers win
        first, second = trigger_events(source, reading), source.events
    else:
        first, second = source.events, []
        with suppress(SetAsideError):  # it holds noise, and nobody asked for it
            second = trigger_events(source, reading)
    taken = {event.untyped for event in first}
    return [*first, *(event for event in second if event.untyped not in taken)]


def trigger_events(source: Source, reading: Reading) -> list[Event]:
    """Return an event wherever the trigger channel changes to a code other than zero."""
    combined = [name for each in _COMBINED for name in source.triggers if name.lower() == each]
    names = combined[:1] or source.triggers
    if source.has_event_table or (len(names) > 1 and source.events):
        return []
    active = {name: events for name in names if (events := _changes(source, name, reading))}
    if len(active) > 1:
        source.notes.append(f"{abbreviate(active)} all hold codes. Choose one with `trigger`.")
    return next(iter(active.values())) if len(active) == 1 else []


def _changes(source: Source, name: str, reading: Reading) -> list[Event]:
    mask = reading.trigger_mask or (_STATUS_MASK if name.lower() == "status" else -1)
    found, count, at, before = [], 0, 0, 0
    for (block,) in source.blocks([name], 0, source.n_times):
        values = np.rint(np.nan_to_num(block, posinf=0, neginf=0)).astype(np.int64) & mask
        changes = np.flatnonzero(np.diff(values, prepend=before))
        found.append(np.stack([at + changes, values[changes]]))
        count, at, before = count + len(changes), at + len(values), values[-1]
        limits.require_events(count // 2)
    starts, codes = _without_filler(source, *np.concatenate(found, axis=1))
    if np.diff(starts, append=source.n_times)[codes == -1].sum() > 0.8 * source.n_times:
        codes[codes == -1] = 0  # at which some programs rest
    lengths = np.diff(starts, append=source.n_times)

    # The lines of a port do not all switch within one sample, on the way up or down.
    previous, following = np.append(0, codes)[:-1], np.append(codes, 0)[1:]
    held = lengths * (codes != 0)
    longer = np.maximum(np.append(0, held)[:-1], np.append(held, 0)[1:])
    between = (codes & ~(previous | following) == 0) & (lengths == 1) & (longer > 2)
    starts, codes = starts[~between], codes[~between]
    lengths = np.diff(starts, append=source.n_times)

    wanted = codes != 0
    if 2 * lengths[wanted].sum() < source.n_times:
        # Pulses, not states: when one of two that overlap ends, the other does not start again.
        previous = np.append(0, codes)[:-1]
        earlier = np.append(0, previous)[:-1]
        wanted &= ~((codes == earlier) & (codes & previous == codes))
    if len(starts) and not starts[0] and wanted[1:].any():
        # A code that is on at the first sample began earlier, unless it lasts as long as the rest.
        wanted[0] &= lengths[0] >= 0.9 * np.median(lengths[1:][wanted[1:]])
    onsets, durations = source.time_of(starts[wanted]), lengths[wanted] / source.sfreq
    return list(map(Event, onsets.tolist(), durations.tolist(), map(str, codes[wanted])))


def _without_filler(source: Source, starts: Integers, codes: Integers) -> tuple[Integers, Integers]:
    """Drop the changes that rows of filler cause within a code that is held."""
    lengths, kept = np.diff(starts, append=source.n_times), np.ones(len(starts), bool)
    signals = [n for n in source.names if n not in source.unusable and n not in source.triggers][:8]
    is_brief = (codes[1:-1] == 0) & (codes[:-2] == codes[2:])
    is_brief &= 2 * lengths[1:-1] <= lengths[:-2] + lengths[2:]
    for at in np.flatnonzero(is_brief) + 1 if signals else []:
        rows = source.read(signals, int(starts[at]), int(starts[at + 1]))
        kept[at : at + 2] = np.nan_to_num(rows).any()
    return starts[kept], codes[kept]
