"""The snapshots that have changed since a reader last looked. A slow reader costs no memory."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.snapshot import render
from pipeline.engine.table import Table
from pipeline.web.lookup import ledgers_of
from pipeline.web.service import Service

_PAUSE_SECONDS = 0.2


class _Seen(NamedTuple):
    table: Table
    version: int
    clock: float


class Follower:
    def __init__(self, service: Service, estimators: list[Estimator]) -> None:
        self._service = service
        self._estimators = estimators
        self._seen = {
            (estimator.name, number): _Seen(ledger.table, ledger.table.version, ledger.clock)
            for estimator in estimators
            for number, ledger in ledgers_of(service, estimator).items()
        }

    async def lines(self) -> AsyncIterator[bytes]:
        """JSON Lines, for as long as this process owns every shard."""
        while owns_everything(self._service):
            for estimator, changed in list(self._changes()):
                for rows in estimator.split(changed):
                    texts = await asyncio.to_thread(render, estimator, rows)
                    yield f"{texts.str.join(chr(10)).item()}\n".encode()
            await asyncio.sleep(_PAUSE_SECONDS)

    def _changes(self) -> Iterator[tuple[Estimator, Rows]]:
        for estimator in self._estimators:
            for number, ledger in ledgers_of(self._service, estimator).items():
                table, seen = ledger.table, self._seen[estimator.name, number]
                changed = table.changed_since(seen.version if seen.table is table else 0)
                slots = estimator.affected(table, changed, seen.clock, ledger.clock)
                self._seen[estimator.name, number] = _Seen(table, table.version, ledger.clock)
                yield estimator, ledger.rows().take(slots)


def owns_everything(service: Service) -> bool:
    return 0 < service.shard_count == len(service.shards())
