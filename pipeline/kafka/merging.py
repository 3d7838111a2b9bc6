"""The merge agent's work: deltas go into the shards that this worker owns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from aiokafka import TopicPartition
from msgspec.structs import replace

from pipeline.engine.estimator import Estimator
from pipeline.engine.shard import Cut, Shard
from pipeline.errors import StateError
from pipeline.kafka.checkpoints import Checkpoints, ShardCheckpoint
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.feed import read_ranges
from pipeline.kafka.pieces import Piece, name_of
from pipeline.kafka.topics import Topics
from pipeline.kafka.unpacking import unpack


@dataclass(frozen=True)
class Merged:
    cut: Cut
    position: int  # in the shard's deltas


class Merging:
    def __init__(
        self,
        estimators: Mapping[str, Estimator],
        checkpoints: Checkpoints,
        numbers: Collection[int],
        shard_count: int,
        posteriors_id: str,
    ) -> None:
        self.shards: dict[int, Shard] = {}
        self._stored: dict[int, ShardCheckpoint] = {}
        for number in numbers:
            stored = checkpoints.get(ShardCheckpoint, f"shard/{number}") or ShardCheckpoint()
            marks = stored.marks
            if stored.posteriors_id != posteriors_id:  # a new topic needs every snapshot again
                marks = {name: replace(mark, view="") for name, mark in marks.items()}
            self.shards[number] = Shard(estimators, shard_count, marks)
            self._stored[number] = replace(stored, posteriors_id=posteriors_id)
        self.positions = {number: stored.deltas[1] for number, stored in self._stored.items()}
        self._touched = set(numbers)

    @property
    def has_work(self) -> bool:
        return bool(self._touched)

    async def restore(self, cluster: Cluster, topics: Topics) -> None:
        stored = self._stored.items()
        bases = {topics.partition("state", number): range(*at.base) for number, at in stored}
        deltas = {topics.partition("deltas", number): range(*at.deltas) for number, at in stored}
        for ranges in (bases, deltas):
            await _check_held(cluster, ranges)
            async for piece in read_ranges(cluster, ranges):
                self._merge(piece)
        for shard in self.shards.values():
            shard.check_restored()

    def add(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            piece.check_starts_at(self.positions[piece.partition.partition])
            self.positions[piece.partition.partition] = piece.next
            if len(piece.headers):
                self._merge(piece)

    def cut(self) -> dict[int, Merged]:
        touched, self._touched = sorted(self._touched), set()
        return {n: Merged(self.shards[n].cut(), self.positions[n]) for n in touched}

    def advance(self, number: int, merged: Merged, base: range | None) -> ShardCheckpoint:
        """The checkpoint after `merged`, given the offsets at which its base was written."""
        stored = replace(self._stored[number], marks=merged.cut.marks)
        if base is None:
            stored = replace(stored, deltas=(stored.deltas[0], merged.position))
        else:
            stored = replace(stored, base=(base.start, base.stop), deltas=(merged.position,) * 2)
        self._stored[number] = stored
        return stored

    def _merge(self, piece: Piece) -> None:
        number = piece.partition.partition
        self._touched.add(number)
        records = unpack([piece]).records
        for row in (records.ends > records.starts).nonzero()[0].tolist():
            try:
                self.shards[number].merge(records.value(row))
            except StateError as error:
                place = f"{name_of(piece.partition)}, offset {records.places[row]}"
                raise StateError(f"{place}: {error}") from None


async def _check_held(cluster: Cluster, ranges: Mapping[TopicPartition, range]) -> None:
    for partition, held in (await cluster.ranges(ranges)).items():
        needed = ranges[partition]
        if needed.start < held.start or needed.stop > held.stop:
            raise StateError(
                f"{name_of(partition)}: stored state is missing: offsets {needed.start} to "
                f"{needed.stop} are needed, but {held.start} to {held.stop} are left. Restore the "
                "topic, or count again under another `app`"
            )
