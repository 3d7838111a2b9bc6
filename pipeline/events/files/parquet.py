"""Parquet rows become JSON records, which gives nested columns and typed values the same rules."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

from pipeline.events.files.header import match_columns
from pipeline.events.files.opening import Unusable
from pipeline.events.reader import Fields
from pipeline.events.records import Records

_ROWS_IN_A_BATCH = 100_000


def read_parquet(source: Path | IO[bytes], fields: Fields | None) -> Iterator[Records]:
    try:
        scan = pl.scan_parquet(source if isinstance(source, Path) else source.read(), glob=False)
        names = scan.collect_schema().names()
        if fields:
            fields = fields._replace(paths=[_column_of(path, names) for path in fields.paths])
        scan = scan.select(
            pl.nth(index).alias(name) for name, index in match_columns(names, fields).items()
        ).with_columns(cs.binary().cast(pl.String))
        row = 1
        for frame in scan.collect_batches(chunk_size=_ROWS_IN_A_BATCH):
            yield replace(
                Records.from_lines(frame.write_ndjson().encode(), first_line=row), unit="row"
            )
            row += len(frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Unusable(f"cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _column_of(path: str, names: list[str]) -> str:
    return path if path in names else path.partition(".")[0]
