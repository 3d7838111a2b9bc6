"""Who may still commit after a claim."""

import asyncio
from contextlib import suppress

import pytest

from pipeline.config import KafkaConfig
from pipeline.kafka.claims import Claim, stake
from pipeline.kafka.cluster import PASSING_TROUBLE, connect
from pipeline.kafka.topics import Topics
from pipeline.kafka.writer import Writer, new_transactional_id

FIRST = Claim(frozenset(["t/0", "t/1"]), 5)


@pytest.mark.parametrize(
    ("later", "fences"),
    [
        (Claim(frozenset(["t/1"]), 5), True),
        (Claim(frozenset(["t/1"]), 4), True),
        (Claim(frozenset(["t/2"]), 6), True),
        (Claim(None, 0), True),
        (Claim(frozenset(["t/2"]), 5), False),
    ],
    ids=["overlap", "a late claim", "a new generation", "an operator", "a colleague"],
)
async def test_a_claim_fences_its_rivals_and_nobody_else(scenario, broker, later, fences):
    topics = Topics(scenario.app)
    async with connect(KafkaConfig(broker.address, shards=1)) as cluster:
        await topics.ensure(cluster)
        writers = (Writer(cluster, new_transactional_id(topics.app)) for _ in range(2))
        async with next(writers) as first, next(writers) as second:
            await stake(cluster, topics, first, FIRST)
            has_staked = False
            with suppress(*PASSING_TROUBLE):
                async with first.transaction():
                    await first.write_values(topics.partition("rejected"), [b"first"])
                    # An open transaction in the log of claims must not hold up the next claim.
                    await first.write(topics.partition("claims"), [(b"gone", None, [])])
                    await first.confirm()
                    await asyncio.wait_for(stake(cluster, topics, second, later), 30)
                    has_staked = True
    assert has_staked
    assert [record.value() for record in scenario.read("rejected")] == [b"first"] * (not fences)
