"""Makes one writer the only one that can commit for some partitions.

A worker has one transactional producer, with an id that is never used again. It appends a claim
to a log, and then fences the rivals whose claims come before its own. Of two workers that both
think they own a partition, the later claim always wins, so they can never both commit.
"""

from collections.abc import Collection

import msgspec
from aiokafka import TopicPartition

from pipeline.kafka.checkpoints import Stored, decode_stored
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.pieces import name_of
from pipeline.kafka.reading import latest_by_key
from pipeline.kafka.topics import Topics
from pipeline.kafka.writer import Writer


class Claim(Stored, frozen=True):
    partitions: frozenset[str] | None  # None is everything, for an operator's command
    generation: int  # of the consumer group

    def overrides(self, earlier: "Claim") -> bool:
        if self.partitions is None or earlier.partitions is None:
            return True
        # An older generation has no rights left, and its open transactions hold up readers.
        return earlier.generation < self.generation or bool(self.partitions & earlier.partitions)


def claim_of(partitions: Collection[TopicPartition], generation: int) -> Claim:
    return Claim(frozenset(map(name_of, partitions)), generation)


async def stake(cluster: Cluster, topics: Topics, writer: Writer, claim: Claim) -> None:
    log = topics.partition("claims")
    own_id = str(writer.transactional_id).encode()
    async with writer.transaction():
        await writer.write(log, [(own_id, msgspec.json.encode(claim), [])])
        own_offset = (await writer.confirm())[log].start
    # Uncommitted claims count too: waiting for a dead worker's transaction could take minutes.
    earlier = await latest_by_key(cluster, log, own_offset, committed=False)
    rivals = [
        rival
        for rival, stored in earlier.items()
        if claim.overrides(decode_stored(Claim, stored, name_of(log)))
    ]
    for rival in rivals:
        async with Writer(cluster, rival):
            pass
    async with writer.transaction():
        await writer.write(log, [(rival.encode(), None, []) for rival in rivals])
