"""What the models of a rate share: a likelihood of rate^count exp(-rate exposure)."""

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.anytime import rate_sequence
from pipeline.models.distributions.base import Quantiles
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.transformed import Mapped
from pipeline.models.model import Model
from pipeline.models.numerics.special import deviance, quietly, xlogy
from pipeline.models.priors import GammaPrior


class RateModel(Model):
    statistics: tuple[str, ...] = ("count", "exposure")
    prior_type = GammaPrior
    prior: GammaPrior
    domain = (0.0, np.inf)

    def totals(self, evidence: Floats) -> tuple[Floats, Floats]:
        """The likelihood's count and exposure."""
        return evidence[0], evidence[1]

    def update(self, evidence: Floats) -> Gamma:
        count, exposure = self.totals(evidence)
        return Gamma(self.prior.shape + count, self.prior.rate + exposure)

    @quietly
    def mle(self, evidence: Floats) -> Floats:
        count, exposure = self.totals(evidence)
        return count / exposure

    def log_likelihood(self, value: Floats, evidence: Floats) -> Floats:
        count, exposure = self.totals(evidence)
        # Without exposure the likelihood has no peak to measure from.
        return np.where(exposure > 0, -deviance(count, value * exposure), xlogy(count, value))

    def anytime(self, evidence: Floats, level: float) -> tuple[Floats, Floats]:
        return rate_sequence(*self.totals(evidence), level)

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        """With the count given, so that the exposure is what varies."""
        count, mle = self.totals(evidence)[0], self.mle(evidence)
        stretch = Gamma(count, count)
        return Mapped(stretch, lambda ratio: np.where(mle == 0, 0, mle / ratio), falling=True)
