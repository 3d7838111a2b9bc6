"""Distributions of the next observation, with a Beta or Gamma parameter integrated out."""

from functools import cached_property

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Distribution, rows_at
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.counts import Count
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.ordering import Pair
from pipeline.models.numerics.special import Numbers, floats, quietly

# Up to here, adding up every count's probability is quicker than quadrature.
_LONGEST_TABLE = 4096


class BetaBinomial(Count):
    def __init__(self, trials: Numbers, chance: Beta) -> None:
        self.most = trials
        self._chance = chance

    def mean(self) -> Floats:
        return self.most * self._chance.mean()

    def sd(self) -> Floats:
        strength = self._chance.alpha + self._chance.beta
        return self._chance.sd() * np.sqrt(self.most * (strength + self.most))

    def log_mass(self, count: Floats) -> Floats:
        return self._chance.log_marginal(count, self.most - count)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        if np.ndim(self.most) == 0 and self.most <= _LONGEST_TABLE:
            return rows_at(self._tables[upper], count.astype(np.int64))
        # At most k trials succeed when the chance is below the (k + 1)th least of their uniforms.
        arrays = floats(count + 1, self.most - count, self._chance.alpha, self._chance.beta)
        rank, rest, alpha, beta = (array.ravel() for array in arrays)
        return Pair(Beta(alpha, beta), Beta(rank, rest)).tail(1.0, upper).reshape(arrays[0].shape)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        alpha, beta = self._chance.alpha, self._chance.beta
        done = np.arange(float(self.most)).reshape(-1, *[1] * alpha.ndim)
        left = self.most - done
        steps = np.log(left / (done + 1) * (alpha + done) / (beta + (left - 1)))
        logs = np.cumulative_sum(steps, axis=0, include_initial=True)
        masses = np.exp(logs - logs.max(axis=0))
        masses /= masses.sum(axis=0)
        return masses.cumsum(axis=0), masses[:0:-1].cumsum(axis=0)[::-1]


class BetaGeometric(Count):
    """Failures before the next success."""

    def __init__(self, chance: Beta) -> None:
        self._chance = chance

    @quietly
    def mean(self) -> Floats:
        alpha, beta = self._chance.alpha, self._chance.beta
        return np.where(alpha > 1, beta / (alpha - 1), np.nan)

    @quietly
    def sd(self) -> Floats:
        alpha, mean = self._chance.alpha, self.mean()
        return np.where(alpha > 2, np.sqrt(mean * (1 + mean) * alpha / (alpha - 2)), np.nan)

    def log_mass(self, count: Floats) -> Floats:
        return self._chance.log_marginal(1.0, count) - np.log1p(count)

    def _tail(self, count: Floats, upper: bool) -> Floats:
        all_fail = np.minimum(self._chance.log_marginal(0.0, count + 1), 0)
        return np.exp(all_fail) if upper else -np.expm1(all_fail)


class Lomax(Distribution):
    """The wait for the next event."""

    def __init__(self, rate: Gamma) -> None:
        self._shape, self._scale = rate.shape, rate.rate

    @quietly
    def mean(self) -> Floats:
        return np.where(self._shape > 1, self._scale / (self._shape - 1), np.nan)

    @quietly
    def sd(self) -> Floats:
        stretch = np.sqrt(self._shape / (self._shape - 2))
        return np.where(self._shape > 2, self.mean() * stretch, np.nan)

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        hazard = np.where(x < 0, 0, self._shape / (self._scale + x))
        return self._log_survival(x) + np.log(hazard)

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        return np.exp(self._log_survival(x)) if upper else -np.expm1(self._log_survival(x))

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        log_survival: Floats = np.log(p) if upper else np.log1p(-p)
        return self._scale * np.expm1(-log_survival / self._shape)

    def _log_survival(self, x: Numbers) -> Floats:
        return -self._shape * np.log1p(np.maximum(x, 0) / self._scale)
