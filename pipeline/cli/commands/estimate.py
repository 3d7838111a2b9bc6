"""`bayestream estimate`: the service's answers for some files, with no broker."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from pipeline.cli import files as file_input
from pipeline.cli.common import config_option, configuration
from pipeline.cli.output import Output, output_option, print_snapshots


@click.command("estimate")
@file_input.files_argument
@config_option
@file_input.estimator_option
@click.option("--model", "-m", help="Without a configuration: bernoulli, binomial, poisson, ...")
@click.option(
    "--key", "-k", multiple=True, metavar="FIELD", help="With --model: a field of the key."
)
@click.option(
    "--field", "-f", multiple=True, metavar="ROLE=FIELD", help="With --model: a role's field."
)
@output_option
@file_input.skip_bad_option
@file_input.dialect_options
def command(
    files: tuple[Path, ...],
    config_path: Path | None,
    names: tuple[str, ...],
    model: str | None,
    key: tuple[str, ...],
    field: tuple[str, ...],
    output: Output,
    skip_bad: bool,
    encoding: str | None,
    decimal: str | None,
) -> None:
    """Read files once, and print each key's posterior.

    FILES are CSV, TSV, JSON Lines, a JSON array or Parquet, gzipped or not; - is standard input.

    \b
      bayestream estimate visits.csv --config checkout.yaml
      bayestream estimate visits.csv --model bernoulli --key country --field success=paid
    """
    if config_path and (model or key or field):
        raise click.UsageError("--model, --key and --field stand in for --config: give only one")
    if not config_path and not model:
        raise click.UsageError("say what to estimate, with --config or --model")

    from pipeline.config import Config
    from pipeline.engine.estimator import build_estimators
    from pipeline.engine.snapshot import snapshots

    config = configuration(config_path)
    if model:
        config = Config({"estimate": _options(model, key, field)})
    estimators = file_input.chosen(build_estimators(config), names)
    dialect = file_input.dialect_of(encoding, decimal)
    evidence = file_input.fold_files(files, estimators, skip_bad, dialect)
    lines = (snapshots(estimators[name], rows) for name, rows in evidence.items())
    print_snapshots(chain.from_iterable(lines), output)


def _options(model: str, key: tuple[str, ...], fields: tuple[str, ...]) -> dict[str, Any]:
    paths: dict[str, str] = {}
    for given in fields:
        role, _, path = given.partition("=")
        if not path or role in paths:
            problem = f"expected ROLE=FIELD, once for each role, found {given!r}"
            raise click.BadParameter(problem, param_hint="--field")
        paths[role] = path
    parts = [part.strip() for given in key for part in given.split(",")]
    return {"model": model, "key": parts, "fields": paths}
