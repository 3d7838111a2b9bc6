"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pipeline.config import Config

config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The YAML configuration.",
)
brokers_option = click.option(
    "--brokers",
    "-b",
    metavar="HOST:PORT",
    envvar="BAYESTREAM_BROKERS",
    help="Kafka's bootstrap servers, separated by commas. Default: kafka.brokers.",
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="bayestream-data",
    show_default=True,
    help="Where the embedded service keeps its state.",
)


def configuration(
    config_path: Path | None, brokers: str | None = None, app: str | None = None
) -> "Config":
    """The file's configuration, or the defaults without one, with the flags applied."""
    from msgspec.structs import replace

    from pipeline.config import Config, load_config

    config = load_config(config_path) if config_path else Config({})
    kafka = replace(config.kafka, brokers=brokers or config.kafka.brokers)
    return replace(config, kafka=kafka, app=app or config.app)
