"""Turns the columns of a key's fields into one string for each event."""

from collections.abc import Sequence
from itertools import compress
from typing import Annotated, Any, NamedTuple
from unicodedata import is_normalized

import msgspec
import numpy as np

from pipeline.arrays import Ints, Mask
from pipeline.events.columns import Column, distinct, each
from pipeline.events.limits import MAX_KEY_CHARACTERS
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.events.values import as_key

_SHORT_TEXTS = list[Annotated[str, msgspec.Meta(max_length=MAX_KEY_CHARACTERS)]]


class KeyPart(NamedTuple):
    """One field of the key. Event `i` has `texts[codes[i]]`, or `texts[i]` without codes."""

    texts: list[Any]
    codes: Ints | None
    unreadable: Mask | None  # None if every value is a good key


def key_part(column: Column) -> KeyPart:
    if isinstance(column, list) and (part := _nearly_plain(column)):
        return part
    values, codes = distinct(column)
    if set(map(type, values)) == {int} and _are_plain(digits := list(map(str, values))):
        return KeyPart(digits, codes, None)
    texts, _, unreadable = _nearly_plain(values) or _by_rule(values)
    return KeyPart(texts, codes, None if unreadable is None else unreadable[codes])


def joined(parts: Sequence[KeyPart], kept: Mask) -> tuple[list[str], Ints | None]:
    """The keys and codes of the kept events, as `Events` holds them."""
    count = np.count_nonzero(kept)
    if not parts or not count:
        return [""] * bool(count), np.zeros(count, np.int64)
    if len(parts) == 1 and count == len(kept):
        return parts[0].texts, parts[0].codes
    coded = [(texts, codes[kept]) for texts, codes, _ in parts if codes is not None]
    if len(coded) == len(parts):
        return _combinations(coded)
    columns = [
        compress(texts, kept.tobytes()) if codes is None else _taken(texts, codes[kept])
        for texts, codes, _ in parts
    ]
    keys = columns[0] if len(parts) == 1 else map(KEY_SEPARATOR.join, zip(*columns, strict=True))
    return list(keys), None


def _combinations(parts: list[tuple[list[str], Ints]]) -> tuple[list[str], Ints]:
    """The combinations of texts that occur, and each event's index among them."""
    columns: list[list[str]] = []
    combined, count = np.zeros(len(parts[0][1]), np.int64), 1
    for texts, codes in parts:
        used, combined = _dense(combined * len(texts) + codes, count * len(texts))
        earlier, own = np.divmod(used, len(texts))
        columns = [*(_taken(column, earlier) for column in columns), _taken(texts, own)]
        count = len(used)
    return list(map(KEY_SEPARATOR.join, zip(*columns, strict=True))), combined


def _dense(codes: Ints, bound: int) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, but without sorting if the codes have a small range."""
    if bound > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.zeros(bound, bool)
    occurs[codes] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def _taken(texts: list[str], indexes: Ints) -> list[str]:
    return list(map(texts.__getitem__, indexes.tolist()))


def _nearly_plain(values: list[Any]) -> KeyPart | None:
    """The values as they are, if all but a few are keys already. The few go by the rule."""
    if _are_plain(values):
        return KeyPart(values, None, None)
    if str not in map(type, values[:8]):
        return None
    texts: list[Any] = [value if type(value) is str else "" for value in values]
    if (odd := texts.count("")) * 4 > len(texts) or not _are_plain(texts):
        return None
    unreadable, row = np.zeros(len(texts), bool), -1
    for _ in range(odd):
        row = texts.index("", row + 1)
        [texts[row]] = each(as_key, [values[row]], None)
        unreadable[row] = texts[row] is None
    return KeyPart(texts, None, unreadable)


def _by_rule(values: list[Any]) -> KeyPart:
    texts = each(as_key, values, None)
    return KeyPart(texts, None, np.array([text is None for text in texts], bool))


def _are_plain(values: list[Any]) -> bool:
    """Whether `as_key` would return every value unchanged."""
    try:
        text = "".join(msgspec.convert(values, _SHORT_TEXTS))
    except msgspec.ValidationError:
        return False
    return KEY_SEPARATOR not in text and (text.isascii() or is_normalized("NFC", text))
