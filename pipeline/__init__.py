"""Bayesian posteriors for every key of a stream. `Estimate` is one of them, in Python."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.library import Bootstrap, Estimate, Interval, Predictive

__all__ = ["Bootstrap", "Estimate", "Interval", "Predictive"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line's help does not wait for NumPy.
    if name in __all__:
        return getattr(importlib.import_module("pipeline.library"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
