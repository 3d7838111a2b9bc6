"""Solves one equation for each entry of an array, all at once."""

from collections.abc import Callable

import numpy as np

from pipeline.arrays import Floats, Mask
from pipeline.models.numerics.special import Numbers, floats, quietly

_MOST_STEPS = 200
_EPSILON = float(np.finfo(np.float64).eps)


@quietly
def find_root(
    rising: Callable[[Floats], Floats], low: Numbers, high: Numbers, tolerance: Numbers = 1e-13
) -> Floats:
    """Where `rising` crosses zero, or the nearer end if it does not. Chandrupatla's method.

    An entry stops moving once it is solved, so its answer does not depend on the others.
    """
    low, high = floats(low, high)
    new, old, at_new, at_old = floats(low, high, rising(low), rising(high))
    root = np.where(at_new >= 0, new, np.where(at_old <= 0, old, np.nan))
    unsolved = (at_new < 0) & (at_old > 0)
    step: Numbers = 0.5
    for _ in range(_MOST_STEPS):
        if not unsolved.any():
            break
        x = np.where(unsolved, new + step * (old - new), new)
        at_x = rising(x)
        same_side = (at_x < 0) == (at_new < 0)
        spare, at_spare = np.where(same_side, new, old), np.where(same_side, at_new, at_old)
        old, at_old = np.where(same_side, old, new), np.where(same_side, at_old, at_new)
        new, at_new = x, at_x
        root = np.where(unsolved, np.where(np.abs(at_new) <= np.abs(at_old), new, old), root)
        least_step = (tolerance + 2 * _EPSILON * np.abs(new)) / np.abs(old - new)
        unsolved = unsolved & (least_step < 0.5) & (at_new != 0)

        along, up = (new - old) / (spare - old), (at_new - at_old) / (at_spare - at_old)
        parabola = at_new / (at_old - at_new) * at_spare / (at_old - at_spare) + (
            (spare - new)
            / (old - new)
            * at_new
            / (at_spare - at_new)
            * at_old
            / (at_spare - at_old)
        )
        step = np.where((up**2 < along) & ((1 - up) ** 2 < 1 - along), parabola, 0.5)
        step = np.clip(step, least_step, 1 - least_step)
    return root


@quietly
def first_count(reached: Callable[[Floats], Mask], guess: Floats) -> Floats:
    """The least whole number from 0 up that has `reached`: infinity if none, NaN for a NaN guess.

    Strides double away from the guess until they pass the answer, and then bisection finds it.
    """
    probe = np.maximum(np.round(guess), 0)
    short, enough = np.full_like(probe, -1), np.full_like(probe, np.inf)
    stride = np.maximum(1, probe * _EPSILON)
    unsolved = np.isfinite(probe)
    while unsolved.any():
        is_enough = reached(probe)
        enough = np.where(unsolved & is_enough, probe, enough)
        short = np.where(unsolved & ~is_enough, probe, short)
        middle = np.floor(short / 2 + enough / 2)
        probe = np.where(
            is_enough, np.maximum(enough - stride, middle), np.minimum(short + stride, middle)
        )
        # Heavy tails put some answers near the largest float, so far strides grow faster.
        stride = stride * np.where(stride > 2**30, 2**20, 2)
        unsolved = unsolved & (short < probe) & (probe < enough)
        probe = np.where(unsolved, probe, 0)
    return np.where(np.isnan(guess), np.nan, enough)
