"""A request for one page of an estimator's keys."""

import base64
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from pipeline.engine.estimator import Estimator
from pipeline.events.limits import MAX_KEY_CHARACTERS
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.options import suggest
from pipeline.web.replies import Refusal

MAX_LIMIT = 10_000

_OPTIONS = ("sort", "search", "limit", "after", "at")
_SORTS_BY_ANSWER = ("map", "mean", "lower", "upper", "width")


class Position(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A key's place in an order."""

    value: float
    key: str

    def cursor(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")


class Query(msgspec.Struct, frozen=True):
    estimator: str
    filters: list[list[str]]  # the values allowed in each field of the key; none allows any
    search: str = ""
    sort: str = "key"
    descending: bool = False
    limit: int = 100
    after: Position | None = None
    at_present: bool = False  # age the evidence to this moment
    with_curves: bool = False

    def only_key(self) -> str | None:
        """The key that the filters spell out in full, if they do."""
        if all(len(values) == 1 for values in self.filters):
            return KEY_SEPARATOR.join(values[0] for values in self.filters)
        return None


def sorts_of(estimator: Estimator) -> list[str]:
    endings = [f".{category}" for category in estimator.model.categories] or [""]
    return ["key", "events", *(sort + ending for sort in _SORTS_BY_ANSWER for ending in endings)]


def parse_query(estimator: Estimator, parameters: Iterable[tuple[str, str]]) -> Query:
    filters: dict[str, list[str]] = {field: [] for field in estimator.key}
    options = {}
    for name, value in parameters:
        if not _is_key_text(value) and name != "after":
            raise Refusal(400, f"{name}: expected UTF-8 text that a key could hold")
        field = name if name in filters else name.removeprefix("key.")
        if name in _OPTIONS:
            options[name] = value
        elif field in filters:
            filters[field].append(value)
        else:
            hint = suggest(name, [*filters, *_OPTIONS])
            raise Refusal(400, f"{name!r} is no option and no field of the key; {hint}")
    sort = options.get("sort", "key")
    if sort.removeprefix("-") not in (sorts := sorts_of(estimator)):
        raise Refusal(400, f"sort: found {sort!r}; expected one of {', '.join(sorts)}")
    if options.get("at", "now") != "now":
        raise Refusal(400, f"at: expected now, found {options['at']!r}")
    return Query(
        estimator.name,
        list(filters.values()),
        search=options.get("search", ""),
        sort=sort.removeprefix("-"),
        descending=sort.startswith("-"),
        limit=_limit(options.get("limit", "100")),
        after=_position(options["after"]) if "after" in options else None,
        at_present="at" in options,
    )


def _is_key_text(value: str) -> bool:
    with suppress(UnicodeEncodeError):
        return KEY_SEPARATOR.encode() not in value.encode() and len(value) <= MAX_KEY_CHARACTERS
    return False


def _limit(text: str) -> int:
    with suppress(ValueError):
        if 1 <= int(text) <= MAX_LIMIT:
            return int(text)
    raise Refusal(400, f"limit: expected a whole number from 1 to {MAX_LIMIT}, found {text!r}")


def _position(cursor: str) -> Position:
    with suppress(ValueError, msgspec.DecodeError):
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor + "=="), type=Position)
    raise Refusal(400, "after: expected the `next` of an earlier page")
