"""How fast each form of input is read, as a ratio to its baseline in the same run.

python -m benchmarks.inputs [--events N] [--rows N]     (needs the extras bench and registry)
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import fastavro
import numpy as np
import polars as pl

from pipeline.config import Config
from pipeline.engine.estimator import build_estimators
from pipeline.engine.fold import Fold
from pipeline.events.records import Records
from pipeline.events.registry import Registry, RegistryConfig, Schema

KEYS = 10_000
BATCH = 10_000
REPEATS = 9
FLAT = {"model": "bernoulli", "key": "id"}
NESTED = {"model": "bernoulli", "key": "data.user.id", "fields": {"success": "data.order.paid"}}
AVRO = fastavro.parse_schema(
    {
        "type": "record",
        "name": "Event",
        "fields": [
            {"name": "id", "type": "string"},
            {"name": "success", "type": "boolean"},
            {"name": "ts", "type": "long"},
        ],
    }
)
BAD = {
    "not JSON": b"upstream timed out",
    "broken JSON": b'{"id":"key-1","success":NaN}',
    "a missing field": b'{"id":"key-1"}',
    "a bad value": b'{"id":"key-1","success":"maybe"}',
}
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).groupby('id').sum().to_csv(sys.stdout)"


class WarmRegistry(Registry):
    """Has its schema cached, as a worker does after its first batch."""

    def cached(self, schema_id: int | str) -> Schema:
        return Schema(AVRO)


def encoded(event: dict[str, Any]) -> bytes:
    return json.dumps(event, separators=(",", ":")).encode()


def nested(event: dict[str, Any]) -> bytes:
    items = [{"sku": f"sku-{i:06}", "name": "A" * 40, "price": 9.99 + i} for i in range(11)]
    order = {"paid": event["success"], "items": items}
    return encoded({"ts": event["ts"], "data": {"user": {"id": event["id"]}, "order": order}})


def avro(event: dict[str, Any]) -> bytes:
    fastavro.schemaless_writer(out := io.BytesIO(), AVRO, event)
    return b"\0\0\0\0\1" + out.getvalue()


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(baseline: Callable[[], object], work: Callable[[], object]) -> list[float]:
    """The best seconds of each. They take turns, since a machine's speed drifts."""
    return np.min([(timed(baseline), timed(work)) for _ in range(REPEATS)], axis=0).tolist()


def folding(
    values: list[bytes], options: dict[str, Any], bad: int = 0, registry: Registry | None = None
) -> Callable[[], None]:
    """From records to evidence for each key, with no broker."""
    parts = (values[start : start + BATCH] for start in range(0, len(values), BATCH))
    batches = [Records.from_values(part, np.arange(len(part))) for part in parts]
    # A fetch from Kafka knows which records have headers.
    batches = [replace(batch, has_headers=np.zeros(len(batch), bool)) for batch in batches]
    estimators = build_estimators(Config({"bench": options}))

    def run() -> None:
        fold = Fold(estimators.values(), registry)
        counted = sum(fold.add(batch, time.time())["bench"].counted for batch in batches)
        assert counted == len(values) - bad

    return run


def bare_fastavro(values: list[bytes]) -> None:
    """Decode, and count by key."""
    counts: dict[str, int] = {}
    for value in values:
        event: Any = fastavro.schemaless_reader(io.BytesIO(value[5:]), AVRO)
        counts[event["id"]] = counts.get(event["id"], 0) + event["success"]


def report(name: str, rate: float, unit: str, note: str = "") -> None:
    print(f"{name:<28}{rate:>14,.0f} {unit:<10}{note}", flush=True)


def records(count: int, rng: np.random.Generator) -> None:
    draws = zip(rng.integers(KEYS, size=count).tolist(), rng.random(count).tolist(), strict=True)
    events = [{"id": f"key-{k}", "success": u < 0.3, "ts": 1_772_366_400_000} for k, u in draws]
    flat = list(map(encoded, events))
    fold_flat = folding(flat, FLAT)
    large = list(map(nested, events[: max(1, count // 5)]))
    base, seconds = in_turns(fold_flat, folding(large, NESTED))
    report("flat JSON", count / base, "events/s")
    ratio = (sum(map(len, large)) / seconds) / (sum(map(len, flat)) / base)
    name = f"nested JSON, {len(large[0])} bytes"
    report(name, len(large) / seconds, "events/s", f"{ratio:.2f}x flat JSON's bytes a second")

    spoilt = rng.random(count) < 0.01
    for name, bad in BAD.items():
        values = [bad if is_bad else value for value, is_bad in zip(flat, spoilt, strict=True)]
        base, seconds = in_turns(fold_flat, folding(values, FLAT, int(spoilt.sum())))
        report(f"1% {name}", count / seconds, "events/s", f"{base / seconds:.2f}x flat JSON")

    framed = list(map(avro, events))
    registry = WarmRegistry(RegistryConfig("http://localhost"))
    bare, seconds = in_turns(partial(bare_fastavro, framed), folding(framed, FLAT, 0, registry))
    report("bare fastavro loop", count / bare, "events/s")
    report("Avro", count / seconds, "events/s", f"{bare / seconds:.2f}x the bare loop")


def process(*arguments: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a whole Python process, start-up included."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def table(count: int, rng: np.random.Generator) -> None:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        # A little at a time, since a child's peak memory starts from its parent's.
        for start in range(0, count, 100_000):
            trials = rng.integers(1, 50, min(100_000, count - start))
            ids = "key-" + pl.Series(rng.integers(KEYS, size=len(trials))).cast(pl.String)
            columns = {"id": ids, "successes": rng.binomial(trials, 0.3), "trials": trials}
            file.write(pl.DataFrame(columns).write_csv(include_header=not start).encode())
        file.flush()
        ours = (
            "-m",
            "pipeline",
            "estimate",
            file.name,
            "-m",
            "binomial",
            "-k",
            "id",
            "-o",
            "jsonl",
        )
        peer, peer_memory = min(process("-c", PANDAS, file.name) for _ in range(3))
        seconds, memory = min(process(*ours) for _ in range(3))
    report("pandas read_csv, groupby", count / peer, "rows/s", f"{peer_memory:.0f} MB")
    report("estimate", count / seconds, "rows/s", f"{memory:.0f} MB, {peer / seconds:.2f}x pandas")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--rows", type=int, default=10_000_000)
    given = parser.parse_args()
    table(given.rows, np.random.default_rng(0))
    records(given.events, np.random.default_rng(0))
