"""A member of the group: it passes each assignment to its holder, and answers the web layer."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from faust.types import TP

from pipeline.config import Config
from pipeline.engine.estimator import Estimator
from pipeline.engine.shard import Shard
from pipeline.events.registry import Registry
from pipeline.kafka.agents import build_app
from pipeline.kafka.cluster import PASSING_TROUBLE, Cluster, connect
from pipeline.kafka.holder import Assignment, Holder
from pipeline.kafka.hooks.batch_app import BatchApp, raise_group_error
from pipeline.kafka.pump import Delivery
from pipeline.kafka.topics import Topics

_LEAVE_SECONDS = 1.5
_CLIENT_PREFIX = "bayestream@"

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, estimators: Mapping[str, Estimator], address: str) -> None:
        self.estimators = estimators
        self.shard_count = 0
        self._config = config
        self._address = address
        self._topics = Topics(config.app)
        registry = Registry(config.registry) if config.registry else None
        self._holder = Holder(self._topics, estimators, registry)
        self.activity = self._holder.activity
        self._cluster: Cluster | None = None

    async def run(self, stop: asyncio.Event) -> None:
        async with connect(self._config.kafka) as self._cluster:
            app = await self._join(self._cluster)
            starting = asyncio.create_task(app.start())
            try:
                await self._watch(app, starting, stop)
            finally:
                await self._holder.release()
                starting.cancel()
                with suppress(TimeoutError):
                    await asyncio.wait_for(app.stop(), _LEAVE_SECONDS)

    def shards(self) -> Mapping[int, Shard]:
        return self._holder.pump.tenure.merging.shards if self._holder.pump else {}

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
        return self._holder.pump.lag() if self._holder.pump else {}

    def is_ready(self) -> bool:
        return self._holder.pump is not None

    def stall(self) -> str | None:
        return self._holder.stall()

    async def _join(self, cluster: Cluster) -> BatchApp:
        self.shard_count = len((await self._topics.ensure(cluster))["deltas"].partitions)
        sources = {estimator.topic for estimator in self.estimators.values()}
        for topic in sorted(sources - set(await cluster.topics(sources))):
            log.warning("The topic %s does not exist yet; waiting for it", topic)
        # The client id tells other workers where to ask for this one's keys.
        settings = cluster.settings() | {"client_id": _CLIENT_PREFIX + self._address}
        app = build_app(self._topics, sources, settings)

        def deliver(delivery: Delivery) -> None:
            app.deliveries.put_nowait((TP(*delivery.pieces[0].partition), delivery))

        async def on_revoked(*_arguments: Any, **_signal: Any) -> None:
            await self._holder.release()

        async def on_assigned(*_arguments: Any, **_signal: Any) -> None:
            partitions = [TopicPartition(*partition) for partition in app.consumer.assignment()]
            generation = app.consumer_generation_id
            await self._holder.take(Assignment(cluster, partitions, generation, deliver))

        app.on_partitions_revoked.connect(on_revoked)
        app.on_partitions_assigned.connect(on_assigned)
        return app

    async def _watch(
        self, app: BatchApp, starting: asyncio.Task[None], stop: asyncio.Event
    ) -> None:
        while not stop.is_set():
            if failure := self._holder.failure or app.crash_reason:
                raise failure
            if starting.done():
                starting.result()
            raise_group_error(app)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.25)
