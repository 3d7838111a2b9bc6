"""Quantiles of an arm's lift over its control: (arm - control) / |control|."""

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Posterior
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.ordering import Pair
from pipeline.models.model import Model
from pipeline.models.numerics.nearly_normal import NearlyNormal, log_gamma_cumulants
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import ndtri

_PAIRS_AT_ONCE = 256
_LARGEST_LIFT = 1e300


def lift(model: Model, arms: Floats, controls: Floats, level: float) -> Floats:
    """Three rows: the interval's lower end, the median and the upper end."""
    chances = np.array([[(1 - level) / 2], [0.5], [(1 + level) / 2]])
    lifts = np.full((3, arms.shape[1]), np.nan)
    if model.shaped_prior is None:
        lifts[:] = _by_formula(model.posterior(arms), model.posterior(controls), chances)
    left = np.flatnonzero(np.isnan(lifts).any(axis=0))
    # Each value of a gridded distribution function is itself an integral, and takes more room.
    step = _PAIRS_AT_ONCE // 32 if model.shaped_prior else _PAIRS_AT_ONCE
    for start in range(0, len(left), step):
        some = left[start : start + step]
        arm, control = model.posterior(arms[:, some]), model.posterior(controls[:, some])
        lifts[:, some] = _by_quadrature(arm, control, chances[:, 0])
    return np.where(np.abs(lifts) < _LARGEST_LIFT / 2, lifts, np.nan)


def _by_formula(arm: Posterior, control: Posterior, chances: Floats) -> Floats:
    """NaN where there is none."""
    if isinstance(arm, Gamma) and isinstance(control, Gamma):
        share = Beta(arm.shape, control.shape).cut(chances, upper=False)
        rest = Beta(control.shape, arm.shape).cut(chances, upper=True)
        return share / rest * (control.rate / arm.rate) - 1
    if isinstance(arm, Beta) and isinstance(control, Beta):
        # A Beta times an independent Gamma(alpha + beta) is a Gamma(alpha).
        own, other = (
            log_gamma_cumulants(x.alpha) - log_gamma_cumulants(x.alpha + x.beta)
            for x in (arm, control)
        )
        log_ratio = NearlyNormal(own, minus=other).cut(chances, upper=False)
        least = np.min([arm.alpha, arm.beta, control.alpha, control.beta], axis=0)
        is_close = least > 40 * (1 + ndtri(chances[0]) ** 2)
        return np.where(is_close, np.exp(log_ratio) * arm.mean() / control.mean() - 1, np.nan)
    return np.full_like(chances, np.nan)


def _by_quadrature(arm: Posterior, control: Posterior, chances: Floats) -> list[Floats]:
    pair = Pair(arm, control)
    # Both lie in these intervals so often that the corners enclose every wanted quantile.
    xs, ys = (posterior.interval(1 - chances[0] / 2) for posterior in (arm, control))
    corners = np.array([(x - y) / np.abs(y) for x in xs for y in ys])
    is_bounded = (ys[0] > 0) | (ys[1] < 0)
    low = np.where(is_bounded, corners.min(axis=0), -np.inf)
    high = np.where(is_bounded, corners.max(axis=0), np.inf)
    bracket = np.arcsinh(np.clip([low, high], -_LARGEST_LIFT, _LARGEST_LIFT))

    def quantile(p: float) -> Floats:
        def gap(stretched: Floats) -> Floats:
            return ndtri(pair.tail(1 + np.sinh(stretched), upper=False)) - ndtri(p)

        return np.sinh(find_root(gap, bracket[0], bracket[1], tolerance=1e-9))

    return [quantile(p) for p in chances]
