"""Faust, with batches for events."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message, TransportT

_SESSION_TIMEOUT_MS = 10_000
_HEARTBEAT_MS = 500
_NEW_PARTITIONS_SEEN_WITHIN_MS = 5_000
# Faust would otherwise log its chatter under this module's name.
_FAUST_LOG = logging.getLogger("faust")


class BatchApp(faust.App):
    """A Faust app whose events are whatever is put in `deliveries`, one for each fetched batch.

    Its consumer takes part in the group, but fetches nothing and commits nothing.
    """

    logger = _FAUST_LOG

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
        enable_kafka_producer = False
        enable_sensors = False

    def __init__(self, name: str, consumer_settings: Mapping[str, Any]) -> None:
        self.consumer_settings = consumer_settings
        self.deliveries: asyncio.Queue[tuple[TP, object]] = asyncio.Queue()
        super().__init__(
            name,
            loop=asyncio.get_running_loop(),
            stream_recovery_delay=0,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            value_serializer="raw",
            web_enabled=False,
        )

    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker, self)

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's own producer is never started."""

    def _on_rebalance_when_stopped(self) -> None:
        """Faust would drop the connection here, and so never tell the group that it has left."""


class _GroupThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOG
    app: BatchApp

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **self.app.consumer_settings,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            session_timeout_ms=_SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            metadata_max_age_ms=_NEW_PARTITIONS_SEEN_WITHIN_MS,
            max_poll_interval_ms=2**31 - 1,
        )

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        consumer = self._ensure_consumer()
        consumer.pause(*consumer.assignment())
        await super().on_partitions_assigned(assigned, generation_id)


class _Consumer(driver.Consumer):
    logger = _FAUST_LOG
    app: BatchApp
    _thread: _GroupThread

    def _new_consumer_thread(self) -> _GroupThread:
        return _GroupThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        try:
            async with asyncio.timeout(timeout):
                partition, delivery = await self.app.deliveries.get()
        except TimeoutError:
            return
        # A tenure can be ready before Faust has finished its side of the rebalance.
        while self.app.rebalancing or not self.flow_active:
            await asyncio.sleep(0.01)
        if partition in self._active_partitions:
            yield partition, _Delivered(partition, delivery, self.app.consumer_generation_id)

    async def perform_seek(self) -> None:
        """Group offsets are not where reading resumes."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """It would report that aiokafka fetches nothing."""


class _Delivered(ConsumerMessage):
    use_tracking = False

    def __init__(self, partition: TP, delivery: object, generation: int) -> None:
        # Faust drops a message whose offset is below the last one's, so all have offset 0.
        super().__init__(*partition, 0, 0.0, 0, [], None, b"", None, generation_id=generation)
        self.delivery = delivery


class _Transport(driver.Transport):
    Consumer = _Consumer


def delivery_of(event: faust.EventT[Any]) -> Any:
    assert isinstance(event.message, _Delivered)
    return event.message.delivery


def raise_group_error(app: BatchApp) -> None:
    """aiokafka keeps a fatal error of the group for the next poll, and we never poll."""
    assert isinstance(app.consumer, _Consumer)
    consumer = app.consumer._thread._consumer
    if coordinator := consumer and consumer._coordinator:
        if coordinator._coordination_task.done():
            coordinator._coordination_task.result()
        if error := coordinator._pending_exception:
            raise error
