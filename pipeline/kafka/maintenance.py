"""An operator's changes to stored state. They fence every worker, so none may be running."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import TopicPartition
from msgspec.structs import replace

from pipeline.config import Config
from pipeline.errors import BayestreamError
from pipeline.kafka.checkpoints import Registration, SourceCheckpoint, Stored
from pipeline.kafka.claims import Claim
from pipeline.kafka.cluster import connect
from pipeline.kafka.feed import read_ranges
from pipeline.kafka.publishing import tombstones
from pipeline.kafka.reading import held_offsets
from pipeline.kafka.starts import find_gaps
from pipeline.kafka.tenure import Tenure, open_tenure
from pipeline.kafka.topics import Topics
from pipeline.options import suggest

_KILLED_WORKER_LINGERS_SECONDS = 12


async def reset(config: Config, name: str) -> None:
    """Forget an estimator's evidence, snapshots, offsets and definition, in one transaction."""
    async with _sole_tenure(config, with_shards=True) as tenure:
        checkpoints, merging = tenure.checkpoints, tenure.merging
        registration = checkpoints.get(Registration, f"estimator/{name}")
        if not registration:
            names = [key.partition("/")[2] for key in checkpoints.all(Registration, "estimator/")]
            raise BayestreamError(f"{name!r} has no stored state; {suggest(name, names)}")
        held = await held_offsets(tenure.cluster, tenure.topics.name("deltas"))
        unmerged = {p: range(merging.positions[p.partition], held[p].stop) for p in held}
        async for piece in read_ranges(tenure.cluster, unmerged):
            merging.add([piece])
        field_count = len(registration.definition.get("key", ()))
        gone = {
            tenure.topics.partition("posteriors", number): tombstones(
                name, sorted(shard.forget(name)), field_count
            )
            for number, shard in merging.shards.items()
        }
        updates: dict[str, Stored | None] = {f"estimator/{name}": None}
        for key, stored in tenure.checkpoints.all(SourceCheckpoint, "source/").items():
            others = {other: at for other, at in stored.offsets.items() if other != name}
            updates[key] = replace(stored, offsets=others) if others else None
        await tenure.commit(updates, gone)


async def accept_gaps(config: Config) -> list[str]:
    """Let every estimator go on from what the topics hold now. Returns what is given up."""
    async with _sole_tenure(config, with_shards=False) as tenure:
        accepted = []
        updates: dict[str, Stored | None] = {}
        for key, stored in tenure.checkpoints.all(SourceCheckpoint, "source/").items():
            _, name, number = key.split("/")
            partition = TopicPartition(name, int(number))
            topic = (await tenure.cluster.topics([name])).get(name)
            topic_id, held = "", range(0)
            if topic and partition in topic.partitions:
                topic_id, held = topic.id, (await tenure.cluster.ranges([partition]))[partition]
            if gaps := find_gaps(stored, topic_id, held, stored.offsets):
                accepted += [f"{name}/{number}: {gap}" for gap in dict.fromkeys(gaps.values())]
                # Without an offset, an estimator starts wherever the partition then begins.
                kept = {
                    n: min(at, held.stop) for n, at in stored.offsets.items() if at >= held.start
                }
                is_same_topic = topic_id == stored.topic_id
                updates[key] = replace(stored, offsets=kept) if is_same_topic else None
        await tenure.commit(updates)
        return accepted


@asynccontextmanager
async def _sole_tenure(config: Config, with_shards: bool) -> AsyncIterator[Tenure]:
    topics = Topics(config.app)
    async with connect(config.kafka) as cluster:
        shards = list(await held_offsets(cluster, topics.name("deltas")))
        deadline = time.monotonic() + _KILLED_WORKER_LINGERS_SECONDS
        while members := await cluster.members(config.app):
            if time.monotonic() > deadline:
                running = ", ".join(client for client, _ in members)
                raise BayestreamError(f"stop the workers of {config.app!r} first: {running}")
            await asyncio.sleep(0.25)
        owned = shards if with_shards else []
        async with open_tenure(cluster, topics, {}, None, owned, Claim(None, 0)) as tenure:
            yield tenure
