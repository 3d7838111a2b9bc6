"""Special functions, in forms that keep their digits when counts are huge.

Textbook log probabilities subtract terms of size n log n to leave a result near 1. These follow
Loader's saddle-point form, in which every term is already small.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Mask

Numbers: TypeAlias = Floats | float
Function: TypeAlias = Callable[..., Floats]

# NaN and infinity are how an array says "undefined" for some of its keys, so they are no news.
quietly = np.errstate(all="ignore")

expit: Function = special.expit
logit: Function = special.logit
ndtr: Function = special.ndtr
ndtri: Function = special.ndtri
xlogy: Function = special.xlogy


def floats(*values: Numbers) -> tuple[Floats, ...]:
    """The values as arrays of one shape."""
    return np.broadcast_arrays(*(np.asarray(value, np.float64) for value in values))


def piecewise(where: Mask, then: Function, otherwise: Function, *arrays: Floats) -> Floats:
    """Like `np.where`, but each function sees only its own entries of the arrays."""
    if not where.any():
        return otherwise(*arrays)
    if where.all():
        return then(*arrays)
    result = np.empty(where.shape)
    for mask, function in ((where, then), (~where, otherwise)):
        result[mask] = function(*(array[mask] for array in arrays))
    return result


@quietly
def deviance(count: Numbers, mean: Numbers) -> Floats:
    """count log(count / mean) + mean - count."""
    gap = np.subtract(mean, count)
    excess = gap / count
    log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(np.divide(mean, count)))
    plain = np.where(np.isfinite(excess), gap - count * log_ratio, gap)
    series = gap * excess * (1 / 2 - excess * (1 / 3 - excess * (1 / 4 - excess / 5)))
    return np.where(np.abs(excess) < 1e-3, series, plain)


@quietly
def stirling_rest(count: Numbers) -> Floats:
    """log(count!) - count log(count) + count."""
    inverse = 1 / np.square(count)
    series = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / count
    plain = special.gammaln(count + 1) - xlogy(count, count) + count
    return np.where(np.greater(count, 30), np.log(2 * np.pi * count) / 2 + series, plain)


def log_poisson(count: Numbers, mean: Numbers) -> Floats:
    """The log probability of a count, which need not be whole."""
    return -stirling_rest(count) - deviance(count, mean)


def log_binomial(successes: Numbers, failures: Numbers, p: Numbers, q: Numbers) -> Floats:
    """The same for trials. `q` is 1 - p, which the caller may know to more digits."""
    trials = successes + failures
    both = log_poisson(successes, trials * p) + log_poisson(failures, trials * q)
    return both + stirling_rest(trials)


def reach(shape: Floats, drop: Numbers) -> Floats:
    """A distance below its mode by which the log density of log(Gamma) has fallen `drop`."""
    return np.sqrt(2 * drop / shape) + drop / shape


def sum_of_others(rows: Floats) -> Floats:
    """For each row, the sum of the rest. Subtracting from the total would lose the small ones."""
    before = np.cumulative_sum(rows[:-1], axis=0, include_initial=True)
    after = np.cumulative_sum(rows[:0:-1], axis=0, include_initial=True)
    return before + after[::-1]
