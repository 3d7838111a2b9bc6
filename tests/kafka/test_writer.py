import asyncio

import pytest
from aiokafka import TopicPartition

from pipeline.config import KafkaConfig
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
