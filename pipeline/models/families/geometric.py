"""Each event is the number of failures before a first success."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.arrays import Fault, Floats
from pipeline.models.distributions.base import Distribution, Quantiles
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.compound import BetaGeometric
from pipeline.models.distributions.counts import NegativeBinomial
from pipeline.models.distributions.transformed import Mapped
from pipeline.models.families.probability import ProbabilityModel
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values, count_faults


class Geometric(ProbabilityModel):
    roles = (Role("failures"),)

    def faults(self, values: Values) -> Iterator[Fault]:
        return count_faults(values, "failures")

    def terms(self, values: Values) -> Sequence[Numbers]:
        return 1.0, values["failures"]

    def outcome(self, value: Floats, size: float) -> Distribution:
        return NegativeBinomial(1.0, np.divide(1 - value, value))

    def predict(self, posterior: Beta, size: float) -> Distribution:
        return BetaGeometric(posterior)

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        successes, failures = evidence
        again = NegativeBinomial(successes, failures / successes)
        return Mapped(again, lambda failures: successes / (successes + failures), falling=True)
