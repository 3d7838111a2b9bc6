"""Each event falls in one of several categories."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.arrays import Fault, Floats, Ints
from pipeline.models.anytime import probability_sequence
from pipeline.models.distributions.base import Distribution, Quantiles
from pipeline.models.distributions.compound import BetaBinomial
from pipeline.models.distributions.dirichlet import Dirichlet
from pipeline.models.families.probability import resampled_share
from pipeline.models.model import Model, Setup, weighed
from pipeline.models.numerics.special import Numbers, quietly, sum_of_others
from pipeline.models.priors import Prior, Weight
from pipeline.models.roles import Role, Values, count_faults
from pipeline.options import convert, join, shown, suggest


class DirichletPrior(Prior, frozen=True):
    alpha: Any = 1.0  # one number for all categories, or a mapping or list by category


class Categorical(Model):
    optional_roles = (Role("count"),)
    prior_type = DirichletPrior
    size_unit = "trials"

    def __init__(self, setup: Setup) -> None:
        self.statistics = self.categories = tuple(map(label, setup.categories or ()))
        if not 2 <= len(set(self.categories)) == len(self.categories):
            problem = f"expected two or more different categories, found {shown(setup.categories)}"
            raise setup.error("categories", problem)
        self.roles = (Role("category", "choice", self.categories),)
        super().__init__(setup)
        self.prior = DirichletPrior(self._alpha_by_category(setup))

    def _alpha_by_category(self, setup: Setup) -> tuple[float, ...]:
        alpha, path = self.prior.alpha, join(setup.path, "prior.alpha")
        if isinstance(alpha, list | tuple) and len(alpha) == len(self.categories):
            alpha = dict(zip(self.categories, alpha, strict=True))
        if not isinstance(alpha, dict):
            return (convert(Weight, alpha, path),) * len(self.categories)
        stated = {label(name): value for name, value in alpha.items()}
        for name in stated:
            if name not in self.categories:
                problem = f"unknown category; {suggest(name, self.categories)}"
                raise setup.error(f"prior.alpha.{name}", problem)
        return tuple(convert(Weight, stated.get(c, 1), join(path, c)) for c in self.categories)

    def faults(self, values: Values) -> Iterator[Fault]:
        if "count" in values:
            yield from count_faults(values, "count")

    def terms(self, values: Values) -> Sequence[Numbers]:
        count = values.get("count", 1.0)
        return [count * (values["category"] == index) for index in range(len(self.categories))]

    def observe(
        self, values: Values, groups: Ints, size: int, weights: Floats | None = None
    ) -> Floats:
        """The sum of `terms`, in one pass however many categories there are."""
        cells = values["category"].astype(np.int64) * size + groups
        amounts = weighed(values["count"], weights) if "count" in values else weights
        counts = np.bincount(cells, amounts, len(self.categories) * size)
        return counts.reshape(len(self.categories), size).astype(np.float64, copy=False)

    def update(self, evidence: Floats) -> Dirichlet:
        return Dirichlet(self.categories, np.array(self.prior.alpha)[:, None] + evidence)

    @quietly
    def mle(self, evidence: Floats) -> Floats:
        total: Floats = evidence.sum(axis=0)
        return evidence / total

    def predict(self, posterior: Dirichlet, size: float) -> Distribution:
        return BetaBinomial(size, posterior)

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        return resampled_share(evidence.sum(axis=0), self.mle(evidence))

    def anytime(self, evidence: Floats, level: float) -> tuple[Floats, Floats]:
        return probability_sequence(evidence, sum_of_others(evidence), level)


def label(category: object) -> str:
    """As the category is spelt in JSON, where YAML has read it as a number or a flag."""
    return str(category).lower() if isinstance(category, bool) else str(category)
