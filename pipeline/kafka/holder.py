"""Holds a worker's partitions: one tenure after another, for as long as the trouble may pass."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aiokafka import TopicPartition

from pipeline.engine.activity import Activity
from pipeline.engine.estimator import Estimator
from pipeline.events.registry import Registry
from pipeline.kafka.claims import claim_of
from pipeline.kafka.cluster import PASSING_TROUBLE, REFUSALS, Cluster
from pipeline.kafka.pump import Delivery, Pump
from pipeline.kafka.tenure import open_tenure
from pipeline.kafka.topics import Topics

_LAST_COMMIT_SECONDS = 2.5
_STALL_SECONDS = 60
_FIRST_RESTORE_SECONDS = 600
# Longer than a heartbeat, so that a worker that was thrown out hears of it before it claims again.
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    cluster: Cluster
    partitions: Sequence[TopicPartition]
    generation: int  # of the consumer group
    deliver: Callable[[Delivery], None]  # to the agents


class Holder:
    def __init__(
        self, topics: Topics, estimators: Mapping[str, Estimator], registry: Registry | None
    ) -> None:
        self.activity = Activity()
        self.pump: Pump | None = None  # while a tenure's state is restored
        self.failure: BaseException | None = None  # one that starting again would not mend
        self._topics = topics
        self._estimators = estimators
        self._registry = registry
        self._holding: asyncio.Task[None] | None = None
        self._leaving = asyncio.Event()
        self._is_first_restore = False
        self._trouble = "it has not joined the group"
        self._progressed_at = time.monotonic()

    async def take(self, assignment: Assignment) -> None:
        await self.release()
        self._leaving = asyncio.Event()
        self._holding = asyncio.create_task(self._hold(assignment, self._leaving))
        self._holding.add_done_callback(self._note_failure)

    async def release(self) -> None:
        """Commit if that is quick. What is not committed is read again by the next owner."""
        if holding := self._holding:
            self._leaving.set()
            await asyncio.wait([holding], timeout=_LAST_COMMIT_SECONDS if self.pump else 0)
            while not holding.done():  # aiokafka swallows a cancellation in places
                holding.cancel()
                await asyncio.wait([holding], timeout=0.2)

    def stall(self) -> str | None:
        waited = time.monotonic() - (self.pump.progressed_at if self.pump else self._progressed_at)
        if waited < (_FIRST_RESTORE_SECONDS if self._is_first_restore else _STALL_SECONDS):
            return None
        return f"no progress for {waited:.0f} s: {self._trouble}"

    def _note_failure(self, holding: asyncio.Task[None]) -> None:
        if not holding.cancelled():
            self.failure = self.failure or holding.exception()

    async def _hold(self, assignment: Assignment, leaving: asyncio.Event) -> None:
        self._is_first_restore = True
        while not leaving.is_set():
            try:
                await self._hold_once(assignment, leaving)
            except Exception as raised:
                error, self._is_first_restore = _main_cause(raised), False
                if not _may_pass(error):
                    raise error from error.__cause__
                self._trouble = str(error) or type(error).__name__
                log.warning("Starting again from the last commit: %s", self._trouble)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _hold_once(self, assignment: Assignment, leaving: asyncio.Event) -> None:
        started, partitions = time.monotonic(), assignment.partitions
        claim = claim_of(partitions, assignment.generation)
        async with open_tenure(
            assignment.cluster, self._topics, self._estimators, self._registry, partitions, claim
        ) as tenure:
            self.activity.restored(seconds := time.monotonic() - started)
            inputs = [p for p in partitions if p.topic != self._topics.name("deltas")]
            shards = tenure.merging.shards.values()
            keys = sum(len(ledger.table) for shard in shards for ledger in shard.ledgers.values())
            log.info(
                "Ready in %.1f s with %d source partitions, %d shards and %d keys",
                *(seconds, len(inputs), len(shards), keys),
            )
            pump = Pump(tenure, inputs, self._registry, self.activity, assignment.deliver)
            # Only the first counts, or a worker that fails after each restore would look healthy.
            if self._is_first_restore:
                self._progressed_at, self._is_first_restore = time.monotonic(), False
            pump.progressed_at, self.pump = self._progressed_at, pump
            self._trouble = "Kafka or the schema registry does not answer"
            try:
                await pump.run(leaving)
            finally:
                self._progressed_at, self.pump = pump.progressed_at, None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, PASSING_TROUBLE) and not isinstance(error, REFUSALS)


def _main_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return min(map(_main_cause, error.exceptions), key=_may_pass)
    return error
