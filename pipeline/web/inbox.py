"""What the web layer may know of a runtime that takes its events over HTTP."""

from collections.abc import AsyncIterator
from typing import Protocol, runtime_checkable

import msgspec

from pipeline.engine.activity import SetAside
from pipeline.events.records import Records

MAX_BODY_BYTES = 32 * 2**20
MAX_BODY_LINES = 500_000


class RejectedLine(msgspec.Struct):
    line: int
    estimator: str
    reason: str
    detail: str


class Receipt(msgspec.Struct):
    """What became of one body, by estimator."""

    events: dict[str, int]
    passed_over: dict[str, int]
    rejected: list[RejectedLine]


class RejectedRecord(msgspec.Struct):
    estimator: str
    reason: str
    detail: str
    topic: str
    line: int | None  # in the body that held it
    value: bytes  # base64 in JSON, as it need not be text


@runtime_checkable
class Inbox(Protocol):
    async def post(self, topic: str, records: Records, idempotency_key: str | None) -> bytes:
        """A Receipt in JSON, once the records are durable. Otherwise a Refusal."""

    def rejected(self) -> AsyncIterator[list[SetAside]]:
        """Every record that was set aside, oldest first."""
