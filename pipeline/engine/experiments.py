"""Groups an estimator's keys into experiments: the keys that differ only in their arm."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.arrays import Floats, Ints, Tree
from pipeline.config import CompareConfig
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import LATEST
from pipeline.errors import ConfigError
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.events.values import Unreadable, as_key
from pipeline.models import Model
from pipeline.models.comparison import compare
from pipeline.options import shown

_ARMS_AT_ONCE = 1024


class Experiments:
    def __init__(
        self, name: str, config: CompareConfig, key: tuple[str, ...], model: Model
    ) -> None:
        path = f"{name}.compare"
        if config.arm not in key:
            expected = f"one of the key's fields, {list(key)}"
            raise ConfigError(f"{path}.arm: expected {expected}, found {config.arm!r}")
        try:
            self._control = None if config.control is None else as_key(config.control)
        except Unreadable as expected:
            found = shown(config.control)
            raise ConfigError(f"{path}.control: expected {expected}, found {found}") from None
        with model.refusing(path):
            model.posterior(np.zeros((len(model.statistics), 1))).line()
        self._model, self._goal = model, config.goal
        self._arm, self._field_count = key.index(config.arm), len(key)
        self._hashes: WeakKeyDictionary[Table, NDArray[np.uint64]] = WeakKeyDictionary()

    def names(self, keys: list[str]) -> pl.Series:
        """Each key without its arm. Stored state depends on this, through the choice of shard."""
        fields = self._fields(keys)
        others = fields.drop(fields.columns[self._arm])
        if not others.columns:
            return pl.Series([""] * len(keys), dtype=pl.String)
        return others.select(pl.concat_str(pl.all(), separator=KEY_SEPARATOR)).to_series()

    def with_siblings(self, table: Table, slots: Ints) -> Ints:
        # A collision of hashes would only bring in some keys that need not have come.
        hashes = self._hashes.get(table, np.zeros(0, np.uint64))
        if new_keys := table.keys[len(hashes) :]:
            hashes = np.concatenate([hashes, self.names(new_keys).hash().to_numpy()])
            self._hashes[table] = hashes
        return np.flatnonzero(pl.Series(hashes).is_in(pl.Series(hashes[slots]).implode()))

    def split(self, rows: Rows) -> Iterator[Rows]:
        """Parts that hold whole experiments."""
        numbers = self._numbers(rows.keys)
        order = np.argsort(numbers, kind="stable")
        starts = np.unique(np.searchsorted(numbers[order], numbers[order][::_ARMS_AT_ONCE]))
        yield from map(rows.take, np.split(order, starts)[1:])

    def latest(self, rows: Rows) -> Floats:
        """For each key, the time of its experiment's latest event."""
        numbers = self._numbers(rows.keys)
        latest = np.full(len(rows) + 1, np.nan)
        np.fmax.at(latest, numbers, rows.state[LATEST])
        return latest[numbers]

    def compare(self, keys: list[str], evidence: Floats, level: float) -> dict[str, Tree]:
        is_control = self._fields(keys).to_series(self._arm).eq_missing(self._control).to_numpy()
        return compare(self._model, evidence, self._numbers(keys), is_control, level, self._goal)

    def _fields(self, keys: list[str]) -> pl.DataFrame:
        joined = pl.Series(keys, dtype=pl.String)
        return joined.str.splitn(KEY_SEPARATOR, self._field_count).struct.unnest()

    def _numbers(self, keys: list[str]) -> Ints:
        return self.names(keys).rank("dense").cast(pl.Int64).to_numpy()
