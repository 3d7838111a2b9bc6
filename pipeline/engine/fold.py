"""The first stage: batches of one topic become one row of evidence for each key."""

from collections.abc import Iterable

import numpy as np

from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import LATEST
from pipeline.events.reader import Batch, Reader
from pipeline.events.registry import Registry
from pipeline.events.selection import Reading


class Fold:
    def __init__(self, estimators: Iterable[Estimator], registry: Registry | None = None) -> None:
        self._estimators = {estimator.name: estimator for estimator in estimators}
        selections = [estimator.selection for estimator in self._estimators.values()]
        self._reader = Reader(selections, registry)
        self.fields = self._reader.fields
        self._tables = self._empty_tables()

    def __len__(self) -> int:
        """The number of rows waiting to be drained."""
        return sum(map(len, self._tables.values()))

    def add(self, batch: Batch, now: float) -> dict[str, Reading]:
        readings = self._reader.read(batch, now)
        for name, reading in readings.items():
            if len(reading.events):
                self._tables[name].observe(reading.events)
        return readings

    def drain(self) -> dict[str, Rows]:
        """Hand over all that was added, and start afresh."""
        tables, self._tables = self._tables, self._empty_tables()
        return {
            name: Rows(table.keys, table.state, np.fmax.reduce(table.state[LATEST], initial=np.nan))
            for name, table in tables.items()
        }

    def _empty_tables(self) -> dict[str, Table]:
        return {name: Table(estimator.tally) for name, estimator in self._estimators.items()}
