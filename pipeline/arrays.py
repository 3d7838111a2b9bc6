"""The array types that pass between the layers."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

# One JSON value for each of many keys. A dict or list keeps its shape, an array holds an entry
# for each key (NaN stands for null), and anything else is the same for all keys.
Tree: TypeAlias = "dict[str, Tree] | list[Tree] | NDArray[np.generic] | str | float | bool | None"


class Fault(NamedTuple):
    """The events whose value for `role` is impossible, and what was expected of it."""

    mask: Mask
    role: str
    expected: str


def indexes_by_value(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct value, from 0 to 65,535, with its positions in order."""
    order = np.argsort(values.astype(np.uint16), kind="stable")
    counts = np.bincount(values)
    ends = np.cumsum(counts)
    for value in np.flatnonzero(counts).tolist():
        yield value, order[ends[value] - counts[value] : ends[value]]
