"""A connection for questions about a cluster: its topics, offsets and groups."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka import errors as kafka_errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from pipeline.config import KafkaConfig
from pipeline.errors import BayestreamError
from pipeline.kafka.hooks.topic_ids import describe_topics
from pipeline.kafka.security import connection_settings

# Failures that a fresh start may get past.
PASSING_TROUBLE = (kafka_errors.KafkaError, OSError, TimeoutError)
# Kafka's errors that only an operator can mend.
REFUSALS = (
    kafka_errors.TopicAuthorizationFailedError,
    kafka_errors.GroupAuthorizationFailedError,
    kafka_errors.ClusterAuthorizationFailedError,
    kafka_errors.TransactionalIdAuthorizationFailed,
    kafka_errors.IncompatibleBrokerVersion,
)

_CONNECT_SECONDS = 15


class TopicInfo(NamedTuple):
    id: str  # new each time a topic of this name is created
    partitions: list[TopicPartition]


class Cluster:
    def __init__(self, config: KafkaConfig) -> None:
        self.config = config
        self._connection = connection_settings(config)
        self.admin = AIOKafkaAdminClient(**self.settings())
        self.offsets = AIOKafkaConsumer(**self.settings(), isolation_level="read_committed")

    def settings(self) -> dict[str, Any]:
        """For any of aiokafka's clients."""
        return {
            **self._connection,
            "client_id": "bayestream",
            "request_timeout_ms": 20_000,
            "retry_backoff_ms": 20,
        }

    async def topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        """Those of the topics that exist. Asking does not create them."""
        found = {}
        for name, code, topic_id, count in await describe_topics(self.admin, names):
            error = kafka_errors.for_code(code)
            if error is kafka_errors.NoError:
                found[name] = TopicInfo(topic_id, [TopicPartition(name, n) for n in range(count)])
            elif error is not kafka_errors.UnknownTopicOrPartitionError:
                raise error(name)
        return found

    async def ranges(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition holds, up to its first open transaction."""
        starts = await self.offsets.beginning_offsets(list(partitions))
        ends = await self.offsets.end_offsets(list(partitions))
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    async def members(self, group: str) -> list[tuple[str, list[TopicPartition]]]:
        """The client id and the partitions of each member of a consumer group."""
        (response,) = await self.admin.describe_consumer_groups([group])
        code, _group, _state, _type, _protocol, members, *_ = response.groups[0]
        if code:
            raise kafka_errors.for_code(code)(group)
        return [
            (client, ConsumerProtocolMemberAssignment.decode(given).partitions() if given else [])
            for _member, client, _host, _metadata, given in members
        ]


class _Complaints(logging.Handler):
    """aiokafka logs why a connection failed, and then raises an error that does not say."""

    latest = "no answer"

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, tuple) and record.args:
            self.latest = str(record.args[-1]) or self.latest


@asynccontextmanager
async def connect(config: KafkaConfig) -> AsyncIterator[Cluster]:
    """Kafka's errors that reach the end of this block become messages for the user."""
    cluster = Cluster(config)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(cluster.admin.close)
        stack.push_async_callback(_stop, cluster.offsets)
        await _start(cluster)
        try:
            yield cluster
        except REFUSALS as error:
            raise BayestreamError(f"Kafka refused: {error}. See the ACLs in the docs") from None
        except kafka_errors.KafkaError as error:
            raise BayestreamError(f"Kafka failed: {error}") from None


async def _start(cluster: Cluster) -> None:
    complaints = _Complaints(logging.WARNING)
    logging.getLogger("aiokafka").addHandler(complaints)
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await cluster.admin.start()
            await cluster.offsets.start()
    except (*PASSING_TROUBLE, ValueError) as error:
        cause = error if isinstance(error, ValueError) else complaints.latest
        raise BayestreamError(
            f"cannot connect to Kafka at {cluster.config.brokers}: {cause}. Check the address "
            "and the `kafka` options, or start a local broker with `bayestream dev-kafka`"
        ) from None
    finally:
        logging.getLogger("aiokafka").removeHandler(complaints)


async def _stop(consumer: AIOKafkaConsumer) -> None:
    # A consumer that is stopped before its tasks have run lets their cancellation escape.
    with suppress(asyncio.CancelledError):
        await consumer.stop()
