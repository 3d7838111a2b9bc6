"""The values that a model reads from an event, and the checks that many of them share."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from pipeline.arrays import Fault, Floats

Values: TypeAlias = Mapping[str, Floats]

# Above this a float cannot tell a count from the next one.
LARGEST_COUNT = 2**53 - 1
# Squares of values below this can be summed for ever without overflow.
LARGEST_AMOUNT = 1e100


class Role(NamedTuple):
    """One value of an event. A flag arrives as 0 or 1, and a choice as its index."""

    name: str
    kind: Literal["flag", "number", "choice"] = "number"
    choices: tuple[str, ...] = ()


def count_faults(values: Values, role: str) -> Iterator[Fault]:
    counts = values[role]
    yield Fault((counts < 0) | (counts != np.floor(counts)), role, "a whole number >= 0")
    yield Fault(counts > LARGEST_COUNT, role, f"a count <= {LARGEST_COUNT}")


def amount_faults(values: Values, role: str) -> Iterator[Fault]:
    yield Fault(values[role] < 0, role, "a number >= 0")
    yield Fault(values[role] > LARGEST_AMOUNT, role, f"a number <= {LARGEST_AMOUNT:g}")
