"""Posteriors that are known by their weights at some points, and predictions from them."""

from collections.abc import Callable

import numpy as np

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.base import Distribution, Posterior, rows_at
from pipeline.models.distributions.counts import TIE, Count
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import Numbers, quietly


class Weighted(Posterior):
    # Both are (points, keys). Points rise, and each column of weights sums to 1.
    points: Floats
    weights: Floats

    @quietly
    def average(self, values: Floats) -> Floats:
        """The mean of a function, given its values at the points along the last axis but one."""
        mean: Floats = np.where(self.weights == 0, 0, self.weights * values).sum(axis=-2)
        return mean

    def moment(self, values: Floats) -> Floats:
        """The same, for a function that may be unbounded."""
        return self.average(values)

    def mean(self) -> Floats:
        return self.average(self.points)

    def sd(self) -> Floats:
        return np.sqrt(self.average(np.square(self.points - self.mean())))


class Discrete(Weighted):
    @quietly
    def __init__(self, points: Floats, log_weights: Floats) -> None:
        """`points` is one list for all keys, in the order that the user gave."""
        weights = np.exp(log_weights - log_weights.max(axis=0))
        self._stated = points, weights / weights.sum(axis=0)
        order = np.argsort(points)
        self.weights = self._stated[1][order]
        self.points = np.where(np.isnan(self.weights), np.nan, points[order, None])

    def describe(self) -> dict[str, Tree]:
        points, weights = self._stated
        return {"family": "discrete", "points": points.tolist(), "weights": list(weights)}

    def mode(self) -> Floats:
        """NaN if several points tie."""
        is_top = self.weights >= self.weights.max(axis=0) * (1 - TIE)
        return np.where(is_top.sum(axis=0) == 1, rows_at(self.points, is_top.argmax(0)), np.nan)

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        return np.log(self.average(1.0 * (self.points == _across_points(x))))

    def tail(self, x: Numbers, upper: bool) -> Floats:
        return np.minimum(self.average(1.0 * ((self.points > _across_points(x)) == upper)), 1)

    def probability(self, low: float, high: float) -> Floats:
        return np.minimum(
            self.average(np.where((self.points >= low) & (self.points <= high), 1.0, 0.0)), 1
        )

    def cut(self, p: Numbers, upper: bool) -> Floats:
        if upper:
            short = self.weights[:0:-1].cumsum(axis=0) > _across_points(p) * (1 + TIE)
        else:
            short = self.weights[:-1].cumsum(axis=0) < _across_points(p) * (1 - TIE)
        return rows_at(self.points, short.sum(axis=-2))

    def hdi(self, level: float) -> tuple[Floats, Floats]:
        """The span of the fewest points that together hold `level`."""
        order = np.argsort(-self.weights, axis=0, kind="stable")
        weights, points = (np.take_along_axis(a, order, 0) for a in (self.weights, self.points))
        spare = weights.cumsum(axis=0) - weights >= level * (1 - TIE)
        return np.where(spare, np.inf, points).min(0), np.where(spare, -np.inf, points).max(0)


class Mixture(Distribution):
    """The next observation, given its distribution at each point of a posterior."""

    def __init__(self, posterior: Weighted, parts: Distribution) -> None:
        self._posterior, self._parts = posterior, parts

    @quietly
    def mean(self) -> Floats:
        return self._posterior.moment(self._parts.mean())

    @quietly
    def sd(self) -> Floats:
        between = self._parts.mean() - self.mean()
        return np.sqrt(self._posterior.moment(np.square(self._parts.sd()) + between * between))

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        return np.log(self._posterior.average(self._parts.density(_across_points(x))))

    def tail(self, x: Numbers, upper: bool) -> Floats:
        return np.minimum(self._posterior.average(self._parts.tail(_across_points(x), upper)), 1)

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        cuts = self._parts.cut(_across_points(p), upper)
        # The parts' quantiles can span hundreds of powers of ten, so search on a log-like scale.
        unit = np.maximum(1e-9 * np.exp(self._posterior.average(np.log(self._parts.sd()))), 1e-290)
        cuts = np.where(self._posterior.weights > 0, np.arcsinh(cuts / unit), np.nan)
        low, high = (np.clip(end.reduce(cuts, axis=-2), -700, 700) for end in (np.fmin, np.fmax))
        overshoot = rising_gap(lambda u: self.tail(unit * np.sinh(u), upper), p, upper)
        return unit * np.sinh(find_root(overshoot, low, high, tolerance=0.0))


class CountMixture(Count, Mixture):
    def __init__(self, posterior: Weighted, parts: Count) -> None:
        super().__init__(posterior, parts)
        self.most = parts.most

    def log_mass(self, count: Floats) -> Floats:
        return Mixture.log_density(self, count)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        return Mixture.tail(self, count, upper)


def mixture(posterior: Weighted, parts: Distribution) -> Mixture:
    return CountMixture(posterior, parts) if isinstance(parts, Count) else Mixture(posterior, parts)


def rising_gap(
    tail: Callable[[Floats], Floats], p: Numbers, upper: bool
) -> Callable[[Floats], Floats]:
    """A rising function that is zero where `tail` is `p`."""
    return lambda x: np.log(p / tail(x) if upper else tail(x) / p)


def _across_points(x: Numbers) -> Floats:
    return np.expand_dims(np.atleast_1d(x), -2)
