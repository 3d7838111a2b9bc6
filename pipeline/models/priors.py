"""Conjugate priors, as the configuration states them."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from pipeline.arrays import Floats
from pipeline.errors import ConfigError
from pipeline.models.distributions.base import Distribution
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.numerics.roots import find_root
from pipeline.models.numerics.special import expit
from pipeline.models.roles import LARGEST_AMOUNT
from pipeline.options import Section, convert, join, parse

Real = Annotated[float, Meta(ge=-LARGEST_AMOUNT, le=LARGEST_AMOUNT)]
Weight = Annotated[float, Meta(ge=0, le=LARGEST_AMOUNT)]
Positive = Annotated[float, Meta(gt=0, le=LARGEST_AMOUNT)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class Prior(Section, frozen=True):
    """The parameters of a conjugate prior, each with its default."""

    @classmethod
    def read(cls, given: Mapping[str, Any], path: str) -> Self:
        return parse(cls, given, path)


class _ByStrength(Section, frozen=True):
    mean: Positive
    strength: Positive


class _ByRange(Section, frozen=True):
    between: tuple[Positive, Positive]
    level: Share = 0.9

    def ends(self, kind: Any, path: str) -> tuple[float, float]:
        low, high = (convert(kind, end, join(path, "between")) for end in self.between)
        if low >= high:
            raise ConfigError(f"{path}.between: expected the lower end first, found {[low, high]}")
        return low, high


class _Elicited(Prior, frozen=True):
    """A prior that may also be stated by its mean and strength, or by a range."""

    @classmethod
    def read(cls, given: Mapping[str, Any], path: str) -> Self:
        if given.keys() & {"mean", "strength"}:
            return cls._from_strength(parse(_ByStrength, given, path), path)
        if given.keys() & {"between", "level"}:
            return cls._from_range(parse(_ByRange, given, path), path)
        return parse(cls, given, path)

    @classmethod
    @abstractmethod
    def _from_strength(cls, stated: _ByStrength, path: str) -> Self: ...

    @classmethod
    @abstractmethod
    def _from_range(cls, stated: _ByRange, path: str) -> Self: ...


class BetaPrior(_Elicited, frozen=True):
    alpha: Weight = 1.0
    beta: Weight = 1.0

    @classmethod
    def _from_strength(cls, stated: _ByStrength, path: str) -> Self:
        mean = convert(Share, stated.mean, join(path, "mean"))
        return cls(mean * stated.strength, (1 - mean) * stated.strength)

    @classmethod
    def _from_range(cls, stated: _ByRange, path: str) -> Self:
        beta = _beta_between(stated, path)
        return cls(float(beta.alpha), float(beta.beta))


class GammaPrior(_Elicited, frozen=True):
    shape: Weight = 1.0
    rate: Weight = 0.0

    @classmethod
    def _from_strength(cls, stated: _ByStrength, path: str) -> Self:
        return cls(stated.mean * stated.strength, stated.strength)

    @classmethod
    def _from_range(cls, stated: _ByRange, path: str) -> Self:
        gamma = _gamma_between(stated, path)
        return cls(float(gamma.shape), float(gamma.rate))


def _beta_between(stated: _ByRange, path: str) -> Beta:
    low, high = stated.ends(Share, path)
    tail = (1 - stated.level) / 2

    def ending_at_high(strength: Floats) -> Beta:
        def leaning(odds: Floats) -> Beta:
            return Beta(strength * expit(odds), strength * expit(-odds))

        return leaning(find_root(lambda odds: leaning(odds).sf(high) - tail, -60.0, 60.0))

    return ending_at_high(_strength_to_start_at(low, tail, ending_at_high, path))


def _gamma_between(stated: _ByRange, path: str) -> Gamma:
    low, high = stated.ends(Positive, path)
    tail = (1 - stated.level) / 2

    def ending_at_high(shape: Floats) -> Gamma:
        return Gamma(shape, Gamma(shape, 1.0).cut(tail, upper=True) / high)

    return ending_at_high(_strength_to_start_at(low, tail, ending_at_high, path))


def _strength_to_start_at(
    low: float, tail: float, prior: Callable[[Floats], Distribution], path: str
) -> Floats:
    strength = np.exp(find_root(lambda log: tail - prior(np.exp(log)).cdf(low), -6.0, 50.0))
    if not abs(prior(strength).cdf(low) / tail - 1) < 1e-6:
        raise ConfigError(f"{path}.between: no prior of this family fits this range and level")
    return strength
