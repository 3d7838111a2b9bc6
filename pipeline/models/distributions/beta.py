"""The Beta distribution, of a probability."""

from functools import cached_property, partial

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Ints, Tree
from pipeline.models.distributions.base import Posterior
from pipeline.models.distributions.checked import checked_cut
from pipeline.models.distributions.gamma import log_gamma_seeds
from pipeline.models.numerics.nearly_normal import (
    LARGE_SHAPE,
    NearlyNormal,
    cuts_well,
    log_gamma_cumulants,
)
from pipeline.models.numerics.panels import Line
from pipeline.models.numerics.special import (
    Numbers,
    expit,
    floats,
    log_binomial,
    logit,
    piecewise,
    quietly,
)

# An upper tail above this keeps 12 digits as 1 minus the lower one, which is much quicker.
_THIN_TAIL = 1e-4


class Beta(Posterior):
    def __init__(self, alpha: Numbers, beta: Numbers) -> None:
        self._stated = alpha, beta = floats(alpha, beta)
        proper = (alpha > 0) & (beta > 0)
        self.alpha: Floats = np.where(proper, alpha, np.nan)
        self.beta: Floats = np.where(proper, beta, np.nan)

    @cached_property
    def _for_scipy(self) -> list[Floats]:
        """Given two whole numbers, SciPy raises a rounded 1 - x to the larger. So avoid them."""
        return [np.where(n > 1e4, n * (1 + 2**-52), n) for n in (self.alpha, self.beta)]

    def describe(self) -> dict[str, Tree]:
        return {"family": "beta", "alpha": self._stated[0], "beta": self._stated[1]}

    @quietly
    def mode(self) -> Floats:
        """A boundary if the density only falls or rises; NaN if it is flat or peaks at both."""
        a, b = self.alpha - 1, self.beta - 1
        at_boundary = np.where((a * b <= 0) & (a != b), a > b, np.nan)
        return np.where((a > 0) & (b > 0), a / (a + b), at_boundary)

    def mean(self) -> Floats:
        return self.alpha / (self.alpha + self.beta)

    def sd(self) -> Floats:
        total = self.alpha + self.beta
        return np.sqrt(self.alpha / total * (self.beta / total) / (total + 1))

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        a, b = self.alpha, self.beta
        inside = self._log_density_of_logit(x, 1 - x) - np.log(x) - np.log1p(-x)
        at_ends = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        return np.where((x < 0) | (x > 1), -np.inf * a, np.where(x * (1 - x), inside, at_ends))

    def _log_density_of_logit(self, x: Numbers, rest: Numbers) -> Floats:
        """The log density of logit(X) where X is `x`, and 1 - X is `rest`."""
        a, b = self.alpha, self.beta
        return log_binomial(a, b, x, rest) + np.log(a / (a + b) * b)

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        x, a, b = floats(np.clip(x, 0, 1), *self._for_scipy)
        large, small = partial(_large_tail, upper), partial(_tail, upper)
        return piecewise(np.minimum(a, b) >= LARGE_SHAPE, large, small, x, a, b)

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        p, a, b = floats(p, *self._for_scipy)
        large, small = partial(_large_cut, upper), partial(_cut, upper)
        return piecewise(cuts_well(np.minimum(a, b), p), large, small, p, a, b)

    @quietly
    def log_marginal(self, successes: Numbers, failures: Numbers) -> Floats:
        """The log probability of so many successes: likelihood times prior, over posterior."""
        after = Beta(self.alpha + successes, self.beta + failures)
        p, q = after.mean(), after.beta / (after.alpha + after.beta)
        joint = log_binomial(successes, failures, p, q) + self._log_density_of_logit(p, q)
        return joint - after._log_density_of_logit(p, q)

    @quietly
    def line(self) -> Line:
        if self.alpha.ndim > 1:
            return super().line()
        least, total = np.minimum(self.alpha, self.beta), self.alpha + self.beta
        side = np.where(self.alpha <= self.beta, 1, -1)

        def log_density(position: Floats, keys: Ints) -> Floats:
            step, share = side[keys] * position, least[keys] / total[keys]
            capped = np.minimum(step, 700)
            growth = np.log1p(share * np.expm1(capped)) + (step - capped)
            return least[keys] * step - total[keys] * growth

        seeds = log_gamma_seeds(self.alpha, self.beta)
        return Line(np.log(self.alpha / self.beta), seeds, log_density, expit, logit)


@quietly
def odds_tail(alpha: Numbers, beta: Numbers, odds: Floats, upper: bool) -> Floats:
    """A Beta's tail at x / (1 - x) = `odds`, which keeps its digits near both ends."""

    def direct(a: Floats, b: Floats, odds: Floats) -> Floats:
        return Beta(a, b).tail(odds / (1 + odds), upper)

    def mirrored(a: Floats, b: Floats, odds: Floats) -> Floats:
        return Beta(b, a).tail(1 / (1 + odds), not upper)

    arrays = floats(alpha, beta, odds)
    return piecewise(arrays[2] > 1, mirrored, direct, *arrays)


def _tail(upper: bool, x: Floats, a: Floats, b: Floats) -> Floats:
    below: Floats = special.betainc(a, b, np.minimum(x, 1))
    if not upper:
        return below
    above = np.array(1 - below)
    thin = (above < _THIN_TAIL) & (x < 1)
    above[thin] = special.betaincc(a[thin], b[thin], x[thin])
    return above


def _cut(upper: bool, p: Floats, a: Floats, b: Floats) -> Floats:
    guess = np.asarray(special.betaincinv(a, b, 1 - p if upper else p))
    if upper and (thin := p < _THIN_TAIL).any():
        guess[thin] = special.betainccinv(a[thin], b[thin], p[thin])
    return checked_cut(guess, p, upper, partial(_tail, upper), expit, a, b)


def _large_tail(upper: bool, x: Floats, a: Floats, b: Floats) -> Floats:
    return _logit(a, b).tail(np.log(x / (1 - x) * (b / a)), upper)


def _large_cut(upper: bool, p: Floats, a: Floats, b: Floats) -> Floats:
    return 1 / (1 + b / a * np.exp(-_logit(a, b).cut(p, upper)))


def _logit(a: Floats, b: Floats) -> NearlyNormal:
    return NearlyNormal(log_gamma_cumulants(a), minus=log_gamma_cumulants(b))
