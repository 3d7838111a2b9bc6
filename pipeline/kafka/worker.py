"""A worker's life: join the group, and hold a tenure for each assignment."""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from faust.types import TP

from pipeline.config import Config
from pipeline.engine.activity import Activity
from pipeline.engine.estimator import Estimator
from pipeline.engine.shard import Shard
from pipeline.events.registry import Registry
from pipeline.kafka.agents import build_app
from pipeline.kafka.claims import claim_of
from pipeline.kafka.cluster import PASSING_TROUBLE, REFUSALS, Cluster, connect
from pipeline.kafka.hooks.batch_app import BatchApp, raise_group_error
from pipeline.kafka.pump import Delivery, Pump
from pipeline.kafka.tenure import open_tenure
from pipeline.kafka.topics import Topics

_LAST_COMMIT_SECONDS = 2.5
_LEAVE_SECONDS = 1.5
_STALL_SECONDS = 60
_FIRST_RESTORE_SECONDS = 600
# Longer than a heartbeat, so that a worker that was thrown out hears of it before it claims again.
_RETRY_SECONDS = 1.0
_CLIENT_PREFIX = "bayestream@"

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, estimators: Mapping[str, Estimator], address: str) -> None:
        self.estimators = estimators
        self.activity = Activity()
        self.shard_count = 0
        self._config = config
        self._address = address
        self._topics = Topics(config.app)
        self._registry = Registry(config.registry) if config.registry else None
        self._cluster: Cluster | None = None
        self._pump: Pump | None = None
        self._holding: asyncio.Task[None] | None = None
        self._leaving = asyncio.Event()
        self._failure: BaseException | None = None
        self._is_first_restore = False
        self._trouble = "it has not joined the group"
        self.progressed_at = time.monotonic()

    async def run(self, stop: asyncio.Event) -> None:
        async with connect(self._config.kafka) as self._cluster:
            app = await self._join(self._cluster)
            starting = asyncio.create_task(app.start())
            try:
                await self._watch(app, starting, stop)
            finally:
                await self._release()
                starting.cancel()
                with suppress(TimeoutError):
                    await asyncio.wait_for(app.stop(), _LEAVE_SECONDS)

    def shards(self) -> Mapping[int, Shard]:
        return self._pump.tenure.merging.shards if self._pump else {}

    async def owners(self) -> Mapping[int, str]:
        owned = dict.fromkeys(self.shards(), self._address)
        if not self._cluster or len(owned) == self.shard_count:
            return owned
        with suppress(*PASSING_TROUBLE):
            return {
                number: client.removeprefix(_CLIENT_PREFIX)
                for client, partitions in await self._cluster.members(self._config.app)
                for topic, number in partitions
                if topic == self._topics.name("deltas")
            }
        return owned

    def lag(self) -> Mapping[str, int]:
        return self._pump.lag() if self._pump else {}

    def is_ready(self) -> bool:
        return self._pump is not None

    def stall(self) -> str | None:
        waited = time.monotonic() - (self._pump or self).progressed_at
        if waited < (_FIRST_RESTORE_SECONDS if self._is_first_restore else _STALL_SECONDS):
            return None
        return f"no progress for {waited:.0f} s: {self._trouble}"

    async def _join(self, cluster: Cluster) -> BatchApp:
        self.shard_count = len((await self._topics.ensure(cluster))["deltas"].partitions)
        sources = {estimator.topic for estimator in self.estimators.values()}
        for topic in sorted(sources - set(await cluster.topics(sources))):
            log.warning("The topic %s does not exist yet; waiting for it", topic)
        # The client id tells other workers where to ask for this one's keys.
        settings = cluster.settings() | {"client_id": _CLIENT_PREFIX + self._address}
        app = build_app(self._topics, sources, settings)

        async def on_revoked(*_arguments: Any, **_signal: Any) -> None:
            await self._release()

        async def on_assigned(*_arguments: Any, **_signal: Any) -> None:
            await self._release()
            partitions = [TopicPartition(*partition) for partition in app.consumer.assignment()]
            self._leaving = asyncio.Event()
            self._holding = asyncio.create_task(self._hold(cluster, app, partitions))
            self._holding.add_done_callback(self._note_failure)

        app.on_partitions_revoked.connect(on_revoked)
        app.on_partitions_assigned.connect(on_assigned)
        return app

    async def _watch(
        self, app: BatchApp, starting: asyncio.Task[None], stop: asyncio.Event
    ) -> None:
        while not stop.is_set():
            if failure := self._failure or app.crash_reason:
                raise failure
            if starting.done():
                starting.result()
            raise_group_error(app)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.25)

    def _note_failure(self, holding: asyncio.Task[None]) -> None:
        if not holding.cancelled():
            self._failure = self._failure or holding.exception()

    async def _release(self) -> None:
        """Commit if that is quick. What is not committed is read again by the next owner."""
        if holding := self._holding:
            self._leaving.set()
            await asyncio.wait([holding], timeout=_LAST_COMMIT_SECONDS if self._pump else 0)
            while not holding.done():  # aiokafka swallows a cancellation in places
                holding.cancel()
                await asyncio.wait([holding], timeout=0.2)

    async def _hold(
        self, cluster: Cluster, app: BatchApp, partitions: list[TopicPartition]
    ) -> None:
        leaving, self._is_first_restore = self._leaving, True
        while not leaving.is_set():
            try:
                await self._hold_once(cluster, app, partitions, leaving)
            except Exception as raised:
                error, self._is_first_restore = _main_cause(raised), False
                if not _may_pass(error):
                    raise error from error.__cause__
                self._trouble = str(error) or type(error).__name__
                log.warning("Starting again from the last commit: %s", self._trouble)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _hold_once(
        self,
        cluster: Cluster,
        app: BatchApp,
        partitions: Collection[TopicPartition],
        leaving: asyncio.Event,
    ) -> None:
        def deliver(delivery: Delivery) -> None:
            app.deliveries.put_nowait((TP(*delivery.pieces[0].partition), delivery))

        started = time.monotonic()
        claim = claim_of(partitions, app.consumer_generation_id)
        async with open_tenure(
            cluster, self._topics, self.estimators, self._registry, partitions, claim
        ) as tenure:
            self.activity.restored(seconds := time.monotonic() - started)
            inputs = [p for p in partitions if p.topic != self._topics.name("deltas")]
            shards = tenure.merging.shards.values()
            keys = sum(len(ledger.table) for shard in shards for ledger in shard.ledgers.values())
            log.info(
                "Ready in %.1f s with %d source partitions, %d shards and %d keys",
                *(seconds, len(inputs), len(shards), keys),
            )
            pump = Pump(tenure, inputs, self._registry, self.activity, deliver)
            # Only the first counts, or a worker that fails after each restore would look healthy.
            if self._is_first_restore:
                self.progressed_at, self._is_first_restore = time.monotonic(), False
            pump.progressed_at, self._pump = self.progressed_at, pump
            self._trouble = "Kafka or the schema registry does not answer"
            try:
                await pump.run(leaving)
            finally:
                self.progressed_at, self._pump = pump.progressed_at, None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, PASSING_TROUBLE) and not isinstance(error, REFUSALS)


def _main_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return min(map(_main_cause, error.exceptions), key=_may_pass)
    return error
