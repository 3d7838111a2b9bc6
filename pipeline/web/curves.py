"""The prior and posterior densities of one key, for drawing."""

import msgspec
import numpy as np

from pipeline.arrays import Floats
from pipeline.models import Model
from pipeline.models.distributions.weighted import Discrete

_POINTS = 241
_LEAST_TAIL = 1e-4


class Curves(msgspec.Struct):
    """An undefined or infinite density is null in JSON."""

    x: list[float | None]
    prior: list[float | None]
    posterior: list[float | None]
    discrete: bool  # if so, these are probabilities at the points


def curves_of(model: Model, evidence: Floats, level: float) -> list[Curves]:
    """One for each category, or just one. There is none while the posterior is improper."""
    prior, posterior = model.posterior(np.zeros_like(evidence)), model.posterior(evidence)
    if isinstance(posterior, Discrete):
        x = posterior.points
    else:
        lower, upper = posterior.interval(level)
        first, last = posterior.interval(max(level, 1 - _LEAST_TAIL))
        # A heavy tail must not squeeze the interval into a sliver.
        reach = upper - lower
        if not np.isfinite(reach).all():
            return []
        x = np.linspace(np.maximum(first, lower - reach), np.minimum(last, upper + reach), _POINTS)
    if not np.isfinite(x).all():
        return []
    lines = (x, prior.density(x), posterior.density(x))
    by_category = zip(*(line.reshape(len(x), -1).T.tolist() for line in lines), strict=True)
    is_discrete = isinstance(posterior, Discrete)
    return [Curves(at, before, after, is_discrete) for at, before, after in by_category]
