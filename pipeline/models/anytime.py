"""Confidence sequences: intervals that hold at every look at once (Robbins's mixture method).

A value is ruled out once a fixed mixture of alternatives explains the data 1 / (1 - level) times
as well. By Ville's inequality that ever happens to the truth with probability at most 1 - level.
The mixtures ignore the user's prior, so a wrong prior cannot weaken the guarantee or the test.
"""

import math

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.distributions.beta import Beta
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import deviance, log_binomial, quietly, reach, stirling_rest

_MIXING_SHAPE = 0.5


@quietly
def probability_sequence(
    successes: Floats, failures: Floats, level: float
) -> tuple[Floats, Floats]:
    """Mixes over Jeffreys's Beta."""
    trials = successes + failures
    best = log_binomial(successes, failures, successes / trials, failures / trials)
    mixed = Beta(_MIXING_SHAPE, _MIXING_SHAPE).log_marginal(successes, failures)
    allowance = best - mixed - math.log1p(-level)

    def log_lower(hits: Floats, misses: Floats) -> Floats:
        def slack(log: Floats) -> Floats:
            loss = deviance(hits, trials * np.exp(log)) + deviance(misses, -trials * np.expm1(log))
            return np.sqrt(allowance) - np.sqrt(loss)

        peak = -np.log1p(misses / hits)
        start = peak - reach(hits, allowance) * 2
        return np.where(hits > 0, find_root(slack, start, peak, tolerance=0.0), -np.inf)

    return np.exp(log_lower(successes, failures)), -np.expm1(log_lower(failures, successes))


@quietly
def rate_sequence(count: Floats, exposure: Floats, level: float) -> tuple[Floats, Floats]:
    """Mixes over a Gamma whose mean is the rate being tested, so that units do not matter."""
    shape = count + _MIXING_SHAPE
    cost = stirling_rest(_MIXING_SHAPE) - stirling_rest(shape) + np.log(shape / _MIXING_SHAPE)
    allowance = cost - math.log1p(-level)

    def end(side: int) -> Floats:
        def excess(log: Floats) -> Floats:
            return np.sqrt(deviance(shape, shape * np.exp(side * log))) - np.sqrt(allowance)

        log = find_root(excess, 0.0, reach(shape, allowance))
        expected = count + shape * np.expm1(side * log)
        return np.where(expected > 0, expected / exposure, 0)

    return end(-1), end(1)
