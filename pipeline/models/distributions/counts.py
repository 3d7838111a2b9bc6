"""Distributions of a count whose parameters are known."""

from abc import abstractmethod

import numpy as np

from pipeline.arrays import Floats, Mask
from pipeline.models.distributions.base import Distribution
from pipeline.models.distributions.beta import Beta, odds_tail
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.numerics.roots import first_count
from pipeline.models.numerics.special import (
    Numbers,
    floats,
    log_binomial,
    log_poisson,
    ndtri,
    quietly,
)

# A tail that equals the wanted probability exactly must not miss it by a rounding.
TIE = 1e-11


class Count(Distribution):
    """A distribution on 0, 1, 2 and so on, up to `most`."""

    most: Numbers = np.inf

    @abstractmethod
    def log_mass(self, count: Floats) -> Floats: ...

    @abstractmethod
    def _tail(self, count: Floats, upper: bool) -> Floats:
        """Needed only for whole counts from 0 to `most` - 1."""

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        count = np.clip(np.floor(x), 0, self.most)
        return self.log_mass(count) + np.where(count == x, 0, -np.inf)

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        inside = self._tail(np.clip(np.floor(x), 0, self.most - 1), upper)
        outside = (x < 0) | (x >= self.most)
        return np.where(outside, (np.less(x, 0) == upper) + 0 * inside, inside)

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        def reached(count: Floats) -> Mask:
            tail = self.tail(count, upper)
            return tail <= p * (1 + TIE) if upper else tail >= p * (1 - TIE)

        guess = self.mean() + self.sd() * (-ndtri(p) if upper else ndtri(p))
        guess = np.where(np.isfinite(guess), np.minimum(guess, self.most), 0)
        return first_count(reached, np.where(np.isnan(self.log_density(0)), np.nan, guess))


class Binomial(Count):
    def __init__(self, trials: Numbers, p: Numbers) -> None:
        self.most = trials
        self._trials, self._p = floats(trials, p)

    def mean(self) -> Floats:
        return self._trials * self._p

    def sd(self) -> Floats:
        return np.sqrt(self.mean() * (1 - self._p))

    def log_mass(self, count: Floats) -> Floats:
        return log_binomial(count, self._trials - count, self._p, 1 - self._p)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        return Beta(count + 1, self._trials - count).tail(self._p, not upper)


class Poisson(Count):
    def __init__(self, mean: Floats) -> None:
        self._mean = mean

    def mean(self) -> Floats:
        return self._mean

    def sd(self) -> Floats:
        return np.sqrt(self._mean)

    def log_mass(self, count: Floats) -> Floats:
        return log_poisson(count, self._mean)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        return Gamma(count + 1, 1.0).tail(self._mean, not upper)


class NegativeBinomial(Count):
    """Failures before `shape` successes, at `odds` of failure; or a Poisson with a Gamma mean."""

    def __init__(self, shape: Numbers, odds: Numbers) -> None:
        self._shape, self._odds = floats(shape, odds)

    def mean(self) -> Floats:
        return self._shape * self._odds

    def sd(self) -> Floats:
        return np.sqrt(self.mean()) * np.sqrt(1 + self._odds)

    def log_mass(self, count: Floats) -> Floats:
        p, q = 1 / (1 + self._odds), 1 / (1 + 1 / self._odds)
        return log_binomial(self._shape, count, p, q) - np.log1p(count / self._shape)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        return odds_tail(count + 1, self._shape, self._odds, not upper)
