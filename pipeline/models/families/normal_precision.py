"""Each event is a measurement of a known value, so that only its noise is in question."""

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.base import Distribution
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.normal import Normal, Student
from pipeline.models.distributions.weighted import Weighted
from pipeline.models.families.moments import MomentsModel
from pipeline.models.families.rate import RateModel
from pipeline.models.priors import Real
from pipeline.options import Section


class KnownMean(Section, frozen=True):
    mean: Real


class NormalPrecision(MomentsModel, RateModel):
    known_type = KnownMean

    def totals(self, evidence: Floats) -> tuple[Floats, Floats]:
        count, mean, remainder, squares = evidence
        return count / 2, (squares + count * (mean - self.known.mean + remainder) ** 2) / 2

    def outcome(self, value: Floats, size: float) -> Distribution:
        return Normal(self.known.mean, value)

    def predict(self, posterior: Gamma, size: float) -> Distribution:
        return Student(2 * posterior.shape, self.known.mean, posterior.mean() ** -0.5)

    def extras(self, posterior: Gamma | Weighted, level: float) -> dict[str, Tree]:
        return noise(posterior, level)


def noise(precision: Gamma | Weighted, level: float) -> dict[str, Tree]:
    """The variance and the standard deviation of single values."""
    lower, upper = precision.interval(level)
    cuts = {"median": precision.quantile(0.5), "lower": upper, "upper": lower}

    def summary(power: float) -> Tree:
        mean = _inverse_moment(precision, power)
        return {"mean": mean, **{name: cut**-power for name, cut in cuts.items()}}

    return {"variance": summary(1), "standard_deviation": summary(0.5)}


def _inverse_moment(precision: Gamma | Weighted, power: float) -> Floats:
    if isinstance(precision, Weighted):
        return precision.moment(precision.points**-power)
    spare = np.where(precision.shape > power, precision.shape - power, np.nan)
    moment: Floats = precision.rate**power / special.poch(spare, power)
    return moment
