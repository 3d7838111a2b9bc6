"""Races that a kill at a random moment seldom hits, staged in one process."""

import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import StaleMetadata

from pipeline.config import Config, KafkaConfig
from pipeline.engine import shard
from pipeline.engine.activity import Activity, Outcomes
from pipeline.engine.estimator import build_estimators
from pipeline.kafka import tenure as tenure_module
from pipeline.kafka.claims import Claim, stake
from pipeline.kafka.cluster import connect
from pipeline.kafka.feed import read_ranges
from pipeline.kafka.pump import Pump
from pipeline.kafka.topics import Topics


@pytest.fixture
async def take_over(scenario, broker):
    """Opens a tenure of the one source partition and the one shard."""
    scenario.create_topic(1)
    topics, estimators = Topics(scenario.app), build_estimators(Config(scenario.estimators))
    owned = [TopicPartition(scenario.topic, 0), topics.partition("deltas", 0)]
    async with connect(KafkaConfig(broker.address, shards=1)) as cluster:
        yield lambda: tenure_module.open_tenure(
            cluster, topics, estimators, None, owned, Claim(None, 0)
        )


async def unread(tenure, partition, position):
    held = (await tenure.cluster.ranges([partition]))[partition]
    ranges = {partition: range(position, held.stop)}
    return [piece async for piece in read_ranges(tenure.cluster, ranges)]


async def fold(tenure, topic):
    source = TopicPartition(topic, 0)
    for piece in await unread(tenure, source, tenure.folding.position(source)):
        tenure.folding.add([piece])


async def unmerged(tenure):
    return await unread(tenure, tenure.topics.partition("deltas", 0), tenure.merging.positions[0])


async def commit_visibly(tenure):
    await tenure.commit()
    # Readers see a commit a moment after it returns. The next one cannot begin before that.
    await tenure.commit({"nothing": None})


async def finish(tenure, topic):
    await fold(tenure, topic)
    await commit_visibly(tenure)
    tenure.merging.add(await unmerged(tenure))
    await commit_visibly(tenure)


async def test_a_rival_commits_just_before_it_is_fenced(scenario, take_over, monkeypatch):
    scenario.produce(50)
    async with take_over() as rival:

        async def stake_late(*arguments):
            await finish(rival, scenario.topic)
            await stake(*arguments)

        monkeypatch.setattr(tenure_module, "stake", stake_late)
        async with take_over() as successor:
            await finish(successor, scenario.topic)
    assert not scenario.wrong_keys()


async def test_deltas_that_arrive_during_a_commit_outlive_its_trim(
    scenario, take_over, monkeypatch
):
    monkeypatch.setattr(shard, "_NEGLIGIBLE_COST", -(10**9))  # every commit has a base
    async with take_over() as tenure:
        scenario.produce(50)
        await fold(tenure, scenario.topic)
        await tenure.commit()
    async with take_over() as tenure:
        late = await unmerged(tenure)

        def arrive():
            tenure.merging.add(late)
            late.clear()

        tenure.writer.on_batch = arrive
        await tenure.commit()
        assert not late
    async with take_over() as successor:
        await finish(successor, scenario.topic)
    assert not scenario.wrong_keys()


async def test_no_offset_is_committed_for_a_topic_that_was_recreated(scenario, take_over):
    scenario.produce(50)
    async with take_over() as tenure:
        scenario.delete_topic(scenario.topic)
        scenario.create_topic(1)
        with pytest.raises(StaleMetadata):
            await tenure.commit()


async def test_a_step_that_failed_halfway_is_not_committed(scenario, take_over, monkeypatch):
    scenario.produce(50)
    leaving = asyncio.Event()

    def deliver(delivery):
        if delivery.pieces[0].partition.topic != scenario.topic:
            return delivery.apply(delivery.tenure.merging.add)
        with monkeypatch.context() as patch:
            patch.setattr(Outcomes, "add", lambda *_: 1 / 0)  # folded, but the offsets stay
            delivery.apply(delivery.tenure.folding.add)
        delivery.done = asyncio.Future()  # the commit comes before the fetcher hears of it
        return leaving.set()

    async with take_over() as tenure:
        pump = Pump(tenure, [TopicPartition(scenario.topic, 0)], None, Activity(), deliver)
        with pytest.RaisesGroup(ZeroDivisionError):
            await pump.run(leaving)
    async with take_over() as successor:
        await finish(successor, scenario.topic)
    assert not scenario.wrong_keys()
