"""Everything that leans on private parts of Faust and aiokafka, whose versions are pinned."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import aiokafka.client
import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import KafkaError
from aiokafka.protocol import types as wire
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.transaction import EndTxnRequest
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message, TransportT

_SESSION_TIMEOUT_MS = 10_000
_HEARTBEAT_MS = 500
_NEW_PARTITIONS_SEEN_WITHIN_MS = 5_000
# Faust would otherwise log its chatter under this module's name.
_FAUST_LOG = logging.getLogger("faust")

# aiokafka's clients would have the broker create, with its defaults, any topic that they ask about.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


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


class Wiretap:
    """Watches a producer's requests, and can cut it off."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.lost_a_commit_request = False
        self._producer = producer
        self._send = producer.client.send
        self._is_cut = False
        producer.client.send = self._watched_send

    async def cut(self) -> None:
        """Stop at once. `stop` would first deliver what is queued, however long that takes."""
        self._is_cut = self._producer._closed = True
        if task := self._producer._sender.sender_task:
            while not task.done():
                task.cancel()
                await asyncio.sleep(0)
        await self._producer.client.close()

    async def _watched_send(self, node: int, request: Any, **options: Any) -> Any:
        if self._is_cut:
            raise asyncio.CancelledError
        try:
            return await self._send(node, request, **options)
        except Exception:
            self.lost_a_commit_request |= isinstance(request, EndTxnRequest)
            raise


# aiokafka stops at version 5 of the metadata request, and topic ids came with version 10.
_TEXT = wire.CompactString("utf-8")
_NODES = wire.CompactArray(wire.Int32)
_TOPIC_ID = (("id_high", wire.Int64), ("id_low", wire.Int64))


def _structs(*fields: tuple[str, Any]) -> Any:
    return wire.CompactArray(*fields, ("tags", wire.TaggedFields))


_BROKERS = _structs(("node", wire.Int32), ("host", _TEXT), ("port", wire.Int32), ("rack", _TEXT))
_PARTITIONS = _structs(
    ("error", wire.Int16),
    *((name, wire.Int32) for name in ("index", "leader", "leader_epoch")),
    *((name, _NODES) for name in ("replicas", "in_sync", "offline")),
)
_TOPICS = _structs(
    ("error", wire.Int16),
    ("name", _TEXT),
    *_TOPIC_ID,
    ("is_internal", wire.Boolean),
    ("partitions", _PARTITIONS),
    ("operations", wire.Int32),
)


class _MetadataResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = wire.Schema(
        ("throttle_ms", wire.Int32),
        ("brokers", _BROKERS),
        ("cluster", _TEXT),
        ("controller", wire.Int32),
        ("topics", _TOPICS),
    )


class _MetadataStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION = 3, 10, True
    RESPONSE_TYPE = _MetadataResponse
    SCHEMA = wire.Schema(
        ("topics", _structs(*_TOPIC_ID, ("name", _TEXT))),
        *((name, wire.Boolean) for name in ("create", "cluster_operations", "topic_operations")),
        ("tags", wire.TaggedFields),
    )


class _MetadataRequest(Request[_MetadataStruct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def build(self, struct: type[_MetadataStruct]) -> _MetadataStruct:
        return struct([(0, 0, name, {}) for name in self._names], False, False, False, {})


async def describe_topics(
    admin: AIOKafkaAdminClient, names: Collection[str]
) -> list[tuple[str, int, str, int]]:
    """The name, error code, id and number of partitions of each topic.

    Every commit asks this, so it goes to a broker that is connected, and then to any other.
    """
    client = admin._client
    connected = {node for (node, _), connection in client._conns.items() if connection.connected()}
    *others, last = sorted(
        (broker.nodeId for broker in client.cluster.brokers()), key=lambda n: n not in connected
    )
    for node in others:
        with suppress(KafkaError):
            response = await client.send(node, _MetadataRequest(names))
            break
    else:
        response = await client.send(last, _MetadataRequest(names))
    return [
        (name, code, f"{high % 2**64:016x}{low % 2**64:016x}", len(partitions))
        for code, name, high, low, _, partitions, *_ in response.topics
    ]
