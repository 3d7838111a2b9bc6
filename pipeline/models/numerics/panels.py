"""Adaptive quadrature of a density for each key, however narrow or skewed it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from pipeline.arrays import Floats, Ints
from pipeline.models.numerics.special import Function, quietly

# Chebyshev's points include the ends of a panel, so no peak can hide between two panels.
_DEGREE = 16
_POINTS = chebyshev.chebpts2(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, _DEGREE))
NODES: Floats = (_POINTS + 1) / 2
# Row i integrates a panel of width 1, from its start to node i.
RUNNING_WEIGHTS: Floats = chebyshev.chebval(_POINTS, chebyshev.chebint(_TO_SERIES, lbnd=-1)).T / 2
WEIGHTS: Floats = RUNNING_WEIGHTS[-1]

# Rounding noise never converges, so there is a limit to the splitting.
_MOST_PANELS = 200
_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Line:
    """A distribution carried to the real line, where its density is bounded and dies away.

    Positions are measured from each key's `centre`, so that a narrow density keeps its digits.
    """

    centre: Floats
    seeds: Floats  # rising panel edges, (edges, keys); the outer ones enclose all the mass
    log_density: Callable[[Floats, Ints], Floats]  # up to a constant; takes a key for each column
    value: Function  # from the line to the distribution's own scale
    place: Function  # and back


class Panels:
    """Intervals on each of which the density is a polynomial. Empty ones pad the matrices."""

    @quietly
    def __init__(self, line: Line, tolerance: float = 1e-10) -> None:
        self.line = line
        size = len(line.centre)
        keys, left, _, log_mass, _ = _refined(line, tolerance)
        order = np.lexsort((left, keys))
        keys = keys[order].astype(np.int64)
        rank = np.arange(len(keys)) - np.searchsorted(keys, keys)
        count = int(rank.max(initial=0)) + 1
        self.edges: Floats = np.tile(line.seeds[-1], (count + 1, 1))
        self.edges[rank, keys] = left[order]
        self._log_total = _log_totals(keys, log_mass[order], size)
        self.masses: Floats = np.zeros((count, size))
        self.masses[rank, keys] = np.exp(log_mass[order] - self._log_total[keys])
        self.masses[:, np.isnan(self._log_total)] = np.nan

    def log_density(self, position: Floats) -> Floats:
        return self.line.log_density(position, np.arange(len(self._log_total))) - self._log_total

    @quietly
    def sampled(self, left: Floats, right: Floats) -> tuple[Floats, Floats]:
        """The nodes of some intervals, on a new first axis, and density times width at each."""
        positions = nodes_of(left, right)
        return positions, np.exp(self.log_density(positions)) * (right - left)


def nodes_of(left: Floats, right: Floats) -> Floats:
    return left + np.multiply.outer(NODES, right - left)


def integral(samples: Floats) -> Floats:
    """Over each interval that `Panels.sampled` was given."""
    total: Floats = np.einsum("n,n...->...", WEIGHTS, samples)
    return total


def _refined(line: Line, tolerance: float) -> Floats:
    """A column for each panel: its key, its ends, and the logarithms of its mass and error."""
    size = len(line.centre)
    row, keys = np.nonzero(np.diff(line.seeds, axis=0) > 0)
    panels = _measured(line, keys, line.seeds[row, keys], line.seeds[row + 1, keys])
    for _ in range(_MOST_ROUNDS):
        keys = panels[0].astype(np.int64)
        mass, error = np.exp(panels[3:] - _log_totals(keys, panels[3], size)[keys])
        # The second limit keeps the leading digits of far tails.
        rough = error > np.minimum(tolerance, 1e-5 * mass + 1e-8 * tolerance)
        rough &= np.bincount(keys, minlength=size)[keys] < _MOST_PANELS
        if not rough.any():
            break
        left, right = panels[1:3, rough]
        middle = (left + right) / 2
        starts, ends = np.concatenate([left, middle]), np.concatenate([middle, right])
        halves = _measured(line, np.tile(keys[rough], 2), starts, ends)
        panels = np.hstack([panels[:, ~rough], halves])
    return panels


def _measured(line: Line, keys: Ints, left: Floats, right: Floats) -> Floats:
    logs = line.log_density(nodes_of(left, right), keys)
    peak = np.maximum(logs.max(axis=0), -np.finfo(np.float64).max)
    heights = np.exp(logs - peak) * (right - left)
    error = np.abs(np.einsum("cn,np->cp", _TO_SERIES[-2:], heights)).sum(axis=0)
    return np.array([keys, left, right, np.log(integral(heights)) + peak, np.log(error) + peak])


def _log_totals(keys: Ints, log_mass: Floats, size: int) -> Floats:
    peak = np.full(size, -np.inf)
    np.maximum.at(peak, keys, log_mass)
    totals = np.log(np.bincount(keys, np.exp(log_mass - peak[keys]), size)) + peak
    return np.where(np.isfinite(totals), totals, np.nan)
