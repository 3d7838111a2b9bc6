"""Each event is a measurement whose noise is known."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Distribution, Quantiles
from pipeline.models.distributions.normal import Normal
from pipeline.models.families.moments import MomentsModel, resampled_mean, sample_mean
from pipeline.models.model import Setup
from pipeline.models.priors import Positive, Prior, Real, Weight
from pipeline.options import Section


class NormalPrior(Prior, frozen=True):
    mean: Real = 0.0
    precision: Weight = 0.0


class KnownNoise(Section, frozen=True):
    precision: Positive | None = None
    sd: Annotated[float, Meta(ge=1e-50, le=1e50)] | None = None


class NormalMean(MomentsModel):
    prior_type = NormalPrior
    prior: NormalPrior
    known_type = KnownNoise
    domain = (-np.inf, np.inf)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if (self.known.precision is None) == (self.known.sd is None):
            raise setup.error("known", "expected one of precision and sd")
        self._precision: float = self.known.precision or self.known.sd**-2

    def update(self, evidence: Floats) -> Normal:
        mean = self.pooled(evidence, self.prior.precision / self._precision, self.prior.mean, 0)[1]
        return Normal(mean, self.prior.precision + evidence[0] * self._precision)

    def mle(self, evidence: Floats) -> Floats:
        return sample_mean(evidence)

    def log_likelihood(self, value: Floats, evidence: Floats) -> Floats:
        return -evidence[0, :] * self._precision * np.square(value - evidence[1, :]) / 2

    def outcome(self, value: Floats, size: float) -> Distribution:
        return Normal(value, self._precision)

    def predict(self, posterior: Normal, size: float) -> Distribution:
        return Normal(posterior.centre, 1 / (posterior.scale**2 + 1 / self._precision))

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        return resampled_mean(evidence, 1 / self._precision)
