"""Tests on a field, which `where` and outcomes share."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from pipeline.arrays import Floats
from pipeline.errors import ConfigError
from pipeline.events import columns
from pipeline.events.columns import Column
from pipeline.events.paths import checked_path
from pipeline.events.values import Rule, Unreadable, as_flag, as_number, as_text
from pipeline.options import shown, suggest

BOUNDS = {
    "below": operator.lt,
    "at_most": operator.le,
    "above": operator.gt,
    "at_least": operator.ge,
}
_TESTS = ("equals", "not", "in", "not_in", *BOUNDS, "starts_with", "exists")
_PADDED = re.compile(r"0\d+")


@dataclass(frozen=True)
class Test:
    path: str
    evaluate: Callable[[Column], Floats]  # 1 or 0, or NaN where `rule` refuses the value
    rule: Rule
    numeric: bool


def parse_outcome(given: Mapping[Any, Any], option: str) -> list[Test]:
    """`{field: status, below: 500}`. An event that lacks the field has no outcome."""
    path = checked_path(given.get("field"), f"{option}.field")
    tests = {name: wanted for name, wanted in given.items() if name != "field"}
    return _parse_tests(path, tests, option, required=True)


def parse_where(given: object, option: str) -> list[Test]:
    """Paths with a value, values or tests; one condition with a `field`; or a list of these."""
    if isinstance(given, list):
        return [test for i, part in enumerate(given) for test in parse_where(part, f"{option}.{i}")]
    if not isinstance(given, Mapping):
        raise ConfigError(f"{option}: expected a mapping, found {shown(given)}")
    if "field" in given and any(name in _TESTS for name in given):
        tests = {name: wanted for name, wanted in given.items() if name != "field"}
        return _parse_tests(checked_path(given["field"], f"{option}.field"), tests, option, False)
    found = []
    for path, wanted in given.items():
        own = wanted if isinstance(wanted, Mapping) else {"in": wanted}
        found += _parse_tests(checked_path(path, option), own, f"{option}.{path}", False)
    return found


def _parse_tests(path: str, given: Mapping[Any, Any], option: str, required: bool) -> list[Test]:
    if not given:
        raise ConfigError(f"{option}: expected a test, one of {', '.join(_TESTS)}")
    return [_test(path, name, wanted, option, required) for name, wanted in given.items()]


def _test(path: str, name: str, wanted: Any, option: str, required: bool) -> Test:
    if name not in _TESTS:
        raise ConfigError(f"{option}.{name}: unknown test; {suggest(name, _TESTS)}")
    try:
        if name in BOUNDS:
            evaluate = partial(_compare, BOUNDS[name], as_number(wanted))
            return Test(path, evaluate, as_number, numeric=True)
        if name == "starts_with":
            rule = partial(_starts_with, tuple(map(as_text, _listed(wanted))))
            return Test(path, partial(columns.apply, rule), rule, numeric=False)
        if name == "exists":
            name, wanted = "not" if as_flag(wanted) else "equals", None
        among = _Among(_listed(wanted), name in ("not", "not_in"), required)
    except Unreadable as expected:
        raise ConfigError(f"{option}: expected {expected}, found {shown(wanted)}") from None
    return Test(path, partial(columns.apply, among), among, numeric=bool(among.numbers))


def _listed(wanted: object) -> list[Any]:
    if wanted == []:
        raise Unreadable("at least one value")
    return wanted if isinstance(wanted, list) else [wanted]


def _compare(holds: Callable[[Floats, float], Any], bound: float, column: Column) -> Floats:
    numbers = columns.numbers(column)
    return np.where(np.isnan(numbers), np.nan, holds(numbers, bound))


def _starts_with(prefixes: tuple[str, ...], value: object) -> float:
    return as_text(value).startswith(prefixes)


class _Among:
    """Whether a value is one of those wanted, in any of its spellings."""

    def __init__(self, wanted: list[Any], negated: bool, required: bool) -> None:
        self._negated = negated
        self._missing = None in wanted
        self._required = required and not self._missing
        self._texts = {as_text(value) for value in wanted if value is not None}
        self._flags = {value for value in wanted if isinstance(value, bool)}
        self.numbers = {Decimal(str(value)) for value in wanted if type(value) in (int, float)}

    def __call__(self, value: object) -> float:
        if self._required and not isinstance(value, float):
            as_text(value)  # an outcome needs a single value
        if value is None:
            return self._missing != self._negated
        return self._matches(value) != self._negated

    def _matches(self, value: object) -> bool:
        with suppress(Unreadable):
            if as_text(value) in self._texts:
                return True
        with suppress(Unreadable):
            if self._flags and as_flag(value) in self._flags:
                return True
        if isinstance(value, bool):
            return value in self.numbers
        with suppress(Unreadable, ArithmeticError):
            # Decimals keep long ids apart, and "007" is a name rather than a number.
            if self.numbers and not _PADDED.fullmatch(text := as_text(value)):
                as_number(value)
                return Decimal(text) in self.numbers
        return False
