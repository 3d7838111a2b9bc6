"""JSON Lines, read as a stream; or JSON laid out over many lines, such as one array, read whole."""

import re
from collections.abc import Iterator
from typing import IO

import msgspec
import numpy as np

from pipeline.events.documents import explain_syntax
from pipeline.events.files.opening import CHUNK_CHARACTERS, Unusable, chunks
from pipeline.events.limits import MAX_NESTING
from pipeline.events.records import Records

_EVENTS_IN_A_BATCH = 50_000
# An array that is not the first of several complete lines, or an object opened on its own line.
_DOCUMENT = re.compile(r"\s*(?:\[(?=\s*[\[\]{])(?![^\n]*\][ \t]*\n\s*[\[{])|\{[ \t]*\n\s*\")")


def read_json(text: IO[str]) -> Iterator[Records]:
    head = text.read(CHUNK_CHARACTERS)
    if _DOCUMENT.match(head):
        yield from _read_document(_encoded(head + text.read()))
        return
    line = 1
    for chunk in chunks(text, head):
        records = Records.from_lines(_encoded(chunk), first_line=line)
        line += len(records)
        yield records


def _read_document(data: bytes) -> Iterator[Records]:
    events = _events(data)
    position, line = 0, 1
    for first in range(0, len(events), _EVENTS_IN_A_BATCH):
        values = list(map(bytes, events[first : first + _EVENTS_IN_A_BATCH]))
        lines = []
        for value in values:
            start = data.find(value, position)
            lines.append(line + data.count(b"\n", position, start))
            position, line = start + len(value), lines[-1] + value.count(b"\n")
        # A valid document has no newline inside a string, so each event can go on one line.
        yield Records.from_values([v.replace(b"\n", b" ") for v in values], np.array(lines))


def _events(data: bytes) -> list[msgspec.Raw]:
    elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
    try:
        return [
            event
            for value in msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
            for event in (elements(value) if memoryview(value)[0] == ord("[") else [value])
        ]
    except RecursionError:
        raise Unusable(f"expected at most {MAX_NESTING} levels of nesting") from None
    except msgspec.DecodeError as error:
        cause, position = explain_syntax(data, error)
        raise Unusable(cause, data.count(b"\n", 0, position) + 1) from None


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
