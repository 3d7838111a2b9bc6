"""The prior and posterior densities of one key, for drawing."""

import msgspec
import numpy as np

from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.tally import EVIDENCE

_POINTS = 241
_LEAST_TAIL = 1e-4


class Curves(msgspec.Struct):
    """An undefined or infinite density is null in JSON."""

    x: list[float]
    prior: list[float]
    posterior: list[float]


def curves_of(estimator: Estimator, row: Rows) -> Curves | None:
    """None unless the posterior is a proper density of one number."""
    if estimator.model.categories:
        return None
    evidence = row.state[EVIDENCE]
    posterior = estimator.model.posterior(evidence)
    prior = estimator.model.posterior(np.zeros_like(evidence))
    if "points" in posterior.describe():
        return None
    lower, upper = posterior.interval(estimator.config.level)
    first, last = posterior.interval(1 - min(_LEAST_TAIL, 1 - estimator.config.level))
    # A heavy tail must not squeeze the interval into a sliver.
    reach = upper - lower
    start, end = np.maximum(first, lower - reach)[0], np.minimum(last, upper + reach)[0]
    if not start < end < np.inf:
        return None
    x = np.linspace(start, end, _POINTS)[:, np.newaxis]
    return Curves(*(v.ravel().tolist() for v in (x, prior.density(x), posterior.density(x))))
