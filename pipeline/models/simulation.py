"""The parametric bootstrap by simulation, for a family with no exact sampling distribution."""

from collections.abc import Callable

import numpy as np

from pipeline.arrays import Floats
from pipeline.models.distributions.base import Quantiles, rows_at
from pipeline.models.numerics.special import Numbers

REPLICATES = 4000


class Simulated(Quantiles):
    def __init__(
        self, estimate_again: Callable[[Floats, np.random.Generator], Floats], evidence: Floats
    ) -> None:
        self._estimates = np.full((REPLICATES, evidence.shape[1]), np.nan)
        # With no columns this does no work, but it fails now if the family cannot simulate.
        estimate_again(evidence[:, :0], np.random.default_rng(0))
        # Each key starts from the same seed, so its answer cannot depend on the keys beside it.
        for key in np.flatnonzero(evidence.any(axis=0)):
            copies = np.repeat(evidence[:, [key]], REPLICATES, axis=1)
            self._estimates[:, key] = np.sort(estimate_again(copies, np.random.default_rng(0)))

    def cut(self, p: Numbers, upper: bool) -> Floats:
        rank = np.ceil(np.multiply(1 - p if upper else p, REPLICATES) - 1e-6).astype(np.int64)
        return rows_at(self._estimates, np.clip(rank - 1, 0, REPLICATES - 1))
