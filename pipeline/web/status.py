"""How one process is doing, for the page."""

import msgspec

from pipeline.web.lookup import ledgers_of
from pipeline.web.service import Service

_EXCERPT_BYTES = 300


class Counts(msgspec.Struct):
    keys: int
    events: int  # since the process started, like `rejected`
    rejected: int


class RecentRejection(msgspec.Struct):
    estimator: str
    reason: str
    detail: str
    excerpt: str


class Status(msgspec.Struct):
    ready: bool
    stall: str | None
    lag: dict[str, int]
    estimators: dict[str, Counts]
    rejections: list[RecentRejection]  # newest first


def status_of(service: Service) -> Status:
    activity = service.activity
    counts = {
        name: Counts(
            sum(len(ledger.table) for ledger in ledgers_of(service, estimator).values()),
            activity.events[name],
            sum(count for (owner, _), count in activity.rejected.items() if owner == name),
        )
        for name, estimator in service.estimators.items()
    }
    rejections = [
        RecentRejection(*record[:3], record.value[:_EXCERPT_BYTES].decode(errors="replace"))
        for record in reversed(activity.recent_rejections)
    ]
    return Status(service.is_ready(), service.stall(), dict(service.lag()), counts, rejections)
