"""`bayestream demo`."""

import click


@click.command("demo")
@click.option("--kafka", is_flag=True, help="Go through a local Kafka. Needs Java and Maven.")
@click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    help="The page's port; 0 picks a free one. Default: 6066.",
)
@click.option(
    "--send-to",
    metavar="HOST:PORT",
    help="Only send the traffic, to the topics checkouts, requests and canary of these brokers.",
)
def command(kafka: bool, port: int | None, send_to: str | None) -> None:
    """Play simulated traffic through the real service. Its true rates are known."""
    if send_to and (kafka or port is not None):
        raise click.UsageError("--send-to starts no service, so it takes no --kafka or --port.")

    import asyncio
    from contextlib import suppress

    from pipeline.cli import logs
    from pipeline.cli.demonstration import demonstrate, send_traffic

    logs.configure("warning")
    with suppress(KeyboardInterrupt):
        if send_to:
            asyncio.run(send_traffic(send_to))
        else:
            demonstrate(kafka, port)
