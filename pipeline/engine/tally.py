"""What is remembered of a key: one column of a matrix, which merges in any order."""

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.events.selection import Events
from pipeline.models import Model

# Rows of the matrix. They are stored, so a change needs a new format version.
EVENTS = 0
LATEST = 1  # time of the latest event; NaN if no event had one
EVIDENCE = slice(2, None)


class Tally:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.height = EVIDENCE.start + len(model.statistics)

    def empty(self, size: int) -> Floats:
        state = np.zeros((self.height, size))
        state[LATEST] = np.nan
        return state

    def observe(self, events: Events, groups: Ints, size: int) -> Floats:
        """The state of `size` keys, where event `i` belongs to key `groups[i]`."""
        state = self.empty(size)
        state[EVENTS] = np.bincount(groups, minlength=size)
        np.fmax.at(state[LATEST], groups, events.times)
        state[EVIDENCE] = self._model.observe(events.values, groups, size)
        return state

    def merge(self, a: Floats, b: Floats) -> Floats:
        state = np.empty_like(a)
        state[EVENTS] = a[EVENTS] + b[EVENTS]
        state[LATEST] = np.fmax(a[LATEST], b[LATEST])
        state[EVIDENCE] = self._model.merge(a[EVIDENCE], b[EVIDENCE])
        return state
