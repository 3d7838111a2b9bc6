"""Recovers a model and its evidence from a snapshot."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.arrays import Floats
from pipeline.errors import InputError
from pipeline.models.catalogue import make_model
from pipeline.models.model import Model


def model_of(snapshot: Mapping[str, Any]) -> Model:
    """The snapshot's model, with its posterior as the prior, or with its prior if a density."""
    name = snapshot["model"]
    module, is_custom, _ = name.partition(":")
    # A snapshot is data from elsewhere, and must not choose code to run.
    if is_custom and module not in sys.modules:
        raise InputError(f"snapshot.model: import {module} before reading a snapshot of {name}")
    prior = dict(snapshot["posterior"])
    family = prior.pop("family")
    categories = list(snapshot["evidence"]) if family == "dirichlet" else None
    return make_model(name, prior=prior, known=snapshot.get("known"), categories=categories)


def evidence_of(model: Model, described: Sequence[Mapping[str, Any]]) -> Floats:
    """From the `evidence` of each of some snapshots."""
    columns = list(map(model.restore, described))
    return np.array(columns, np.float64).reshape(-1, len(model.statistics)).T
