"""What an estimator wants from a batch, and what it gets back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pipeline.arrays import Fault, Floats, Ints

# Joins the values of a composite key into one string. A key of one field is its value as it is.
KEY_SEPARATOR = "\0"


@dataclass(frozen=True)
class Need:
    """One value of an event. A flag is read as 0 or 1, and a choice as its index."""

    role: str
    kind: Literal["flag", "number", "choice"]
    source: Any  # as written under `fields`: a path, or a condition for a flag
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    name: str
    key: tuple[str, ...]
    needs: tuple[Need, ...]
    where: Mapping[str, Any] | list[Any]  # as written in the configuration
    time: str | None
    faults: Callable[[Mapping[str, Floats]], Iterable[Fault]]
    max_lead: float | None = None  # seconds by which an event's time may be ahead of the clock


@dataclass(frozen=True)
class Events:
    """Accepted events as columns. Event `i` has `keys[codes[i]]`, or `keys[i]` without codes.

    Every entry of `keys` belongs to at least one event, and entries may repeat.
    """

    keys: list[str]
    codes: Ints | None
    values: dict[str, Floats]  # by role
    times: Floats

    def __len__(self) -> int:
        return len(self.times)


class Rejection(NamedTuple):
    row: int  # index in the batch
    reason: str  # one of a few fixed words, fit for a metric's label
    detail: str  # names the field and the value


@dataclass(frozen=True)
class Account:
    """Each record of a batch is accepted, rejected or passed over, as a whole."""

    counted: int  # events, of which an accepted record may hold several
    rejections: list[Rejection]
    passed_over: int


@dataclass(frozen=True)
class Reading(Account):
    events: Events
