"""`bayestream reset`."""

from pathlib import Path

import click

from pipeline.cli.common import brokers_option, config_option, configuration, data_dir_option
from pipeline.cli.remote import app_option


@click.command("reset")
@click.argument("estimator")
@config_option
@brokers_option
@app_option
@data_dir_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def command(
    estimator: str,
    config_path: Path | None,
    brokers: str | None,
    app: str | None,
    data_dir: Path,
    yes: bool,
) -> None:
    """Forget an estimator's evidence and snapshots. Stop the service first.

    On Kafka, it then reads what its topic still holds again. Other estimators are untouched.
    """
    import asyncio

    from pipeline import embedded
    from pipeline.cli import logs
    from pipeline.kafka import maintenance

    logs.configure()
    config = configuration(config_path, brokers, app)
    place = f"the app {config.app} at {config.kafka.brokers}" if config.kafka.brokers else data_dir
    if not yes:
        click.confirm(f"Delete all evidence of {estimator} in {place}?", abort=True, err=True)
    if config.kafka.brokers:
        asyncio.run(maintenance.reset(config, estimator))
    else:
        embedded.reset(data_dir, estimator)
    click.echo(f"{estimator} starts afresh when the service next runs.", err=True)
