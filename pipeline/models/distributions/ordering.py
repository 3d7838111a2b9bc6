"""The chance that one variable is below a multiple of another, by quadrature."""

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Posterior
from pipeline.models.numerics.panels import Panels
from pipeline.models.numerics.special import Numbers, quietly

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Pair:
    """Two independent variables for each key, X and Y."""

    @quietly
    def __init__(self, x: Posterior, y: Posterior) -> None:
        self._x = x
        self._y = Panels(y.line(), tolerance=1e-8)
        line = x.line()
        self._x_edges = line.value(line.centre + Panels(line, tolerance=1e-8).edges)

    @quietly
    def tail(self, factor: Numbers, upper: bool) -> Floats:
        """P(X <= Y + (factor - 1) |Y|), or the rest. For a positive Y that is X <= factor Y."""
        line, own = self._y.line, self._y.edges
        # The integrand bends where either variable has an edge, and where Y changes sign.
        bends = [self._x_edges / factor]
        if (line.value(line.centre + own[0]) < 0).any():
            bends += [self._x_edges / (2 - factor), np.zeros_like(own[:1])]
        others = np.nan_to_num(line.place(np.vstack(bends)) - line.centre, nan=np.inf)
        edges = np.sort(np.vstack([own, np.clip(others, own[0], own[-1])]), axis=0)
        half = np.diff(edges, axis=0) / 2
        positions = edges[:-1] + np.multiply.outer(_NODES + 1, half)
        weights = np.exp(self._y.log_density(positions)) * np.multiply.outer(_WEIGHTS, half)
        y = line.value(line.centre + positions)
        limits = np.where(weights > 1e-18, y * np.where(y < 0, 2 - factor, factor), -np.inf)
        chance: Floats = (weights * self._x.tail(limits, upper)).sum((0, 1)) / weights.sum((0, 1))
        return chance
