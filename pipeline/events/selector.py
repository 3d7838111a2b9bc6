"""Takes one estimator's events from a decoded batch, and says why it leaves any out."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.arrays import Floats, Mask
from pipeline.events import columns
from pipeline.events.columns import Column
from pipeline.events.conditions import Test, parse_outcome, parse_where
from pipeline.events.keys import joined, key_part
from pipeline.events.paths import checked_path
from pipeline.events.selection import Events, Need, Reading, Rejection, Selection
from pipeline.events.table import Table
from pipeline.events.times import as_time, written_time
from pipeline.events.values import Unreadable, as_flag, as_key, as_number, choice_of, quoted


@dataclass(frozen=True)
class _Problem:
    """The events that share one fault."""

    mask: Mask
    label: str
    path: str | None  # None for the record's own time
    reason: str
    expected: Callable[[object], object] | str  # the rule that was broken, or its words


class Selector:
    def __init__(self, selection: Selection) -> None:
        self.name = name = selection.name
        self._selection = selection
        self.key = [checked_path(path, f"{name}.key") for path in selection.key]
        self._where = parse_where(selection.where, f"{name}.where")
        self._roles = {need.role: _tests_for(need, name) for need in selection.needs}
        self._time = None
        if selection.time is not None:
            self._time = checked_path(selection.time, f"{name}.time")
        tests = self._where + [test for tests in self._roles.values() for test in tests]
        self.time_paths = [self._time] if self._time else []
        self.paths = self.key + [test.path for test in tests] + self.time_paths
        self.numeric_paths = [test.path for test in tests if test.numeric]

    def select(self, table: Table, now: float) -> Reading:
        problems: list[_Problem] = []
        wanted = self._wanted(table, problems)
        parts = [key_part(table.columns[path]) for path in self.key]
        for path, part in zip(self.key, parts, strict=True):
            if part.unreadable is not None:
                problems.append(_Problem(part.unreadable, "key", path, "invalid", as_key))
        values = {role: _read(role, tests, table, problems) for role, tests in self._roles.items()}
        times = self._times(table, now, problems)
        with np.errstate(all="ignore"):
            for mask, role, expected in self._selection.faults(values):
                path = self._roles[role][0].path
                problems.append(_Problem(mask, role, path, "impossible", expected))

        rejected: dict[int, Rejection] = {}
        for problem in problems:
            for rejection in _rejections(problem, wanted, table):
                rejected.setdefault(rejection.row, rejection)
        kept = wanted
        if rejected:
            is_rejected = np.zeros(table.records, bool)
            is_rejected[list(rejected)] = True
            kept = wanted & ~is_rejected[table.rows]
        rows = table.rows
        if not kept.all():
            values = {role: column[kept] for role, column in values.items()}
            times, rows = times[kept], rows[kept]
        events = Events(*joined(parts, kept), values, times)
        rejections = sorted([*table.rejections, *rejected.values()])
        accepted = int(np.count_nonzero(rows[1:] != rows[:-1])) + bool(len(rows))
        passed_over = table.records - accepted - len(rejections)
        return Reading(len(events), rejections, passed_over, events)

    def _wanted(self, table: Table, problems: list[_Problem]) -> Mask:
        """The events that fail no test of `where`. A test on an absent field fails."""
        wanted = np.ones(len(table.rows), bool)
        for test in self._where:
            column = table.columns[test.path]
            results = test.evaluate(column)
            wanted &= results != 0
            if (unreadable := np.isnan(results)).any():
                wanted &= ~(unreadable & columns.missing(column))
                problems.append(_Problem(unreadable, "where", test.path, "invalid", test.rule))
        return wanted

    def _times(self, table: Table, now: float, problems: list[_Problem]) -> Floats:
        times = table.times
        if self._time:
            times = columns.times(table.columns[self._time])
            problems.append(_Problem(np.isnan(times), "time", self._time, "invalid", as_time))
        if (lead := self._selection.max_lead) is not None:
            expected = "a record with a timestamp, or the option `time` to name a field with one"
            problems.append(_Problem(np.isnan(times), "time", None, "missing", expected))
            expected = f"a time at most {lead:g} s ahead of the clock"
            problems.append(_Problem(times > now + lead, "time", self._time, "future", expected))
        return times


def _tests_for(need: Need, estimator: str) -> list[Test]:
    """How a role gets its value: the product of these, which is only ever one unless a flag."""
    option = f"{estimator}.fields.{need.role}"
    if need.kind == "flag" and isinstance(need.source, Mapping):
        return parse_outcome(need.source, option)
    path = checked_path(need.source, option)
    if need.kind == "choice":
        rule = choice_of(need.choices)
        return [Test(path, partial(columns.apply, rule), rule, numeric=False)]
    if need.kind == "flag":
        return [Test(path, columns.flags, as_flag, numeric=True)]
    return [Test(path, columns.numbers, as_number, numeric=True)]


def _read(role: str, tests: list[Test], table: Table, problems: list[_Problem]) -> Floats:
    results = [test.evaluate(table.columns[test.path]) for test in tests]
    for test, result in zip(tests, results, strict=True):
        problems.append(_Problem(np.isnan(result), role, test.path, "invalid", test.rule))
    return results[0] if len(results) == 1 else np.prod(results, axis=0)


def _rejections(problem: _Problem, wanted: Mask, table: Table) -> Iterator[Rejection]:
    events = (problem.mask & wanted).nonzero()[0]
    if not len(events):
        return
    label, path = problem.label, problem.path
    place = label if path in (label, None) else f"{label} (field {path})"
    found: Column
    if path is None:
        found = [None if math.isnan(t) else written_time(t) for t in table.times[events].tolist()]
    else:
        found = columns.take(table.columns[path], events)
    values, codes = columns.distinct(found)
    explained = [_explain(problem, place, value) for value in values]
    for row, code in zip(table.rows[events].tolist(), codes.tolist(), strict=True):
        yield Rejection(row, *explained[code])


def _explain(problem: _Problem, place: str, value: object) -> tuple[str, str]:
    expected = problem.expected
    if callable(expected):
        try:
            expected(value)
        except Unreadable as refusal:
            expected = str(refusal)
    reason = "missing" if value is None else problem.reason
    return reason, f"{place}: expected {expected}, found {quoted(value)}"
