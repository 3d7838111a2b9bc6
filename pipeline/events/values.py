"""What one value means. Files, HTTP and Kafka share these rules; `columns` applies them in bulk."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TypeAlias
from uuid import UUID

from pipeline.events.limits import MAX_KEY_CHARACTERS
from pipeline.events.selection import KEY_SEPARATOR

Rule: TypeAlias = Callable[[object], float]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_FLAG_WORDS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n"), 0.0
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LONGEST_SHOWN = 80


class Unreadable(ValueError):
    """A value breaks a rule. The message says what was expected in its place."""


def as_number(value: object) -> float:
    if isinstance(value, str):
        value = value.strip().replace("\N{MINUS SIGN}", "-")
        value = float(value) if _NUMBER.fullmatch(value) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise Unreadable("a number")
    with suppress(OverflowError):
        if math.isfinite(value):
            return float(value)
    raise Unreadable("a finite number")


def as_flag(value: object) -> float:
    if isinstance(value, bool):
        return float(value)
    if isinstance(value, str) and (word := value.strip().lower()) in _FLAG_WORDS:
        return _FLAG_WORDS[word]
    with suppress(Unreadable):
        if (number := as_number(value)) in (0, 1):
            return number
    raise Unreadable("true or false, yes or no, or 1 or 0")


def as_text(value: object) -> str:
    """The one spelling that a value has as a name, so that 7, 7.0 and "7" are the same.

    So are an accented letter and the same letter followed by its accent.
    """
    match value:
        case str():
            return unicodedata.normalize("NFC", value)
        case bool():
            return "true" if value else "false"
        case int() | Decimal() | UUID():
            return str(value)
        case float() if abs(value) < 2**53:
            return str(int(value)) if value.is_integer() else repr(value)
        case float():
            raise Unreadable("text or a whole number written in full")
        case date():
            return value.isoformat()
    raise Unreadable("text or a number")


def as_key(value: object) -> str:
    text = as_text(value)
    if len(text) > MAX_KEY_CHARACTERS:
        raise Unreadable(f"at most {MAX_KEY_CHARACTERS} characters")
    if KEY_SEPARATOR in text:
        raise Unreadable("text without a NUL character")
    return text


def choice_of(choices: Sequence[str]) -> Rule:
    """A rule that gives a value's index. Case and a last `.0` count only to tell choices apart."""
    exact = {as_text(choice): index for index, choice in enumerate(choices)}
    folded = {_loosely(choice): index for choice, index in exact.items()}
    loose = folded if len(folded) == len(exact) else {}
    expected = f"one of {', '.join(choices)}"

    def as_choice(value: object) -> float:
        with suppress(Unreadable, KeyError):
            text = as_text(value)
            return exact[text] if text in exact else loose[_loosely(text)]
        raise Unreadable(expected)

    return as_choice


def _loosely(text: str) -> str:
    return re.sub(r"\A(-?\d+)\.0+\Z", r"\1", text.strip().casefold())


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal obeys none of them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(value: object) -> str:
    """A value as its sender wrote it, short and on one line, for a message."""
    match value:
        case None:
            return "nothing"
        case list():
            return "a list"
        case str() | bool():
            text = printable(json.dumps(value, ensure_ascii=False)[: _LONGEST_SHOWN + 1])
        case int() | float() | Decimal() | UUID() | date() | bytes():
            text = str(value)
        case _:
            return "an object"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
