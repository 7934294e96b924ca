"""A first look at a recording, from excerpts: its electrodes, and whether its unit can be right."""

import json
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from brainpro.config.reading import Reading
from brainpro.datasets.readers import Source
from brainpro.errors import SetAsideError, abbreviate
from brainpro.preprocess.caps import likely_cap
from brainpro.preprocess.filler import filler_in, may_hold_filler
from brainpro.preprocess.montage import Channel, Claim, award, claims_of
from brainpro.preprocess.names import plain_labels
from brainpro.preprocess.quality import MIN_RANGE_MICROVOLTS

EXCERPTS = 24  # of a second each, spread over the recording
BAND_HZ, HIGHEST_HZ = (1, 45), 70
# The median RMS of scalp EEG, with room to spare. A unit is wrong by a factor of 1,000 or more.
USUAL_MICROVOLTS, PLAUSIBLE_MICROVOLTS = 15, (0.3, 1000)
# An electrode this many times larger or smaller than the others is broken, or in another unit.
MAX_SIZE_RATIO = 200
# So is one that is this many times larger, if no EEG is as large for most of the time.
LOOSE_RATIO, LOOSE_MICROVOLTS = 20, 300
SHARES_AT_LIMITS = (0.25, 0.01)  # of the time, for a saturated electrode and for a railing one
MIN_HUM_RATIO = 4  # of the power at the mains frequency to that around it


@dataclass(frozen=True)
class Screening:
    channels: list[Channel]
    microvolts: float | None = None  # the typical amplitude
    hum: int | None = None  # the mains frequency, if it shows
    problem: SetAsideError | None = None


@dataclass(frozen=True)
class _Measures:
    """For each electrode: medians over the excerpts in which it has a signal."""

    has_signal: NDArray[np.bool_]
    is_saturated: NDArray[np.bool_]
    meets_limits: NDArray[np.bool_]  # at times
    in_band: NDArray[np.float64]
    in_all: NDArray[np.float64]  # with drift and hum, but not the offset
    hum: int | None


def screen(source: Source, reading: Reading) -> Screening:
    try:
        claims = claims_of(source.names, source.positions, reading.cap, source.given_names)
    except SetAsideError as problem:
        unmapped = [Channel(name, None, problem.reason) for name in source.names]
        return Screening(unmapped, problem=problem)
    claims |= {name: "not EEG" for name in source.auxiliary if isinstance(claims[name], str)}
    claims |= source.unusable
    names = [name for name, claim in claims.items() if isinstance(claim, Claim)]
    if not names:
        return Screening(award(claims), problem=_no_electrodes(source, claims))
    if odd := [source.problems[name] for name in names if name in source.problems]:
        return Screening(award(claims), problem=odd[0])
    unitless = [name for name in names if name not in source.microvolts]
    if 2 * len(unitless) <= len(names):
        claims |= dict.fromkeys(unitless, "it has no unit; set `unit`")
        names, unitless = [name for name in names if name not in unitless], []
    names = unitless or names

    found = _measure(source, names)
    if not found.has_signal.any():
        why = "every electrode is flat or not a number. List the file under `exclude`."
        return Screening(award(claims), problem=SetAsideError("no signal", why))
    judged = _telling(found)
    size, whole = (float(np.median(each[judged])) for each in (found.in_band, found.in_all))
    is_tiny = size < PLAUSIBLE_MICROVOLTS[0] and whole < 10 * PLAUSIBLE_MICROVOLTS[0]
    if not unitless and size > PLAUSIBLE_MICROVOLTS[1] and found.meets_limits[judged].all():
        return Screening(award(claims), problem=_all_saturated())
    if unitless or size > PLAUSIBLE_MICROVOLTS[1] or is_tiny:
        return Screening(award(claims), None, found.hum, _wrong_unit(size, bool(unitless), reading))
    if reading.plausible_uv and not min(reading.plausible_uv) <= size <= max(reading.plausible_uv):
        return Screening(award(claims), None, found.hum, _unlike_its_dataset(size, reading))
    for row, name in enumerate(names):
        if reason := _fault(found, row, size):
            claims[name] = reason
    channels = award(claims)
    if not any(channel.site for channel in channels):
        return Screening(channels, problem=_all_saturated())
    return Screening(channels, size, found.hum)


def _telling(found: _Measures) -> NDArray[np.bool_]:
    """Return the electrodes by whose amplitude the unit is judged."""
    live = found.has_signal
    # An input with nothing plugged in swings between its amplifier's limits, in any unit.
    railed = found.meets_limits & (found.in_band > LOOSE_MICROVOLTS)
    live = live & ~railed if (live & ~railed).any() else live
    usual = live & (found.in_band > PLAUSIBLE_MICROVOLTS[0]) & (found.in_band < LOOSE_MICROVOLTS)
    # If half are as they should be, it is the others that are wrong. Fewer will do if the others
    # are too large, as those of a board with unused inputs are.
    has_loose = 2 * (live & (found.in_band > PLAUSIBLE_MICROVOLTS[1])).sum() > live.sum()
    is_enough = 2 * usual.sum() == live.sum() or (has_loose and 8 * usual.sum() >= live.sum())
    return usual if is_enough else live


def _all_saturated() -> SetAsideError:
    why = "every electrode is saturated. List the file under `exclude`."
    return SetAsideError("no signal", why)


def _fault(found: _Measures, row: int, size: float) -> str | None:
    own = found.in_band[row]
    if not found.has_signal[row]:
        return "flat or not a number"
    if found.is_saturated[row]:
        return "saturated"
    too_large = own > size * MAX_SIZE_RATIO or own > max(size * LOOSE_RATIO, LOOSE_MICROVOLTS)
    if too_large or found.in_all[row] < size / MAX_SIZE_RATIO:
        return f"its amplitude is {own:.3g} µV, and the others' {size:.3g}"
    return None


def _measure(source: Source, names: list[str]) -> _Measures:
    length = min(round(source.sfreq), source.n_times)
    count = min(EXCERPTS, source.n_times // length)
    starts = np.linspace(0, source.n_times - length, count).astype(int).tolist()
    if count < EXCERPTS or source.n_times <= source.block_samples:  # then one read is quicker
        whole = source.read(names, 0, source.n_times)
        excerpts = np.stack([whole[:, start : start + length] for start in starts], axis=1)
    else:
        excerpts = np.stack([source.read(names, start, start + length) for start in starts], axis=1)
    _level_losses(excerpts, source.sfreq)
    lows, highs = excerpts.min(2), excerpts.max(2)
    valid = lows < highs
    # Where most electrodes fail together, the time is at fault.
    fair = 2 * valid.sum(0) >= max(valid.sum(0).max(), 1)
    has_signal = 2 * valid[:, fair].sum(1) > fair.sum()

    lowest = lows.min(1, where=valid, initial=np.inf)[:, None, None]
    highest = highs.max(1, where=valid, initial=-np.inf)[:, None, None]
    later = excerpts[..., 1:]
    held = (later == excerpts[..., :-1]) & ((later == lowest) | (later == highest))
    at_limits = (held.sum(2) * valid).sum(1) / np.maximum(length * valid.sum(1), 1)
    at_limits *= (highest - lowest).ravel() >= MIN_RANGE_MICROVOLTS
    is_saturated, meets_limits = (at_limits > share for share in SHARES_AT_LIMITS)

    # Each to a range of 1, so that no unit, however wrong, overflows float32.
    ranges = np.where(valid, highs - lows, 1)
    excerpts = (excerpts - excerpts.mean(2, keepdims=True)) / ranges[..., None]
    in_all = excerpts.std(2) * ranges
    ramp = np.linspace(-1, 1, length, dtype=np.float32)
    excerpts -= (excerpts @ ramp / max(ramp @ ramp, 1))[..., None] * ramp
    taper = np.hanning(length + 2)[1:-1].astype(np.float32)
    hz = fft.rfftfreq(length, 1 / source.sfreq)
    hz = hz[hz < HIGHEST_HZ]
    spectra = np.abs(fft.rfft(excerpts * taper)[..., : len(hz)]).astype(float) * ranges[..., None]
    power = 2 * spectra**2 / (length * taper @ taper)
    in_band = np.sqrt(power[..., (hz > BAND_HZ[0] - 0.01) & (hz <= BAND_HZ[1])].sum(2))

    def typical(sizes: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.ma.median(np.ma.array(sizes, mask=~valid), axis=1).filled(0)

    hum = _hum(hz, np.median(power[valid], axis=0)) if valid.any() else None
    return _Measures(has_signal, is_saturated, meets_limits, typical(in_band), typical(in_all), hum)


def _level_losses(excerpts: NDArray[np.float32], sfreq: float) -> None:
    """Interpolate lost samples in place. An excerpt that has little else becomes flat."""
    joined = excerpts.reshape(len(excerpts), -1)
    repeats = np.pad(joined[:, 1:] == joined[:, :-1], ((0, 0), (1, 0)))
    is_finite = np.isfinite(joined).all()
    if is_finite and not may_hold_filler(joined, repeats, joined.min(1), joined.max(1)):
        return
    for excerpt in excerpts.swapaxes(0, 1):
        with np.errstate(invalid="ignore", over="ignore"):
            lost = ~np.isfinite(excerpt) | filler_in(excerpt, sfreq)
        for row in np.flatnonzero(lost.any(1)):
            kept = np.flatnonzero(~lost[row])
            if 2 * len(kept) <= excerpt.shape[1]:
                excerpt[row] = 0
            else:
                excerpt[row] = np.interp(np.arange(excerpt.shape[1]), kept, excerpt[row, kept])


def _hum(hz: NDArray[np.floating], power: NDArray[np.float64]) -> int | None:
    ratios: dict[int, float] = {}
    for mains in (50, 60):
        away = np.abs(hz - mains)
        sides = [power[(away > 2.5) & (away < 6) & side] for side in (hz < mains, hz > mains)]
        if away.min() < 1 and all(map(len, sides)):
            around = float(np.max([side.mean() for side in sides]))
            ratios[mains] = power[away.argmin()] / (around + 1e-30)
    best = max(ratios, key=ratios.__getitem__, default=None)
    return best if best and ratios[best] > MIN_HUM_RATIO else None


def _no_electrodes(source: Source, claims: dict[str, Claim | str]) -> SetAsideError:
    reasons = Counter(map(str, claims.values()))
    fix = "It holds no scalp EEG against a common reference, so list it under `exclude`"
    unknown = [n for n, why in claims.items() if "position" in str(why) or "twice" in str(why)]
    if unknown:
        cap = likely_cap(plain_labels({name: name for name in source.names}))
        hint = f", perhaps `cap: {cap}`," if cap else " with `cap`,"
        fix = (
            f"In the dataset's YAML, name the cap{hint} or the electrodes with `channels`, as in "
            f"{{{json.dumps(_likely_electrode(source, unknown), ensure_ascii=False)}: Fp1}}"
        )
    counts = abbreviate((f"{count} × {reason}" for reason, count in reasons.most_common()), "; ", 4)
    return SetAsideError(
        "no scalp electrodes",
        f"none of its channels ({abbreviate(source.names, most=4)}) maps to a site: {counts}. "
        f"{fix}.",
    )


def _likely_electrode(source: Source, names: list[str]) -> str:
    """Return the first channel that both rises and falls, as no clock, counter or marker does."""
    steps = np.diff(source.read(names, 0, min(source.n_times, round(10 * source.sfreq))))
    wavers = np.minimum((steps > 0).sum(1), (steps < 0).sum(1)) > 0.1 * steps.shape[1]
    return names[wavers.argmax()] if wavers.any() else "NAME"


def _wrong_unit(size: float, is_unitless: bool, reading: Reading) -> SetAsideError:
    thousands = round(math.log(USUAL_MICROVOLTS / max(size, 1e-30), 1000))
    if is_unitless:
        unit = {-1: "nV", 0: "uV", 1: "mV", 2: "V"}.get(thousands)
        fix = f"which suits `unit: {unit}`" if unit else "so give `unit: uV` and a `scale`"
        return SetAsideError(
            "no unit",
            f"it gives no unit. Its typical amplitude is {size:.3g}, {fix}. If that is right, set "
            "it in the dataset's YAML.",
        )
    scale = (reading.scale or 1) * 1000.0**thousands
    return SetAsideError(
        "impossible amplitude",
        f"its typical amplitude is {size:.3g} µV, and scalp EEG has about {USUAL_MICROVOLTS}. If "
        f"its unit is wrong, set `scale: {scale:g}` in the dataset's YAML, under `overrides` if "
        "other files are right.",
    )


def _unlike_its_dataset(size: float, reading: Reading) -> SetAsideError:
    low, high = sorted(reading.plausible_uv or ())
    return SetAsideError(
        "impossible amplitude",
        f"its typical amplitude is {size:.3g} µV with `scale: {reading.scale or 1:g}`, outside the "
        f"{low:g} to {high:g} of `plausible_uv`. Correct one of them in the dataset's YAML.",
    )
