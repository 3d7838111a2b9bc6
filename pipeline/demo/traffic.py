"""Draws events from the simulated shop, and sends them as they happen."""

import asyncio
import time
from collections.abc import Iterable
from typing import Protocol

import numpy as np
import polars as pl

from pipeline.arrays import Floats, Ints
from pipeline.demo import world
from pipeline.events.records import Records

_TICK_SECONDS = 0.25
_LATENCY_SPREAD = 0.5
_BAD_RECORDS_A_SECOND = 0.1
_BAD_RECORDS = (
    b'{"country":"Japan","variant":"control","paid":"maybe","method":"card"}\n',
    b'{"country":"USA","variant":"one-click","paid":true,"method":"cheque"}\n',
    b'{"country":"Brazil","paid":false,"method":"transfer"}\n',
)


class Sink(Protocol):
    async def send(self, topic: str, records: Records) -> object: ...


class Traffic:
    def __init__(self, seed: int | None = None) -> None:
        self._random = np.random.default_rng(seed)
        self.elapsed = 0.0

    async def play(self, sink: Sink) -> None:
        """For ever. Time that is lost, as when a laptop sleeps, is not made up in a burst."""
        before = time.monotonic()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now = time.monotonic()
            for topic, lines in self.advance(min(now - before, 5)).items():
                await sink.send(topic, Records.from_lines(lines))
            before = now

    def advance(self, seconds: float) -> dict[str, bytes]:
        """The JSON Lines of the next `seconds`, by topic."""
        bad = self._random.choice(
            _BAD_RECORDS, self._random.poisson(_BAD_RECORDS_A_SECOND * seconds)
        )
        lines = {
            "checkouts": self._checkouts(seconds).write_ndjson().encode() + b"".join(bad),
            "requests": self._requests(seconds).write_ndjson().encode(),
            "canary": self._canary(seconds).write_ndjson().encode(),
        }
        self.elapsed += seconds
        return lines

    def _checkouts(self, seconds: float) -> pl.DataFrame:
        rates, conversions, methods = map(np.array, zip(*world.COUNTRIES.values(), strict=True))
        country = self._arrivals(rates, seconds)
        variant = self._random.integers(len(world.VARIANTS), size=len(country))
        method = self._random.multinomial(1, methods[country]).argmax(axis=1)
        return pl.DataFrame(
            {
                "country": _names(world.COUNTRIES, country),
                "variant": _names(world.VARIANTS, variant),
                "paid": self._random.random(len(country)) < conversions[country, variant],
                "method": _names(world.METHODS, method),
            }
        )

    def _requests(self, seconds: float) -> pl.DataFrame:
        rates, _, medians = map(np.array, zip(*world.SERVICES.values(), strict=True))
        errors = np.array([world.error_rate(name, self.elapsed) for name in world.SERVICES])
        service = self._arrivals(rates, seconds)
        return pl.DataFrame(
            {
                "service": _names(world.SERVICES, service),
                "status": np.where(self._random.random(len(service)) < errors[service], 500, 200),
                "ms": self._random.lognormal(np.log(medians[service]), _LATENCY_SPREAD).round(2),
            }
        )

    def _canary(self, seconds: float) -> pl.DataFrame:
        rates, failures = map(np.array, zip(*world.RELEASES.values(), strict=True))
        release = self._arrivals(rates, seconds)
        failed = self._random.random(len(release)) < failures[release]
        return pl.DataFrame({"release": _names(world.RELEASES, release), "failed": failed})

    def _arrivals(self, rates: Floats, seconds: float) -> Ints:
        """For each event, the index of its source."""
        counts = self._random.poisson(rates * seconds)
        return self._random.permutation(np.repeat(np.arange(len(rates)), counts))


def _names(names: Iterable[str], indexes: Ints) -> pl.Series:
    return pl.Series(list(names)).gather(indexes)
