"""The value by which each key sorts. It is worked out again only for keys that have changed."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from pipeline.arrays import Floats, Ints
from pipeline.engine.estimator import Estimator
from pipeline.engine.ledger import Ledger
from pipeline.engine.table import Table
from pipeline.engine.tally import EVENTS, EVIDENCE
from pipeline.models import Questions

_COLUMNS_AT_ONCE = 16_384


@dataclass(frozen=True)
class _Values:
    version: int = 0
    values: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass
class _Cache:
    """What is known of one table, in the order of its slots."""

    keys: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    by_sort: dict[str, _Values] = field(default_factory=dict)


@dataclass(frozen=True)
class _Update:
    cache: _Cache
    version: int
    new_keys: list[str]
    slots: Ints
    state: Floats


class Ranking:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._headlines = Questions(estimator.model, estimator.config.level, {})
        self._caches: WeakKeyDictionary[Table, _Cache] = WeakKeyDictionary()
        self._lock = asyncio.Lock()

    async def frame(self, ledgers: Sequence[Ledger], sort: str) -> pl.DataFrame:
        """Columns `value` and `key`, for every key as it is now."""
        # A request that is given up must not leave its thread to race with the next one's.
        return await asyncio.shield(self._frame(ledgers, sort))

    async def _frame(self, ledgers: Sequence[Ledger], sort: str) -> pl.DataFrame:
        async with self._lock:
            updates = [self._copy_changes(ledger.table, sort) for ledger in ledgers]
            return await asyncio.to_thread(self._apply, updates, sort)

    def _copy_changes(self, table: Table, sort: str) -> _Update:
        cache = self._caches.setdefault(table, _Cache())
        version = table.version if sort == "key" else cache.by_sort.get(sort, _Values()).version
        slots = table.changed_since(version)
        new_keys = table.keys[len(cache.keys) :]
        return _Update(cache, table.version, new_keys, slots, table.state.take(slots, axis=1))

    def _apply(self, updates: list[_Update], sort: str) -> pl.DataFrame:
        fresh = self._values(np.concatenate([update.state for update in updates], axis=1), sort)
        ends = np.cumsum([len(update.slots) for update in updates])
        frames = []
        for update, changed in zip(updates, np.split(fresh, ends[:-1]), strict=True):
            cache = update.cache
            if update.new_keys:
                new_keys = pl.Series(update.new_keys, dtype=pl.String)
                cache.keys = pl.concat([cache.keys, new_keys], rechunk=cache.keys.n_chunks() > 16)
            values = np.zeros(len(cache.keys))
            if sort != "key":
                known = cache.by_sort.get(sort, _Values()).values
                values[: len(known)] = known
                values[update.slots] = changed
                cache.by_sort[sort] = _Values(update.version, values)
            frames.append(pl.DataFrame({"value": values, "key": cache.keys}))
        return pl.concat(frames)

    def _values(self, state: Floats, sort: str) -> Floats:
        if sort == "key" or not state.size:
            return np.zeros(state.shape[1])
        if sort == "events":
            return np.array(state[EVENTS])
        evidence = state[EVIDENCE]
        # Among many keys, most have the same few counts as some other.
        twins = _first_equal_columns(evidence)
        distinct = np.flatnonzero(twins == np.arange(len(twins)))
        values = np.empty(len(twins))
        for start in range(0, len(distinct), _COLUMNS_AT_ONCE):
            part = distinct[start : start + _COLUMNS_AT_ONCE]
            values[part] = _pick(self._headlines.answer(evidence.take(part, axis=1)), sort)
        return values[twins]


def _first_equal_columns(matrix: Floats) -> Ints:
    frame = pl.DataFrame({str(index): row for index, row in enumerate(matrix)})
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64)


def _pick(answers: Any, sort: str) -> Floats:
    name, is_by_category, category = sort.partition(".")
    found = answers[name if name in ("map", "mean") else "interval"]
    if is_by_category:
        found = found[category]
    if name in ("lower", "upper", "width"):
        found = found["upper"] - found["lower"] if name == "width" else found[name]
    return np.asarray(found)
