"""The `bayestream` command. Commands import their heavy parts when run, so help is instant."""

import importlib
import pkgutil
import sys

import click

from pipeline.errors import BayestreamError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayestream")
def bayestream() -> None:
    """Bayesian posteriors for every key of a stream, counted exactly once."""


def main() -> None:
    for module in pkgutil.iter_modules([f"{__path__[0]}/commands"]):
        bayestream.add_command(
            importlib.import_module(f"{__name__}.commands.{module.name}").command
        )
    try:
        bayestream(prog_name="bayestream")
    except (BayestreamError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
