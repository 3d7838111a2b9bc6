"""`bayestream show`."""

import click

from pipeline.cli.output import Output, output_option, print_snapshots
from pipeline.cli.remote import Target, only_estimator_option, target_options


@click.command("show")
@only_estimator_option
@output_option
@target_options
def command(target: Target, estimator: str | None, output: Output) -> None:
    """Print the current snapshot of every key."""
    import asyncio

    target.check_has(estimator)

    async def current() -> list[str]:
        async with target.open() as service:
            return [text async for texts in service.snapshots(estimator) for text in texts]

    if snapshots := asyncio.run(current()):
        print_snapshots(snapshots, output)
    else:
        click.echo(f"No snapshots{f' of {estimator}' if estimator else ''} yet.", err=True)
