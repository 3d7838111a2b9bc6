"""What is remembered of a key: one column of a matrix, which merges in any order."""

import numpy as np

from pipeline.arrays import Floats, Ints, Tree
from pipeline.engine.timing import Timing
from pipeline.engine.windows import Windows
from pipeline.events.selection import Events
from pipeline.models import Model

# Rows of the matrix. They are stored, so a change needs a new format version. The model's
# statistics follow; then the time of the first event, for arrivals; then any windows.
EVENTS = 0
LATEST = 1  # time of the latest event; NaN if no event had one. Evidence is weighed as of then.


class Tally:
    def __init__(self, model: Model, timing: Timing, windows: Windows | None = None) -> None:
        self._model, self._timing, self._windows = model, timing, windows
        self._first = LATEST + 1 + len(model.statistics)
        self._evidence = slice(LATEST + 1, self._first)
        self._ring = slice(self._first + bool(timing.per), None)
        self.height: int = self._ring.start + (windows.height if windows else 0)

    def empty(self, size: int) -> Floats:
        state = np.zeros((self.height, size))
        state[LATEST] = np.nan
        if self._timing.per:
            state[self._first] = np.nan
        return state

    def observe(self, events: Events, groups: Ints, size: int) -> Floats:
        """The state of `size` keys, where event `i` belongs to key `groups[i]`."""
        state = self.empty(size)
        state[EVENTS] = np.bincount(groups, minlength=size)
        np.fmax.at(state[LATEST], groups, events.times)
        weights = None
        if self._timing.half_life:
            weights = self._timing.weight(state[LATEST].take(groups) - events.times)
        state[self._evidence] = self._model.observe(events.values, groups, size, weights)
        if self._timing.per:
            np.fmin.at(state[self._first], groups, events.times)
        if self._windows:
            state[self._ring] = self._windows.observe(events, groups, state[LATEST])
        return state

    def merge(self, a: Floats, b: Floats) -> Floats:
        state = np.empty_like(a)
        state[EVENTS] = a[EVENTS] + b[EVENTS]
        state[LATEST] = latest = np.fmax(a[LATEST], b[LATEST])
        state[self._evidence] = self._model.merge(self._aged(a, latest), self._aged(b, latest))
        if self._timing.per:
            state[self._first] = np.fmin(a[self._first], b[self._first])
        if self._windows:
            left, right = (self._windows.kept(s[self._ring], s[LATEST], latest) for s in (a, b))
            state[self._ring] = left + right
        return state

    def evidence(self, state: Floats, clock: float, now: Floats | float | None = None) -> Floats:
        """As of each key's latest event, or of `now` if that is later.

        Arrivals are as of `clock` instead: input that has not been read yet is not silence.
        """
        if not self._timing.per:
            return state[self._evidence] if now is None else self._aged(state, now)
        end = np.fmax(clock, state[LATEST])
        exposure = self._timing.exposure(np.nan_to_num(end - state[self._first]))
        return np.array([self._aged(state, end)[0], exposure])

    def surprise(self, state: Floats, clock: float) -> dict[str, Tree]:
        """The snapshot's field, if there are windows."""
        if not self._windows:
            return {}
        ring, latest = state[self._ring], state[LATEST]
        if self._timing.per:
            return {"surprise": self._windows.of_arrivals(ring, state[self._first], latest, clock)}
        return {"surprise": self._windows.of_newest(ring, latest)}

    def _aged(self, state: Floats, moment: Floats | float) -> Floats:
        if not self._timing.half_life:
            return state[self._evidence]
        factors = self._timing.weight(np.fmax(moment - state[LATEST], 0))
        return self._model.discount(state[self._evidence], factors)
