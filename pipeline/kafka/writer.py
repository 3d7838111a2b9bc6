"""Writes records in batches, and makes sure that every batch arrived."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from itertools import repeat
from typing import Any, Self

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import IllegalOperation, KafkaError

from pipeline.kafka.cluster import Cluster
from pipeline.kafka.hooks.wiretap import Wiretap

Headers = list[tuple[str, bytes | None]]
Record = tuple[bytes | None, bytes | None, Headers]  # key, value, headers

_BATCH_BYTES = 1_000_000  # within a topic's default limit
# A successor aborts a dead worker's transaction at once, so this only has to fit a long commit.
_TRANSACTION_TIMEOUT_MS = 600_000
# aiokafka mishandles the sequence number's wrap at 2^31, so a producer retires before it.
_MAX_RECORDS = 2**30


class Writer:
    def __init__(self, cluster: Cluster, transactional_id: str | None) -> None:
        self.transactional_id = transactional_id
        self._producer = AIOKafkaProducer(
            **cluster.settings(),
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
            max_batch_size=_BATCH_BYTES,
        )
        self._wiretap = Wiretap(self._producer)
        self._unconfirmed: list[tuple[asyncio.Future[Any], int]] = []
        self._written = 0
        self.on_batch: Callable[[], None] = lambda: None

    async def __aenter__(self) -> Self:
        """This fences any earlier writer with the same id, and ends its open transaction."""
        try:
            await self._producer.start()
        except BaseException:
            await self._wiretap.cut()
            raise
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._wiretap.cut()

    async def write(self, partition: TopicPartition, records: Iterable[Record]) -> None:
        """Queue records, waiting only while the partition's previous batch is still queued."""
        now = int(time.time() * 1000)
        batch = self._producer.create_batch()
        for key, value, headers in records:
            while batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
                await self._send(partition, batch)
                batch = self._producer.create_batch()
        if batch.record_count():
            await self._send(partition, batch)

    async def write_values(self, partition: TopicPartition, values: Iterable[bytes]) -> None:
        await self.write(partition, zip(repeat(None), values, repeat([])))

    async def confirm(self) -> dict[TopicPartition, range]:
        """Wait for all that is queued, and return the offsets that it took."""
        batches, self._unconfirmed = self._unconfirmed, []
        receipts = await asyncio.gather(*(receipt for receipt, _ in batches))
        taken: dict[TopicPartition, range] = {}
        for receipt, (_, count) in zip(receipts, batches, strict=True):
            if receipt.offset < 0:
                raise KafkaError("the broker did not say where a repeated batch went")
            start = taken.get(receipt.topic_partition, range(receipt.offset, 0)).start
            taken[receipt.topic_partition] = range(start, receipt.offset + count)
        return taken

    @asynccontextmanager
    async def transaction(
        self, group: str = "", offsets: Mapping[TopicPartition, int] = {}
    ) -> AsyncIterator[None]:
        """After any error the outcome is unknown, and this writer must not be used again."""
        if self._wiretap.lost_a_commit_request:
            raise KafkaError(
                "a lost commit request could still arrive, and end a later transaction"
            )
        if self._written > _MAX_RECORDS:
            raise KafkaError("the producer's sequence numbers are used up")
        await _checked(self._producer.begin_transaction())
        yield
        if offsets:
            await _checked(self._producer.send_offsets_to_transaction(dict(offsets), group))
        # aiokafka would commit even if the broker had refused a batch.
        await self.confirm()
        await _checked(self._producer.commit_transaction())

    async def _send(self, partition: TopicPartition, batch: Any) -> None:
        batch.close()
        topic, number = partition
        receipt = await _checked(self._producer.send_batch(batch, topic, partition=number))
        self._unconfirmed.append((receipt, batch.record_count()))
        self._written += batch.record_count()
        self.on_batch()


def new_transactional_id(app: str) -> str:
    return f"{app}.{uuid.uuid4().hex}"


async def _checked(step: Awaitable[Any]) -> Any:
    try:
        return await step
    except (AssertionError, IllegalOperation) as error:
        # This is how aiokafka reports the use of a producer that failed in the background.
        raise KafkaError(f"the producer has failed: {error}") from error
