"""The Normal and Student t distributions, of a mean or of the next value."""

import math

import numpy as np
from scipy import special

from pipeline.arrays import Floats, Ints, Tree
from pipeline.models.distributions.base import Posterior
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.numerics.panels import Line
from pipeline.models.numerics.special import Numbers, floats, ndtr, ndtri, quietly, stirling_rest


class Symmetric(Posterior):
    """A bell of some standard shape, moved to `centre` and stretched by `scale`."""

    def __init__(self, centre: Floats, scale: Floats) -> None:
        proper = (scale > 0) & (scale < np.inf)
        self.centre: Floats = np.where(proper, centre, np.nan)
        self.scale: Floats = np.where(proper, scale, np.nan)

    def mode(self) -> Floats:
        return self.centre

    def hdi(self, level: float) -> tuple[Floats, Floats]:
        return self.interval(level)


class Normal(Symmetric):
    @quietly
    def __init__(self, mean: Numbers, precision: Numbers) -> None:
        self._stated = mean, precision = floats(mean, precision)
        super().__init__(mean, precision**-0.5)

    def describe(self) -> dict[str, Tree]:
        return {"family": "normal", "mean": self._stated[0], "precision": self._stated[1]}

    def mean(self) -> Floats:
        return self.centre

    def sd(self) -> Floats:
        return self.scale

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        score = (x - self.centre) / self.scale
        return -score * score / 2 - np.log(self.scale * math.sqrt(math.tau))

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        score = (x - self.centre) / self.scale
        return ndtr(-score if upper else score)

    def cut(self, p: Numbers, upper: bool) -> Floats:
        return self.centre + self.scale * (-ndtri(p) if upper else ndtri(p))

    def line(self) -> Line:
        def log_density(position: Floats, keys: Ints) -> Floats:
            return -np.square(position / self.scale[keys]) / 2

        seeds = np.outer([-9, -6, -3, 0, 3, 6, 9], self.scale)
        return Line(self.centre, seeds, log_density, np.positive, np.positive)


class Student(Symmetric):
    def __init__(self, freedom: Numbers, centre: Numbers, scale: Numbers) -> None:
        self.freedom, centre, scale = floats(freedom, centre, scale)
        super().__init__(centre, np.where(self.freedom > 0, scale, np.nan))

    def describe(self) -> dict[str, Tree]:
        return {"family": "student", "df": self.freedom, "mean": self.centre, "scale": self.scale}

    def mean(self) -> Floats:
        return np.where(self.freedom > 1, self.centre, np.nan)

    @quietly
    def sd(self) -> Floats:
        stretch = np.sqrt(self.freedom / (self.freedom - 2))
        return np.where(self.freedom > 2, self.scale * stretch, np.nan)

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        fall = _log_bell(self.freedom, (x - self.centre) / self.scale)
        return self._log_peak() + fall - np.log(self.scale)

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        score = (self.centre - x if upper else x - self.centre) / self.scale
        log_far = self._log_far_tail() - self.freedom * np.log(np.abs(score))
        far = np.where(score < 0, np.exp(log_far), -np.expm1(log_far))
        return np.where(np.abs(score) > _FAR_SCORE, far, special.stdtr(self.freedom, score))

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        thinner = np.minimum(p, 1 - p)
        far = np.exp((self._log_far_tail() - np.log(thinner)) / self.freedom)
        distance = np.where(far > _FAR_SCORE, far, -special.stdtrit(self.freedom, thinner))
        return self.centre + self.scale * np.where(np.less(p, 0.5) == upper, distance, -distance)

    @quietly
    def line(self) -> Line:
        def log_density(position: Floats, keys: Ints) -> Floats:
            return _log_bell(self.freedom[keys], position / self.scale[keys])

        # Far enough out to hold the mean of a heavy tail, not just its mass.
        reach = np.minimum(np.sqrt(self.freedom * np.expm1(160 / self.freedom)), 1e100)
        scores = np.clip(2 * np.sinh(1.2 * np.arange(-192, 193))[:, None], -reach, reach)
        distinct = np.r_[True, (np.diff(scores, axis=0) > 0).any(axis=1)]
        distinct[-1] = True
        seeds = scores[distinct] * self.scale
        return Line(self.centre, seeds, log_density, np.positive, np.positive)

    def _log_peak(self) -> Floats:
        half = self.freedom / 2
        rests = stirling_rest(half + 0.5) - stirling_rest(half)
        return rests + (half - 0.5) * np.log1p(0.5 / half) - (1 + math.log(math.tau)) / 2

    def _log_far_tail(self) -> Floats:
        """Far out the tail is a power of the score, times the exponential of this."""
        return self._log_peak() + (self.freedom - 1) / 2 * np.log(self.freedom)


# SciPy squares the score, which overflows not far beyond this.
_FAR_SCORE = 1e30


def _log_bell(freedom: Floats, score: Floats) -> Floats:
    return -(freedom + 1) / 2 * np.log1p(score * score / freedom)


class NormalGamma(Student):
    """The joint posterior of a mean and a precision. As a distribution, it is the mean's."""

    @quietly
    def __init__(self, mean: Floats, count: Floats, shape: Floats, rate: Floats) -> None:
        self._stated: dict[str, Tree] = {"mean": mean, "count": count, "shape": shape, "rate": rate}
        self._count = count
        self.precision = Gamma(np.where(count > 0, shape, np.nan), rate)
        super().__init__(2 * shape, mean, np.sqrt(rate / shape) / np.sqrt(count))

    def describe(self) -> dict[str, Tree]:
        return {"family": "normal_gamma", **self._stated}

    def next_value(self) -> Student:
        return Student(self.freedom, self.centre, self.scale * np.sqrt(self._count + 1))
