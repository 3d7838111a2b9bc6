"""Prints snapshots for people, for programs or for spreadsheets."""

import sys
from collections.abc import Iterable
from itertools import islice
from typing import Literal, TypeAlias, get_args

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


def print_snapshots(lines: Iterable[str], output: Output) -> None:
    """Print snapshots given as JSON text. A table or CSV starts once the last one is in."""
    if output == "table":
        from pipeline.cli.snapshot_table import table_lines

        lines = table_lines(lines)
    elif output == "csv":
        from pipeline.cli.snapshot_csv import csv_lines

        lines = csv_lines(lines)
    print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    """In UTF-8, whatever the locale."""
    remaining = iter(lines)
    sys.stdout.flush()
    while some := list(islice(remaining, 100)):
        sys.stdout.buffer.write("\n".join([*some, ""]).encode(errors="replace"))
    sys.stdout.buffer.flush()
