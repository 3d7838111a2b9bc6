"""Finds a model by its name."""

import importlib
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pipeline.models.families.bernoulli import Bernoulli
from pipeline.models.families.binomial import Binomial
from pipeline.models.families.categorical import Categorical
from pipeline.models.families.exponential import Exponential
from pipeline.models.families.geometric import Geometric
from pipeline.models.families.lognormal import Lognormal
from pipeline.models.families.normal import Normal
from pipeline.models.families.normal_mean import NormalMean
from pipeline.models.families.normal_precision import NormalPrecision
from pipeline.models.families.poisson import Poisson
from pipeline.models.model import Model, Setup
from pipeline.options import suggest

BUILT_IN: Mapping[str, type[Model]] = {
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "geometric": Geometric,
    "poisson": Poisson,
    "exponential": Exponential,
    "normal_precision": NormalPrecision,
    "normal_mean": NormalMean,
    "normal": Normal,
    "lognormal": Lognormal,
    "categorical": Categorical,
}


def make_model(
    name: str,
    *,
    fields: Iterable[str] = (),
    prior: Mapping[str, Any] | None = None,
    known: Mapping[str, Any] | None = None,
    categories: Sequence[Any] | None = None,
    path: str = "",
) -> Model:
    """A built-in model, or `package.module:Class`. `fields` are the roles that the user mapped."""
    setup = Setup(name, tuple(fields), prior, known, categories, path)
    if ":" in name:
        return _imported(setup)(setup)
    if name not in BUILT_IN:
        raise setup.error("model", f"unknown model {name!r}; {suggest(name, BUILT_IN)}")
    return BUILT_IN[name](setup)


def _imported(setup: Setup) -> type[Model]:
    module, _, name = setup.name.partition(":")
    try:
        family = getattr(importlib.import_module(module), name)
    except Exception as error:  # The module is the user's, and can fail in any way.
        problem = f"cannot load {setup.name}: {type(error).__name__}: {error}"
        raise setup.error("model", problem) from error
    if not (inspect.isclass(family) and issubclass(family, Model)):
        raise setup.error("model", f"{setup.name} is not a subclass of pipeline.models.Model")
    missing = [part for part in ("roles", "statistics", "prior_type") if not hasattr(family, part)]
    if missing := missing + sorted(family.__abstractmethods__):
        raise setup.error("model", f"{setup.name} does not define {', '.join(missing)}")
    return family
