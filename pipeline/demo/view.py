"""The estimates beside the truth, in the terminal."""

import asyncio
import math
from typing import Any

import msgspec
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pipeline.demo import world
from pipeline.demo.traffic import Traffic
from pipeline.web.client import Remote

_AS_PERCENT = ("conversion", "canary")
_HALF_WIDTH = 10
_REACH = 0.5  # each side of the picture spans this share of the truth
_PAUSE_SECONDS = 1
_PAUSE_IN_A_LOG = 5


async def watch(remote: Remote, url: str, traffic: Traffic) -> None:
    """For ever. A terminal is drawn over, and anything else is added to."""
    console = Console(highlight=False)
    with Live(console=console, auto_refresh=False, vertical_overflow="ellipsis") as live:
        await asyncio.sleep(_PAUSE_SECONDS)
        while True:
            texts = [text async for batch in remote.snapshots() for text in batch]
            picture = _picture(list(map(msgspec.json.decode, texts)), url, traffic.elapsed)
            if console.is_terminal:
                live.update(picture, refresh=True)
            else:
                console.print(picture)
            await asyncio.sleep(_PAUSE_SECONDS if console.is_terminal else _PAUSE_IN_A_LOG)


def _picture(snapshots: list[dict[str, Any]], url: str, elapsed: float) -> Group:
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column(no_wrap=True)
    for heading in ("truth", "estimate", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("truth", justify="center", no_wrap=True)
    found = {(each["estimator"], *each["key"].values()): each for each in snapshots}
    for name, truths in world.truths(elapsed).items():
        table.add_row(Text(name, style="bold"))
        for key, truth in truths.items():
            cells = _cells(found.get((name, *key)), truth, name in _AS_PERCENT)
            table.add_row(f"  {' '.join(key)}", *cells)
    news = f"{world.REGRESSED_SERVICE} is failing" if world.is_regressed(elapsed) else ""
    title = Text.assemble(f"{elapsed:.0f} s  ", (url, "bold"), "  ", (news, "red"))
    return Group(Text(), title, table)


def _cells(snapshot: dict[str, Any] | None, truth: float, as_percent: bool) -> list[str | Text]:
    def written(value: float) -> str:
        return f"{value:.1%}" if as_percent else f"{value:,.1f}"

    if snapshot is None or None in (snapshot["map"], *snapshot["interval"].values()):
        return [written(truth)]
    lower, upper = snapshot["interval"]["lower"], snapshot["interval"]["upper"]
    interval = f"{written(lower)} to {written(upper)}"
    return [written(truth), written(snapshot["map"]), interval, _bar(lower, upper, truth)]


def _bar(lower: float, upper: float, truth: float) -> Text:
    """The interval, on a scale that has the truth in its middle."""
    first, last = (
        math.floor(0.5 + _HALF_WIDTH * max(-1, min(1, (end / truth - 1) / _REACH)))
        for end in (lower, upper)
    )
    cells = ["=" if first <= at <= last else " " for at in range(-_HALF_WIDTH, _HALF_WIDTH + 1)]
    cells[_HALF_WIDTH] = "|"
    style = "green" if lower <= truth <= upper else "yellow"
    return Text.assemble(("[", "dim"), ("".join(cells), style), ("]", "dim"))
