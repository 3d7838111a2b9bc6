"""The fold agent's work: source records become deltas and rejections, ready for a commit."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from aiokafka import TopicPartition
from msgspec.structs import replace

from pipeline.arrays import indexes_by_value
from pipeline.engine.activity import Outcomes
from pipeline.engine.blocks import Progress, encode_blocks
from pipeline.engine.estimator import Estimator
from pipeline.engine.fold import Fold
from pipeline.engine.rows import Rows
from pipeline.events.registry import Registry
from pipeline.kafka.checkpoints import SourceCheckpoint
from pipeline.kafka.pieces import Piece
from pipeline.kafka.unpacking import unpack

_MAX_WAITING_ROWS = 2_000_000
_MAX_WAITING_REJECTIONS = 100_000
_MAX_WAITING_REJECTED_BYTES = 32 << 20


@dataclass(frozen=True)
class Folded:
    deltas: dict[int, list[bytes]]  # by shard
    outcomes: Outcomes
    checkpoints: dict[TopicPartition, SourceCheckpoint]
    positions: dict[TopicPartition, int]


class Folding:
    def __init__(
        self,
        estimators: Mapping[str, Estimator],
        registry: Registry | None,
        checkpoints: dict[TopicPartition, SourceCheckpoint],
        partition_counts: Mapping[str, int],
    ) -> None:
        self._estimators = estimators
        self._registry = registry
        self._checkpoints = checkpoints
        self._partition_counts = partition_counts
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        for name, estimator in estimators.items():
            self._names[estimator.topic].append(name)
        self.needs_clock = any(
            estimators[name].needs_clock for topic, _ in checkpoints for name in self._names[topic]
        )
        self._folds: dict[tuple[str, ...], Fold] = {}
        self._outcomes = Outcomes()
        self._moved = set(checkpoints)
        self._caught_up_at: dict[TopicPartition, float] = {}
        self._record_times: dict[TopicPartition, float] = {}

    @property
    def has_work(self) -> bool:
        return bool(self._moved)

    @property
    def waiting_rows(self) -> int:
        return sum(map(len, self._folds.values()))

    @property
    def is_full(self) -> bool:
        return (
            self.waiting_rows > _MAX_WAITING_ROWS
            or len(self._outcomes.set_aside) > _MAX_WAITING_REJECTIONS
            or self._outcomes.set_aside_bytes > _MAX_WAITING_REJECTED_BYTES
        )

    def position(self, partition: TopicPartition) -> int:
        """The first offset that some estimator still needs."""
        offsets = self._checkpoints[partition].offsets
        return min(offsets[name] for name in self._names[partition.topic])

    def add(self, pieces: Sequence[Piece]) -> None:
        """Fold pieces of one topic. After SchemaNeeded, they can be given again."""
        now = time.time()
        moving = [piece for piece in pieces if piece.next > piece.start]
        for piece in moving:
            piece.check_starts_at(self.position(piece.partition))
        for names, floors in self._cohorts(moving):
            records, partitions = unpack(moving, floors)
            if len(records):
                accounts = self._fold(names).add(records, now)
                self._outcomes.add(moving[0].partition.topic, records, accounts, partitions)
            for piece in moving:
                offsets = self._checkpoints[piece.partition].offsets
                offsets.update((name, max(offsets[name], piece.next)) for name in names)
                self._moved.add(piece.partition)
        for piece in pieces:
            self._caught_up_at[piece.partition] = piece.caught_up_at
            if len(piece.headers):
                self._record_times[piece.partition] = int(piece.headers["max_time"][-1]) / 1000

    def cut(self, shard_count: int) -> Folded:
        now = time.time()
        deltas: defaultdict[int, list[bytes]] = defaultdict(list)
        latest: dict[str, float] = {}
        for fold in self._folds.values():
            for name, rows in fold.drain().items():
                latest[name] = np.fmax(rows.clock, latest.get(name, math.nan))
                estimator = self._estimators[name]
                for shard, indexes in indexes_by_value(estimator.shards_of(rows.keys, shard_count)):
                    deltas[shard] += encode_blocks(estimator, rows.take(indexes))
        for name, estimator in self._estimators.items():
            if progress := self._progress(estimator, np.minimum(latest.get(name, math.nan), now)):
                (block,) = encode_blocks(estimator, Rows([], estimator.tally.empty(0)), progress)
                for shard in range(shard_count):
                    deltas[shard].append(block)
        moved, self._moved = self._moved, set()
        outcomes, self._outcomes = self._outcomes, Outcomes()
        checkpoints = {
            partition: replace(checkpoint, offsets=dict(checkpoint.offsets))
            for partition, checkpoint in self._checkpoints.items()
            if partition in moved
        }
        return Folded(deltas, outcomes, checkpoints, {p: self.position(p) for p in moved})

    def _cohorts(
        self, pieces: Sequence[Piece]
    ) -> list[tuple[tuple[str, ...], dict[TopicPartition, int]]]:
        """Estimators at the same offsets share a decoding. A new one is alone until it is level."""
        if not pieces:
            return []
        ends = {piece.partition: piece.next for piece in pieces}
        cohorts = defaultdict(list)
        for name in self._names[pieces[0].partition.topic]:
            offsets = (min(self._checkpoints[p].offsets[name], end) for p, end in ends.items())
            cohorts[tuple(offsets)].append(name)
        return [
            (tuple(names), dict(zip(ends, offsets, strict=True)))
            for offsets, names in cohorts.items()
        ]

    def _fold(self, names: tuple[str, ...]) -> Fold:
        if names not in self._folds:
            self._folds[names] = Fold([self._estimators[name] for name in names], self._registry)
        return self._folds[names]

    def _progress(self, estimator: Estimator, latest_event: float) -> Progress | None:
        """A partition that is caught up has reached the present. One that lags has not."""
        if not estimator.needs_clock:
            return None
        reached = {}
        for partition, moment in self._caught_up_at.items():
            if math.isnan(moment):
                moment = np.minimum(self._record_times.get(partition, math.nan), latest_event)
            if partition.topic == estimator.topic and not math.isnan(moment):
                reached[partition.partition] = float(moment)
        return Progress(self._partition_counts[estimator.topic], reached) if reached else None
