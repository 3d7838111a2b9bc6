"""What the models of measurements share: a count, a mean, and squared deviations from it.

Raw sums of squares cancel when values are large and close together. The mean is kept as two
floats, so that its rounding does not leak into the squares at every merge.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.arrays import Fault, Floats, Ints, Tree
from pipeline.models.distributions.base import Quantiles
from pipeline.models.distributions.normal import Normal
from pipeline.models.distributions.transformed import Mapped
from pipeline.models.model import Model, weighed
from pipeline.models.numerics.special import Numbers, floats, quietly
from pipeline.models.roles import LARGEST_AMOUNT, Role, Values


class MomentsModel(Model):
    roles = (Role("value"),)
    statistics: tuple[str, ...] = ("count", "mean", "mean_remainder", "squared_deviations")

    def faults(self, values: Values) -> Iterator[Fault]:
        expected = f"a number within {LARGEST_AMOUNT:g} of 0"
        yield Fault(np.abs(values["value"]) > LARGEST_AMOUNT, "value", expected)

    def terms(self, values: Values) -> Sequence[Numbers]:
        return 1.0, values["value"], 0.0, 0.0

    def observe(
        self, values: Values, groups: Ints, size: int, weights: Floats | None = None
    ) -> Floats:
        measured = np.asarray(self.terms(values)[1])
        # Measured from one of its own values, a key whose values are all equal has no spread.
        origin = np.zeros(size)
        origin[groups] = measured
        if weights is not None:  # A forgotten outlier would take the digits of the rest.
            origin[groups[weights == 1]] = measured[weights == 1]
        deviations = measured - origin.take(groups)
        count = np.bincount(groups, weights, size)
        offset = np.bincount(groups, weighed(deviations, weights), size) / np.where(count, count, 1)
        deviations -= offset.take(groups)
        squares = np.bincount(groups, weighed(deviations * deviations, weights), size)
        return np.array([count, *_exact_sum(origin, offset), squares])

    def merge(self, a: Floats, b: Floats) -> Floats:
        heavy, light = np.where(a[0] >= b[0], a, b), np.where(a[0] >= b[0], b, a)
        count = a[0] + b[0]
        share = light[0] / np.where(count > 0, count, 1)
        gap = (light[1] - heavy[1]) + (light[2] - heavy[2])
        squares = a[3] + b[3] + heavy[0] * share * gap * gap
        return np.array([count, *_exact_sum(heavy[1], heavy[2] + share * gap), squares])

    def discount(self, evidence: Floats, factors: Floats) -> Floats:
        remains = evidence[0] * factors > 0
        return evidence * np.array(floats(factors, remains, remains, factors))

    def describe(self, evidence: Floats) -> dict[str, Tree]:
        count, _, _, squares = evidence
        return {"count": count, "mean": sample_mean(evidence), "squared_deviations": squares}

    def restore(self, described: Mapping[str, Any]) -> Sequence[float]:
        return described["count"], described["mean"] or 0, 0, described["squared_deviations"]

    def pooled(self, evidence: Floats, count: float, mean: float, squares: float) -> Floats:
        """The evidence together with a prior's imagined values."""
        return self.merge(np.array([[count], [mean], [0], [squares]]), evidence)


def sample_mean(evidence: Floats) -> Floats:
    return np.where(evidence[0] > 0, evidence[1], np.nan)


@quietly
def resampled_mean(evidence: Floats, variance: Numbers) -> Quantiles:
    mean, error = sample_mean(evidence), np.sqrt(variance / evidence[0])
    return Mapped(Normal(0.0, 1.0), lambda score: mean + error * score)


def _exact_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """a + b, and what rounding took from it (Knuth's two-sum)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
