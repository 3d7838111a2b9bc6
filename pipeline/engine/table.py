"""The state of many keys as one matrix, with a dictionary from key to column."""

import itertools
import struct
import sys
from collections import defaultdict
from operator import itemgetter

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.engine.rows import Rows
from pipeline.engine.tally import Tally
from pipeline.events.selection import Events


class Table:
    """A key keeps its slot for the life of the table."""

    def __init__(self, tally: Tally) -> None:
        self.keys: list[str] = []
        self.version = 0  # grows with every change
        self._tally = tally
        self._slots: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._state = tally.empty(0)
        self._versions = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def state(self) -> Floats:
        return self._state[:, : len(self)]

    def slot(self, key: str) -> int | None:
        return self._slots.get(key)

    def changed_since(self, version: int) -> Ints:
        return np.flatnonzero(self._versions[: len(self)] > version)

    def observe(self, events: Events) -> None:
        slots = self._admit(events.keys, sys.maxsize)
        if events.codes is not None:
            slots = slots[events.codes]
        # Number only the keys at hand, so that a small batch stays cheap in a large table.
        is_present = np.zeros(len(self), bool)
        is_present[slots] = True
        present = np.flatnonzero(is_present)
        ranks = np.empty(len(self), np.int64)
        ranks[present] = np.arange(len(present))
        self._add(present, self._tally.observe(events, ranks[slots], len(present)))

    def merge(self, rows: Rows, capacity: int = sys.maxsize) -> Rows:
        """Add `rows`, and return those of new keys that would take the table past `capacity`."""
        slots = self._admit(rows.keys, capacity)
        fits = slots < len(self)
        self._add(slots[fits], rows.state.compress(fits, axis=1))
        return rows.take(np.flatnonzero(~fits))

    def _add(self, slots: Ints, state: Floats) -> None:
        self._state[:, slots] = self._tally.merge(self._state.take(slots, axis=1), state)
        self.version += 1
        self._versions[slots] = self.version

    def _admit(self, keys: list[str], capacity: int) -> Ints:
        # The quickest way from keys to an array. `itemgetter` makes a tuple only of several.
        found = itemgetter(*keys)(self._slots) if len(keys) > 1 else [self._slots[k] for k in keys]
        slots = np.frombuffer(struct.pack(f"{len(keys)}q", *found), np.int64)
        size = min(len(self._slots), max(capacity, len(self)))
        if excess := len(self._slots) - size:
            for _ in range(excess):
                self._slots.popitem()
            self._slots.default_factory = itertools.count(size).__next__
        newest_first = list(itertools.islice(reversed(self._slots), size - len(self)))
        self.keys.extend(reversed(newest_first))
        if size > len(self._versions):
            extra = size + size // 2 - len(self._versions)
            self._state = np.concatenate([self._state, self._tally.empty(extra)], axis=1)
            self._versions = np.concatenate([self._versions, np.zeros(extra, np.int64)])
        return slots
