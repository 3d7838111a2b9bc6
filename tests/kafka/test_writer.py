import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from pipeline.config import KafkaConfig
from pipeline.kafka import writer as writer_module
from pipeline.kafka.cluster import PASSING_TROUBLE, connect
from pipeline.kafka.writer import Writer


@pytest.mark.parametrize("writes_after", [0, 1, 3])
async def test_a_fenced_writer_commits_nothing_and_its_worker_may_start_again(
    scenario, broker, writes_after
):
    scenario.create_topic(4)

    async def be_fenced_halfway(cluster, writer):
        async with writer.transaction(scenario.app, {TopicPartition(scenario.topic, 0): 1}):
            await writer.write_values(TopicPartition(scenario.topic, 0), [b"before"])
            await writer.confirm()
            async with Writer(cluster, scenario.app):
                pass
            for number in range(1, writes_after + 1):
                await writer.write_values(TopicPartition(scenario.topic, number), [b"after"])
                await asyncio.sleep(0.3)  # so that the failure comes in the background

    async with connect(KafkaConfig(broker.address)) as cluster:  # noqa: SIM117
        async with Writer(cluster, scenario.app) as writer:
            with pytest.raises(PASSING_TROUBLE):
                await be_fenced_halfway(cluster, writer)
    assert scenario.read_afresh(scenario.topic) == []


@pytest.fixture
async def writer(scenario, broker):
    async with (
        connect(KafkaConfig(broker.address)) as cluster,
        Writer(cluster, scenario.app) as writer,
    ):
        yield writer


async def commit(writer, topic, values):
    async with writer.transaction():
        for number, own in enumerate(values):
            await writer.write_values(TopicPartition(topic, number), own)


async def test_one_refused_batch_keeps_the_rest_from_committing(scenario, writer):
    scenario.create_topic(2, **{"max.message.bytes": "1000"})
    with pytest.raises(KafkaError):
        await commit(writer, scenario.topic, [[b"fits"], [b"x" * 2000]])
    assert scenario.read_afresh(scenario.topic) == []


async def test_the_offsets_taken_span_every_batch(scenario, writer):
    scenario.create_topic(1)
    scenario.produce(3)
    partition = TopicPartition(scenario.topic, 0)
    async with writer.transaction():
        await writer.write_values(partition, [b"x" * 400_000] * 5)
        assert await writer.confirm() == {partition: range(3, 8)}


async def test_a_writer_retires_before_its_sequence_numbers_wrap(scenario, writer, monkeypatch):
    monkeypatch.setattr(writer_module, "_MAX_RECORDS", 2)
    scenario.create_topic(1)
    await commit(writer, scenario.topic, [[b"a", b"b", b"c"]])
    with pytest.raises(PASSING_TROUBLE, match="used up"):
        await commit(writer, scenario.topic, [[b"d"]])
