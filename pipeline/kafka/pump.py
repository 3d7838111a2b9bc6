"""Keeps a tenure going: fetches for the agents, and commits when it is time."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from pipeline.engine.activity import Activity
from pipeline.events.registry import Registry, RegistryUnavailable, SchemaNeeded
from pipeline.kafka.feed import Feed, open_feed
from pipeline.kafka.pacing import LastCommit
from pipeline.kafka.pieces import Piece, in_groups
from pipeline.kafka.tenure import Tenure

# Fetching the moment a record arrives would spend a whole core on tiny fetches.
_FETCH_GAP_SECONDS = 0.02
_DELIVERY_SECONDS = 10
_REGISTRY_RETRY_SECONDS = 2

log = logging.getLogger(__name__)


@dataclass
class Delivery:
    """One Faust event: pieces of one topic, for the tenure that fetched them."""

    tenure: Tenure
    pieces: Sequence[Piece]
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)
    error: Exception | None = None

    def apply(self, step: Callable[[Sequence[Piece]], None]) -> None:
        """An error goes to the pump, because Faust would restart the agent and skip the event."""
        try:
            step(self.pieces)
        except Exception as error:
            self.error = error
        self.done.set_result(None)


class Pump:
    def __init__(
        self,
        tenure: Tenure,
        inputs: Collection[TopicPartition],
        registry: Registry | None,
        activity: Activity,
        deliver: Callable[[Delivery], None],
    ) -> None:
        self.tenure = tenure
        self.progressed_at = time.monotonic()
        self._inputs = inputs
        self._registry = registry
        self._activity = activity
        self._deliver = deliver
        self._ends: dict[TopicPartition, int] = {}
        self._awaiting_schemas: dict[str, asyncio.Task[None]] = {}
        self._delivery = Delivery(tenure, [])
        self._fetched = asyncio.Event()
        self._committing = asyncio.Event()
        tenure.writer.on_batch = self._note_progress

    def lag(self) -> dict[str, int]:
        lag: defaultdict[str, int] = defaultdict(int)
        for partition in self._inputs:
            waiting = self._ends.get(partition, 0) - self.tenure.folding.position(partition)
            lag[partition.topic] += max(waiting, 0)
        return lag

    async def run(self, leaving: asyncio.Event) -> None:
        """Returns after `leaving` is set and all that was folded is committed."""
        tenure = self.tenure
        positions = {partition: tenure.folding.position(partition) for partition in self._inputs}
        for number, position in tenure.merging.positions.items():
            positions[tenure.topics.partition("deltas", number)] = position
        async with open_feed(tenure.cluster, positions) as feed, asyncio.TaskGroup() as tasks:
            feed.urgent_topic, self._ends = tenure.topics.name("deltas"), feed.ends
            fetching = tasks.create_task(self._fetch(feed, tasks))
            await self._commit_until(leaving, feed)
            for task in (fetching, *self._awaiting_schemas.values()):
                task.cancel()
            await self._commit()

    async def _fetch(self, feed: Feed, tasks: asyncio.TaskGroup) -> None:
        while True:
            by_topic = defaultdict(list)
            pieces = await feed.fetch()
            next_fetch = time.monotonic() + _FETCH_GAP_SECONDS
            for piece in pieces:
                by_topic[piece.partition.topic].append(piece)
            for topic, own in by_topic.items():
                try:
                    await self._hand_over(own)
                except SchemaNeeded as needed:
                    held = [partition for partition in self._inputs if partition.topic == topic]
                    for partition in held:
                        del feed.positions[partition]
                    self._awaiting_schemas[topic] = tasks.create_task(
                        self._resume_with_schemas(feed, held, needed)
                    )
            is_answered = bool(pieces) or not feed.positions
            if is_answered and not (self._has_work() or any(self.lag().values())):
                self._note_progress()
            self._fetched.set()
            if not feed.is_behind:
                await asyncio.sleep(next_fetch - time.monotonic())

    async def _hand_over(self, pieces: Sequence[Piece]) -> None:
        for group in in_groups(pieces):
            while self.tenure.folding.is_full:
                self._committing.clear()
                self._fetched.set()
                await self._committing.wait()
            self._delivery = Delivery(self.tenure, group)
            self._deliver(self._delivery)
            # Faust drops events around a rebalance. If this one is lost, the tenure ends.
            await asyncio.wait([self._delivery.done], timeout=_DELIVERY_SECONDS)
            if not self._delivery.done.done():
                raise TimeoutError("the agent did not take its batch")
            if error := self._delivery.error:
                raise error

    async def _resume_with_schemas(
        self, feed: Feed, partitions: list[TopicPartition], needed: SchemaNeeded
    ) -> None:
        assert self._registry is not None
        while True:
            try:
                await self._registry.fetch(needed.ids)
                break
            except RegistryUnavailable as error:
                log.warning("%s waits for the schema registry: %s", partitions[0].topic, error)
                await asyncio.sleep(_REGISTRY_RETRY_SECONDS)
        feed.positions |= {p: self.tenure.folding.position(p) for p in partitions}

    async def _commit_until(self, leaving: asyncio.Event, feed: Feed) -> None:
        last, folding = LastCommit(), self.tenure.folding
        while not leaving.is_set():
            now = time.monotonic()
            if self._has_work():
                is_due = last.next_is_due(now, feed.is_behind, folding.waiting_rows)
            else:
                is_due = folding.needs_clock and last.clock_is_due(now)
            if is_due or folding.is_full:
                seconds = await self._commit()
                last = LastCommit(time.monotonic(), seconds)
                continue
            self._fetched.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.01 if self._has_work() else 0.25):
                    await self._fetched.wait()

    async def _commit(self) -> float:
        error = self._delivery.error
        if error and not isinstance(error, SchemaNeeded):
            raise error  # the step stopped halfway, so what is in memory must not be cut
        started = time.monotonic()
        self._committing.set()
        outcomes = await self.tenure.commit()
        self._note_progress()
        self._activity.committed(outcomes, seconds := time.monotonic() - started)
        return seconds

    def _has_work(self) -> bool:
        return self.tenure.folding.has_work or self.tenure.merging.has_work

    def _note_progress(self) -> None:
        self.progressed_at = time.monotonic()
