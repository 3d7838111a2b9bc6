"""One posterior, for use from Python. It asks the same questions as the service does."""

import copy
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import TypeVar

from pipeline.arrays import Floats
from pipeline.errors import InputError
from pipeline.models import Posterior, Questions, make_model
from pipeline.models.columns import checked_columns
from pipeline.models.priors import Share
from pipeline.models.rebuilding import evidence_of, model_of
from pipeline.models.trees import by_category, plain
from pipeline.options import convert

# A number, or None where undefined. For `categorical`, a dictionary of them by category.
T = TypeVar("T", default=float | None)


class Interval(NamedTuple, Generic[T]):
    lower: T
    upper: T


class Bootstrap(NamedTuple, Generic[T]):
    lower: T
    upper: T
    degenerate: bool | dict[str, bool]


class Predictive(NamedTuple, Generic[T]):
    mean: T
    sd: T
    lower: T
    upper: T
    pmf: Sequence[float | None] | dict[str, Sequence[float | None]] = ()


class Estimate(Generic[T]):
    """A model with its evidence. It never changes: `update` and `merge` return new ones."""

    def __init__(
        self,
        model: str,
        *,
        prior: Mapping[str, Any] | None = None,
        known: Mapping[str, Any] | None = None,
        categories: Sequence[Any] | None = None,
    ) -> None:
        self._model = make_model(model, prior=prior, known=known, categories=categories)
        self._evidence: Floats = np.zeros((len(self._model.statistics), 1))
        # What the model's prior does not already hold. Less than all only after `from_snapshot`.
        self._news = self._evidence

    @classmethod
    def from_snapshot(cls, snapshot: Mapping[str, Any] | str | bytes) -> Self:
        fields = snapshot if isinstance(snapshot, Mapping) else json.loads(snapshot)
        estimate = cls.__new__(cls)
        try:
            estimate._model = model_of(fields)
            estimate._evidence = evidence = evidence_of(estimate._model, [fields["evidence"]])
        except KeyError as missing:
            raise InputError(f"snapshot: expected the field {missing}") from None
        is_absorbed = fields["posterior"]["family"] != "density"
        estimate._news = np.zeros_like(evidence) if is_absorbed else evidence
        return estimate

    def update(self, **values: ArrayLike) -> Self:
        """Add events: a number or an array for each role, as in `successes=7, trials=10`."""
        reader = self._model.reading(values)
        columns = checked_columns(reader, values)
        groups = np.zeros(len(next(iter(columns.values()))), np.int64)
        return self._with(reader.observe(columns, groups, 1))

    def merge(self, other: "Estimate[T]") -> Self:
        """This prior, with the evidence of both."""
        kinds = [(m.name, m.statistics) for m in (self._model, other._model)]
        if kinds[0] != kinds[1]:
            raise InputError(f"expected evidence of {kinds[0]} to merge, found {kinds[1]}")
        return self._with(other._evidence)

    @property
    def evidence(self) -> dict[str, float | None]:
        return dict(plain(self._model.describe(self._evidence)))

    @property
    def posterior(self) -> dict[str, Any]:
        return dict(plain(self._posterior.describe()))

    @property
    def map(self) -> T:
        return self._one(self._posterior.mode())

    @property
    def mle(self) -> T:
        return cast(T, self.answers()["mle"])

    @property
    def mean(self) -> T:
        return self._one(self._posterior.mean())

    @property
    def sd(self) -> T:
        return self._one(self._posterior.sd())

    def cdf(self, x: float) -> T:
        return self._one(self._posterior.cdf(float(x)))

    def density(self, x: float) -> T:
        return self._one(self._posterior.density(float(x)))

    def quantile(self, p: float) -> T:
        return self._one(self._posterior.quantile(convert(Share, float(p), "p")))

    def probability(self, low: float | None = None, high: float | None = None) -> T:
        """P(low <= parameter <= high)."""
        ends = [None if end is None else float(end) for end in (low, high)]
        return cast(T, self.answers(probabilities={"range": ends})["probabilities"]["range"])

    def interval(self, level: float = 0.95) -> Interval[T]:
        ends = self._fields(self.answers(level)["interval"])
        return Interval(ends["lower"], ends["upper"])

    def hdi(self, level: float = 0.95) -> Interval[T]:
        return Interval(**self._fields(self.answers(level, hdi=True)["hdi"]))

    def anytime(self, level: float = 0.95) -> Interval[T]:
        return Interval(**self._fields(self.answers(level, anytime=True)["anytime"]))

    def bootstrap(self, level: float = 0.95) -> Bootstrap[T]:
        return Bootstrap(**self._fields(self.answers(level, bootstrap=True)["bootstrap"]))

    def predictive(
        self, size: float = 1, pmf: ArrayLike = (), level: float = 0.95
    ) -> Predictive[T]:
        asked = {"size": float(size), "pmf": np.ravel(pmf).tolist()}
        return Predictive(**self._fields(self.answers(level, predictive=asked)["predictive"]))

    def answers(self, level: float = 0.95, **report: Any) -> dict[str, Any]:
        """A snapshot's fields from `evidence` on. Keywords are the options of `report`."""
        questions = Questions(self._model, convert(Share, float(level), "level"), report)
        return dict(plain(questions.ask(self._evidence, self._posterior)))

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> Floats:
        """Draws from the posterior; for `categorical`, a row of shares for each draw."""
        return self._posterior.sample(count, np.random.default_rng(seed))[..., 0]

    def __repr__(self) -> str:
        return f"<Estimate {self._model.name}: {self.posterior}>"

    @cached_property
    def _posterior(self) -> Posterior:
        return self._model.posterior(self._news)

    def _with(self, more: Floats) -> Self:
        estimate = copy.copy(self)
        estimate._evidence = self._model.merge(self._evidence, more)
        estimate._news = self._model.merge(self._news, more)
        return estimate

    def _one(self, answer: Floats) -> T:
        return cast(T, plain(by_category(answer, self._model.categories)))

    def _fields(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Categories within fields, where a snapshot has fields within categories."""
        if not (categories := self._model.categories):
            return answer
        return {name: {c: answer[c][name] for c in categories} for name in answer[categories[0]]}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_posterior"}
