"""The Dirichlet distribution, of shares that sum to 1."""

import numpy as np

from pipeline.arrays import Floats, Tree
from pipeline.models.distributions.beta import Beta
from pipeline.models.numerics.special import quietly, sum_of_others


class Dirichlet(Beta):
    """Each share alone is a Beta, so answers have a row for each category."""

    def __init__(self, categories: tuple[str, ...], alpha: Floats) -> None:
        super().__init__(alpha, np.where((alpha > 0).all(axis=0), sum_of_others(alpha), np.nan))
        self._categories = categories

    def describe(self) -> dict[str, Tree]:
        alpha: dict[str, Tree] = dict(zip(self._categories, self._stated[0], strict=True))
        return {"family": "dirichlet", "alpha": alpha}

    @quietly
    def mode(self) -> Floats:
        """The joint mode. As for a Beta, a share whose alpha is below 1 peaks at 0."""
        excess = np.maximum(self.alpha - 1, 0)
        possible = self.alpha >= 1
        in_corner = np.where(possible.sum(axis=0) == 1, possible, np.nan)
        return np.where(excess.sum(axis=0) > 0, excess / excess.sum(axis=0), in_corner)

    @quietly
    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        # By logarithms, since a Gamma draw with a small shape underflows.
        size = (count, *self.alpha.shape)
        logs = np.log(generator.gamma(self.alpha + 1, size=size))
        logs -= generator.exponential(size=size) / self.alpha
        draws = np.exp(logs - logs.max(axis=1, keepdims=True))
        shares: Floats = draws / draws.sum(axis=1, keepdims=True)
        return shares
