"""`bayestream accept-gap`."""

from pathlib import Path

import click

from pipeline.cli.common import brokers_option, config_option, configuration
from pipeline.cli.remote import app_option


@click.command("accept-gap")
@config_option
@brokers_option
@app_option
def command(config_path: Path | None, brokers: str | None, app: str | None) -> None:
    """Go on without source records that were lost unread.

    The evidence so far is kept. A recreated topic is read from its start. Stop the workers first.
    """
    import asyncio

    from pipeline.cli import logs
    from pipeline.kafka.maintenance import accept_gaps

    logs.configure()
    gaps = asyncio.run(accept_gaps(configuration(config_path, brokers, app)))
    click.echo("\n".join(f"Accepted: {gap}" for gap in gaps) or "There is no gap.")
