"""Loads a topic inside one transaction, so that the whole backlog appears at a known instant."""

import asyncio
import time
from collections import defaultdict
from functools import cache

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

from benchmarks.workload import Sample


def release(brokers: str, topic: str, sample: Sample, repeats: int, before=lambda: None) -> float:
    """Returns the moment of the commit. `before` is called just ahead of it."""
    return asyncio.run(_release(brokers, topic, sample, repeats, before))


async def _release(brokers: str, topic: str, sample: Sample, repeats: int, before) -> float:
    workload = sample.workload
    size = workload.batch_records

    @cache
    def keyed(number: int) -> tuple[bytes, int]:
        key = b"key-%05d" % number
        return key, (murmur2(key) & 0x7FFFFFFF) % workload.partitions

    by_partition = defaultdict(list)
    for index, (number, line) in enumerate(zip(sample.ids, sample.lines, strict=True)):
        turn = None, index // size % workload.partitions
        key, partition = keyed(number) if workload.has_record_key else turn
        by_partition[partition].append((key, line))

    async def fill(partition: int, records: list[tuple[bytes | None, bytes]]) -> None:
        for start in [*range(0, len(records), size)] * repeats:
            batch, now = producer.create_batch(), int(time.time() * 1000)
            for key, value in records[start : start + size]:
                assert batch.append(timestamp=now, key=key, value=value)
            await (await producer.send_batch(batch, topic, partition=partition))

    async with AIOKafkaProducer(
        bootstrap_servers=brokers,
        transactional_id=f"{topic}-backlog",
        transaction_timeout_ms=600_000,
        compression_type=workload.compression,
        max_batch_size=4 << 20,
    ) as producer:
        await producer.begin_transaction()
        await asyncio.gather(*(fill(*item) for item in by_partition.items()))
        await asyncio.sleep(1)  # for the broker to settle
        before()
        released = time.monotonic()
        await producer.commit_transaction()
        return released
