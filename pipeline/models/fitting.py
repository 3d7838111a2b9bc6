"""Empirical Bayes: the Beta or Gamma prior under which all the keys' evidence is likeliest."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Mask
from pipeline.errors import InputError
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.counts import NegativeBinomial
from pipeline.models.families.probability import ProbabilityModel
from pipeline.models.families.rate import RateModel
from pipeline.models.model import Model
from pipeline.models.numerics.special import expit, log_binomial, log_poisson, quietly

# Log likelihoods and their slopes for each distinct key, at a prior's log place and log strength.
_Marginal = Callable[[float, float], tuple[Floats, Floats, Floats]]

# Keys that share one value reach this gain in log likelihood by chance in 5% of data sets.
_LEAST_GAIN = 1.353
_LOG_STRENGTHS = np.arange(-8.0, 25.0, 2.0)


def can_fit(model: Model) -> bool:
    return isinstance(model, ProbabilityModel | RateModel)


@quietly
def fit_prior(model: Model, evidence: Floats) -> dict[str, float]:
    """The prior's parameters, or an InputError that says why the evidence gives none."""
    if not can_fit(model):
        raise InputError(f"expected a model with a Beta or Gamma prior, found {model.name}")
    if isinstance(model, RateModel):
        counts, exposures = model.totals(evidence)
        return _fit_gamma(*_distinct(counts, exposures, exposures > 0))
    return _fit_beta(*_distinct(evidence[0], evidence[1], evidence.sum(axis=0) > 0))


def _distinct(first: Floats, second: Floats, has_data: Mask) -> tuple[Floats, Floats, Floats]:
    """Each pair once, with the number of keys that have it."""
    if has_data.sum() < 2:
        raise InputError(f"expected two or more keys with data, found {has_data.sum()}")
    pairs, keys = np.unique((first + 1j * second)[has_data], return_counts=True)
    return pairs.real.copy(), pairs.imag.copy(), keys.astype(np.float64)


def _fit_beta(successes: Floats, failures: Floats, keys: Floats) -> dict[str, float]:
    def parameters(odds: float, strength: float) -> Floats:
        return expit(np.array([odds, -odds])) * float(np.exp(strength))

    def marginal(odds: float, strength: float) -> tuple[Floats, Floats, Floats]:
        alpha, beta = parameters(odds, strength)
        shared = _digamma_rise(alpha + beta, successes + failures)
        by_alpha = alpha * (_digamma_rise(alpha, successes) - shared)
        by_beta = beta * (_digamma_rise(beta, failures) - shared)
        by_odds = (by_alpha * beta - by_beta * alpha) / (alpha + beta)
        return Beta(alpha, beta).log_marginal(successes, failures), by_odds, by_alpha + by_beta

    odds = float(np.log(keys @ successes) - np.log(keys @ failures))
    alike = log_binomial(successes, failures, expit(odds), expit(-odds))
    alpha, beta = parameters(*_maximise(marginal, odds, alike, keys)).tolist()
    return {"alpha": alpha, "beta": beta}


def _fit_gamma(counts: Floats, exposures: Floats, keys: Floats) -> dict[str, float]:
    def marginal(mean: float, strength: float) -> tuple[Floats, Floats, Floats]:
        shape, odds = np.exp(strength), exposures * np.exp(mean - strength)
        by_mean = (counts - shape * odds) / (1 + odds)
        by_strength = shape * (_digamma_rise(shape, counts) - np.log1p(odds)) - by_mean
        return NegativeBinomial(shape, odds).log_mass(counts), by_mean, by_strength

    mean = float(np.log(keys @ counts / (keys @ exposures)))
    mean, strength = _maximise(marginal, mean, log_poisson(counts, np.exp(mean) * exposures), keys)
    return {"shape": float(np.exp(strength)), "rate": float(np.exp(strength - mean))}


def _maximise(marginal: _Marginal, place: float, alike: Floats, keys: Floats) -> list[float]:
    """`alike` holds the log likelihoods if all keys share the one value at `place`."""
    from scipy.optimize import minimize  # Slow to import, and no other feature needs it.

    def cost(point: Floats) -> tuple[float, Floats]:
        logs, *slopes = marginal(*point)
        return -float(keys @ (logs - alike)), -np.array(slopes) @ keys

    too_alike = InputError(
        f"the {keys.sum():.0f} keys do not differ by more than chance would explain, so there is "
        "no spread to fit. Pool them under one key, or gather more data"
    )
    if not np.isfinite(place):
        raise too_alike
    start = min((np.array([place, s]) for s in _LOG_STRENGTHS), key=lambda point: cost(point)[0])
    bounds = [(place - 50, place + 50), _LOG_STRENGTHS[[0, -1]]]
    best = minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-15)
    if -best.fun < _LEAST_GAIN:
        raise too_alike
    if best.x[1] <= _LOG_STRENGTHS[0] + 1:
        raise InputError("nearly every key is at one extreme or the other, so no prior fits them")
    return list(best.x)


def _digamma_rise(start: float, steps: Floats) -> Floats:
    rise: Floats = special.digamma(start + steps) - special.digamma(start)
    return rise
