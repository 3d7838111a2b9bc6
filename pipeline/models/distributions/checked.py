"""Checks SciPy's quantiles against its distribution functions, which are the more reliable."""

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import Function

_NUDGE = 1e-12
# Beyond this, the exponential of a float is 0 or infinite.
_FARTHEST_LOG = 746.0


def checked_cut(
    guess: Floats, p: Floats, upper: bool, tail: Function, from_line: Function, *shapes: Floats
) -> Floats:
    """`guess`, solved afresh wherever `tail(x, *shapes)` does not give `p` back.

    `from_line` maps the real line onto the support, rising.
    """
    # A shape below 1 flattens the tail, so that it hides a larger error in the guess.
    tolerance = 1e-10 * p * np.minimum(shapes[0], 1)
    doubted = ~(np.abs(tail(guess, *shapes) - p) <= tolerance) & ~np.isnan(p + shapes[0])
    if not doubted.any():
        return guess

    def overshoot(x: Floats) -> Floats:
        beyond = tail(x, *(shape[doubted] for shape in shapes)) - p[doubted]
        return -beyond if upper else beyond

    # A steep tail can miss `p` although no float would do better.
    cut = np.array(guess)
    doubted = np.array(doubted)
    before, after = (overshoot(cut[doubted] * (1 + nudge)) for nudge in (-_NUDGE, _NUDGE))
    doubted[doubted.copy()] = ~((before <= 0) & (after >= 0))
    if doubted.any():
        reach = np.full(doubted.sum(), _FARTHEST_LOG)
        cut[doubted] = from_line(find_root(lambda u: overshoot(from_line(u)), -reach, reach))
    return cut
