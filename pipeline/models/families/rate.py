"""What the models of a rate share: a likelihood of rate^count exp(-rate exposure)."""

from pipeline.arrays import Floats
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.model import Model
from pipeline.models.numerics.special import quietly
from pipeline.models.priors import GammaPrior


class RateModel(Model):
    statistics: tuple[str, ...] = ("count", "exposure")
    prior_type = GammaPrior
    prior: GammaPrior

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
