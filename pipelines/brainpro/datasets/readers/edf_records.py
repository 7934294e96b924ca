"""The header and data records of EDF and BDF, as the EDF+ specification lays them out.

The fields that name the patient and the date are never parsed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import disagreeing

_SIGNAL_FIELDS = {"label": 16, "transducer": 80, "unit": 8, "physical_min": 8, "physical_max": 8}
_SIGNAL_FIELDS |= {"digital_min": 8, "digital_max": 8, "filters": 80, "samples": 8}


@dataclass(frozen=True)
class Signal:
    label: str
    unit: str
    samples: int  # in each record
    start: int  # of those, within the record
    gain: float  # 0 if the header gives no range
    offset: float
    filters: str  # as in "HP:0.1Hz LP:75Hz"


@dataclass(frozen=True)
class Records:
    path: Path
    sample_bytes: int
    is_discontinuous: bool
    promised: int  # -1 if the recorder never wrote it
    seconds: float  # of each
    signals: list[Signal]

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            fixed = file.read(256).decode("latin-1")
            count = int(_tidy(fixed[252:256]))
            limits.require_channels(count)
            if int(_tidy(fixed[184:192])) != 256 * (count + 1):
                raise ValueError("the header's size does not fit its number of signals")
            fields = {
                name: [_tidy(file.read(size).decode("latin-1")) for _ in range(count)]
                for name, size in _SIGNAL_FIELDS.items()
            }
        samples, signals = list(map(int, fields["samples"])), []
        if min(samples) < 1:
            raise ValueError("a signal has no samples")
        for row, start in enumerate(accumulate(samples[:-1], initial=0)):
            low, high, first, last = (
                _number(fields[f"{kind}_{end}"][row])
                for kind in ("physical", "digital")
                for end in ("min", "max")
            )
            gain = (high - low) / (last - first) if last != first else 0.0
            label, unit = fields["label"][row], fields["unit"][row]
            offset, filters = low - first * gain, fields["filters"][row]
            signals.append(Signal(label, unit, samples[row], start, gain, offset, filters))
        promised = int(_tidy(fixed[236:244]))
        size = path.stat().st_size - 256 * (count + 1)
        widest = max(abs(_number(each)) for each in fields["digital_max"])
        return cls(
            path,
            sample_bytes=_sample_bytes(fixed, widest, size, promised * sum(samples)),
            is_discontinuous=fixed[195:197] == "+D",
            promised=promised,
            seconds=_number(_tidy(fixed[244:252])),
            signals=signals,
        )

    @property
    def _bytes(self) -> int:
        return (self.signals[-1].start + self.signals[-1].samples) * self.sample_bytes

    def _offset(self, record: int) -> int:
        return 256 * (len(self.signals) + 1) + record * self._bytes

    def count(self) -> int:
        return max(self.path.stat().st_size - self._offset(0), 0) // self._bytes

    def bytes_of(self, signal: Signal) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            for record in range(self.count()):
                file.seek(self._offset(record) + signal.start * self.sample_bytes)
                yield file.read(signal.samples * self.sample_bytes)

    def digital(self, first: int, last: int) -> NDArray[np.signedinteger]:
        """Read records as (record, sample), with each signal's samples from its `start`."""
        shape, size = (last - first, self._bytes // self.sample_bytes), self.sample_bytes
        # A 24-bit sample is read with the byte before it, and a shift then keeps its sign.
        lead = size - 2
        n_bytes = shape[0] * self._bytes + lead
        content = np.fromfile(self.path, np.uint8, n_bytes, offset=self._offset(first) - lead)
        words = np.ndarray(shape, f"<i{size + lead}", content, strides=(self._bytes, size))
        return words >> 8 if lead else words


def _sample_bytes(fixed: str, widest: float, size: int, n_values: int) -> int:
    """Return a sample's size by the header, or by the file's size if the fields disagree."""
    said = {3 if fixed[0] == "\xff" or "BIOSEMI" in fixed[:8].upper() else 2}
    if fixed[192:197] == "24BIT" or fixed[192:196] == "BDF+" or widest > 2**16:
        said.add(3)
    if fixed[192:196] == "EDF+" or fixed[0] == "0":
        said.add(2)
    fitting = said if len(said) == 1 else {each for each in said if each * n_values == size}
    if not fitting:
        raise disagreeing("its header has marks of both 16 and 24 bits, and its size fits neither")
    return fitting.pop()


def _tidy(field: str) -> str:
    return field.split("\0")[0].strip()


def _number(field: str) -> float:
    return float(field.replace(",", "."))
