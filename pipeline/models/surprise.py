"""How unlikely the newest window is, given the windows before it.

Each function takes matrices of (windows, keys), the newest last. Empty windows are passed over.
`p` is two-sided: twice the smaller predictive tail, the observed value included.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.base import Unanswerable
from pipeline.models.distributions.beta import odds_tail
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.normal import Student
from pipeline.models.families.lognormal import Lognormal
from pipeline.models.families.normal import Normal
from pipeline.models.families.normal_mean import NormalMean
from pipeline.models.families.poisson import Poisson
from pipeline.models.families.probability import TrialsModel
from pipeline.models.model import Model
from pipeline.models.numerics.special import Function, Numbers, ndtr, quietly

# With fewer windows than this, nothing is known of how much they vary.
_LEAST_HISTORY = 3
# Jeffreys's prior, so that the first event after a history of none is not impossible.
_IMAGINED_COUNT = 0.5
_SCORES, _SCORE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


def judge_for(model: Model, dispersion: float | None) -> Callable[..., dict[str, Tree]]:
    """The function for windows that hold the first two of the model's terms."""
    if isinstance(model, TrialsModel):
        return partial(share_surprise, dispersion=dispersion)
    if isinstance(model, Poisson):
        return partial(rate_surprise, dispersion=dispersion)
    if not isinstance(model, Normal | NormalMean):
        raise Unanswerable("it is for Poisson counts, trials and means")
    if dispersion is not None:
        raise Unanswerable("only counts have a dispersion to set")
    return partial(mean_surprise, unit=np.exp if isinstance(model, Lognormal) else np.positive)


@quietly
def rate_surprise(counts: Floats, exposures: Floats, dispersion: float | None) -> dict[str, Tree]:
    rate = (counts[:-1].sum(axis=0) + _IMAGINED_COUNT) / exposures[:-1].sum(axis=0)
    p, dispersions = _count_surprise(counts, exposures, rate, 1.0, dispersion)
    return _answer(p, counts[-1], rate * exposures[-1], dispersions)


@quietly
def share_surprise(
    successes: Floats, failures: Floats, dispersion: float | None
) -> dict[str, Tree]:
    trials = successes + failures
    # Bursts skew a count away from its nearer limit, so model the rarer outcome.
    is_rare = successes[:-1].sum(axis=0) <= failures[:-1].sum(axis=0)
    rare = np.where(is_rare, successes, failures)
    share = (rare[:-1].sum(axis=0) + _IMAGINED_COUNT) / (trials[:-1].sum(axis=0) + 1)
    p, dispersions = _count_surprise(rare, trials, share, 1 - share, dispersion)
    return _answer(p, successes[-1], np.where(is_rare, share, 1 - share) * trials[-1], dispersions)


@quietly
def mean_surprise(counts: Floats, sums: Floats, unit: Function) -> dict[str, Tree]:
    """Student's t on the windows' means, so their whole spread is allowed for."""
    means, is_used = sums / counts, counts[:-1] > 0
    history: Floats = is_used.sum(axis=0, dtype=np.float64)
    centre = np.sum(means[:-1], axis=0, where=is_used) / history
    variance = np.sum((means[:-1] - centre) ** 2, axis=0, where=is_used) / (history - 1)
    # A window that is still filling has a noisier mean than the usual one.
    thinness = np.maximum(history / np.sum(1 / counts[:-1], axis=0, where=is_used) / counts[-1], 1)
    scale = np.sqrt(variance * (thinness + 1 / history))
    p = 2 * Student(history - 1, 0.0, scale).sf(np.abs(means[-1] - centre))
    p = np.where(history >= _LEAST_HISTORY, p, np.nan)
    return _answer(p, unit(means[-1]), unit(centre), np.full_like(p, np.nan))


def _count_surprise(
    counts: Floats, sizes: Floats, rate: Floats, spread: Numbers, dispersion: float | None
) -> tuple[Floats, Floats]:
    """`spread` is the variance over the mean that the plain model allows."""
    is_used = sizes[:-1] > 0
    history, total = is_used.sum(axis=0), sizes[:-1].sum(axis=0)
    if dispersion is None:
        usual = rate * sizes[:-1]
        pearson = np.sum((counts[:-1] - usual) ** 2 / (usual * spread), axis=0, where=is_used)
        estimate = np.where(
            history >= _LEAST_HISTORY, np.maximum(pearson / (history - 1), 1), np.nan
        )
        # The estimate is itself uncertain, the more so when a few bursts hold most of the counts.
        burstiness = (3 * estimate - 1) * (estimate - 1) / (estimate * rate * total)
        half_freedom = 1 / (2 / (history - 1) + burstiness)
        errors = Gamma(half_freedom, half_freedom).quantile(ndtr(_SCORES)[:, None])
        plausible, weights = np.clip(estimate / errors, 1, 1e100), _SCORE_WEIGHTS
    else:
        estimate = np.full_like(rate, dispersion)
        plausible, weights = estimate[None], np.ones(1)
    mean = rate * sizes[-1]
    ratios = plausible * spread * (1 + sizes[-1] / total)
    at_least = np.where(counts[-1] > 0, _tail(counts[-1] - 1, mean, ratios, upper=True), 1)
    at_most = _tail(counts[-1], mean, ratios, upper=False)
    smaller = np.minimum(*(np.average(tail, 0, weights) for tail in (at_least, at_most)))
    return np.minimum(2 * smaller, 1), estimate


def _tail(count: Floats, mean: Floats, ratio: Floats, upper: bool) -> Floats:
    """Of a count whose variance is `ratio` times its mean: negative binomial, or else binomial."""
    excess = np.where(np.abs(ratio - 1) < 1e-9, 1e-9, ratio - 1)
    shape = np.where(excess > 0, mean / excess, np.maximum(-mean / excess - count, 1e-12))
    return odds_tail(count + 1, shape, np.where(excess > 0, excess, -excess / ratio), not upper)


def _answer(p: Floats, observed: Floats, expected: Floats, dispersion: Floats) -> dict[str, Tree]:
    return {"p": p, "observed": observed, "expected": expected, "dispersion": dispersion}
