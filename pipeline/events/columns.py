"""Applies the rules for one value to whole columns.

A rule runs once for each distinct value. Values that already have the right type skip it.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
import polars as pl

from pipeline.arrays import Floats, Ints, Mask
from pipeline.events.times import as_time, from_epoch
from pipeline.events.values import Rule, Unreadable, as_flag, as_number

# Decoded values of any type, or the text of a table's cells. None stands for a missing value.
Column: TypeAlias = list[Any] | pl.Series
T = TypeVar("T")

_NUMBER_TYPES = frozenset((int, float))
_BITS = {False: 0, True: 1}
_ISO_TIME = r"^(19|2[01])\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,9})?(Z|[+-]\d\d:?\d\d)?$"


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """The different values of a column, and each row's index among them."""
    if isinstance(column, pl.Series):
        texts = column.drop_nulls().unique()
        codes = column.cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(len(texts))
        return texts.to_list() + [None] * column.has_nulls(), codes.to_numpy()
    types = set(map(type, column))
    if types <= {str, int, type(None)} or types <= {str, bool, type(None)}:
        labels = column
    else:  # True, 1 and 1.0 are one entry of a dict, and a list cannot be an entry at all
        labels = [value if type(value) is str else _label(value) for value in column]
    found = dict(zip(labels, column, strict=True))
    index = dict(zip(found, range(len(found)), strict=True))
    return list(found.values()), np.fromiter(map(index.__getitem__, labels), np.int64, len(labels))


def take(column: Column, rows: Ints) -> Column:
    return column[rows] if isinstance(column, pl.Series) else [column[i] for i in rows.tolist()]


def missing(column: Column) -> Mask:
    if isinstance(column, pl.Series):
        return column.is_null().to_numpy()
    return np.array([value is None for value in column], bool)


def each(rule: Callable[[object], T], values: list[Any], unreadable: T) -> list[T]:
    results = []
    for value in values:
        try:
            results.append(rule(value))
        except Unreadable:
            results.append(unreadable)
    return results


def apply(rule: Rule, column: Column) -> Floats:
    """The rule's result for each row, and NaN where it refuses the value."""
    values, codes = distinct(column)
    return np.array(each(rule, values, np.nan), float)[codes]


def numbers(column: Column) -> Floats:
    return _completed(_plain_numbers(column), as_number, column)


def flags(column: Column) -> Floats:
    if isinstance(column, pl.Series):
        return apply(as_flag, column)
    try:
        plain = bytearray(column)
    except (TypeError, ValueError):
        try:
            plain = bytearray(map(_BITS.get, column, repeat(2)))
        except TypeError:  # a list or an object cannot be looked up
            return apply(as_flag, column)
    bits = np.frombuffer(plain, np.uint8)
    return _completed(np.where(bits <= 1, bits, np.nan), as_flag, column)


def times(column: Column) -> Floats:
    seconds = from_epoch(_plain_numbers(column))
    return _completed(_filled(seconds, _iso_times, column), as_time, column)


def _completed(results: Floats, rule: Rule, column: Column) -> Floats:
    """Let the rule decide wherever a shortcut gave no finite result."""
    finite = np.isfinite(results)
    if finite.all():
        return results
    rows = np.flatnonzero(~finite)
    results = results.copy()
    results[rows] = apply(rule, take(column, rows))
    return results


def _filled(results: Floats, parse: Callable[[pl.Series], Floats], column: Column) -> Floats:
    """Parse the column's texts in Polars, if enough results are missing to repay the call."""
    if np.count_nonzero(gaps := np.isnan(results)) < max(64, len(results) // 16):
        return results
    if not isinstance(column, pl.Series):
        column = pl.Series(
            [text if type(text) is str else None for text in column], dtype=pl.String
        )
    return np.where(gaps, parse(column), results)


def _plain_numbers(column: Column) -> Floats:
    if isinstance(column, pl.Series):
        return _parsed_numbers(column)
    try:
        return _packed(msgspec.convert(column, list[float]))
    except (msgspec.ValidationError, OverflowError):
        return _filled(_only_numbers(column), _parsed_numbers, column)


def _parsed_numbers(texts: pl.Series) -> Floats:
    return texts.cast(pl.Float64, strict=False).to_numpy()


def _only_numbers(column: list[Any]) -> Floats:
    """NaN for any value of another type."""
    with suppress(struct.error, OverflowError):  # a whole number too large for a float
        return _packed([value if type(value) in _NUMBER_TYPES else np.nan for value in column])
    return np.full(len(column), np.nan)


def _packed(values: list[Any]) -> Floats:
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))


def _iso_times(column: pl.Series) -> Floats:
    text = column.set(~column.str.contains(_ISO_TIME).fill_null(False), None)
    text = text.str.replace(" ", "T", literal=True).str.strip_suffix("Z")
    found = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
    micros = found.to_physical()
    if found.null_count() > text.null_count():
        offset = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False)
        micros = micros.fill_null(offset.to_physical())
    return np.asarray(micros.to_numpy() / 1e6)


def _label(value: object) -> object:
    kind = type(value)
    return (kind, value) if kind in (int, float, bool) else (kind, id(value))
