"""The value by which each key sorts. It is worked out again only for keys that have changed."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from pipeline.arrays import Floats, Ints
from pipeline.engine.estimator import Estimator
from pipeline.engine.ledger import Ledger
from pipeline.engine.table import Table
from pipeline.engine.tally import EVENTS
from pipeline.models import Questions

_COLUMNS_AT_ONCE = 16_384
# Time alone changes some values. Going over all keys for that may take a tenth of our time.
_REST_TO_WORK_RATIO = 9


class Order(NamedTuple):
    sort: str
    is_aged: bool


@dataclass
class _Cache:
    """What is known of one table, in the order of its slots."""

    keys: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    values: dict[Order, Floats] = field(default_factory=dict)
    versions: dict[Order, int] = field(default_factory=dict)


class _Update(NamedTuple):
    cache: _Cache
    version: int
    new_keys: list[str]
    slots: Ints
    state: Floats
    clock: float


class Ranking:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._headlines = Questions(estimator.model, estimator.config.level, {})
        self._caches: WeakKeyDictionary[Table, _Cache] = WeakKeyDictionary()
        self._next_full_pass: dict[Order, float] = {}
        self._lock = asyncio.Lock()

    async def frame(self, ledgers: Sequence[Ledger], sort: str, now: float | None) -> pl.DataFrame:
        """Columns `value` and `key`, for every key. With `now`, evidence is aged to that time."""
        # A request that is given up must not leave its thread to race with the next one's.
        return await asyncio.shield(self._frame(ledgers, sort, now))

    async def _frame(self, ledgers: Sequence[Ledger], sort: str, now: float | None) -> pl.DataFrame:
        config = self._estimator.config
        order = Order(sort, now is not None and bool(config.half_life))
        drifts = (order.is_aged or config.per) and sort not in ("key", "events")
        async with self._lock:
            started = time.monotonic()
            is_full = bool(drifts) and started >= self._next_full_pass.get(order, -math.inf)
            updates = [self._copy_changes(ledger, order, is_full) for ledger in ledgers]
            frame = await asyncio.to_thread(self._apply, updates, order, now)
            if is_full:
                ended = time.monotonic()
                self._next_full_pass[order] = ended + _REST_TO_WORK_RATIO * (ended - started)
            return frame

    def _copy_changes(self, ledger: Ledger, order: Order, is_full: bool) -> _Update:
        table = ledger.table
        cache = self._caches.setdefault(table, _Cache())
        known = 0 if is_full else cache.versions.get(order, 0)
        slots = table.changed_since(table.version if order.sort == "key" else known)
        new_keys, state = table.keys[len(cache.keys) :], table.state.take(slots, axis=1)
        return _Update(cache, table.version, new_keys, slots, state, ledger.clock)

    def _apply(self, updates: list[_Update], order: Order, now: float | None) -> pl.DataFrame:
        ends = np.cumsum([len(update.slots) for update in updates])
        fresh = np.split(self._values(updates, order.sort, now), ends[:-1])
        frames = []
        for (cache, version, new_keys, slots, *_), changed in zip(updates, fresh, strict=True):
            if new_keys:
                parts = [cache.keys, pl.Series(new_keys, dtype=pl.String)]
                cache.keys = pl.concat(parts, rechunk=cache.keys.n_chunks() > 16)
            # A new array each time, since an earlier frame may still be in use.
            values = np.zeros(len(cache.keys))
            if order.sort != "key":
                known = cache.values.get(order, values[:0])
                values[: len(known)] = known
                values[slots] = changed
                cache.values[order], cache.versions[order] = values, version
            frames.append(pl.DataFrame({"value": values, "key": cache.keys}))
        return pl.concat(frames)

    def _values(self, updates: list[_Update], sort: str, now: float | None) -> Floats:
        if sort in ("key", "events"):
            return np.concatenate([update.state[EVENTS] for update in updates])
        tally = self._estimator.tally
        evidence = np.hstack([tally.evidence(each.state, each.clock, now) for each in updates])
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
