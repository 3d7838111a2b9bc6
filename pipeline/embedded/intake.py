"""Turns the posts that are waiting into one write, and a reply for each."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from pipeline.embedded.store import Answered, Store, Write
from pipeline.engine.activity import Outcomes
from pipeline.engine.blocks import Progress, encode_blocks
from pipeline.engine.estimator import Estimator
from pipeline.engine.fold import Fold
from pipeline.events.records import Records
from pipeline.web.inbox import Receipt, RejectedLine
from pipeline.web.replies import Refusal


@dataclass(frozen=True)
class Post:
    topic: str
    records: Records
    idempotency_key: str | None


class Folded(NamedTuple):
    write: Write
    outcomes: Outcomes
    replies: list[bytes | Refusal]  # one for each post


class Intake:
    def __init__(self, estimators: Mapping[str, Estimator], store: Store) -> None:
        self._estimators = estimators
        self._store = store
        self._folds = {
            topic: Fold(estimator for estimator in estimators.values() if estimator.topic == topic)
            for topic in {estimator.topic for estimator in estimators.values()}
        }

    def fold(self, posts: Sequence[Post], now: float, clock: float | None) -> Folded:
        """`clock`, if given, is a time before which no post remains unread."""
        write, outcomes = Write(), Outcomes()
        replies = [self._answer(post, now, write, outcomes) for post in posts]
        progress = None if clock is None else Progress(1, {0: clock})
        for fold in self._folds.values():
            for name, rows in fold.drain().items():
                estimator = self._estimators[name]
                told = progress if estimator.needs_clock else None
                write.blocks += encode_blocks(estimator, rows, told)
        write.set_aside = outcomes.set_aside
        return Folded(write, outcomes, replies)

    def _answer(self, post: Post, now: float, write: Write, outcomes: Outcomes) -> bytes | Refusal:
        if post.idempotency_key is None:
            return self._read(post, now, outcomes)
        key, digest = (post.topic, post.idempotency_key), hashlib.sha256(post.records.data).digest()
        answered = write.receipts.get(key) or self._store.receipt(*key)
        if answered is None:
            answered = write.receipts[key] = Answered(digest, self._read(post, now, outcomes), now)
        if answered.digest != digest:
            return Refusal(422, "this Idempotency-Key was used before, with another body")
        return answered.reply

    def _read(self, post: Post, now: float, outcomes: Outcomes) -> bytes:
        accounts = self._folds[post.topic].add(post.records, now)
        outcomes.add(post.topic, post.records, accounts)
        rejected = [
            RejectedLine(row + 1, name, reason, detail)
            for name, account in accounts.items()
            for row, reason, detail in account.rejections
        ]
        receipt = Receipt(
            {name: account.counted for name, account in accounts.items()},
            {name: account.passed_over for name, account in accounts.items()},
            sorted(rejected, key=lambda entry: entry.line),
        )
        return msgspec.json.encode(receipt)
