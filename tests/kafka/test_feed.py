"""A backlog in some partitions must not starve the others."""

from collections import Counter

from aiokafka import TopicPartition

from pipeline.config import KafkaConfig
from pipeline.kafka import feed as feed_module
from pipeline.kafka.cluster import connect


async def test_a_partition_that_was_caught_up_is_heard_during_a_backlog(
    scenario, broker, monkeypatch
):
    monkeypatch.setattr(feed_module, "_FETCH_BYTES", 1)  # so a fetch holds one batch
    monkeypatch.setattr(feed_module, "_ROUND_SECONDS", 0.005)
    scenario.create_topic(2)
    scenario.produce(3_000, partition=0, **{"batch.num.messages": 1})
    starts = {TopicPartition(scenario.topic, number): 0 for number in range(2)}
    read = Counter()
    async with (
        connect(KafkaConfig(broker.address)) as cluster,
        feed_module.open_feed(cluster, starts) as feed,
    ):
        while not feed.is_behind:
            await feed.fetch()
        scenario.produce(1, partition=1)
        while not read[1]:
            for piece in await feed.fetch():
                read[piece.partition.partition] += piece.record_count
    assert read[0] < 1_000
