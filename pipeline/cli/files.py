"""One pass over files, for the commands that need no broker."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pipeline.errors import ConfigError, InputError

if TYPE_CHECKING:
    from pipeline.engine.estimator import Estimator
    from pipeline.engine.rows import Rows
    from pipeline.events.files import Dialect
    from pipeline.events.reader import Batch

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
_DECIMAL_MARKS = {"point": ".", "comma": ","}

files_argument = click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Leave out bad rows and sum them up, instead of failing."
)
estimator_option = click.option(
    "--estimator",
    "-e",
    "names",
    multiple=True,
    metavar="NAME",
    help="Only this estimator of the configuration. May be repeated.",
)


def dialect_options(command: Command) -> Command:
    """Adds the parameters `encoding` and `decimal`, which `dialect_of` takes."""
    encoding = click.option(
        "--encoding", metavar="NAME", help="Needed for any but UTF-8, UTF-16 and Windows-1252."
    )
    decimal = click.option(
        "--decimal",
        type=click.Choice(list(_DECIMAL_MARKS)),
        help="A table's decimal mark, if its numbers leave that in doubt.",
    )
    return encoding(decimal(command))


def dialect_of(encoding: str | None, decimal: str | None) -> "Dialect":
    from pipeline.events.files import Dialect

    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise click.BadParameter(f"unknown: {encoding}", param_hint="--encoding") from None
    return Dialect(encoding, _DECIMAL_MARKS.get(decimal or ""))


def chosen(estimators: dict[str, T], names: Sequence[str]) -> dict[str, T]:
    """The estimators that `--estimator` names, or all of them."""
    from pipeline.options import suggest

    for name in names:
        if name not in estimators:
            raise ConfigError(f"--estimator {name}: no such estimator; {suggest(name, estimators)}")
    return {name: estimators[name] for name in names or estimators}


def fold_files(
    files: Sequence[Path],
    estimators: Mapping[str, "Estimator"],
    skip_bad: bool = False,
    dialect: "Dialect | None" = None,
) -> dict[str, "Rows"]:
    """Each estimator's evidence from all the files, in key order."""
    from pipeline.cli.summary import Summary, place_in
    from pipeline.engine.fold import Fold
    from pipeline.events.files import Dialect, read_batches

    fold = Fold(estimators.values())
    summaries = {name: Summary() for name in estimators}
    with progress(files) as advance:
        for path in files:
            batches = read_batches(path, fold.fields, dialect or Dialect(), advance)
            # A thread that waits on a pipe could not be interrupted.
            for batch in _one_ahead(batches) if path.is_file() else batches:
                accounts = fold.add(batch, time.time())
                place = place_in(path, batch)
                firsts = [(r.rejections[0], name) for name, r in accounts.items() if r.rejections]
                if firsts and not skip_bad:
                    (row, _, detail), name = min(firsts)
                    raise InputError(_refusal(place(row), name, detail, estimators))
                for name, account in accounts.items():
                    summaries[name].add(account, len(batch), place)
    for name, summary in summaries.items():
        if summary.rejected or not summary.events:
            click.echo(f"{name}: {summary.text()}", err=True)
    return {name: _in_key_order(rows) for name, rows in fold.drain().items()}


@contextmanager
def progress(files: Sequence[Path]) -> Iterator[Callable[[int], None]]:
    """A bar on the terminal, if there is one, and the function that moves it on by some bytes."""
    if not sys.stderr.isatty():
        yield lambda _count: None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    total = sum(path.stat().st_size for path in files) if all(map(Path.is_file, files)) else None
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=total)
        yield lambda count: bar.advance(task, count)


def _one_ahead(batches: Iterator["Batch"]) -> Iterator["Batch"]:
    """Parse the next batch on another core while this one is folded."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _in_key_order(rows: "Rows") -> "Rows":
    import polars as pl

    return rows.take(pl.Series(rows.keys, dtype=pl.String).arg_sort().cast(pl.Int64).to_numpy())


def _refusal(place: str, name: str, detail: str, estimators: Mapping[str, "Estimator"]) -> str:
    advice = "--skip-bad leaves out bad rows"
    if len(estimators) == 1:
        return f"{place}: {detail} ({advice})"
    return f"{place}, for {name}: {detail} ({advice}; --estimator picks who reads the files)"
