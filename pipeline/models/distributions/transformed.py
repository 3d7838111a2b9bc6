"""Distributions of a function of another variable."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.base import Posterior, Quantiles
from pipeline.models.distributions.normal import Student
from pipeline.models.numerics.panels import Line
from pipeline.models.numerics.special import Function, Numbers, quietly


@dataclass(frozen=True)
class Mapped(Quantiles):
    """The quantiles of a function that only rises, or only falls."""

    source: Quantiles
    function: Function
    falling: bool = False

    @quietly
    def cut(self, p: Numbers, upper: bool) -> Floats:
        return self.function(self.source.cut(p, upper != self.falling))


class LogStudent(Posterior):
    """exp(T) for a Student T, which has no mean and no variance.

    Its density also has a spike at 0 that holds next to no mass, so the mode and the shortest
    interval are those of the logarithm.
    """

    def __init__(self, logarithm: Student) -> None:
        self.logarithm = logarithm

    def describe(self) -> dict[str, Tree]:
        return self.logarithm.describe()

    @quietly
    def mode(self) -> Floats:
        return np.exp(self.logarithm.mode())

    def mean(self) -> Floats:
        return np.full_like(self.logarithm.centre, np.nan)

    def sd(self) -> Floats:
        return self.mean()

    @quietly
    def log_density(self, x: Numbers) -> Floats:
        inside = self.logarithm.log_density(np.log(x)) - np.log(x)
        return np.where(x > 0, inside, -np.inf * self.logarithm.scale)

    @quietly
    def tail(self, x: Numbers, upper: bool) -> Floats:
        return self.logarithm.tail(np.log(np.maximum(x, 0)), upper)

    def cut(self, p: Numbers, upper: bool) -> Floats:
        return Mapped(self.logarithm, np.exp).cut(p, upper)

    def hdi(self, level: float) -> tuple[Floats, Floats]:
        return self.interval(level)

    def line(self) -> Line:
        return replace(self.logarithm.line(), value=np.exp, place=np.log)
