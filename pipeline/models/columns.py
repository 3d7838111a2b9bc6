"""Checks events that a program hands over as numbers or arrays."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Floats, Mask
from pipeline.errors import InputError
from pipeline.models.families.categorical import label
from pipeline.models.model import Model
from pipeline.models.roles import Role


def checked_columns(model: Model, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """A column for each role. A single number stands for all the events."""
    names = [role.name for role in model.roles]
    if set(given) != set(names):
        raise InputError(f"expected {' and '.join(names)}, found {', '.join(given) or 'nothing'}")
    try:
        arrays = np.broadcast_arrays(*(np.ravel(given[name]) for name in names))
    except ValueError:
        raise InputError(f"expected {' and '.join(names)} to be equally long") from None
    stated = dict(zip(names, arrays, strict=True))

    def refuse(mask: Mask, role: str, expected: str) -> None:
        if mask.any():
            found = stated[role][mask][:1].tolist()[0]
            raise InputError(f"{role}[{mask.argmax()}]: expected {expected}, found {found!r}")

    columns = {}
    for role in model.roles:
        columns[role.name] = column = _as_floats(role, stated[role.name])
        if role.kind == "flag":
            refuse((column != 0) & (column != 1), role.name, "true or false")
        expected = f"one of {', '.join(role.choices)}" if role.choices else "a finite number"
        refuse(~np.isfinite(column), role.name, expected)
    for fault in model.faults(columns):
        refuse(*fault)
    return columns


def _as_floats(role: Role, values: np.ndarray) -> Floats:
    if role.kind == "choice":
        indexes = {choice: index for index, choice in enumerate(role.choices)}
        distinct, codes = np.unique(
            values.astype(str) if values.dtype == object else values, return_inverse=True
        )
        return np.array(
            [indexes.get(label(value), np.nan) for value in distinct.tolist()], np.float64
        )[codes]
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role.name}: expected numbers: {error}") from None
