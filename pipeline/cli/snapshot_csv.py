"""Snapshots as CSV, with a column for each leaf. It is worked out a column at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import polars as pl

_ROWS_AT_ONCE = 20_000
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def csv_lines(lines: Iterable[str]) -> Iterator[str]:
    """One header for all estimators, so each row leaves the others' columns empty."""
    frames = []
    # Estimators differ in shape, and what stands before the key tells them apart.
    for _, own in groupby(lines, lambda line: line[: line.find('"key"')]):
        while some := list(islice(own, _ROWS_AT_ONCE)):
            nested = pl.read_ndjson("\n".join(some).encode(), infer_schema_length=None)
            frames.append(pl.DataFrame(dict(_leaves(nested.get_columns()))))
    header = list(dict.fromkeys(name for frame in frames for name in frame.columns))
    header.sort(key=lambda name: (name not in ("schema", "estimator"), not name.startswith("key.")))
    for index, frame in enumerate(frames):
        absent = pl.Series([None] * len(frame))
        cells = pl.DataFrame({name: frame.get_column(name, default=absent) for name in header})
        yield cells.write_csv(include_header=not index).removesuffix("\n")


def _leaves(columns: Iterable[pl.Series], prefix: str = "") -> Iterator[tuple[str, pl.Series]]:
    for named in columns:
        # Polars would take a user's name such as `*` for a pattern.
        name, column = prefix + named.name, named.alias("value")
        if isinstance(column.dtype, pl.Struct):
            yield from _leaves(column.struct.unnest().get_columns(), f"{name}.")
        elif isinstance(column.dtype, pl.List):
            places = range(column.list.len().fill_null(0).to_numpy().max())
            items = (column.list.get(at, null_on_oob=True).alias(str(at)) for at in places)
            yield from _leaves(items, f"{name}.")
        else:
            yield name, _as_plain_text(column) if column.dtype == pl.String else column


def _as_plain_text(texts: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(is_formula.fill_null(False), texts)
