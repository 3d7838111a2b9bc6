"""One spell of owning some partitions: claim them, restore, then commit until anything fails.

A tenure is never repaired. After an error, all that is in memory goes, and the next tenure
starts from what the brokers hold.
"""

import logging
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import StaleMetadata

from pipeline.engine.activity import Outcomes
from pipeline.engine.estimator import Estimator
from pipeline.errors import StateError
from pipeline.events.registry import Registry
from pipeline.kafka import publishing, starts
from pipeline.kafka.checkpoints import Checkpoints, Layout, Stored, read_checkpoints
from pipeline.kafka.claims import Claim, stake
from pipeline.kafka.cluster import PASSING_TROUBLE, Cluster, TopicInfo
from pipeline.kafka.folding import Folding
from pipeline.kafka.merging import Merged, Merging
from pipeline.kafka.pieces import name_of
from pipeline.kafka.topics import Topics
from pipeline.kafka.writer import Record, Writer, new_transactional_id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tenure:
    cluster: Cluster
    topics: Topics
    writer: Writer
    checkpoints: Checkpoints
    known_topics: Mapping[str, TopicInfo]
    shard_count: int
    folding: Folding
    merging: Merging

    async def commit(
        self,
        extra_checkpoints: Mapping[str, Stored | None] = {},
        extra_records: Mapping[TopicPartition, Iterable[Record]] = {},
    ) -> Outcomes:
        """One transaction carries both agents' output, and the checkpoints that pass its input."""
        writer, topics = self.writer, self.topics

        # 1. Cut between batches. The agents go on at once, into the next commit.
        folded = self.folding.cut(self.shard_count)
        merged = self.merging.cut()
        for shard in merged.values():
            folded.outcomes.add_refused(shard.cut)
        offsets = folded.positions | {
            topics.partition("deltas", number): shard.position for number, shard in merged.items()
        }

        # 2. An offset means nothing in a topic that has been recreated.
        await self._check_same_topics()

        # The group's offsets are only for lag tools; reading resumes from the checkpoints.
        async with writer.transaction(topics.app, offsets):
            # 3. Bases first, since their checkpoints name the offsets that they get.
            bases = await self._write_bases(merged)

            # 4. The fold agent's output.
            for number, blocks in folded.deltas.items():
                await writer.write_values(topics.partition("deltas", number), blocks)
            rejected = publishing.rejected_records(folded.outcomes.set_aside)
            await writer.write(topics.partition("rejected"), rejected)

            # 5. The merge agent's output.
            cuts = {number: shard.cut for number, shard in merged.items()}
            await publishing.publish(writer, topics, cuts, self.shard_count)
            for partition, records in extra_records.items():
                await writer.write(partition, records)

            # 6. Checkpoints last, since a worker that is starting waits while they are open.
            await self.checkpoints.write(
                {f"source/{name_of(partition)}": at for partition, at in folded.checkpoints.items()}
                | {
                    f"shard/{number}": self.merging.advance(number, shard, bases.get(number))
                    for number, shard in merged.items()
                }
                | dict(extra_checkpoints)
            )
            # 7. Leaving this block waits for every batch, and then commits.

        # 8. What came before a committed base is no longer needed.
        await self._trim(bases, merged)
        return folded.outcomes

    async def _check_same_topics(self) -> None:
        found = await self.cluster.topics(self.known_topics)
        for name, known in self.known_topics.items():
            if name not in found or found[name].id != known.id:
                raise StaleMetadata(f"the topic {name} was deleted")

    async def _write_bases(self, merged: Mapping[int, Merged]) -> dict[int, range]:
        partitions = {}
        for number, shard in merged.items():
            if shard.cut.base is not None:
                partitions[number] = self.topics.partition("state", number)
                # A base has at least one record, so that it has a place in the log.
                await self.writer.write_values(partitions[number], shard.cut.base or [b""])
        taken = await self.writer.confirm()
        return {number: taken[partition] for number, partition in partitions.items()}

    async def _trim(self, bases: Mapping[int, range], merged: Mapping[int, Merged]) -> None:
        before = {}
        for number, base in bases.items():
            before[self.topics.partition("state", number)] = RecordsToDelete(base.start)
            before[self.topics.partition("deltas", number)] = RecordsToDelete(
                merged[number].position
            )
        try:
            if before:
                await self.cluster.admin.delete_records(before)
        except PASSING_TROUBLE as error:
            log.warning("Could not trim merged deltas; the next base will try again: %s", error)


@asynccontextmanager
async def open_tenure(
    cluster: Cluster,
    topics: Topics,
    estimators: Mapping[str, Estimator],
    registry: Registry | None,
    partitions: Collection[TopicPartition],
    claim: Claim,
) -> AsyncIterator[Tenure]:
    own = await topics.ensure(cluster)
    sources = await cluster.topics({estimator.topic for estimator in estimators.values()})
    layout = Layout(len(own["deltas"].partitions), own["deltas"].id, own["state"].id)
    # Asked before the checkpoints are read, since a layout is committed before any delta.
    has_deltas = any(
        held.stop for held in (await cluster.ranges(own["deltas"].partitions)).values()
    )

    async with Writer(cluster, new_transactional_id(topics.app)) as writer:
        # Fence first. Only then is the stored state sure to stay as it is.
        await stake(cluster, topics, writer, claim)
        checkpoints = await read_checkpoints(cluster, topics, writer)
        stored_layout = checkpoints.get(Layout, "layout")
        if stored_layout != layout and (stored_layout or has_deltas):
            raise StateError(
                f"one of the topics {topics.app}.deltas, .state and .checkpoints was recreated or "
                "resized, so they no longer agree. Delete all of the app's topics to count again"
            )
        new = await starts.register(cluster, checkpoints, estimators.values(), sources)
        if new or not stored_layout:
            async with writer.transaction():
                await checkpoints.write({**new, "layout": layout})

        numbers = [number for topic, number in partitions if topic == topics.name("deltas")]
        inputs = [partition for partition in partitions if partition.topic != topics.name("deltas")]
        resumed = await starts.resume(cluster, checkpoints, estimators.values(), sources, inputs)
        counts = {name: len(topic.partitions) for name, topic in sources.items()}
        folding = Folding(estimators, registry, resumed, counts)
        merging = Merging(estimators, checkpoints, numbers, layout.shards, own["posteriors"].id)
        await merging.restore(cluster, topics)

        known = sources | {topics.name(role): topic for role, topic in own.items()}
        yield Tenure(cluster, topics, writer, checkpoints, known, layout.shards, folding, merging)
