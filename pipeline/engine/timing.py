"""The options of an estimator that depend on time, and the arithmetic of each."""

import math

import numpy as np

from pipeline.arrays import Floats, Mask
from pipeline.config import EstimatorConfig

# Producers' clocks may be this far out without any harm to their events.
_SKEW_SECONDS = 60.0
_HOUR = 3600.0
_SWEEPS_IN_A_LIFE = 16


class Timing:
    def __init__(self, config: EstimatorConfig) -> None:
        self.half_life = config.half_life or 0.0
        self.per = config.per or 0.0
        self._expire_after = config.expire_after or 0.0
        window = config.surprise.window if config.surprise else 0.0
        spans = [span for span in (self.half_life, self.per, self._expire_after, window) if span]
        shortest = min(spans, default=math.inf)
        # An event from the future would age or push out everything before it.
        self.max_lead = min(max(shortest / 4, _SKEW_SECONDS), _HOUR) if spans else None
        self.needs_clock = bool(self.per or self._expire_after)
        self._refresh_step = min(max(shortest / 4, 1), 60)
        self._sweep_step = max(self._expire_after / _SWEEPS_IN_A_LIFE, 1)

    def weight(self, age: Floats) -> Floats:
        return np.exp2(age * (-1 / self.half_life))

    def exposure(self, seconds: Floats) -> Floats:
        """The last so many seconds in units of `per`, each weighed as an event then would be."""
        if self.half_life:
            mean_life = self.half_life / math.log(2)
            seconds = -mean_life * np.expm1(-seconds / mean_life)
        return seconds / self.per

    def rates_are_stale(self, clock_before: float, clock: float) -> bool:
        return bool(self.per) and _crosses(self._refresh_step, clock_before, clock)

    def sweep_is_due(self, clock_before: float, clock: float) -> bool:
        return bool(self._expire_after) and _crosses(self._sweep_step, clock_before, clock)

    def is_expired(self, latest: Floats, clock: float) -> Mask:
        return clock - latest > (self._expire_after or math.inf)


def _crosses(step: float, before: float, after: float) -> bool:
    return not math.isnan(after) and (math.isnan(before) or before // step != after // step)
