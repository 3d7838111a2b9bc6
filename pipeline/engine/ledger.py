"""One estimator's table in one shard, with what has changed since it was last published."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from pipeline.engine.blocks import Block, Progress, encode_blocks
from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table


class Mark(msgspec.Struct, frozen=True):
    """How much of a shard's log had been published, so that a replay can pass it in silence."""

    blocks: int = 0
    capacity: int = 0
    view: str = ""


@dataclass(frozen=True)
class Changes:
    """What to publish. These are copies, so later merges do not disturb them."""

    estimator: Estimator
    updated: Rows
    removed: list[str]
    refused: list[Rows]  # evidence of keys that came after the table was full


class Ledger:
    def __init__(self, estimator: Estimator, capacity: int, mark: Mark) -> None:
        self.estimator = estimator
        self.table = Table(estimator.tally)
        # Set when a replay of the log would no longer end in this table.
        self.departs_from_log = mark.blocks > 0 and mark.capacity != capacity
        self._capacity = capacity
        self._mark = mark
        self._blocks = 0
        self._progress = Progress(1, {})
        self._refused: list[Rows] = []
        self._published_version = 0
        self._published_clock = math.nan

    @property
    def clock(self) -> float:
        """The event time up to which every partition has been read; NaN while unknown."""
        reached = self._progress.reached
        return min(reached.values()) if len(reached) >= self._progress.partitions else math.nan

    def rows(self) -> Rows:
        """A view of the whole table, valid until the next merge."""
        return Rows(self.table.keys, self.table.state, self.clock)

    def merge(self, block: Block) -> None:
        is_replay = self._blocks < self._mark.blocks
        capacity = self._mark.capacity if is_replay else self._capacity
        refused = self.table.merge(block.rows(self.estimator), capacity)
        self._blocks += 1
        if block.progress:
            self._advance(block.progress)
        if not is_replay and len(refused):
            self._refused.append(refused)
        if is_replay and self._mark.view == self.estimator.view:
            self._published_version, self._published_clock = self.table.version, self.clock

    def take_changes(self) -> Changes:
        clocks = self._published_clock, self.clock
        changed = self.table.changed_since(self._published_version)
        expired = self.estimator.expired(self.table, *clocks)
        outdated = self.estimator.affected(self.table, np.append(changed, expired), *clocks)
        rows = self.rows()
        updated = rows.take(np.setdiff1d(outdated, expired, assume_unique=not len(expired)))
        if len(expired):
            self.table = Table(self.estimator.tally)
            self.table.merge(rows.take(np.delete(np.arange(len(rows)), expired)))
            self.departs_from_log = True
        refused, self._refused = self._refused, []
        self._published_version, self._published_clock = self.table.version, self.clock
        return Changes(self.estimator, updated, rows.take(expired).keys, refused)

    def rebase(self) -> list[bytes]:
        """The blocks of a new log that holds just this table."""
        progress = self._progress if self._progress.reached else None
        blocks = list(encode_blocks(self.estimator, self.rows(), progress))
        self._blocks, self._mark, self.departs_from_log = len(blocks), Mark(), False
        return blocks

    def mark(self) -> Mark:
        # A lowered limit keeps the keys that are already there, so a replay must admit them too.
        return Mark(self._blocks, max(self._capacity, len(self.table)), self.estimator.view)

    def _advance(self, news: Progress) -> None:
        reached = dict(self._progress.reached)
        for partition, time in news.reached.items():
            reached[partition] = max(time, reached.get(partition, time))
        self._progress = Progress(max(news.partitions, self._progress.partitions), reached)
