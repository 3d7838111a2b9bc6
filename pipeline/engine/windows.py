"""The totals of each key's newest windows of time, and how surprising the last one is.

Window `n` has place `n % KEPT` in a ring. A key holds the `KEPT` windows that end with its latest
event's, so two rings add up once each has dropped the windows that the other has left behind.
"""

import numpy as np

from pipeline.arrays import Floats, Ints, Tree
from pipeline.config import SurpriseConfig
from pipeline.events.selection import Events
from pipeline.models import Model
from pipeline.models.surprise import judge_for

KEPT = 64  # Stored state depends on this.
_PLACES = np.arange(KEPT)[:, None]


class Windows:
    height = 2 * KEPT  # the first two of the model's terms, for each window

    def __init__(self, name: str, config: SurpriseConfig, model: Model) -> None:
        self._seconds, self._model = config.window, model
        with model.refusing(f"{name}.surprise"):
            self._judge = judge_for(model, config.dispersion)

    def observe(self, events: Events, groups: Ints, latest: Floats) -> Floats:
        windows = self._window(events.times)
        is_kept = windows > self._window(latest).take(groups) - KEPT
        cells = windows % KEPT * len(latest) + groups
        terms = self._model.terms(events.values)[:2]
        totals = [np.bincount(cells, term * is_kept, KEPT * len(latest)) for term in terms]
        return np.concatenate(totals, dtype=np.float64).reshape(self.height, len(latest))

    def kept(self, ring: Floats, latest: Floats, later: Floats) -> Floats:
        """What is left of a ring once the key has had an event at `later`."""
        own = self._window(latest)
        moved = np.flatnonzero(self._window(later) > own)
        ages = (self._window(later) - own)[moved] + (own[moved] - _PLACES) % KEPT
        ring = ring.copy()
        ring[:, moved] *= np.tile(ages < KEPT, (2, 1))
        return ring

    def of_newest(self, ring: Floats, latest: Floats) -> dict[str, Tree]:
        return self._judge(*self._in_order(ring, latest, self._window(latest)))

    def of_arrivals(
        self, ring: Floats, first: Floats, latest: Floats, clock: float
    ) -> dict[str, Tree]:
        """Judges the last whole window, unless the open one already holds more than all before.

        A part of a window proves no shortfall, as its events may still come.
        """
        open_window = self._window(latest if np.isnan(clock) else np.full_like(latest, clock))
        counts = self._in_order(ring, latest, open_window)[0]
        is_ahead = counts[-1] > counts[:-1].max(axis=0)
        last = open_window - 1 + is_ahead
        windows = last - _PLACES[::-1]
        # The first event's window was watched only in part.
        is_watched = (windows > self._window(first)) & (windows > self._window(latest) - KEPT)
        return self._judge(self._in_order(ring, latest, last)[0] * is_watched, 1.0 * is_watched)

    def _in_order(self, ring: Floats, latest: Floats, last: Ints) -> Floats:
        """(terms, windows, keys), ending with window `last`."""
        windows = last - _PLACES[::-1]
        ages = self._window(latest) - windows
        totals = np.take_along_axis(ring.reshape(2, KEPT, -1), windows[None] % KEPT, axis=1)
        return totals * ((ages >= 0) & (ages < KEPT))

    def _window(self, times: Floats) -> Ints:
        return np.floor(np.nan_to_num(times) / self._seconds).astype(np.int64)
