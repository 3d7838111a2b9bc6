"""What the models of a probability share: a likelihood of p^successes (1 - p)^failures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.arrays import Floats, Tree
from pipeline.models.anytime import probability_sequence
from pipeline.models.distributions.base import Distribution, Quantiles
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.compound import BetaBinomial
from pipeline.models.distributions.counts import Binomial
from pipeline.models.distributions.transformed import Mapped
from pipeline.models.model import Model
from pipeline.models.numerics.special import deviance, quietly
from pipeline.models.priors import BetaPrior


class ProbabilityModel(Model):
    # Failures rather than trials: once weights are fractions, a difference could round below 0.
    statistics = ("successes", "failures")
    prior_type = BetaPrior
    prior: BetaPrior
    domain = (0.0, 1.0)

    def describe(self, evidence: Floats) -> dict[str, Tree]:
        successes, failures = evidence
        return {"successes": successes, "trials": successes + failures}

    def restore(self, described: Mapping[str, Any]) -> Sequence[float]:
        return described["successes"], described["trials"] - described["successes"]

    def update(self, evidence: Floats) -> Beta:
        successes, failures = evidence
        return Beta(self.prior.alpha + successes, self.prior.beta + failures)

    @quietly
    def mle(self, evidence: Floats) -> Floats:
        return evidence[0, :] / (evidence[0, :] + evidence[1, :])

    def log_likelihood(self, value: Floats, evidence: Floats) -> Floats:
        successes, failures = evidence
        trials = successes + failures
        return -deviance(successes, trials * value) - deviance(failures, trials * (1 - value))

    def anytime(self, evidence: Floats, level: float) -> tuple[Floats, Floats]:
        return probability_sequence(evidence[0], evidence[1], level)


class TrialsModel(ProbabilityModel):
    """The number of trials is given, and the successes are what varies."""

    size_unit = "trials"

    def outcome(self, value: Floats, size: float) -> Distribution:
        return Binomial(size, value)

    def predict(self, posterior: Beta, size: float) -> Distribution:
        return BetaBinomial(size, posterior)

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        return resampled_share(evidence.sum(axis=0), self.mle(evidence))


def resampled_share(trials: Floats, share: Floats) -> Quantiles:
    whole = np.maximum(np.round(trials), 1)  # Forgetting leaves fractions of trials.
    return Mapped(Binomial(whole, share), lambda successes: successes / whole)
