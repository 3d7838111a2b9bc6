"""What every distribution can answer.

Parameters are arrays whose last axis is the keys, and arguments broadcast against them. Where a
distribution is improper, every answer is NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pipeline.arrays import Floats, Ints, Tree
from pipeline.models.numerics.panels import Line
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import Numbers, expit, quietly

ScalarT = TypeVar("ScalarT", bound=np.generic)


class Unanswerable(Exception):
    """A question has no meaning for a model. The message says why."""


class Quantiles(ABC):
    @abstractmethod
    def cut(self, p: Numbers, upper: bool) -> Floats:
        """The value that cuts off a tail of probability `p`."""

    def quantile(self, p: Numbers) -> Floats:
        return self.cut(p, upper=False)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The equal-tailed interval."""
        lower, upper = (self.cut((1 - level) / 2, side) for side in (False, True))
        # Ends that agree to the last digit can cross by a rounding.
        return np.minimum(lower, upper), np.maximum(lower, upper)


class Distribution(Quantiles):
    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def sd(self) -> Floats: ...

    @abstractmethod
    def log_density(self, x: Numbers) -> Floats:
        """The log probability, if the distribution is discrete."""

    @abstractmethod
    def tail(self, x: Numbers, upper: bool) -> Floats:
        """P(X > x) if `upper`, else P(X <= x). Either keeps its digits when it is tiny."""

    def cdf(self, x: Numbers) -> Floats:
        return self.tail(x, upper=False)

    def sf(self, x: Numbers) -> Floats:
        return self.tail(x, upper=True)

    @quietly
    def density(self, x: Numbers) -> Floats:
        return np.exp(self.log_density(x))


class Posterior(Distribution):
    """A distribution of what a model estimates."""

    @abstractmethod
    def describe(self) -> dict[str, Tree]:
        """A snapshot's `posterior`: the family and its parameters."""

    @abstractmethod
    def mode(self) -> Floats: ...

    def probability(self, low: float, high: float) -> Floats:
        """P(low <= X <= high), as a difference of whichever tails are smaller."""
        if low == -np.inf:
            return self.cdf(high)
        if high == np.inf:
            return self.sf(low)
        below = self.cdf(low)
        inside = np.where(below < 0.5, self.cdf(high) - below, self.sf(low) - self.sf(high))
        return np.maximum(inside, 0)

    @quietly
    def hdi(self, level: float) -> tuple[Floats, Floats]:
        """The shortest interval. Its ends are equally dense, unless one is a boundary."""

        def ends(split: Numbers) -> tuple[Floats, Floats]:
            below, above = (1 - level) * expit(split), (1 - level) * expit(-split)
            return self.cut(below, upper=False), self.cut(above, upper=True)

        def imbalance(split: Floats) -> Floats:
            lower, upper = ends(split)
            return self.log_density(lower) - self.log_density(upper)

        lower, upper = ends(find_root(imbalance, *self._hdi_bracket(ends), tolerance=1e-10))
        for split in (-np.inf, np.inf):
            start, end = ends(split)
            shorter = np.isnan(lower) | (end - start < (upper - lower) * (1 + 1e-12))
            lower, upper = np.where(shorter, start, lower), np.where(shorter, end, upper)
        return np.minimum(lower, upper), np.maximum(lower, upper)

    def _hdi_bracket(
        self, ends: Callable[[Numbers], tuple[Floats, Floats]]
    ) -> tuple[Numbers, Numbers]:
        """Where to look for the log ratio of the two tails that the shortest interval leaves."""
        return -40.0, 40.0

    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        """Draws, along a new first axis."""
        return self.quantile(generator.random((count, *self.mean().shape)))

    def line(self) -> Line:
        """The form that quadrature needs, to compare keys."""
        raise Unanswerable("it needs a continuous posterior of one number")


def rows_at(table: NDArray[ScalarT], rows: Ints) -> NDArray[ScalarT]:
    """Each key's own row of a table. `rows` broadcasts against one row."""
    return table[(rows, *np.indices(table.shape[1:], sparse=True))]
