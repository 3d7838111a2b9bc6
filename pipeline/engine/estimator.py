"""One configured estimator: what it reads, what it remembers and what it answers."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from pipeline.arrays import Floats, Ints, Tree
from pipeline.config import Config, EstimatorConfig
from pipeline.engine.experiments import Experiments
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import LATEST, Tally
from pipeline.engine.timing import Timing
from pipeline.engine.windows import Windows
from pipeline.errors import ConfigError, StateError
from pipeline.events.selection import Need, Selection
from pipeline.models import Model, Questions, make_model
from pipeline.models.families.arrivals import Arrivals
from pipeline.models.model import Setup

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
        self.model = _model(name, config)
        self.questions = Questions(self.model, config.level, config.report, name, config.threshold)
        if self.questions.is_anytime:
            _check_anytime_holds(name, config)
        self._timing = Timing(config)
        windows = Windows(name, config.surprise, self.model) if config.surprise else None
        self.tally = Tally(self.model, self._timing, windows)
        self._experiments = None
        if config.compare:
            self._experiments = Experiments(name, config.compare, self.key, self.model)
        needs = tuple(
            Need(role.name, role.kind, config.fields.get(role.name, role.name), role.choices)
            for role in self.model.roles
        )
        self.selection = Selection(
            name,
            self.key,
            needs,
            config.where,
            config.time,
            self.model.faults,
            self._timing.max_lead,
        )
        # Whether answers or expiry depend on how far the input has been read.
        self.needs_clock = self._timing.needs_clock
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
            "half_life": float(self._timing.half_life),
            "arrivals": bool(config.per),
            "surprise.window": config.surprise and float(config.surprise.window),
            "compare.arm": config.compare and config.compare.arm,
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
        """CRC-32 of the key in UTF-8, less any arm. Stored state depends on this rule."""
        if self._experiments:
            keys = self._experiments.names(keys).to_list()
        hashes = map(zlib.crc32, map(str.encode, keys))
        return np.fromiter(hashes, np.int64, len(keys)) % shard_count

    def with_siblings(self, table: Table, slots: Ints) -> Ints:
        """The slots, and those of any other keys that their answers depend on."""
        if self._experiments is None or not len(slots):
            return slots
        return self._experiments.with_siblings(table, slots)

    def affected(self, table: Table, changed: Ints, clock_before: float, clock: float) -> Ints:
        """The slots whose snapshots are out of date."""
        if self._timing.rates_are_stale(clock_before, clock):
            return np.arange(len(table))
        return self.with_siblings(table, changed)

    def expired(self, table: Table, clock_before: float, clock: float) -> Ints:
        """The slots of keys to forget."""
        if not self._timing.sweep_is_due(clock_before, clock):
            return np.zeros(0, np.int64)
        return np.flatnonzero(self._timing.is_expired(table.state[LATEST], clock))

    def unexpired(self, rows: Rows) -> Rows:
        is_expired = self._timing.is_expired(rows.state[LATEST], rows.clock)
        return rows.take(np.flatnonzero(~is_expired)) if is_expired.any() else rows

    def split(self, rows: Rows) -> Iterator[Rows]:
        """Parts of a size fit for `answer`. Siblings stay together, so the order may change."""
        if self._experiments:
            return self._experiments.split(rows)
        starts = range(0, len(rows), _KEYS_AT_ONCE)
        return (rows.part(start, start + _KEYS_AT_ONCE) for start in starts)

    def evidence(self, rows: Rows, now: float | None = None) -> Floats:
        """With `now`, an estimator that forgets ages each key's evidence to that time."""
        return self.tally.evidence(rows.state, rows.clock, now)

    def answer(self, rows: Rows, now: float | None = None) -> dict[str, Tree]:
        """The snapshot's fields from `evidence` on. `rows` must include their siblings."""
        answers = self.questions.answer(self.evidence(rows, now))
        if self._experiments:
            # Arms are compared as of one moment, even if some have been quiet.
            moments = np.fmax(self._experiments.latest(rows), np.nan if now is None else now)
            evidence = self.tally.evidence(rows.state, rows.clock, moments)
            answers["comparison"] = self._experiments.compare(
                rows.keys, evidence, self.config.level
            )
        return answers | self.tally.surprise(rows.state, rows.clock)


def build_estimators(config: Config) -> dict[str, Estimator]:
    return {name: Estimator(name, options) for name, options in config.estimator_configs().items()}


def _model(name: str, config: EstimatorConfig) -> Model:
    fields = tuple(config.fields)
    if config.per is None:
        return make_model(
            config.model,
            fields=fields,
            prior=config.prior,
            known=config.known,
            categories=config.categories,
            path=name,
        )
    if config.model != "poisson":
        raise ConfigError(f"{name}.per: expected the model poisson, found {config.model}")
    if "exposure" in fields:
        raise ConfigError(f"{name}.fields.exposure: with per, the exposure is the elapsed time")
    return Arrivals(
        Setup(config.model, fields, config.prior, config.known, config.categories, name)
    )


def _check_anytime_holds(name: str, config: EstimatorConfig) -> None:
    asked = "report.anytime" if config.threshold is None else "threshold"
    reasons = {
        "half_life": (config.half_life, "it needs every event at full weight"),
        "expire_after": (config.expire_after, "each fresh start would be another chance to err"),
        "per and fields.count": (config.per and config.fields, "arrivals must come one by one"),
    }
    for option, (is_set, reason) in reasons.items():
        if is_set:
            raise ConfigError(
                f"{name}.{asked}: the guarantee does not hold with {option}: {reason}"
            )


def _digest(value: object) -> str:
    encoded = msgspec.json.encode(value, order="deterministic", enc_hook=float)
    return hashlib.sha256(encoded).hexdigest()[:16]
