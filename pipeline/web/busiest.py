"""Which keys get series in Prometheus: the pinned ones, and a set of busy ones that seldom changes.

A key takes any free place at once. It takes another's place only at a review, and only if it had
more than twice as many events since the review before.
"""

import math
from collections.abc import Collection, Mapping
from weakref import WeakKeyDictionary

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.engine.table import Table
from pipeline.engine.tally import EVENTS

REVIEW_SECONDS = 600
_HOLDERS_ADVANTAGE = 2
_BEYOND_REACH = 2.0**50


class Busiest:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._reviewed = -math.inf
        self._events_at_review: WeakKeyDictionary[Table, Floats] = WeakKeyDictionary()
        self._chosen_among: tuple[int, list[tuple[int, int]]] = (0, [])

    def choose(
        self, tables: Collection[Table], pinned: list[str], room: int, now: float
    ) -> list[str]:
        """`room` keys, or more if more are pinned."""
        is_review = now - self._reviewed >= REVIEW_SECONDS
        among = room, [(id(table), len(table)) for table in tables]
        if is_review or among != self._chosen_among:
            self._keys = self._rank(tables, pinned, room, is_review) if tables else []
            self._chosen_among = among
        if is_review:
            self._reviewed = now
            for table in tables:
                self._events_at_review[table] = table.state[EVENTS].copy()
        return self._keys

    def _rank(
        self, tables: Collection[Table], pinned: list[str], room: int, is_review: bool
    ) -> list[str]:
        pins, holders, finalists = set(pinned), set(self._keys), []
        for table in tables:
            scores = table.state[EVENTS].copy()
            before = self._events_at_review.get(table, scores[:0])
            scores[: len(before)] -= before
            held = _slots(table, holders)
            tie_break = 0.5 if is_review else _BEYOND_REACH
            scores[held] = scores[held] * _HOLDERS_ADVANTAGE + tie_break
            scores[_slots(table, pins)] = math.inf
            best = _highest(scores, max(room, len(pins)))
            finalists.append((table, best, scores[best]))
        scores = np.concatenate([scores for *_, scores in finalists])
        wins = np.zeros(len(scores), bool)
        wins[_highest(scores, max(room, int(np.isinf(scores).sum())))] = True
        ends = np.cumsum([len(best) for _, best, _ in finalists])
        return [
            table.keys[slot]
            for (table, best, _), won in zip(finalists, np.split(wins, ends[:-1]), strict=True)
            for slot in best[won].tolist()
        ]


def share_out(series: int, wanted: Mapping[str, int]) -> dict[str, int]:
    """Equal shares, with what one estimator does not need going to the others."""
    shares: dict[str, int] = {}
    for name in sorted(wanted, key=wanted.__getitem__):
        shares[name] = min(wanted[name], series // (len(wanted) - len(shares)))
        series -= shares[name]
    return shares


def _slots(table: Table, keys: set[str]) -> list[int]:
    return [slot for slot in map(table.slot, keys) if slot is not None]


def _highest(scores: Floats, count: int) -> Ints:
    if count >= len(scores):
        return np.arange(len(scores))
    return np.argpartition(-scores, count)[:count]
