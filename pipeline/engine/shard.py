"""The second stage: blocks merge into the tables of one shard.

A runtime stores a shard as a log of blocks, and restores it by merging them again in order.
When the log has grown long, `cut` offers a base: a short log to replace it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.engine.blocks import decode_block
from pipeline.engine.estimator import Estimator
from pipeline.engine.ledger import Changes, Ledger, Mark
from pipeline.errors import StateError

# The cost of a replay is counted in rows.
_BLOCK_COST = 200
_NEGLIGIBLE_COST = 100_000
_LOG_TO_TABLE_RATIO = 3


@dataclass(frozen=True)
class Cut:
    """All that one commit must store or publish for a shard."""

    changes: list[Changes]
    marks: dict[str, Mark]
    base: list[bytes] | None


class Shard:
    def __init__(
        self, estimators: Mapping[str, Estimator], shard_count: int, marks: Mapping[str, Mark]
    ) -> None:
        self.ledgers = {
            name: Ledger(
                estimator, -(-estimator.config.max_keys // shard_count), marks.get(name, Mark())
            )
            for name, estimator in estimators.items()
        }
        self._marks = dict(marks)
        # Blocks of estimators that this configuration lacks are kept for one that has them.
        self._foreign: dict[str, list[bytes]] = {}
        self._foreign_cost = 0
        self._log_cost = 0
        self._must_rebase = False

    def merge(self, data: bytes) -> None:
        block = decode_block(data)
        cost = _BLOCK_COST + len(block.keys)
        self._log_cost += cost
        if ledger := self.ledgers.get(block.estimator):
            ledger.merge(block)
        else:
            self._foreign.setdefault(block.estimator, []).append(data)
            self._foreign_cost += cost

    def check_restored(self) -> None:
        """The log must have held every block that was published from it."""
        for name, ledger in self.ledgers.items():
            if ledger.mark().blocks < self._marks.get(name, Mark()).blocks:
                raise StateError(f"the stored state is corrupt: blocks of {name} are missing")

    def forget(self, name: str) -> set[str]:
        """Drop an estimator that this shard was not given, and return its keys."""
        self._must_rebase = True
        self._marks.pop(name, None)
        return {key for data in self._foreign.pop(name, []) for key in decode_block(data).keys}

    def cut(self) -> Cut:
        ledgers = self.ledgers.values()
        changes = [ledger.take_changes() for ledger in ledgers]
        base_cost = self._foreign_cost + sum(len(ledger.table) for ledger in ledgers)
        is_long = self._log_cost > _LOG_TO_TABLE_RATIO * base_cost + _NEGLIGIBLE_COST
        base = None
        if is_long or self._must_rebase or any(ledger.departs_from_log for ledger in ledgers):
            base = [data for blocks in self._foreign.values() for data in blocks]
            base += [data for ledger in ledgers for data in ledger.rebase()]
            self._log_cost, self._must_rebase = base_cost, False
        marks = self._marks | {name: ledger.mark() for name, ledger in self.ledgers.items()}
        return Cut(changes, marks, base)
