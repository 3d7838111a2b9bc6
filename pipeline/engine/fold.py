"""The first stage: batches of one topic become one row of evidence for each key."""

from collections.abc import Iterable

import numpy as np

from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import LATEST
from pipeline.events.reader import Batch, Reader
from pipeline.events.records import Records
from pipeline.events.registry import Registry
from pipeline.events.selection import Account, Rejection

# Decoded values are Python objects. Many more than this overflow the processor's cache, and then
# each takes three times as long.
_VALUES_AT_ONCE = 32_768


class Fold:
    def __init__(self, estimators: Iterable[Estimator], registry: Registry | None = None) -> None:
        self._estimators = {estimator.name: estimator for estimator in estimators}
        selections = [estimator.selection for estimator in self._estimators.values()]
        self._reader = Reader(selections, registry)
        self.fields = self._reader.fields
        self._step = _VALUES_AT_ONCE // (len(self.fields.paths) + 1)
        self._may_need_schemas = registry is not None
        self._tables = self._empty_tables()

    def __len__(self) -> int:
        """The number of rows waiting to be drained."""
        return sum(map(len, self._tables.values()))

    def add(self, batch: Batch, now: float) -> dict[str, Account]:
        """Nothing is added if this raises SchemaNeeded."""
        if self._may_need_schemas or not isinstance(batch, Records):
            return self._add_part(batch, now)
        starts = range(0, max(len(batch), 1), self._step)
        parts = {at: self._add_part(batch.part(at, at + self._step), now) for at in starts}
        return {
            name: _joined({at: accounts[name] for at, accounts in parts.items()})
            for name in self._estimators
        }

    def drain(self) -> dict[str, Rows]:
        """Hand over all that was added, and start afresh."""
        tables, self._tables = self._tables, self._empty_tables()
        return {
            name: Rows(table.keys, table.state, np.fmax.reduce(table.state[LATEST], initial=np.nan))
            for name, table in tables.items()
        }

    def _add_part(self, batch: Batch, now: float) -> dict[str, Account]:
        accounts = {}
        for name, reading in self._reader.read(batch, now).items():
            if reading.counted:
                self._tables[name].observe(reading.events)
            accounts[name] = Account(reading.counted, reading.rejections, reading.passed_over)
        return accounts

    def _empty_tables(self) -> dict[str, Table]:
        return {name: Table(estimator.tally) for name, estimator in self._estimators.items()}


def _joined(parts: dict[int, Account]) -> Account:
    """One account from those of a batch's parts, each under its first row."""
    rejections = [
        Rejection(first + row, reason, detail)
        for first, part in parts.items()
        for row, reason, detail in part.rejections
    ]
    counted = sum(part.counted for part in parts.values())
    return Account(counted, rejections, sum(part.passed_over for part in parts.values()))
