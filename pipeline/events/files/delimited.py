"""CSV and TSV become cells of text. Polars parses regular chunks, and `csv` the others."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice, pairwise
from typing import IO

import numpy as np
import polars as pl

from pipeline.events.files.dates import Dates
from pipeline.events.files.decimals import Decimals
from pipeline.events.files.header import LINES_SEARCHED, Header, find_header, match_columns
from pipeline.events.files.opening import Unusable, chunks
from pipeline.events.limits import MAX_RECORD_BYTES
from pipeline.events.reader import Fields
from pipeline.events.selection import Rejection
from pipeline.events.table import Cells

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(gesamt)?sum(me)?:?|gesamt:?", re.IGNORECASE)

csv.field_size_limit(MAX_RECORD_BYTES)


def read_delimited(text: IO[str], fields: Fields | None, decimal: str | None) -> Iterator[Cells]:
    lines = list(islice(iter(lambda: text.readline(MAX_RECORD_BYTES), ""), LINES_SEARCHED))
    if lines and len(max(lines, key=len)) == MAX_RECORD_BYTES:
        raise Unusable(f"expected lines of at most {MAX_RECORD_BYTES // 2**20} MiB")
    _utf8("".join(lines), 1)
    if not lines or (header := find_header(lines, fields)) is None:
        return
    columns = match_columns(header.names, fields)
    numeric = sorted(fields.numeric) if fields else None
    decimals = Decimals(header.separator, decimal, numeric)
    dates = {path: Dates() for path in fields.times} if fields else {}
    parsed = _parse(text, "".join(lines[header.end :]), header)
    for current, following in pairwise(chain(parsed, [None])):
        assert current is not None
        chunk, cells = current
        cells = _cells(cells, header, columns, is_last=following is None)
        places = cells.places[cells.rows]
        frame = decimals.normalised(cells.frame, places, chunk)
        frame = frame.with_columns(dates[path].normalised(frame[path], places) for path in dates)
        yield Cells(frame, cells.places, cells.rows, cells.rejections)


def _parse(text: IO[str], head: str, header: Header) -> Iterator[tuple[str, Cells]]:
    """Each chunk with every cell of its rows, trimmed, and None for an empty one."""
    line = header.end + 1
    for chunk in chunks(text, head):
        data = _utf8(chunk, line)
        if (frame := _parse_regular(data, header)) is not None:
            places, rejections = np.arange(line, line + len(frame)), list[Rejection]()
            line += len(frame)
        else:
            frame, starts, rejections = _parse_irregular(chunk, text, header, line)
            places, line = np.array(starts[:-1]), starts[-1]
        if " " in chunk or '"' in chunk or "\t" in chunk or not chunk.isascii():
            frame = frame.select(pl.all().str.strip_chars().replace("", None))
        yield chunk, Cells(frame, places, np.arange(len(places)), rejections)


def _parse_regular(data: bytes, header: Header) -> pl.DataFrame | None:
    """None unless each line is one row, no wider than the header, with quotes only around cells."""
    if b'"' in data:
        characters = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(characters == ord('"'))
        outside = np.append(characters[quotes[::2] - 1], characters[quotes[1::2] + 1])
        if len(quotes) % 2 or not np.isin(outside, list(f'{header.separator}\n"'.encode())).all():
            return None
    names = header.separator.join(f"c{index}" for index in range(len(header.names)))
    try:
        frame = pl.read_csv(
            f"{names}\n".encode() + data, separator=header.separator, infer_schema=False
        )
    except (pl.exceptions.ComputeError, ValueError):
        return None
    return frame if b'"' not in data or len(frame) == data.count(b"\n") else None


def _parse_irregular(
    chunk: str, text: IO[str], header: Header, line: int
) -> tuple[pl.DataFrame, list[int], list[Rejection]]:
    """The rows that start in `chunk`; the line of each and of the next; and those too wide."""
    width, end = len(header.names), line + chunk.count("\n")
    rows: list[list[str]] = []
    starts, rejections = [line], []
    lines = chain(StringIO(chunk), text)  # a quoted cell may run on past the chunk
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        while starts[-1] < end:
            row = next(reader)
            if len(row) > width and "".join(row[width:]).strip():
                detail = f"expected at most {width} cells, as in the header, found {len(row)}"
                rejections.append(Rejection(len(rows), "malformed", detail))
                row = []
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
            starts.append(line + reader.line_num)
    except csv.Error as error:
        raise Unusable(f"a quoted cell is not closed properly: {error}", starts[-1]) from None
    _utf8("".join(rows[-1]), starts[-2])
    cells = {f"c{index}": column for index, column in enumerate(zip(*rows, strict=True))}
    return pl.DataFrame(cells).select(pl.all().replace("", None)), starts, rejections


def _cells(parsed: Cells, header: Header, columns: dict[str, int], is_last: bool) -> Cells:
    """Keep the wanted columns, and the rows that are neither empty nor the header again."""
    repeats = (pl.nth(index).eq_missing(name or None) for index, name in enumerate(header.names))
    skipped = pl.all_horizontal(pl.all().is_null()) | pl.all_horizontal(repeats)
    kept = parsed.frame.select(~skipped).to_series()
    frame, rows, rejections = parsed.frame, parsed.rows, parsed.rejections
    if not kept.all():
        frame, rows = frame.filter(kept), rows[kept.to_numpy()]
    if is_last and (label := _totals_label(frame)):
        detail = f"{label!r} looks like a row of totals; delete it, or move it up if it is not"
        rejections = [*rejections, Rejection(int(rows[-1]), "malformed", detail)]
        frame, rows = frame[:-1], rows[:-1]
    wanted = pl.DataFrame({name: frame.to_series(index) for name, index in columns.items()})
    return Cells(wanted, parsed.places, rows, rejections)


def _totals_label(frame: pl.DataFrame) -> str | None:
    """The word that starts the last row, if it says "total" and is new to its column."""
    column = next((column for column in frame if len(column) and column[-1]), None)
    if column is None or not _TOTAL.fullmatch(label := str(column[-1])):
        return None
    return label if (column == label).sum() == 1 and len(column) > 1 else None


def _utf8(text: str, first_line: int) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        cause = "these bytes are not UTF-8; name the encoding, as in --encoding cp1252"
        raise Unusable(cause, line) from None
