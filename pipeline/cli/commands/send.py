"""`bayestream send`."""

from pathlib import Path

import click

from pipeline.cli.files import INPUT_FILE, dialect_of, dialect_options, progress
from pipeline.cli.remote import Target, target_options


@click.command("send")
@click.argument("file", type=INPUT_FILE)
@click.option("--topic", "-t", required=True, help="On Kafka, it is created if it is missing.")
@dialect_options
@target_options
def command(
    target: Target, file: Path, topic: str, encoding: str | None, decimal: str | None
) -> None:
    """Send a file's rows as events. `-` is standard input.

    With --config, a table's columns are matched to the fields of the topic's estimators.
    """
    import asyncio

    from pipeline.cli.summary import place_in
    from pipeline.engine.estimator import build_estimators
    from pipeline.errors import BayestreamError, InputError
    from pipeline.events.files import read_json_records

    estimators = build_estimators(target.config).values() if target.config.estimators else ()
    selections = [estimator.selection for estimator in estimators if estimator.topic == topic]
    dialect = dialect_of(encoding, decimal)
    sent = 0
    rejected: list[str] = []

    async def send() -> None:
        nonlocal sent
        async with target.open() as service:
            with progress([file]) as advance:
                batches = read_json_records(file, selections, dialect, advance)
                # In a thread, so that connections stay alive while standard input is silent.
                while (records := await asyncio.to_thread(next, batches, None)) is not None:
                    place = place_in(file, records)
                    for row, _, detail in await service.send(topic, records) or ():
                        rejected.append(f"{place(row)}: {detail}")
                    sent += len(records)

    try:
        asyncio.run(send())
    except BayestreamError as error:
        if sent:  # sending the whole file again would count these twice
            error = type(error)(f"{error}. The first {sent:,} rows had been sent")
        raise error from None
    click.echo(f"Sent {sent:,} rows to {topic}", err=True)
    if rejected:
        examples = "".join(f"\n  {line}" for line in rejected[:5])
        raise InputError(f"{len(rejected):,} were set aside, and the rest are counted:{examples}")
