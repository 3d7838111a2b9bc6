"""The embedded service. One loop commits whatever was posted while the last commit was made."""

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pipeline.embedded.intake import Intake, Post
from pipeline.embedded.store import DiskFull, Store
from pipeline.engine.activity import Activity, Outcomes, SetAside
from pipeline.engine.estimator import Estimator
from pipeline.engine.shard import Cut, Shard
from pipeline.errors import StateError
from pipeline.events.records import Records
from pipeline.web.inbox import MAX_BODY_BYTES, MAX_BODY_LINES
from pipeline.web.replies import Refusal

T = TypeVar("T")

_CUT_SECONDS = 1.0
_STALL_SECONDS = 60.0
_MAX_WAITING_BYTES = 8 * MAX_BODY_BYTES
_NO_ROOM = "the disk is full, or refuses writes"

log = logging.getLogger(__name__)


class Embedded:
    shard_count = 1

    def __init__(self, estimators: Mapping[str, Estimator], data_dir: Path, address: str) -> None:
        self.estimators = estimators
        self.activity = Activity()
        self._address = address
        self._store = Store(data_dir)
        try:
            self._definitions = self._store.definitions()
            for name in estimators.keys() & self._definitions.keys():
                estimators[name].check_continues(self._definitions[name])
        except StateError:
            self._store.close()
            raise
        self._intake = Intake(estimators, self._store)
        self._thread = ThreadPoolExecutor(1, "store")
        self._shards: dict[int, Shard] = {}
        self._waiting: deque[tuple[Post, asyncio.Future[bytes | Refusal]]] = deque()
        self._waiting_bytes = 0
        self._posted = asyncio.Event()
        self._is_closed = False
        self._unsaved: Cut | None = None
        self._disk_refused = -math.inf
        self._progressed = time.monotonic()

    def shards(self) -> Mapping[int, Shard]:
        return self._shards

    async def owners(self) -> Mapping[int, str]:
        return dict.fromkeys(self._shards, self._address)

    def lag(self) -> Mapping[str, int]:
        lag = Counter({estimator.topic: 0 for estimator in self.estimators.values()})
        for post, _ in self._waiting:
            lag[post.topic] += len(post.records)
        return lag

    def is_ready(self) -> bool:
        return bool(self._shards)

    def stall(self) -> str | None:
        idle = time.monotonic() - self._progressed
        if self.is_ready() and self._waiting and idle > _STALL_SECONDS:
            return f"events are waiting, and nothing was committed for {idle:.0f} s"
        return _NO_ROOM if self._is_disk_full() else None

    async def post(self, topic: str, records: Records, idempotency_key: str | None) -> bytes:
        if self._is_closed or self._waiting_bytes > _MAX_WAITING_BYTES:
            state = "stopping" if self._is_closed else "busy"
            raise Refusal(503, f"the service is {state}, and counted none of these events")
        future: asyncio.Future[bytes | Refusal] = asyncio.Future()
        self._waiting.append((Post(topic, records, idempotency_key), future))
        self._waiting_bytes += len(records.data)
        self._posted.set()
        if isinstance(reply := await asyncio.shield(future), Refusal):
            raise reply
        return reply

    async def rejected(self) -> AsyncIterator[list[SetAside]]:
        records, after = await self._in_thread(self._store.rejected, 0)
        while records:
            yield records
            records, after = await self._in_thread(self._store.rejected, after)

    async def run(self, stop: asyncio.Event) -> None:
        try:
            started = time.monotonic()
            shard = self._shards[0] = await self._in_thread(self._restore)
            self._progressed = next_cut = time.monotonic()
            self.activity.restored(self._progressed - started)
            while not self._is_closed or self._waiting:
                self._is_closed = stop.is_set()
                is_due = time.monotonic() >= next_cut or self._is_closed
                if is_due:
                    next_cut = time.monotonic() + _CUT_SECONDS
                if is_due or self._waiting:
                    await self._commit(shard, is_due)
                if not self._waiting and not self._is_closed:
                    self._posted.clear()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._posted.wait(), 0.2)
        finally:
            self._is_closed = True
            await self._in_thread(self._store.close)
            self._thread.shutdown()

    def _is_disk_full(self) -> bool:
        return time.monotonic() - self._disk_refused < _STALL_SECONDS

    def _restore(self) -> Shard:
        shard = Shard(self.estimators, 1, self._store.marks())
        try:
            for block in self._store.blocks():
                shard.merge(block)
            shard.check_restored()
        except StateError as error:
            raise StateError(f"{self._store.path}: {error}") from None
        new = self.estimators.keys() - self._definitions.keys()
        self._store.define({name: self.estimators[name].definition for name in new})
        return shard

    async def _commit(self, shard: Shard, with_cut: bool) -> None:
        started, now = time.monotonic(), time.time()
        # 1. A cut changes the shard's idea of its log, so it goes with every write until saved.
        if with_cut and self._unsaved is None:
            self._unsaved = shard.cut()
        posts, futures = self._take_posts()
        unread = self._waiting[0][0].records.times.min(initial=now) if self._waiting else now
        try:
            # 2. Blocks, rejected records and receipts become durable together.
            blocks, outcomes, replies = await self._in_thread(
                self._write, posts, now, float(unread) if with_cut else None
            )
        except DiskFull as error:
            if not self._is_disk_full():
                log.error("%s. Events are refused until there is room", error)
            self._disk_refused = started
            replies = [Refusal(507, f"{_NO_ROOM}, so none of this was counted") for _ in posts]
        else:
            # 3. Only then do readers and senders learn of them.
            self._unsaved = None
            for block in blocks:
                shard.merge(block)
            if posts or outcomes.set_aside:
                self._disk_refused = -math.inf
                self.activity.committed(outcomes, time.monotonic() - started)
        self._progressed = time.monotonic()
        for future, reply in zip(futures, replies, strict=True):
            future.set_result(reply)

    def _write(
        self, posts: list[Post], now: float, clock: float | None
    ) -> tuple[list[bytes], Outcomes, list[bytes | Refusal]]:
        write, outcomes, replies = self._intake.fold(posts, now, clock)
        write.cut = self._unsaved
        if write.cut:
            outcomes.add_refused(write.cut)
        self._store.commit(write)
        return write.blocks, outcomes, replies

    def _take_posts(self) -> tuple[list[Post], list[asyncio.Future[bytes | Refusal]]]:
        posts, futures, size, lines = [], [], 0, 0
        while self._waiting and size < MAX_BODY_BYTES and lines < MAX_BODY_LINES:
            post, future = self._waiting.popleft()
            posts.append(post)
            futures.append(future)
            size, lines = size + len(post.records.data), lines + len(post.records)
        self._waiting_bytes -= size
        return posts, futures

    async def _in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
