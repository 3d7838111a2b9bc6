"""Turns the columns of a key's fields into one string for each event."""

from collections.abc import Sequence
from itertools import compress
from typing import Annotated, Any, NamedTuple
from unicodedata import is_normalized

import msgspec
import numpy as np
import polars as pl

from pipeline.arrays import Ints, Mask
from pipeline.events.columns import Column, distinct, each
from pipeline.events.limits import MAX_KEY_CHARACTERS
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.events.values import as_key

_SHORT_TEXTS = list[Annotated[str, msgspec.Meta(max_length=MAX_KEY_CHARACTERS)]]


class KeyPart(NamedTuple):
    texts: Column
    unreadable: Mask | None  # None if every value is a good key


def key_part(column: Column) -> KeyPart:
    if isinstance(column, pl.Series):
        if not column.str.len_chars().equals(column.str.len_bytes()):
            column = column.str.normalize("NFC")
        good = (column.str.len_chars() <= MAX_KEY_CHARACTERS) & ~column.str.contains(
            KEY_SEPARATOR, literal=True
        )
        return KeyPart(column, ~good.fill_null(False).to_numpy())
    if _are_plain(column):
        return KeyPart(column, None)
    texts: list[Any] = [value if type(value) is str else "" for value in column]
    if (odd := texts.count("")) * 4 < len(texts) and _are_plain(texts):
        unreadable = np.zeros(len(texts), bool)
        row = -1
        for _ in range(odd):
            row = texts.index("", row + 1)
            [texts[row]] = each(as_key, [column[row]], None)
            unreadable[row] = texts[row] is None
        return KeyPart(texts, unreadable)
    values, codes = distinct(column)
    keys = each(as_key, values, None)
    unreadable = np.array([key is None for key in keys])
    return KeyPart(np.array(keys, object)[codes].tolist(), unreadable[codes])


def joined(parts: Sequence[Column], kept: Mask) -> tuple[list[str], Ints | None]:
    """The keys and codes of the kept events, as `Events` holds them."""
    count = np.count_nonzero(kept)
    if not parts or not count:
        return [""] * bool(count), np.zeros(count, np.int64)
    if isinstance(parts[0], pl.Series):
        whole = pl.concat_str([pl.lit(part) for part in parts], separator=KEY_SEPARATOR)
        return distinct(pl.select(whole).to_series().filter(kept))
    lists = [part if count == len(kept) else compress(part, kept.tobytes()) for part in parts]
    if len(lists) > 1:
        return list(map(KEY_SEPARATOR.join, zip(*lists, strict=True))), None
    return lists[0] if isinstance(lists[0], list) else list(lists[0]), None


def _are_plain(values: list[object]) -> bool:
    try:
        text = "".join(msgspec.convert(values, _SHORT_TEXTS))
    except msgspec.ValidationError:
        return False
    return KEY_SEPARATOR not in text and (text.isascii() or is_normalized("NFC", text))
