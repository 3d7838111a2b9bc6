"""Decodes JSON records, a whole buffer at a time wherever that cannot misplace a boundary."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from pipeline.arrays import Ints, Mask
from pipeline.events.limits import MAX_NESTING, MAX_RECORD_BYTES
from pipeline.events.records import Records
from pipeline.events.selection import Rejection

_NOT_DECODED = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_EXCERPT_BYTES = 80
# A run that fails is tried again in runs of this length, and those record by record.
_SHORT_RUN = 16


@dataclass
class Decoded:
    """Events in the order decoded, which need not be the order of their records."""

    events: list[Any] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    def add(self, row: int, found: Any) -> None:
        """Take what one record holds: an event, a list of them, or None."""
        events = found if isinstance(found, list) else [] if found is None else [found]
        self.events += events
        self.rows.append(np.full(len(events), row))

    def event_rows(self) -> Ints:
        return np.concatenate(self.rows) if self.rows else np.zeros(0, np.int64)


class JsonDecoder:
    def __init__(self, struct: Any) -> None:
        self._objects = msgspec.json.Decoder(struct).decode_lines
        self._document = msgspec.json.Decoder(struct | list[struct] | None).decode

    def decode(self, records: Records, rows: Ints, into: Decoded) -> None:
        """Decode these rows, none of which is empty or too large."""
        plain = _are_objects(records, rows)
        if len(rows) and plain.all() and rows[-1] - rows[0] == len(rows) - 1:
            self._decode_run(records, rows, into)
            return
        for row in rows[~plain].tolist():
            self.decode_one(records.value(row), row, into)
        if len(rows := rows[plain]):
            for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
                self._decode_run(records, run, into)

    def decode_one(self, value: bytes, row: int, into: Decoded) -> None:
        try:
            if value := value.removeprefix(b"\xef\xbb\xbf").strip():
                into.add(row, self._document(value))
        except RecursionError:
            detail = f"expected at most {MAX_NESTING} levels of nesting"
            into.rejections.append(Rejection(row, "too_large", detail))
        except _NOT_DECODED as error:
            excerpt = value[:_EXCERPT_BYTES].decode(errors="replace")
            cause = str(error).removeprefix("JSON is malformed: ")
            detail = f"expected a JSON object, found {excerpt!r}: {cause}"
            into.rejections.append(Rejection(row, "malformed", detail))

    def _decode_run(self, records: Records, rows: Ints, into: Decoded) -> None:
        # `}` then `{` is never valid inside a JSON value, so no object can span two records.
        # A record can still hold two objects, which the count gives away.
        try:
            events = self._objects(
                memoryview(records.data)[records.starts[rows[0]] : records.ends[rows[-1]]]
            )
        except _NOT_DECODED:
            events = []
        if len(events) == len(rows):
            into.events += events
            into.rows.append(rows)
        elif len(rows) > _SHORT_RUN:
            for start in range(0, len(rows), _SHORT_RUN):
                self._decode_run(records, rows[start : start + _SHORT_RUN], into)
        else:
            for row in rows.tolist():
                self.decode_one(records.value(row), row, into)


def rows_to_decode(records: Records, into: Decoded) -> Ints:
    """Leave out empty records, and reject those that are too large."""
    sizes = records.ends - records.starts
    too_large = sizes > MAX_RECORD_BYTES
    for row in too_large.nonzero()[0].tolist():
        detail = f"expected a record of at most {MAX_RECORD_BYTES // 2**20} MiB"
        into.rejections.append(Rejection(row, "too_large", detail))
    return ((sizes > 0) & ~too_large).nonzero()[0]


def _are_objects(records: Records, rows: Ints) -> Mask:
    """Which records start with `{` and end with `}`, but for one line-ending character."""
    data = np.frombuffer(records.data, np.uint8)
    starts, last = records.starts, records.ends - 1
    if len(rows) < len(records):
        starts, last = starts[rows], last[rows]
    closed = data[last] == ord("}")
    if not closed.all():
        ends_line = (data[last] == ord("\r")) | (data[last] == ord("\n"))
        closed |= ends_line & (data[last - 1] == ord("}"))
    plain: Mask = closed & (data[starts] == ord("{"))
    return plain
