"""Priors of any shape for a model of one parameter: discrete points, or a density on a range."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, field

from pipeline.arrays import Floats, Ints, Tree
from pipeline.errors import ConfigError
from pipeline.models.distributions.gridded import Gridded, Span
from pipeline.models.distributions.weighted import Discrete
from pipeline.models.numerics.special import quietly
from pipeline.models.priors import Real, Weight
from pipeline.options import Section, parse, suggest


class Likelihood(NamedTuple):
    log: Callable[[Floats, Floats], Floats]  # of a value of the parameter, and evidence
    peak: Callable[[Floats], Floats]


class _Points(Section, frozen=True):
    points: Annotated[list[Real], Meta(min_length=1)]
    weights: list[Weight] | None = None


class _Density(Section, frozen=True):
    density: str
    range: tuple[Real, Real]
    params: dict[str, Real] = field(default_factory=dict)


class PointsPrior:
    def __init__(self, given: Mapping[str, Any], domain: tuple[float, float], path: str) -> None:
        self.stated = stated = parse(_Points, given, path)
        self._points = np.array(stated.points)
        self._weights = np.array(
            [1.0] * len(stated.points) if stated.weights is None else stated.weights
        )
        _check_within(stated.points, domain, f"{path}.points")
        if len(set(stated.points)) < len(stated.points):
            raise ConfigError(f"{path}.points: expected each point once, found {stated.points}")
        if len(self._weights) != len(self._points):
            expected = f"one for each of {len(self._points)} points"
            raise ConfigError(f"{path}.weights: expected {expected}, found {len(self._weights)}")
        if not self._weights.any():
            raise ConfigError(f"{path}.weights: expected at least one above 0")
        self.width = len(self._points)

    @quietly
    def update(self, likelihood: Likelihood, evidence: Floats) -> Discrete:
        logs = likelihood.log(self._points[:, None], evidence)
        # Large log likelihoods would swallow the digits of the weights.
        logs = np.where(self._weights[:, None] > 0, logs, -np.inf)
        return Discrete(self._points, logs - logs.max(axis=0) + np.log(self._weights)[:, None])


class DensityPrior:
    width = 2048

    @quietly
    def __init__(self, given: Mapping[str, Any], domain: tuple[float, float], path: str) -> None:
        self.stated = stated = parse(_Density, given, path)
        _check_within(list(stated.range), domain, f"{path}.range")
        if stated.range[0] >= stated.range[1]:
            found = list(stated.range)
            raise ConfigError(f"{path}.range: expected the lower end first, found {found}")
        self._density = _from_scipy(stated, path)
        low, high = map(float, np.clip(self._density.support(), *stated.range))
        if low >= high:
            raise ConfigError(f"{path}.range: {stated.density} has no mass in this range")
        self._span = Span(low, high)
        # The prior may be far narrower than the range, so the grid starts with edges inside it.
        self._hints = self._density.ppf([1e-9, 0.02, 0.5, 0.98, 1 - 1e-9])

    @quietly
    def update(self, likelihood: Likelihood, evidence: Floats) -> Gridded:
        def log_height(value: Floats, keys: Ints) -> Floats:
            logs: Floats = self._density.logpdf(value) + likelihood.log(value, evidence[:, keys])
            return np.where(np.isnan(logs), -np.inf, logs)

        peaks = likelihood.peak(evidence)
        hints = np.vstack([np.outer(self._hints, np.ones_like(peaks)), peaks])
        description: dict[str, Tree] = {
            "family": "density",
            "density": self.stated.density,
            "params": dict(self.stated.params),
            "range": list(self.stated.range),
        }
        return Gridded(self._span, log_height, hints, description)


def read_shaped_prior(
    given: Mapping[str, Any], domain: tuple[float, float] | None, path: str
) -> PointsPrior | DensityPrior | None:
    """None if `given` states a conjugate prior."""
    is_discrete = given.keys() & {"points", "weights"}
    if not is_discrete and not given.keys() & {"density", "params", "range"}:
        return None
    if domain is None:
        raise ConfigError(f"{path}: points and densities are priors for models of one parameter")
    return (PointsPrior if is_discrete else DensityPrior)(given, domain, path)


def _check_within(values: list[float], domain: tuple[float, float], path: str) -> None:
    low, high = domain
    for value in values:
        if not low <= value <= high:
            raise ConfigError(f"{path}: expected numbers from {low:g} to {high:g}, found {value}")


def _from_scipy(stated: _Density, path: str) -> Any:
    from scipy import stats  # Slow to import, and no other feature needs it.

    known = {name: d for name, d in vars(stats).items() if isinstance(d, stats.rv_continuous)}
    if stated.density not in known:
        raise ConfigError(f"{path}.density: unknown density; {suggest(stated.density, known)}")
    family = known[stated.density]
    shapes = (family.shapes or "").replace(",", " ").split()
    names = [*shapes, "loc", "scale"]
    for name in stated.params:
        if name not in names:
            raise ConfigError(f"{path}.params.{name}: unknown parameter; {suggest(name, names)}")
    for name in shapes:
        if name not in stated.params:
            raise ConfigError(f"{path}.params.{name}: {stated.density} requires this parameter")
    density = family(**stated.params)
    if np.isnan(density.support()).any():
        raise ConfigError(f"{path}.params: {stated.density} does not allow {stated.params}")
    return density
