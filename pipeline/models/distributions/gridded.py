"""The posterior under any prior density on a bounded range, on a grid that follows it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats, Ints, Tree
from pipeline.models.distributions.base import rows_at
from pipeline.models.distributions.weighted import Weighted, rising_gap
from pipeline.models.numerics.panels import NODES, WEIGHTS, Line, Panels, integral, nodes_of
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import Function, Numbers, expit, quietly

_NEGLIGIBLE_MASS = 1e-18
_LANDMARKS = np.array([-700, -100, -36, -18, -8, -3, 0, 3, 8, 18, 36, 100, 700])


@dataclass(frozen=True)
class Span:
    """Stretches a range over the real line, which makes room for mass piled against its ends."""

    low: float
    high: float

    def value(self, position: Floats) -> Floats:
        inset = (self.high - self.low) * expit(-np.abs(position))
        return np.where(position < 0, self.low + inset, self.high - inset)

    @quietly
    def place(self, value: Numbers) -> Floats:
        inside: Floats = np.clip(value, self.low, self.high)
        return np.log(inside - self.low) - np.log(self.high - inside)

    def log_slope(self, position: Floats) -> Floats:
        distance = np.abs(position)
        slope: Floats = np.log(self.high - self.low) - distance - 2 * np.log1p(np.exp(-distance))
        return slope

    def seeds(self, hints: Floats) -> Floats:
        """Panel edges at `hints`, and out to the last floats before the ends."""
        width = self.high - self.low
        ends = np.array([self.low, self.high])
        reach = np.log(width / np.maximum(np.spacing(np.abs(ends)), 1e-290 * max(width, 1)))
        fixed = np.repeat(_LANDMARKS[:, None], hints.shape[1], axis=1)
        edges = np.vstack([fixed, np.nan_to_num(self.place(hints))])
        within: Floats = np.clip(edges, -reach[0], reach[1])
        return np.sort(within, axis=0)


class Gridded(Weighted):
    @quietly
    def __init__(
        self,
        span: Span,
        log_height: Callable[[Floats, Ints], Floats],
        hints: Floats,
        description: dict[str, Tree],
    ) -> None:
        """`log_height` is prior times likelihood. `hints` are values where it may peak."""

        def log_density(position: Floats, keys: Ints) -> Floats:
            return log_height(span.value(position), keys) + span.log_slope(position)

        self._span, self._description = span, description
        self._keys = np.arange(hints.shape[1])
        self._log_height: Function = lambda value: log_height(value, self._keys)
        centre = np.zeros(len(self._keys))
        self._panels = Panels(Line(centre, span.seeds(hints), log_density, span.value, span.place))
        edges, masses = self._panels.edges, self._panels.masses
        self._below = np.cumulative_sum(masses, axis=0, include_initial=True)
        self._above = np.cumulative_sum(masses[::-1], axis=0, include_initial=True)[::-1]

        heavy = masses > _NEGLIGIBLE_MASS
        rows = np.argsort(~heavy, axis=0, kind="stable")[: heavy.sum(axis=0).max(initial=1)]
        left, right = rows_at(edges, rows), rows_at(edges, rows + 1)
        last = np.where(heavy, edges[1:], -np.inf).max(axis=0)
        left, right = (np.where(rows_at(heavy, rows), end, last) for end in (left, right))
        positions, samples = self._panels.sampled(left, right)
        shape = (len(rows) * len(NODES), len(self._keys))
        self.points = span.value(positions).swapaxes(0, 1).reshape(shape)
        weights = (samples.swapaxes(0, 1) * WEIGHTS[:, None]).reshape(shape)
        self.weights = weights / weights.sum(axis=0)

    def describe(self) -> dict[str, Tree]:
        return self._description

    def line(self) -> Line:
        return self._panels.line

    @quietly
    def moment(self, values: Floats) -> Floats:
        """NaN if the far tails still add to it, as they do when it is infinite."""
        outer = np.minimum(self.weights.cumsum(0), self.weights[::-1].cumsum(0)[::-1]) < 1e-14
        size = np.abs(values)
        settled = self.average(np.where(outer, size, 0)) <= 1e-3 * self.average(size)
        return np.where(settled, self.average(values), np.nan)

    @quietly
    def mode(self) -> Floats:
        """NaN if the density is highest at both ends."""
        points = self.points
        for reach in (2, *[1] * 9):  # Neighbouring panels share a point, so look two away at first.
            best = self._log_height(points).argmax(axis=0)
            sides = np.clip([best - reach, best + reach], 0, len(points) - 1)
            peak, (left, right) = rows_at(points, best), rows_at(points, sides)
            points = nodes_of(left, right)
        ends = np.array([[self._span.low], [self._span.high]])
        at_low, at_high = self._log_height(ends + 0 * peak) >= self._log_height(peak) - 1e-13
        mode = np.select([at_low & at_high, at_low, at_high], [np.nan, *ends], peak)
        return np.where(np.isnan(self.weights[0]), np.nan, mode)

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        middle = self._span.place(self.mean())
        log_scale = self._panels.log_density(middle) - self.line().log_density(middle, self._keys)
        inside = (x >= self._span.low) & (x <= self._span.high)
        return np.where(inside, self._log_height(x + np.zeros_like(middle)), -np.inf) + log_scale

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        edges = self._panels.edges
        position = np.clip(self._span.place(x), edges[0], edges[-1])
        panel = (edges[1:-1] < np.expand_dims(position, -2)).sum(axis=-2)
        return np.minimum(self._tail_within(panel, position, upper), 1)

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        wanted = np.expand_dims(np.atleast_1d(p), -2)
        passed = self._above[1:-1] > wanted if upper else self._below[1:-1] < wanted
        panel = passed.sum(axis=-2)
        gap = rising_gap(lambda position: self._tail_within(panel, position, upper), p, upper)
        edges = self._panels.edges
        cut = self._span.value(find_root(gap, rows_at(edges, panel), rows_at(edges, panel + 1)))
        end = self._span.high if upper else self._span.low
        return np.where(np.equal(p, 0), end + 0 * self.weights[0], cut)

    def _tail_within(self, panel: Ints, position: Floats, upper: bool) -> Floats:
        edge = rows_at(self._panels.edges, panel + upper)
        _, samples = self._panels.sampled(*((position, edge) if upper else (edge, position)))
        return rows_at(self._above if upper else self._below, panel + upper) + integral(samples)

    def _hdi_bracket(
        self, ends: Callable[[Numbers], tuple[Floats, Floats]]
    ) -> tuple[Numbers, Numbers]:
        """A density with several peaks has several locally shortest intervals, so scan first."""
        splits = np.array([-40, -6, -3, -1.5, -0.5, 0.5, 1.5, 3, 6, 40])
        lower, upper = ends(splits[1:-1, None])
        best = (upper - lower).argmin(axis=0)
        return splits[best], splits[best + 2]
