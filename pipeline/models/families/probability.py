"""What the models of a probability share: a likelihood of p^successes (1 - p)^failures."""

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.beta import Beta
from pipeline.models.model import Model
from pipeline.models.numerics.special import quietly
from pipeline.models.priors import BetaPrior


class ProbabilityModel(Model):
    # Failures rather than trials: once weights are fractions, a difference could round below 0.
    statistics = ("successes", "failures")
    prior_type = BetaPrior
    prior: BetaPrior

    def describe(self, evidence: Floats) -> dict[str, Tree]:
        successes, failures = evidence
        return {"successes": successes, "trials": successes + failures}

    def update(self, evidence: Floats) -> Beta:
        successes, failures = evidence
        return Beta(self.prior.alpha + successes, self.prior.beta + failures)

    @quietly
    def mle(self, evidence: Floats) -> Floats:
        return evidence[0, :] / (evidence[0, :] + evidence[1, :])
