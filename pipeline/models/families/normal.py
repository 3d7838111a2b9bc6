"""Each event is a measurement, of unknown mean and unknown noise."""

from typing import Annotated

from msgspec import Meta

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Distribution, Posterior, Quantiles
from pipeline.models.distributions.normal import NormalGamma
from pipeline.models.families.moments import MomentsModel, resampled_mean, sample_mean
from pipeline.models.priors import Prior, Real, Weight
from pipeline.models.roles import LARGEST_AMOUNT


class NormalGammaPrior(Prior, frozen=True):
    """By default the reference prior, whose interval is Student's classical one."""

    mean: Real = 0.0
    count: Weight = 0.0
    shape: Annotated[float, Meta(ge=-1.5, le=LARGEST_AMOUNT)] = -0.5
    rate: Annotated[float, Meta(ge=0, le=LARGEST_AMOUNT**3)] = 0.0


class Normal(MomentsModel):
    prior_type = NormalGammaPrior
    prior: NormalGammaPrior

    def joint(self, evidence: Floats) -> NormalGamma:
        prior = self.prior
        count, mean, _, squares = self.pooled(evidence, prior.count, prior.mean, 2 * prior.rate)
        return NormalGamma(mean, count, prior.shape + evidence[0] / 2, squares / 2)

    def update(self, evidence: Floats) -> Posterior:
        return self.joint(evidence)

    def mle(self, evidence: Floats) -> Floats:
        return sample_mean(evidence)

    def predict(self, posterior: NormalGamma, size: float) -> Distribution:
        return posterior.next_value()

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        return resampled_mean(evidence, evidence[3] / evidence[0])
