"""One configured estimator: what it reads, what it remembers and what it answers."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from pipeline.arrays import Ints, Tree
from pipeline.config import Config, EstimatorConfig
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import EVIDENCE, Tally
from pipeline.errors import ConfigError, StateError
from pipeline.events.selection import Need, Selection
from pipeline.models import Questions, make_model

# Enough keys to hide the cost of a NumPy call, and few enough to keep memory and pauses small.
_KEYS_AT_ONCE = 16_384


class Estimator:
    def __init__(self, name: str, config: EstimatorConfig) -> None:
        self.name = name
        self.config = config
        self.topic = config.topic or name
        self.key = (config.key,) if isinstance(config.key, str) else config.key
        if len(set(self.key)) < len(self.key):
            raise ConfigError(f"{name}.key: a field is named twice in {list(self.key)}")
        self.model = make_model(
            config.model,
            fields=tuple(config.fields),
            prior=config.prior,
            known=config.known,
            categories=config.categories,
            path=name,
        )
        self.questions = Questions(self.model, config.level, config.report, name)
        self.tally = Tally(self.model)
        needs = tuple(
            Need(role.name, role.kind, config.fields.get(role.name, role.name), role.choices)
            for role in self.model.roles
        )
        self.selection = Selection(
            name, self.key, needs, config.where, config.time, self.model.faults
        )
        # Whether answers or expiry depend on how far the input has been read.
        self.needs_clock = False
        # Everything that gives stored state its meaning. Unset options are left out, so that
        # adding an option to the product leaves stored definitions valid.
        meaning = {
            "topic": self.topic,
            "model": config.model,
            "key": self.key,
            "fields": {need.role: need.source for need in needs},
            "where": config.where,
            "time": config.time,
            "known": config.known,
            "categories": config.categories,
        }
        self.definition: dict[str, Any] = msgspec.json.decode(
            msgspec.json.encode({option: value for option, value in meaning.items() if value})
        )
        self.fingerprint = _digest(self.definition)
        # Changes when published snapshots would read differently.
        self.view = _digest(config)

    def check_continues(self, stored: dict[str, Any]) -> None:
        """Refuse to add to evidence that was gathered under another definition."""
        changes = [
            f"{option} was {stored.get(option)!r} and is now {self.definition.get(option)!r}"
            for option in sorted({*stored, *self.definition})
            if stored.get(option) != self.definition.get(option)
        ]
        if changes:
            raise self.redefined("; ".join(changes))

    def redefined(self, how: str) -> StateError:
        return StateError(
            f"{self.name}: the stored evidence means something else: {how}. Change it back, give "
            f"the estimator a new name, or forget its evidence with `bayestream reset {self.name}`"
        )

    def shards_of(self, keys: list[str], shard_count: int) -> Ints:
        """CRC-32 of the key in UTF-8. Stored state depends on this rule."""
        hashes = map(zlib.crc32, map(str.encode, keys))
        return np.fromiter(hashes, np.int64, len(keys)) % shard_count

    def affected(self, table: Table, changed: Ints, clock_before: float, clock: float) -> Ints:
        """The slots whose snapshots are out of date."""
        return changed

    def expired(self, table: Table, clock_before: float, clock: float) -> Ints:
        """The slots of keys to forget."""
        return np.zeros(0, np.int64)

    def split(self, rows: Rows) -> Iterator[Rows]:
        """Parts of a size fit for `answer`."""
        for start in range(0, len(rows), _KEYS_AT_ONCE):
            yield rows.part(start, start + _KEYS_AT_ONCE)

    def answer(self, rows: Rows) -> dict[str, Tree]:
        return self.questions.answer(rows.state[EVIDENCE])


def build_estimators(config: Config) -> dict[str, Estimator]:
    return {name: Estimator(name, options) for name, options in config.estimator_configs().items()}


def _digest(value: object) -> str:
    encoded = msgspec.json.encode(value, order="deterministic", enc_hook=float)
    return hashlib.sha256(encoded).hexdigest()[:16]
