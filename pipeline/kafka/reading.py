"""Whole topics and their ends, for commands and for restores."""

from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from pipeline.config import KafkaConfig
from pipeline.errors import BayestreamError
from pipeline.events.records import Records
from pipeline.kafka.cluster import Cluster, connect
from pipeline.kafka.feed import open_feed, read_ranges
from pipeline.kafka.pieces import Piece
from pipeline.kafka.unpacking import keyed_values, unpack
from pipeline.options import suggest


async def latest_by_key(
    cluster: Cluster, partition: TopicPartition, end: int, committed: bool = True
) -> dict[str, bytes]:
    """What a fully compacted partition would hold before `end`."""
    start = (await cluster.ranges([partition]))[partition].start
    latest: dict[bytes | None, bytes] = {}
    async for piece in read_ranges(cluster, {partition: range(start, end)}, committed):
        latest.update(keyed_values(piece))
    return {key.decode(errors="replace"): value for key, value in latest.items() if key and value}


async def held_offsets(cluster: Cluster, topic: str) -> dict[TopicPartition, range]:
    if found := (await cluster.topics([topic])).get(topic):
        return await cluster.ranges(found.partitions)
    others = [name for name in await cluster.admin.list_topics() if not name.startswith("__")]
    hint = f"; {suggest(topic, sorted(others)[:50])}" if others else ""
    raise BayestreamError(f"there is no topic {topic!r} at {cluster.config.brokers}{hint}")


async def read_topic(cluster: Cluster, topic: str) -> AsyncIterator[Piece]:
    async for piece in read_ranges(cluster, await held_offsets(cluster, topic)):
        yield piece


async def follow_topic(cluster: Cluster, topic: str) -> AsyncIterator[list[Piece]]:
    ends = {part: offsets.stop for part, offsets in (await held_offsets(cluster, topic)).items()}
    async with open_feed(cluster, ends) as feed:
        while True:
            yield await feed.fetch()


async def latest_records(config: KafkaConfig, topic: str, count: int) -> list[Records]:
    """About `count` of a topic's newest records, from all of its partitions."""
    async with connect(config) as cluster:
        held = {
            p: offsets for p, offsets in (await held_offsets(cluster, topic)).items() if offsets
        }
        # More than an even share, since a partition may end in a transaction's marker.
        ranges = {partition: held[partition][-(count // len(held) + 2) :] for partition in held}
        pieces = read_ranges(cluster, ranges)
        return [unpack([piece]).records async for piece in pieces if piece.record_count]
