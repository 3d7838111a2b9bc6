"""What a running service has committed since it started."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.arrays import Ints
from pipeline.engine.shard import Cut
from pipeline.engine.snapshot import snapshots
from pipeline.events.records import Envelope, Records
from pipeline.events.selection import Account


class SetAside(NamedTuple):
    """A rejected record, whole, with where it came from and why."""

    estimator: str
    reason: str
    detail: str
    topic: str
    value: bytes
    envelope: Envelope = Envelope()
    partition: int | None = None
    offset: int | None = None


@dataclass
class Outcomes:
    """What became of the records that one commit passes, by estimator."""

    events: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    set_aside: list[SetAside] = field(default_factory=list)
    set_aside_bytes: int = 0

    def add(
        self,
        topic: str,
        records: Records,
        accounts: Mapping[str, Account],
        partitions: Ints | None = None,
    ) -> None:
        for name, account in accounts.items():
            self.events[name] += account.counted
            self.passed_over[name] += account.passed_over
            for row, reason, detail in account.rejections:
                value, envelope = records.value(row), records.envelope(row)
                partition = None if partitions is None else int(partitions[row])
                offset = int(records.places[row])
                self.set_aside.append(
                    SetAside(name, reason, detail, topic, value, envelope, partition, offset)
                )
                self.set_aside_bytes += len(value) + len(detail)

    def add_refused(self, cut: Cut) -> None:
        """Keys past `max_keys`. Their events are folded by now, so evidence stands in for them."""
        for changes in cut.changes:
            estimator = changes.estimator
            detail = f"the estimator is full: max_keys is {estimator.config.max_keys}"
            self.set_aside += [
                SetAside(estimator.name, "too_many_keys", detail, estimator.topic, text.encode())
                for rows in changes.refused
                for text in snapshots(estimator, rows)
            ]


@dataclass
class Activity:
    events: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    rejected: Counter[tuple[str, str]] = field(default_factory=Counter)  # by estimator and reason
    recent_rejections: deque[SetAside] = field(default_factory=lambda: deque(maxlen=20))
    commits: int = 0
    commit_seconds: float = 0.0
    restores: int = 0
    restore_seconds: float = 0.0

    def committed(self, outcomes: Outcomes, seconds: float) -> None:
        self.events += outcomes.events
        self.passed_over += outcomes.passed_over
        self.rejected.update((record.estimator, record.reason) for record in outcomes.set_aside)
        self.recent_rejections.extend(outcomes.set_aside)
        self.commits += 1
        self.commit_seconds += seconds

    def restored(self, seconds: float) -> None:
        self.restores += 1
        self.restore_seconds += seconds
