"""Lays out snapshots for people: a table for each estimator, and a row for each key."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.json import decode
from rich.cells import cell_len

from pipeline.events.values import printable

_LEFT_OUT = ("schema", "estimator", "key", "model", "time", "posterior", "mle")
# On the scale of the estimate, so these need enough digits to tell an interval's ends apart.
_LOCATIONS = ("map", "mean", "interval", "hdi", "anytime", "bootstrap", "predictive")
_DIGITS = 4
_NAME_COLUMN = "\0"  # marks the heading of a column that holds text

Row = Mapping[str, str]


def table_lines(lines: Iterable[str]) -> Iterator[str]:
    tables: dict[str, list[tuple[list[Any], list[Row]]]] = {}
    for line in lines:
        snapshot = decode(line)
        title = f"{snapshot['estimator']} ({snapshot['model']})"
        order = [_natural(value) for value in snapshot["key"].values()]
        tables.setdefault(title, []).append((order, list(_rows(snapshot))))
    for index, (title, keys) in enumerate(tables.items()):
        yield from [""] * bool(index)
        yield printable(title)
        keys.sort(key=lambda key: key[0])
        yield from aligned([row for _, rows in keys for row in rows])


def aligned(rows: Sequence[Row]) -> Iterator[str]:
    """A heading, a rule and the rows. Columns made by `names` go left, and others right."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    columns = []
    for heading in headings:
        cells = [heading.removeprefix(_NAME_COLUMN), *(row.get(heading, "") for row in rows)]
        cells = [printable(cell) for cell in cells]
        sizes = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = max(sizes)
        pad = str.ljust if heading.startswith(_NAME_COLUMN) else str.rjust
        cells = [
            pad(cell, width + len(cell) - size) for cell, size in zip(cells, sizes, strict=True)
        ]
        columns.append([cells[0], "-" * width, *cells[1:]])
    return ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def names(texts: Mapping[str, str]) -> dict[str, str]:
    """Cells of users' text, under headings that cannot clash with ours."""
    return {f"{_NAME_COLUMN}{heading}": text for heading, text in texts.items()}


def number(value: object, digits: int = _DIGITS) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return "-" if value is None else str(value)
    if abs(value) < 1e15 and (value == int(value) or abs(value) >= 10 ** (digits - 1)):
        return f"{value:,.0f}"
    return f"{value:#,.{digits}g}"


def flattened(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf with its dotted path."""
    for name, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _rows(snapshot: dict[str, Any]) -> Iterator[Row]:
    key = names(snapshot["key"])
    shown = {name: value for name, value in snapshot.items() if name not in _LEFT_OUT}
    if not isinstance(categories := snapshot.get("mean"), dict):
        yield key | _cells(shown)
        return
    heading = "(category)" if "category" in snapshot["key"] else "category"
    for category in categories:
        own = _of_category(shown, category, list(categories))
        yield key | names({heading: category}) | _cells(own)


def _of_category(tree: Any, category: str, categories: list[str]) -> Any:
    if not isinstance(tree, dict):
        return tree
    if list(tree) == categories:
        return tree[category]
    return {name: _of_category(value, category, categories) for name, value in tree.items()}


def _cells(answers: dict[str, Any]) -> dict[str, str]:
    fine = _digits_for(answers.get("mean"), answers.get("sd"))
    cells = {}
    for name, value in answers.items():
        digits = fine if name in _LOCATIONS else _DIGITS
        if not isinstance(value, dict):
            cells[name] = number(value, digits)
        elif name == "evidence":
            counts = [part for part in value if part not in answers]
            cells |= {part: number(value[part]) for part in counts if len(value) <= 2}
        else:
            cells |= _group(name, value, digits)
    return cells


def _group(name: str, parts: dict[str, Any], digits: int) -> dict[str, str]:
    parts, cells = dict(parts), {}
    if name == "probabilities":
        return {f"P({part})": number(value) for part, value in flattened(parts)}
    if "lower" in parts and "upper" in parts:
        ends = parts.pop("lower"), parts.pop("upper")
        heading = f"{100 * parts.pop('level'):.10g}% {name}" if "level" in parts else name
        span = " to ".join(number(end, digits) for end in ends)
        cells[heading] = "-" if ends == (None, None) else span
    prefix = "" if name == "comparison" else f"{name} "
    for part, value in parts.items():
        if isinstance(value, dict):
            cells |= _group(f"{prefix}{part}", value, _DIGITS)
        elif isinstance(value, list):
            cells[f"{prefix}{part}"] = " ".join(map(number, value))
        else:
            cells[f"{prefix}{part}"] = number(value, digits if part == "mean" else _DIGITS)
    return cells


def _digits_for(mean: float | None, sd: float | None) -> int:
    if not mean or not sd:
        return _DIGITS
    return min(max(_DIGITS, math.ceil(math.log10(abs(mean)) - math.log10(sd)) + 2), 16)


def _natural(text: str) -> list[Any]:
    """Sorts host2 before host10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]
