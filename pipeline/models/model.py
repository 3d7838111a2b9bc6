"""The interface under every model: statistics of an event, their merge, and the update.

Evidence is a matrix with a row for each statistic and a column for each key. A column of zeros
means no data. The prior is applied only when an answer is read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from pipeline.arrays import Fault, Floats, Ints, Tree
from pipeline.errors import ConfigError
from pipeline.models.distributions.base import Distribution, Posterior, Quantiles, Unanswerable
from pipeline.models.distributions.weighted import Weighted, mixture
from pipeline.models.numerics.special import Numbers
from pipeline.models.priors import Prior
from pipeline.models.roles import Role, Values
from pipeline.models.shaped_priors import Likelihood, read_shaped_prior
from pipeline.models.simulation import Simulated
from pipeline.options import Section, join, parse, suggest


@dataclass(frozen=True)
class Setup:
    """A model's options, as plain data. `path` starts each error message."""

    name: str
    fields: tuple[str, ...] = ()
    prior: Mapping[str, Any] | None = None
    known: Mapping[str, Any] | None = None
    categories: Sequence[Any] | None = None
    path: str = ""

    def error(self, option: str, problem: str) -> ConfigError:
        return ConfigError(f"{join(self.path, option)}: {problem}")


class Model(ABC):
    """A family must state `roles`, `statistics`, `prior_type`, `terms`, `update` and `mle`."""

    roles: tuple[Role, ...]
    optional_roles: ClassVar[tuple[Role, ...]] = ()  # read only if the user maps them
    statistics: tuple[str, ...]
    prior_type: ClassVar[type[Prior]]
    known_type: ClassVar[type[Section] | None] = None
    categories: tuple[str, ...] = ()
    # The parameter's range. With `log_likelihood`, it lets the model take a prior of any shape.
    domain: ClassVar[tuple[float, float] | None] = None
    # What a prediction's `size` counts, if anything.
    size_unit: ClassVar[Literal["trials", "exposure"] | None] = None

    def __init__(self, setup: Setup) -> None:
        self.name, self._setup = setup.name, setup
        names = [role.name for role in (*self.roles, *self.optional_roles)]
        for field in setup.fields:
            if field not in names:
                problem = f"{self.name} has no such role; {suggest(field, names)}"
                raise setup.error(f"fields.{field}", problem)
        self.roles = (*self.roles, *(r for r in self.optional_roles if r.name in setup.fields))
        if setup.categories is not None and not self.categories:
            raise setup.error("categories", f"{self.name} has no categories")
        if self.known_type is not None:
            self.known: Any = parse(self.known_type, setup.known or {}, join(setup.path, "known"))
        elif setup.known:
            raise setup.error("known", f"{self.name} takes no known values")
        prior, path = setup.prior or {}, join(setup.path, "prior")
        self.shaped_prior = read_shaped_prior(prior, self.domain, path)
        self.prior: Any = self.prior_type.read({} if self.shaped_prior else prior, path)

    def reading(self, fields: Iterable[str]) -> Self:
        """The same model, for events that have these roles."""
        return type(self)(replace(self._setup, fields=tuple(fields)))

    def faults(self, values: Values) -> Iterable[Fault]:
        """The events that this model cannot have produced. Values are already finite."""
        return ()

    @abstractmethod
    def terms(self, values: Values) -> Sequence[Numbers]:
        """What each event adds to each statistic: an array, or one number for all events."""

    def observe(
        self, values: Values, groups: Ints, size: int, weights: Floats | None = None
    ) -> Floats:
        """The evidence of `size` keys, where event `i` belongs to key `groups[i]`."""
        evidence = np.empty((len(self.statistics), size))
        for row, term in zip(evidence, self.terms(values), strict=True):
            if isinstance(term, np.ndarray):
                row[:] = np.bincount(groups, weighed(term, weights), size)
            else:
                row[:] = np.bincount(groups, weights, size) * term
        return evidence

    def merge(self, a: Floats, b: Floats) -> Floats:
        return a + b

    def discount(self, evidence: Floats, factors: Floats) -> Floats:
        """The evidence as if each key's events weighed `factors` times as much."""
        return evidence * factors

    def describe(self, evidence: Floats) -> dict[str, Tree]:
        """A snapshot's `evidence`."""
        return dict(zip(self.statistics, evidence, strict=True))

    def restore(self, described: Mapping[str, Any]) -> Sequence[float]:
        """One key's statistics, from what `describe` gave."""
        return [described[name] for name in self.statistics]

    @abstractmethod
    def update(self, evidence: Floats) -> Posterior:
        """The conjugate update of `self.prior`."""

    @abstractmethod
    def mle(self, evidence: Floats) -> Floats: ...

    def log_likelihood(self, value: Floats, evidence: Floats) -> Floats:
        """Up to a constant for each key."""
        raise Unanswerable("the model does not define log_likelihood")

    def posterior(self, evidence: Floats) -> Posterior:
        if self.shaped_prior is None:
            return self.update(evidence)
        return self.shaped_prior.update(Likelihood(self.log_likelihood, self.mle), evidence)

    def outcome(self, value: Floats, size: float) -> Distribution:
        """The next observation, if the parameter were `value`."""
        raise Unanswerable("the model does not define outcome")

    def predict(self, posterior: Any, size: float) -> Distribution:
        """The next observation, given what `update` returned."""
        raise Unanswerable("the model does not define predict")

    def predictive(self, posterior: Posterior, size: float) -> Distribution:
        if isinstance(posterior, Weighted):
            return mixture(posterior, self.outcome(posterior.points, size))
        return self.predict(posterior, size)

    def simulate(self, evidence: Floats, generator: np.random.Generator) -> Floats:
        """For each column, the evidence of as much data again, drawn at its MLE."""
        raise Unanswerable("the model defines neither simulate nor resampled_mle")

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        """The MLE's sampling distribution, if the MLE were the truth."""
        return Simulated(lambda copies, rng: self.mle(self.simulate(copies, rng)), evidence)

    def anytime(self, evidence: Floats, level: float) -> tuple[Floats, Floats]:
        """A confidence sequence."""
        raise Unanswerable("it is for probabilities and rates")

    def extras(self, posterior: Any, level: float) -> dict[str, Tree]:
        """Further fields for every snapshot."""
        return {}

    @contextmanager
    def refusing(self, option: str) -> Iterator[None]:
        """Blames an option for any question in the block that this model cannot answer."""
        try:
            yield
        except Unanswerable as reason:
            raise ConfigError(f"{option}: has no meaning for {self.name}: {reason}") from None


def weighed(term: Floats, weights: Floats | None) -> Floats:
    return term if weights is None else term * weights
