"""Seeded events, the estimators that read them, and the counts that must come out."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

# A longer run repeats these events, which keeps generating them quick.
MAX_DISTINCT_EVENTS = 2_000_000
ITEMS = [{"sku": f"sku-{n:06}", "name": "A" * 40, "price": 9.99 + n} for n in range(11)]
MODELS = {
    "binomial": {"fields": {"successes": "count", "failures": "count"}},
    "geometric": {"fields": {"failures": "count"}},
    "poisson": {},
    "exponential": {"fields": {"duration": "value"}},
    "normal_precision": {"known": {"mean": 1}},
    "normal_mean": {"known": {"sd": 1}},
    "normal": {},
    "lognormal": {},
    "categorical": {"categories": ["0", "1", "2", "3"], "fields": {"category": "count"}},
}


@dataclass(frozen=True)
class Workload:
    keys: int = 10_000
    partitions: int = 48
    is_zipf: bool = False
    has_record_key: bool = True
    shape: str = "flat"  # or wide, numbers, nested
    groupings: tuple[tuple[str, ...], ...] = (("id",),)
    batch_records: int = 1_000
    compression: str | None = None
    scale: float = 1  # of the number of events, where they are slow to load

    @property
    def success_path(self) -> str:
        return "order.success" if self.shape == "nested" else "success"

    def estimators(self, topic: str, **options: Any) -> dict[str, Any]:
        options = {"model": "bernoulli", "fields": {"success": self.success_path}} | options
        return {
            f"e{index}": {"topic": topic, "key": list(paths), **options}
            for index, paths in enumerate(self.groupings)
        }

    def sample(self, count: int) -> "Sample":
        chance = np.random.default_rng(count)
        if self.is_zipf:
            weights = 1 / np.arange(1, self.keys + 1) ** 1.1
            ids = chance.choice(self.keys, count, p=weights / weights.sum())
        else:
            ids = chance.integers(self.keys, size=count)
        return Sample(self, ids.tolist(), (chance.random(count) < 0.3).tolist())

    def event(self, number: int, success: bool, index: int) -> dict[str, Any]:
        event = {"id": f"key-{number:05}", "success": success, "ts": 1772330400000 + index}
        if self.shape == "wide":
            event |= {"team": f"t{number // 100}", "unit": f"u{number % 100}"}
            event |= {"region": f"r{number % 7}", "version": f"v{number % 3}"}
        elif self.shape == "numbers":
            event |= {"count": index % 4, "value": round(0.5 + index % 977 / 300, 4)}
        elif self.shape == "nested":
            order = {"success": success, "items": ITEMS}
            event = {"ts": event["ts"], "user": {"id": event["id"]}, "order": order}
        return event


@dataclass(frozen=True)
class Sample:
    workload: Workload
    ids: list[int]
    successes: list[bool]

    @cached_property
    def lines(self) -> list[bytes]:
        encode = json.JSONEncoder(separators=(",", ":")).encode
        events = map(self.workload.event, self.ids, self.successes, range(len(self.ids)))
        return [encode(event).encode() for event in events]

    @cached_property
    def counts(self) -> dict[str, tuple[int, int]]:
        """Events and successes, under names such as `e0|key-00001`."""
        events, successes = Counter[str](), Counter[str]()
        for (number, success), count in Counter(zip(self.ids, self.successes, strict=True)).items():
            event = self.workload.event(number, success, 0)
            for index, paths in enumerate(self.workload.groupings):
                values = (reduce(dict.get, path.split("."), event) for path in paths)
                name = "|".join([f"e{index}", *values])
                events[name] += count
                successes[name] += count * success
        return {name: (events[name], successes[name]) for name in events}


def event_lines(count: int, keys: int) -> list[bytes]:
    """Flat events of about 55 bytes, with the fields `id`, `success` and `ts`."""
    return Workload(keys).sample(count).lines


HEADLINE = Workload()
WIDE = {
    "10 keys": Workload(keys=10),
    "a million keys": Workload(keys=1_000_000),
    "Zipf keys": Workload(is_zipf=True),
    "no record key": Workload(has_record_key=False),
    "composite keys": Workload(shape="wide", groupings=(("team", "unit"),)),
    "batches of one record": Workload(batch_records=1, scale=0.1),
    "zstd": Workload(compression="zstd"),
    "1 KB nested events": Workload(shape="nested", groupings=(("user.id",),), scale=0.2),
    "1 partition": Workload(partitions=1),
    "96 partitions": Workload(partitions=96),
    "five estimators": Workload(
        shape="wide", groupings=(("id",), ("team",), ("unit",), ("region",), ("region", "version"))
    ),
}
NUMBERS = replace(HEADLINE, shape="numbers")
