"""Dotted paths, and the structs that decode only what the paths lead to."""

import re
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import msgspec

from pipeline.errors import ConfigError
from pipeline.options import shown

KEY = "$key"
HEADERS = "$headers"

_UNDECODABLE = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')  # msgspec matches no such name


def checked_path(given: object, option: str) -> str:
    if isinstance(given, int) and not isinstance(given, bool):
        return str(given)  # a column called 2024
    if not isinstance(given, str) or not given.strip():
        raise ConfigError(f"{option}: expected a field's name or path, found {shown(given)}")
    if _UNDECODABLE.search(given):
        expected = "a name without a double quote, a backslash or a control character"
        raise ConfigError(f"{option}: expected {expected}, found {shown(given)}")
    if given.rstrip(".") == HEADERS:
        raise ConfigError(f"{option}: expected a header's name, as in {HEADERS}.ce_type")
    return given


def in_envelope(path: str) -> bool:
    return path.partition(".")[0] in (KEY, HEADERS)


class Shape:
    """The part of an object that some paths lead to.

    A name may itself hold dots, so `a.b` finds both {"a": {"b": 1}} and {"a.b": 1}.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._attributes = {path: f"value{index}" for index, path in enumerate(self._paths)}
        rests: dict[str, list[str]] = {}
        for path in self._paths:
            head, dot, rest = path.partition(".")
            if dot:
                rests.setdefault(head, []).append(rest)
                self._attributes.setdefault(head, f"value{len(self._attributes)}")
        self._children = {head: Shape(paths) for head, paths in rests.items()}
        self.struct: type[msgspec.Struct] = msgspec.defstruct(
            "Event",
            [(attribute, self._type(name), None) for name, attribute in self._attributes.items()],
            rename={attribute: name for name, attribute in self._attributes.items()},
            gc=False,
        )

    def column(self, objects: list[Any], path: str) -> list[Any]:
        """The value at `path` in each object, and None where there is none."""
        literal = self._values(objects, path)
        head, dot, rest = path.partition(".")
        if not dot or None not in literal:
            return literal
        nested = self._children[head].column(self._values(objects, head), rest)
        if literal.count(None) == len(literal):
            return nested
        return [inner if own is None else own for own, inner in zip(literal, nested, strict=True)]

    def _type(self, name: str) -> Any:
        if name not in self._children:
            return Any
        return self._children[name].struct | list | str | int | float | bool | None

    def _values(self, objects: list[Any], name: str) -> list[Any]:
        attribute = self._attributes[name]
        try:
            return list(map(attrgetter(attribute), objects))
        except AttributeError:  # some parent is not an object
            return [getattr(parent, attribute, None) for parent in objects]
