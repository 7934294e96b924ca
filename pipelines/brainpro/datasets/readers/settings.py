"""What a dataset's settings, and a headset's preset, add to what a file says."""

import math

from brainpro.config.reading import Reading, microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers.headsets import apply_flags, unnamed
from brainpro.datasets.readers.source import TIMEKEEPERS, Source, needs, not_eeg
from brainpro.errors import abbreviate


def apply_settings(source: Source, reading: Reading) -> None:
    if reading.sfreq and not math.isclose(reading.sfreq, source.sfreq, rel_tol=0.01):
        raise needs(f"its header gives {source.sfreq:g} Hz. Keep `sfreq` to the arrays")
    source.given_names = _headset_names(source, reading) | _given_names(source, reading)
    if source.worn:
        apply_flags(source, source.worn)
    if reading.trigger:
        labels = {canonical(name): name for name in source.names}
        labels |= {canonical(new): name for name, new in source.given_names.items() if new}
        if not (trigger := labels.get(canonical(reading.trigger))):
            last = abbreviate(source.names[-5:])
            raise needs(f"it has no channel {reading.trigger}; its last are {last}. Set `trigger`")
        source.triggers, source.unusable[trigger] = [trigger], not_eeg("stim")
    _apply_units(source, reading)


def _headset_names(source: Source, reading: Reading) -> dict[str, str | None]:
    """Return the headset's electrode names. Its defaults count only if the user named it."""
    if not (worn := source.worn):
        return {}
    if all(worn.electrodes.values()):
        return {name: own for name, own in worn.electrodes.items() if own != name}
    if reading.headset and worn.headset.default_names:
        return dict(zip(worn.electrodes, worn.headset.default_names, strict=True))
    if not (reading.channels or reading.cap):
        raise unnamed(worn)
    return {}


def _given_names(source: Source, reading: Reading) -> dict[str, str | None]:
    given = reading.channels or {}
    if isinstance(given, dict):
        given = {canonical(name): new for name, new in given.items()}
        return {n: given[canonical(n)] for n in source.names if canonical(n) in given}
    signals = [name for name in source.names if name not in source.triggers]
    measured = [name for name in signals if source.unusable.get(name) not in TIMEKEEPERS]
    electrodes = [name for name in measured if name not in source.auxiliary]
    for named in (source.names, signals, measured, electrodes):
        if len(named) == len(given):
            return dict(zip(named, given, strict=True))
    raise needs(f"it has {len(electrodes)} channels, not {len(given)}. Correct `channels`")


def _apply_units(source: Source, reading: Reading) -> None:
    if reading.unit:
        source.note_units(dict.fromkeys(source.names, reading.unit), "the setting `unit`")
    auxiliary = set(source.auxiliary)
    for name in source.names:
        is_electrode = name not in auxiliary or source.given_names.get(name)
        unit = reading.unit or (source.worn.headset.unit if source.worn and is_electrode else "")
        factor = source.microvolts.get(name) or microvolts_in(unit)
        if factor and name not in source.triggers:
            source.microvolts[name] = factor * (reading.scale or 1)
