"""The embedded service over HTTP: how fast it takes events, and how fast it answers under load."""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.engines import ENGINES
from benchmarks.throughput import row
from benchmarks.trial import local_broker, run_trial
from benchmarks.workload import HEADLINE, MAX_DISTINCT_EVENTS, event_lines

BODY_LINES = 10_000
POSTERIORS = "/v1/estimators/coin/posteriors"


class Client:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def get(self, path: str) -> bytes:
        async with self._session.get(path) as reply:
            return await reply.read()

    async def post(self, body: bytes) -> None:
        async with self._session.post("/v1/topics/coin/events", data=body) as reply:
            await reply.read()

    async def post_all(self, bodies: Iterable[bytes], connections: int) -> float:
        """The seconds that it took."""
        waiting, started = iter(bodies), time.perf_counter()

        async def post_some() -> None:
            for body in waiting:
                await self.post(body)

        await asyncio.gather(*(post_some() for _ in range(connections)))
        return time.perf_counter() - started

    async def metric(self, name: str) -> float:
        families = text_string_to_metric_families((await self.get("/metrics")).decode())
        return sum(s.value for family in families for s in family.samples if s.name == name)


@asynccontextmanager
async def service() -> AsyncIterator[Client]:
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:  # on a real disk
        config = Path(folder, "config.yaml")
        config.write_text(json.dumps({"estimators": {"coin": {"model": "bernoulli", "key": "id"}}}))
        arguments = ["run", "--config", config, "--port", "0", "--data-dir", folder]
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "pipeline", *arguments, stdout=asyncio.subprocess.PIPE
        )
        try:
            url = (await process.stdout.readline()).decode().split()[-1]
            async with aiohttp.ClientSession(url, raise_for_status=True) as session:
                yield Client(session)
        finally:
            process.terminate()
            await process.wait()


def bodies_of(lines: list[bytes]) -> list[bytes]:
    return [b"\n".join(lines[at : at + BODY_LINES]) for at in range(0, len(lines), BODY_LINES)]


async def ingest(events: int, bare_rate: float | None) -> None:
    lines = event_lines(min(events, MAX_DISTINCT_EVENTS), HEADLINE.keys)
    repeats, singles = events // len(lines), lines[: events // 1000]
    row("Posts", "Events/s", "Of the bare loop", "Posts a commit")
    row(*["---"] * 4)
    for label, bodies, count, connections in (
        (f"{BODY_LINES:,} lines", bodies_of(lines) * repeats, len(lines) * repeats, 4),
        ("1 line", singles, len(singles), 100),
    ):
        async with service() as client:
            await client.post(lines[0])
            rate = count / await client.post_all(bodies, connections)
            if (counted := await client.metric("bayestream_events_total") - 1) != count:
                raise RuntimeError(f"sent {count:,} events, but {counted:,.0f} were counted")
            commits = await client.metric("bayestream_commit_duration_seconds_count") - 1
        ratio = f"{rate / bare_rate:.2f}x" if bare_rate else ""
        row(
            f"{label}, {connections} at once", f"{rate:,.0f}", ratio, f"{len(bodies) / commits:.1f}"
        )


async def answers(keys: int, load: int, requests: int) -> None:
    paths: dict[str, Callable[[], str]] = {
        "A scrape": lambda: "/metrics",
        "One key": lambda: f"{POSTERIORS}?id=key-{random.randrange(keys):05}",
        "A sorted page": lambda: f"{POSTERIORS}?sort=-lower",
        "A page in key order": lambda: POSTERIORS,
        "A search": lambda: f"{POSTERIORS}?search={random.randrange(1000):03}",
    }
    every_key = [b'{"id":"key-%05d","success":false}' % number for number in range(keys)]
    bodies = bodies_of(event_lines(max(2 * keys // BODY_LINES, 1) * BODY_LINES, keys))
    async with service() as client:
        await client.post_all(bodies_of(every_key) + bodies, 4)
        started, sent = time.perf_counter(), 0

        async def keep_posting() -> None:
            nonlocal sent
            for body in itertools.cycle(bodies):
                await client.post(body)
                sent += BODY_LINES
                await asyncio.sleep(started + sent / load - time.perf_counter())

        posting = asyncio.create_task(keep_posting())
        row("Request", "First, ms", "Median, ms", "95th percentile, ms")
        row(*["---"] * 4)
        for label, path in paths.items():
            first, *later = [await timed(client, path()) for _ in range(requests + 1)]
            high = statistics.quantiles(later, n=20, method="inclusive")[-1]
            row(label, *(f"{1000 * each:.1f}" for each in (first, statistics.median(later), high)))
        if posting.done():
            posting.result()
        posting.cancel()
        print(
            f"\n{keys:,} keys, while {sent / (time.perf_counter() - started):,.0f} events/s came in"
        )


async def timed(client: Client, path: str) -> float:
    await asyncio.sleep(random.uniform(0, 0.2))  # so that requests fall anywhere between posts
    started = time.perf_counter()
    await client.get(path)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--load", type=int, default=200_000, help="events a second meanwhile")
    parser.add_argument("--requests", type=int, default=50, help="of each kind")
    parser.add_argument("--no-baseline", action="store_true", help="start no Kafka")
    options = parser.parse_args()
    bare_rate = None
    if not options.no_baseline:
        with local_broker() as brokers:
            bare_rate = run_trial(brokers, ENGINES["bare"], HEADLINE, options.events)[0]
        print(f"The bare loop reads {bare_rate:,.0f} events/s from Kafka\n")
    asyncio.run(ingest(options.events, bare_rate))
    print()
    asyncio.run(answers(options.keys, options.load, options.requests))


if __name__ == "__main__":
    main()
