"""What a value means as a time, in epoch seconds. A time without an offset is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
from dateutil import parser

from pipeline.arrays import Floats
from pipeline.events.values import Unreadable, as_number

_EXPECTED = "a time, as ISO 8601 or as epoch seconds, milliseconds, microseconds or nanoseconds"
_YEAR_2200 = 7_258_118_400
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])  # each is early 1973 in the next smaller unit
_UNITS_IN_A_SECOND = np.array([1, 1e3, 1e6, 1e9])

_FOUR_DIGITS = re.compile(r"(?<!\d)\d{4}(?!\d)")
_DOTTED = re.compile(r"(?<![\d.])\d\d?\. ?\d\d?\. ?\d{4}")  # always day first
_LONGEST_SPELLING = 64


def from_epoch(numbers: Floats) -> Floats:
    """Seconds from numbers whose size gives their unit. NaN where that is no likely time."""
    seconds = numbers / _UNITS_IN_A_SECOND[np.searchsorted(_UNIT_STARTS, numbers, side="right")]
    could_be_a_date = (numbers >= 1900_01_01) & (numbers <= 2100_12_31)
    return np.where((numbers >= 0) & (seconds < _YEAR_2200) & ~could_be_a_date, seconds, np.nan)


def as_time(value: object) -> float:
    if isinstance(value, date):
        value = value.isoformat()
    try:
        number = as_number(value)
    except Unreadable:
        if not isinstance(value, str):
            raise Unreadable(_EXPECTED) from None
        return _from_text(value.strip())
    seconds = float(from_epoch(np.array([number]))[0])
    if np.isnan(seconds):
        raise Unreadable(f"{_EXPECTED} (write a date with its hyphens)")
    return seconds


def written_time(seconds: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(seconds, UTC).isoformat()
    return f"{seconds:g}"


def _from_text(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _from_spelling(text)
    with suppress(ValueError, OverflowError):  # an offset of a day or more, or beyond year 1
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    raise Unreadable(_EXPECTED)


def _from_spelling(text: str) -> datetime:
    """A date as people and logs spell it, provided that it can mean only one moment."""
    if len(text) > _LONGEST_SPELLING or not (years := _FOUR_DIGITS.findall(text)):
        raise Unreadable(_EXPECTED)
    # dateutil reads GMT+1 as an hour behind, and misses the colon after an access log's year.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-])|(?<=/\d{4}):", " ", text)
    with suppress(parser.ParserError, ArithmeticError):
        # Two readings that differ wherever the text leaves something out or open.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default, day_first in (
                (datetime(2000, 1, 1), bool(_DOTTED.search(text))),
                (datetime(2004, 3, 2), not _FOUR_DIGITS.match(text)),
            )
        )
        if str(one.year) in years and one.date() == other.date():
            return one
        if (one.day, one.month) == (other.month, other.day):
            raise Unreadable("a date such as 2026-03-01, as day and month are ambiguous here")
    raise Unreadable(_EXPECTED)


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise Unreadable("an offset such as +01:00, as the name of a time zone is ambiguous")
    return offset or 0
