"""Decodes JSON records, a whole buffer at a time wherever that cannot misplace a boundary."""

import re
from bisect import bisect_right
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from pipeline.arrays import Ints, Mask
from pipeline.events.limits import MAX_NESTING, MAX_RECORD_BYTES
from pipeline.events.records import Records
from pipeline.events.selection import Rejection

_NOT_DECODED = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_EXCERPT_BYTES = 50  # on each side of a fault
# A run that fails is tried again in runs of this length, and those around their fault.
_SHORT_RUN = 32
_FAULT_AT = re.compile(r"\(byte (\d+)\)\Z")


class Decoded:
    """Events and their records' rows. A record's events stay together, but records may not."""

    def __init__(self) -> None:
        self.rejections: list[Rejection] = []
        self._run_events: list[Any] = []
        self._run_rows: list[Ints] = []
        self._events: list[Any] = []
        self._rows: list[int] = []

    def add_run(self, events: list[Any], rows: Ints) -> None:
        if self._run_events:
            self._run_events += events
        else:
            self._run_events = events
        self._run_rows.append(rows)

    def add(self, row: int, found: Any) -> None:
        """Take what one record holds: an event, a list of them, or None."""
        events = found if type(found) is list else [] if found is None else [found]
        self._events += events
        self._rows += [row] * len(events)

    def events(self) -> list[Any]:
        return self._run_events + self._events if self._events else self._run_events

    def rows(self) -> Ints:
        return np.concatenate([*self._run_rows, np.array(self._rows, np.int64)])


class JsonDecoder:
    def __init__(self, struct: Any) -> None:
        self.document_type = struct | list[struct] | None
        self._objects = msgspec.json.Decoder(struct).decode_lines
        self._document = msgspec.json.Decoder(self.document_type).decode

    def decode(self, records: Records, rows: Ints, into: Decoded) -> None:
        """Decode these rows, none of which is empty or too large."""
        plain = _are_objects(records, rows)
        if not plain.all():
            self._decode_singly(records, rows[~plain], into)
            rows = rows[plain]
        if len(rows):
            self._decode_singly(records, self._decode_runs(records, rows, into), into)

    def _decode_runs(self, records: Records, rows: Ints, into: Decoded) -> Ints:
        """Decode each run of adjacent records in one call. Returns the rows that may be bad.

        `}` then `{` is never valid inside a JSON value, so no object can span two records.
        A record can still hold two objects, which the count gives away.
        """
        data = memoryview(records.data)
        starts, ends = records.starts[rows].data, records.ends[rows].data
        events: list[Any] = []
        failed = np.zeros(len(rows), bool)
        runs = list(pairwise(_edges_of_runs(rows)))[::-1]
        while runs:
            first, stop = runs.pop()
            fault = None
            try:
                found = self._objects(data[starts[first] : ends[stop - 1]])
            except _NOT_DECODED as error:
                found, fault = [], _FAULT_AT.search(str(error))
            if len(found) == stop - first:
                events += found
            elif stop - first > _SHORT_RUN:
                edges = [*range(first, stop, _SHORT_RUN), stop]
                runs += list(pairwise(edges))[::-1]
            elif fault:
                bad = bisect_right(starts, starts[first] + int(fault[1]), first, stop) - 1
                failed[bad] = True
                runs += [run for run in ((bad + 1, stop), (first, bad)) if run[0] < run[1]]
            else:
                failed[first:stop] = True
        is_whole = len(events) == len(rows)
        into.add_run(events, rows if is_whole else rows[~failed])
        return rows[:0] if is_whole else rows[failed]

    def _decode_singly(self, records: Records, rows: Ints, into: Decoded) -> None:
        for row, value in zip(rows.tolist(), records.values(rows), strict=True):
            try:
                if value := value.removeprefix(b"\xef\xbb\xbf").strip():
                    into.add(row, self._document(value))
            except _NOT_DECODED as error:
                into.rejections.append(_rejection(row, value, error))


def rows_to_decode(records: Records, into: Decoded) -> Ints:
    """Leave out empty records, and reject those that are too large."""
    sizes = records.ends - records.starts
    too_large = sizes > MAX_RECORD_BYTES
    for row in too_large.nonzero()[0].tolist():
        detail = f"expected a record of at most {MAX_RECORD_BYTES // 2**20} MiB"
        into.rejections.append(Rejection(row, "too_large", detail))
    return ((sizes > 0) & ~too_large).nonzero()[0]


def explain_syntax(data: bytes, error: Exception) -> tuple[str, int]:
    """What is wrong with some JSON, with the text around the fault; and the fault's position."""
    cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
    position = int(byte.rstrip(")")) if byte else len(data.rstrip()) * ("truncated" in cause)
    if isinstance(error, msgspec.ValidationError) and "out of range" not in cause:
        cause = "other JSON than an object or a list of objects"
    start = max(0, position - _EXCERPT_BYTES)
    excerpt = "..." * bool(start) + data[start : position + _EXCERPT_BYTES].decode(errors="replace")
    return f"expected a JSON object, found {excerpt!r}: {cause}", position


def _edges_of_runs(rows: Ints) -> list[int]:
    if rows[-1] - rows[0] == len(rows) - 1:
        return [0, len(rows)]
    return [0, *(np.flatnonzero(np.diff(rows) > 1) + 1).tolist(), len(rows)]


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


def _rejection(row: int, value: bytes, error: Exception) -> Rejection:
    if isinstance(error, RecursionError):
        return Rejection(row, "too_large", f"expected at most {MAX_NESTING} levels of nesting")
    if value[0] == 0:
        detail = "expected JSON, found what looks like a schema's id; configure `registry`"
        return Rejection(row, "malformed", detail)
    return Rejection(row, "malformed", explain_syntax(value, error)[0])
