"""The Gamma distribution, of a rate or a precision."""

from functools import partial

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Ints, Tree
from pipeline.models.distributions.base import Posterior
from pipeline.models.distributions.checked import checked_cut
from pipeline.models.numerics.nearly_normal import (
    LARGE_SHAPE,
    NearlyNormal,
    cuts_well,
    log_gamma_cumulants,
)
from pipeline.models.numerics.panels import Line
from pipeline.models.numerics.special import Numbers, floats, log_poisson, piecewise, quietly, reach


class Gamma(Posterior):
    def __init__(self, shape: Numbers, rate: Numbers) -> None:
        self._stated = shape, rate = floats(shape, rate)
        proper = (shape > 0) & (rate > 0)
        self.shape: Floats = np.where(proper, shape, np.nan)
        self.rate: Floats = np.where(proper, rate, np.nan)

    def describe(self) -> dict[str, Tree]:
        return {"family": "gamma", "shape": self._stated[0], "rate": self._stated[1]}

    @quietly
    def mode(self) -> Floats:
        return np.maximum(self.shape - 1, 0) / self.rate

    @quietly
    def mean(self) -> Floats:
        return self.shape / self.rate

    @quietly
    def sd(self) -> Floats:
        return np.sqrt(self.shape) / self.rate

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        inside = log_poisson(self.shape, self.rate * x) + np.log(self.shape) - np.log(x)
        at_zero = special.xlogy(self.shape - 1, 0) + np.log(self.rate)
        outside = (x < 0) | (x == np.inf)
        return np.where(outside, -np.inf * self.shape, np.where(x == 0, at_zero, inside))

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        x, shape = floats(np.maximum(x, 0) * self.rate, self.shape)
        large, small = partial(_large_tail, upper), partial(_tail, upper)
        return piecewise(shape >= LARGE_SHAPE, large, small, x, shape)

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        p, shape = floats(p, self.shape)
        large, small = partial(_large_cut, upper), partial(_cut, upper)
        return piecewise(cuts_well(shape, p), large, small, p, shape) / self.rate

    @quietly
    def line(self) -> Line:
        def log_density(position: Floats, keys: Ints) -> Floats:
            return self.shape[keys] * (position - np.expm1(position))

        seeds = log_gamma_seeds(self.shape, np.full_like(self.shape, np.inf))
        return Line(np.log(self.mean()), seeds, log_density, np.exp, np.log)


def log_gamma_seeds(shape: Floats, other_shape: Floats) -> Floats:
    """Panel edges about the mode of the log ratio of two Gamma variables."""
    own, other = reach(shape, 40.0), reach(other_shape, 40.0)
    low, high = -own - np.log1p(other), other + np.log1p(own)
    inner = np.outer([-6, -3, 0, 3, 6], np.sqrt(1 / shape + 1 / other_shape))
    return np.vstack([low, np.clip(inner, low, high), high])


def _tail(upper: bool, x: Floats, shape: Floats) -> Floats:
    tail: Floats = (special.gammaincc if upper else special.gammainc)(shape, x)
    return np.minimum(tail, 1)


def _cut(upper: bool, p: Floats, shape: Floats) -> Floats:
    guess = (special.gammainccinv if upper else special.gammaincinv)(shape, p)
    return checked_cut(guess, p, upper, partial(_tail, upper), np.exp, shape)


def _large_tail(upper: bool, x: Floats, shape: Floats) -> Floats:
    return NearlyNormal(log_gamma_cumulants(shape)).tail(np.log(x / shape), upper)


def _large_cut(upper: bool, p: Floats, shape: Floats) -> Floats:
    return shape * np.exp(NearlyNormal(log_gamma_cumulants(shape)).cut(p, upper))
