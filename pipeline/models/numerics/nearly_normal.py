"""Tails and quantiles of Gamma and Beta distributions whose shapes are large.

There SciPy is slow, and wrong in the far tails, while the logarithm of a Gamma variable is normal
but for a short polynomial (Cornish and Fisher). A Beta's logit is a difference of two of them.
"""

import numpy as np

from pipeline.arrays import Floats, Mask
from pipeline.models.numerics.special import ndtr, ndtri

# From here on, a quantile is off by under 1e-10 of itself, out to tails of 1e-12.
LARGE_SHAPE = 3e4
_FARTHEST_SCORE = 60.0


def cuts_well(shape: Floats, p: Floats) -> Mask:
    """Whether the polynomial is as good for this quantile. Ordinary tails need less."""
    return (shape >= LARGE_SHAPE) | ((shape >= 4000) & (np.abs(p - 0.5) < 0.496))


class NearlyNormal:
    """A variable given by its first five cumulants, perhaps less an independent one."""

    def __init__(self, cumulants: Floats, minus: Floats | None = None) -> None:
        if minus is not None:
            cumulants = cumulants + (minus.T * [-1, 1, -1, 1, -1]).T
        self._mean, variance, third, fourth, fifth = cumulants
        self._sd = np.sqrt(variance)
        skew = third / variance / self._sd
        kurtosis = fourth / variance / variance
        tilt = fifth / variance / variance / self._sd
        mixed, cubed = skew * kurtosis, skew * skew * skew
        self._coefficients = (
            tilt / 120 - mixed / 24 + cubed / 27,
            kurtosis / 24 - skew**2 / 18,
            skew / 6 - tilt / 20 + mixed * 5 / 24 - cubed * 53 / 324,
            1 - kurtosis / 8 + skew**2 * 5 / 36,
            -skew / 6 + tilt / 40 - mixed / 12 + cubed * 17 / 324,
        )

    def cut(self, p: Floats, upper: bool) -> Floats:
        score = -ndtri(p) if upper else ndtri(p)
        return np.where(np.isinf(score), score, self._mean + self._sd * self._bend(score))

    def tail(self, value: Floats, upper: bool) -> Floats:
        target = np.clip((value - self._mean) / self._sd, -_FARTHEST_SCORE, _FARTHEST_SCORE)
        score = target
        a, b, c, d, _ = self._coefficients
        for _ in range(3):
            slope = ((4 * a * score + 3 * b) * score + 2 * c) * score + d
            score = score - (self._bend(score) - target) / slope
        return ndtr(-score if upper else score)

    def _bend(self, score: Floats) -> Floats:
        a, b, c, d, e = self._coefficients
        bent: Floats = (((a * score + b) * score + c) * score + d) * score + e
        return bent


def log_gamma_cumulants(shape: Floats) -> Floats:
    """Of log(G / shape) for a Gamma variable G: the polygamma functions, by their series."""
    r = 1 / shape
    square = r * r
    return np.array(
        [
            -r * (1 / 2 + r / 12),
            r * (1 + r * (1 / 2 + r / 6)),
            -square * (1 + r * (1 + r / 2)),
            square * r * (2 + r * (3 + 2 * r)),
            -square * square * (6 + 12 * r),
        ]
    )
