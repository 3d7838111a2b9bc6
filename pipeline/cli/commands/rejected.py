"""`bayestream rejected`."""

from collections import Counter, defaultdict, deque
from typing import TYPE_CHECKING

import click

from pipeline.cli.output import print_lines
from pipeline.cli.remote import Target, only_estimator_option, target_options

if TYPE_CHECKING:
    from pipeline.engine.activity import SetAside

_SHOWN_BYTES = 160


@click.command("rejected")
@only_estimator_option
@click.option(
    "--examples",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="How many to show for each reason.",
)
@target_options
def command(target: Target, estimator: str | None, examples: int) -> None:
    """Sum up the records that were set aside. Each reason has its latest examples."""
    import asyncio

    target.check_has(estimator)

    counts: Counter[tuple[str, str]] = Counter()
    latest: defaultdict[tuple[str, str], deque[SetAside]] = defaultdict(
        lambda: deque(maxlen=examples)
    )

    async def read() -> None:
        async with target.open() as service:
            async for records in service.rejected():
                for record in records:
                    if estimator in (None, record.estimator):
                        counts[record.estimator, record.reason] += 1
                        latest[record.estimator, record.reason].append(record)

    asyncio.run(read())
    lines = []
    for (name, reason), count in counts.most_common():
        lines.append(f"{name}: {count:,} {reason}")
        for record in latest[name, reason]:
            value = record.value[:_SHOWN_BYTES].decode(errors="replace")
            lines += [f"  {_place(record)}: {record.detail}", f"    {value!r}"]
    print_lines(lines or ["No records were set aside."])


def _place(record: "SetAside") -> str:
    if record.partition is not None:
        return f"{record.topic}/{record.partition}, offset {record.offset}"
    return record.topic if record.offset is None else f"{record.topic}, line {record.offset}"
