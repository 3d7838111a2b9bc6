"""Copies rows out of the live tables, so that a thread can work on them while merges go on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Ints
from pipeline.engine.estimator import Estimator
from pipeline.engine.ledger import Ledger
from pipeline.engine.rows import Rows
from pipeline.web.service import Service


@dataclass(frozen=True)
class Chosen:
    keys: list[str]
    rows: Rows  # theirs, and any others that their answers depend on


def ledgers_of(service: Service, estimator: Estimator) -> dict[int, Ledger]:
    return {number: shard.ledgers[estimator.name] for number, shard in service.shards().items()}


def find(service: Service, estimator: Estimator, keys: list[str]) -> Chosen:
    """Those of `keys` that this process holds."""
    ledgers = ledgers_of(service, estimator)
    shards = estimator.shards_of(keys, service.shard_count)
    named = np.array(keys, object)
    found = []
    for number in ledgers.keys() & set(shards.tolist()):
        slots = map(ledgers[number].table.slot, named[shards == number])
        found.append((ledgers[number], np.array([s for s in slots if s is not None], np.int64)))
    return _copy(estimator, found)


def _copy(estimator: Estimator, found: Iterable[tuple[Ledger, Ints]]) -> Chosen:
    keys: list[str] = []
    parts = []
    for ledger, slots in found:
        if len(slots):
            keys += map(ledger.table.keys.__getitem__, slots.tolist())
            parts.append(ledger.rows().take(estimator.with_siblings(ledger.table, slots)))
    return Chosen(keys, Rows.join(parts) if parts else Rows([], estimator.tally.empty(0)))
