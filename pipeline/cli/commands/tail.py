"""`bayestream tail`."""

import click

from pipeline.cli.output import Output, print_snapshots
from pipeline.cli.remote import Target, only_estimator_option, target_options


@click.command("tail")
@only_estimator_option
@click.option(
    "--output",
    "-o",
    type=click.Choice(["table", "jsonl"]),
    default="table",
    show_default=True,
    help="A table for each update, or every number in full.",
)
@target_options
def command(target: Target, estimator: str | None, output: Output) -> None:
    """Print new snapshots as they are committed, until Ctrl-C."""
    import asyncio
    from contextlib import suppress

    target.check_has(estimator)

    async def follow() -> None:
        async with target.open() as service:
            async for snapshots in service.follow(estimator):
                print_snapshots(snapshots, output)

    with suppress(KeyboardInterrupt):
        asyncio.run(follow())
