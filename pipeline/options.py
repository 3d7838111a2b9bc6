"""Reads plain data into typed sections, with errors that name the option."""

import difflib
import os
import re
import types
import typing
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pipeline.errors import ConfigError

SectionT = TypeVar("SectionT", bound="Section")

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_TYPE_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


class Section(msgspec.Struct, frozen=True):
    """A group of options. Its annotated fields are the only ones that `parse` accepts."""


class Duration(float):
    """Seconds, written with a unit: `500ms`, `90s`, `5m`, `6h`, `7d` or `2w`."""


class Secret(Section, frozen=True):
    """Where to find a secret. It is never written in the configuration, so cannot leak from it."""

    env: str | None = None
    file: str | None = None

    def reveal(self) -> str:
        """Read the secret afresh, so that a rotated one is picked up."""
        if self.file is not None:
            return Path(self.file).read_text(encoding="utf-8").rstrip("\r\n")
        if secret := os.environ.get(self.env or ""):
            return secret
        raise ConfigError(f"the environment variable {self.env} should hold a secret, but is empty")


def parse(section: type[SectionT], given: object, path: str) -> SectionT:
    """Build `section` from a mapping, or raise a ConfigError that starts with `path`."""
    if not isinstance(given, Mapping):
        raise ConfigError(f"{path or 'configuration'}: expected a mapping, found {shown(given)}")
    fields = {field.encode_name: field for field in msgspec.structs.fields(section)}
    for name in given:
        if name not in fields:
            raise ConfigError(f"{join(path, name)}: unknown option; {suggest(name, fields)}")
    values = {}
    for name, field in fields.items():
        if name in given:
            values[field.name] = convert(field.type, given[name], join(path, name))
        elif field.required:
            raise ConfigError(f"{join(path, name)}: this option is required")
    return section(**values)


def convert(kind: Any, given: object, path: str) -> Any:
    """Check one value against a type annotation."""
    members = typing.get_args(kind) if isinstance(kind, types.UnionType) else (kind,)
    if Secret in members and given is not None:
        return _secret(given, path)
    for member in members:
        is_section = isinstance(member, type) and issubclass(member, Section)
        if is_section and (isinstance(given, Mapping) or member is kind):
            return parse(member, given, path)
    try:
        return msgspec.convert(given, kind, dec_hook=_duration)
    except msgspec.ValidationError as error:
        if typing.get_origin(kind) is typing.Literal:
            expected = suggest(given, typing.get_args(kind))
            raise ConfigError(f"{path}: found {shown(given)}; {expected}") from None
        raise ConfigError(f"{path}: {_in_plain_words(error)}, found {shown(given)}") from None


def suggest(wrong: object, names: Collection[str]) -> str:
    """The end of a message about a name that does not exist."""
    close = difflib.get_close_matches(str(wrong).lower(), names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of {', '.join(names)}"


def join(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)


def shown(value: object) -> str:
    return "nothing" if value is None else repr(value)


def _secret(given: object, path: str) -> Secret:
    # What was found is left out of the message: it may be the secret itself.
    if not isinstance(given, Mapping) or list(given) not in (["env"], ["file"]):
        raise ConfigError(f"{path}: expected {{env: VARIABLE}} or {{file: PATH}}")
    return parse(Secret, given, path)


def _duration(_kind: type, given: object) -> Duration:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])", str(given))
    if not match or float(match[1]) == 0:
        raise ValueError("expected a duration above zero, such as 90s, 5m, 6h or 7d")
    return Duration(float(match[1]) * _SECONDS[match[2]])


def _in_plain_words(error: msgspec.ValidationError) -> str:
    def words(match: re.Match[str]) -> str:
        return " or ".join(_TYPE_WORDS.get(name, name) for name in match[1].split(" | "))

    expected = re.sub(r", got .*| - at `.*", "", str(error))
    expected = re.sub(r"(\d)\.0\b", r"\1", re.sub(r"`([^`]*)`", words, expected))
    return expected[0].lower() + expected[1:]
