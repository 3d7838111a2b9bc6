"""Prints snapshots for programs and for spreadsheets. `snapshot_table` lays them out for people."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal, TypeAlias, get_args

import click

Output: TypeAlias = Literal["table", "jsonl", "csv"]

output_option = click.option(
    "--output",
    "-o",
    type=click.Choice(get_args(Output)),
    default="table",
    show_default=True,
    help="A table to read, or every number in full.",
)

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


def print_snapshots(lines: Iterable[str], output: Output) -> None:
    """Print snapshots given as JSON text. A table or CSV starts once the last one is in."""
    if output == "table":
        from pipeline.cli.snapshot_table import table_lines

        lines = table_lines(lines)
    elif output == "csv":
        lines = _csv_lines(lines)
    print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    """In UTF-8, whatever the locale."""
    remaining = iter(lines)
    sys.stdout.flush()
    while some := list(islice(remaining, 1000)):
        sys.stdout.buffer.write("\n".join([*some, ""]).encode(errors="replace"))
    sys.stdout.buffer.flush()


def flattened(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf with its dotted path."""
    for name, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _csv_lines(lines: Iterable[str]) -> Iterator[str]:
    """One header for all estimators, so each row leaves the others' columns empty."""
    from msgspec.json import decode

    layouts: dict[tuple[str, ...], list[tuple[Any, ...]]] = {}
    for line in lines:
        names, values = zip(*flattened(decode(line)), strict=True)
        layouts.setdefault(names, []).append(values)
    header = list(dict.fromkeys(name for names in layouts for name in names))
    header.sort(key=lambda name: (name not in ("schema", "estimator"), not name.startswith("key.")))
    if header:
        yield _csv_line(header)
    for names, rows in layouts.items():
        places = [names.index(name) if name in names else None for name in header]
        for row in rows:
            yield _csv_line([None if place is None else row[place] for place in places])


def _csv_line(values: list[Any]) -> str:
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    cells = [f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in values]
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
