"""Answers a query from the shards that this process owns."""

import asyncio
import sys
import time
from collections.abc import Collection

import msgspec
import polars as pl

from pipeline.engine.estimator import Estimator
from pipeline.engine.snapshot import render
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.web.curves import Curves, curves_of
from pipeline.web.lookup import Chosen, find, ledgers_of
from pipeline.web.query import Position, Query
from pipeline.web.ranking import Ranking
from pipeline.web.replies import Refusal
from pipeline.web.service import Service

_ANY_FIELD = f"[^{KEY_SEPARATOR}]*"


class Entry(msgspec.Struct):
    position: Position
    snapshot: msgspec.Raw
    curves: list[Curves] = msgspec.field(default_factory=list)


class Page(msgspec.Struct):
    entries: list[Entry]
    matching: int  # keys that pass the filters
    remaining: int  # those of them that come after the query's cursor


class Pages:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._rankings = {name: Ranking(each) for name, each in service.estimators.items()}

    async def page(self, query: Query, shards: Collection[int]) -> Page:
        estimator = self._service.estimators[query.estimator]
        ranking = self._rankings[query.estimator]
        now = time.time() if query.at_present else None
        self._check_owned(shards)
        if (key := query.only_key()) is not None and not query.search and not query.after:
            chosen = find(self._service, estimator, [key])
            positions, counts = [Position(0, key)], (len(chosen.keys),) * 2
        else:
            ledgers = ledgers_of(self._service, estimator)
            frame = await ranking.frame([ledgers[number] for number in shards], query.sort, now)
            positions, counts = await asyncio.to_thread(_select, frame, query)
            self._check_owned(shards)
            chosen = find(self._service, estimator, [position.key for position in positions])
        entries = await asyncio.to_thread(_entries, estimator, chosen, positions, now)
        for entry in entries if query.with_curves else ():
            entry.curves = await asyncio.to_thread(_curves, estimator, chosen, entry, now)
        return Page(entries, *counts)

    def _check_owned(self, shards: Collection[int]) -> None:
        if not self._service.shards().keys() >= set(shards):
            raise moving()


def moving() -> Refusal:
    return Refusal(503, "some of the state is being restored. Try again in a moment")


def _select(frame: pl.DataFrame, query: Query) -> tuple[list[Position], tuple[int, int]]:
    key, value = pl.col("key"), pl.col("value")
    if any(query.filters):
        fields = ["|".join(map(pl.escape_regex, values)) for values in query.filters]
        pattern = KEY_SEPARATOR.join(
            f"(?:{field if values else _ANY_FIELD})"
            for field, values in zip(fields, query.filters, strict=True)
        )
        frame = frame.filter(key.str.contains(f"^{pattern}$"))
    for word in query.search.split():
        frame = frame.filter(key.str.contains(f"(?i){pl.escape_regex(word)}"))
    matching = len(frame)
    # Undefined values come last in either direction, and JSON can carry every position.
    largest = sys.float_info.max
    last = -largest if query.descending else largest
    frame = frame.with_columns(value.fill_nan(last).clip(-largest, largest))
    if after := query.after:
        follows = pl.Expr.lt if query.descending else pl.Expr.gt
        is_later_tie = (value == after.value) & follows(key, after.key)
        frame = frame.filter(follows(value, after.value) | is_later_tie)
    best = _first(frame, "value", query)
    if len(best) > query.limit:
        # Only keys that tie for the last place need comparing as text.
        is_tied = value == (value.min() if query.descending else value.max())
        tied = _first(best.filter(is_tied), "key", query)
        best = pl.concat([best.filter(~is_tied), tied])
    best = best.sort("value", "key", descending=query.descending).head(query.limit)
    return [Position(*row) for row in best.iter_rows()], (matching, len(frame))


def _first(frame: pl.DataFrame, name: str, query: Query) -> pl.DataFrame:
    """The rows up to the limit in this column's order, and those that tie with the last."""
    column = pl.col(name)
    if query.descending:
        return frame.filter(column >= column.top_k(query.limit).min())
    return frame.filter(column <= column.bottom_k(query.limit).max())


def _entries(
    estimator: Estimator, chosen: Chosen, positions: list[Position], now: float | None
) -> list[Entry]:
    texts: dict[str, str] = {}
    for rows in estimator.split(chosen.rows):
        texts.update(zip(rows.keys, render(estimator, rows, now).to_list(), strict=True))
    # A key may have expired since it was ranked.
    return [Entry(at, msgspec.Raw(texts[at.key])) for at in positions if at.key in texts]


def _curves(estimator: Estimator, chosen: Chosen, entry: Entry, now: float | None) -> list[Curves]:
    place = chosen.rows.keys.index(entry.position.key)
    evidence = estimator.evidence(chosen.rows.part(place, place + 1), now)
    return curves_of(estimator.model, evidence, estimator.config.level)
