"""A batch of raw records, held as one buffer so that no object is made for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pipeline.arrays import Floats, Ints, Mask


class Envelope(NamedTuple):
    """What a Kafka record carries beside its value."""

    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()


_BARE = Envelope()


@dataclass(frozen=True)
class Records:
    """Record `i` is `data[starts[i]:ends[i]]`. Records are in order, with only newlines between.

    An empty value stands for a tombstone or a blank line.
    """

    data: bytes | memoryview
    starts: Ints
    ends: Ints
    times: Floats  # epoch seconds; NaN where the source has none
    places: Ints  # offsets in a partition, or line numbers in a file
    envelope: Callable[[int], Envelope] = lambda _row: _BARE
    has_headers: Mask | None = None  # if known, spares a look at every record's envelope
    unit: str = "line"  # what `places` counts in a file

    @classmethod
    def from_lines(cls, data: bytes, time: float = np.nan, first_line: int = 1) -> Self:
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if data and not data.endswith(b"\n"):
            ends = np.append(ends, len(data))
        starts = np.append(0, ends + 1)[:-1]
        return cls(data, starts, ends, np.full(len(ends), time), np.arange(len(ends)) + first_line)

    @classmethod
    def from_values(cls, values: Sequence[bytes], places: Ints) -> Self:
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        ends = np.cumsum(sizes + 1) - 1
        return cls(b"\n".join(values), ends - sizes, ends, np.full(len(ends), np.nan), places)

    def __len__(self) -> int:
        return len(self.starts)

    def value(self, row: int) -> bytes:
        return bytes(self.data[self.starts[row] : self.ends[row]])

    def values(self, rows: Ints) -> list[bytes]:
        bounds = zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        if isinstance(data := self.data, bytes):
            return [data[start:end] for start, end in bounds]
        return [data[start:end].tobytes() for start, end in bounds]

    def part(self, start: int, stop: int) -> "Records":
        rows = slice(start, stop)
        return Records(
            self.data,
            self.starts[rows],
            self.ends[rows],
            self.times[rows],
            self.places[rows],
            lambda row: self.envelope(row + start),
            None if self.has_headers is None else self.has_headers[rows],
            self.unit,
        )
