"""Puts events on a topic."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Any, Self

import numpy as np
from aiokafka import TopicPartition

from pipeline.config import KafkaConfig
from pipeline.errors import BayestreamError
from pipeline.events.records import Records
from pipeline.kafka.cluster import connect
from pipeline.kafka.topics import create_topics
from pipeline.kafka.writer import Writer

_NEW_TOPIC_PARTITIONS = 6
_RECORDS_A_TURN = 5_000
_PATIENCE_SECONDS = 120  # the producer itself would try for ever


class Sender:
    """Records have no key, and partitions take turns: the answers do not depend on either."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._turns: dict[str, Iterator[TopicPartition]] = {}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self.cluster = await stack.enter_async_context(connect(self._config))
            self._writer = await stack.enter_async_context(Writer(self.cluster, None))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._stack.__aexit__(*error)

    async def ensure_topic(self, topic: str) -> None:
        if topic not in self._turns:
            found = await self.cluster.topics([topic]) or await create_topics(
                self.cluster, {topic: {}}, {topic: _NEW_TOPIC_PARTITIONS}
            )
            self._turns[topic] = itertools.cycle(found[topic].partitions)

    async def send(self, topic: str, records: Records) -> None:
        """Returns once the brokers have the records. Blank ones are left out."""
        await self.ensure_topic(topic)
        values = records.values(np.flatnonzero(records.ends > records.starts))
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                for start in range(0, len(values), _RECORDS_A_TURN):
                    turn = values[start : start + _RECORDS_A_TURN]
                    await self._writer.write_values(next(self._turns[topic]), turn)
                await self._writer.confirm()
        except TimeoutError:
            raise BayestreamError(
                f"Kafka gave no answer for {_PATIENCE_SECONDS} s, so the last {len(values):,} "
                "rows may have arrived in part"
            ) from None
