"""Files as people save them become the same batches that a topic gives."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from pipeline.errors import InputError
from pipeline.events.files.delimited import read_delimited
from pipeline.events.files.json_text import read_json
from pipeline.events.files.opening import Dialect, display_name, opened
from pipeline.events.files.parquet import read_parquet
from pipeline.events.reader import Batch, Fields, Reader
from pipeline.events.records import Records
from pipeline.events.selection import Selection

__all__ = ["Dialect", "display_name", "read_batches", "read_json_records"]


def read_batches(
    path: Path,
    fields: Fields | None,
    dialect: Dialect = Dialect(),  # noqa: B008
    on_bytes: Callable[[int], None] = lambda _count: None,
) -> Iterator[Batch]:
    """A file's rows, a few megabytes at a time. The path `-` is standard input.

    A table gives the columns that `fields` asks for, or all of them. A batch's `places` are line
    numbers, or row numbers in Parquet. `on_bytes` hears of each read, for a progress bar.
    """
    with opened(path, dialect.encoding, on_bytes) as source:
        if source.format == "parquet":
            yield from read_parquet(source.file or source.stream, fields)
        elif source.format == "json":
            yield from read_json(source.text())
        else:
            yield from read_delimited(source.text(), fields, dialect.decimal)


def read_json_records(
    path: Path,
    selections: Sequence[Selection] | None = None,
    dialect: Dialect = Dialect(),  # noqa: B008
    on_bytes: Callable[[int], None] = lambda _count: None,
) -> Iterator[Records]:
    """A file's rows as JSON events, none of them blank, for sending to a topic.

    With the topic's selections, a table's columns take the names that the estimators use, so the
    service reads them exactly as it would the file. Without, they keep the header's spelling.
    """
    fields = Reader(selections).fields._replace(others=True) if selections else None
    for batch in read_batches(path, fields, dialect, on_bytes):
        if isinstance(batch, Records):
            rows = (batch.ends > batch.starts).nonzero()[0]
            if len(rows) < len(batch):
                batch = Records.from_values(batch.values(rows), batch.places[rows])
            yield batch
        elif batch.rejections:
            row, _, detail = min(batch.rejections)
            raise InputError(f"{display_name(path)}, line {batch.places[row]}: {detail}")
        else:
            texts = batch.frame.select(pl.struct(pl.all()).struct.json_encode().cast(pl.Binary))
            yield Records.from_values(texts.to_series().to_list(), batch.places[batch.rows])
