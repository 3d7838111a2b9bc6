"""The CPU time of each stage for one key, with no broker: the inputs of the sizing rule."""

import time

import numpy as np
from aiokafka.producer.message_accumulator import BatchBuilder

from benchmarks.workload import Workload
from pipeline.arrays import indexes_by_value
from pipeline.config import Config
from pipeline.engine.blocks import encode_blocks
from pipeline.engine.estimator import build_estimators
from pipeline.engine.fold import Fold
from pipeline.engine.rows import Rows
from pipeline.engine.shard import Shard
from pipeline.events.records import Records
from pipeline.kafka.publishing import snapshot_records

SHARDS = 12
BATCH = 32_768


def measure(keys: int) -> None:
    workload = Workload(keys=keys)
    estimators = build_estimators(Config(workload.estimators("topic")))
    estimator, fold = estimators["e0"], Fold(estimators.values())
    shards = [Shard(estimators, SHARDS, {}) for _ in range(SHARDS)]
    lines = workload.sample(2_000_000).lines
    batches = [
        Records.from_lines(b"\n".join(lines[at : at + BATCH]), time=1e9)
        for at in range(0, len(lines), BATCH)
    ]
    rounds = []
    for _ in range(5):
        clock = [time.process_time()]
        for batch in batches:
            fold.add(batch, time.time())
        clock.append(time.process_time())
        rows = fold.drain()["e0"]
        for number, indexes in indexes_by_value(estimator.shards_of(rows.keys, SHARDS)):
            for block in encode_blocks(estimator, rows.take(indexes)):
                shards[number].merge(block)
        clock.append(time.process_time())
        for part in estimator.split(Rows.join([s.cut().changes[0].updated for s in shards])):
            for records in snapshot_records(estimator, part, SHARDS).values():
                packed = BatchBuilder(1 << 30, 0)
                for key, value, _ in records:
                    packed.append(timestamp=0, key=key, value=value)
        clock.append(time.process_time())
        rounds.append(np.diff(clock) / [len(lines), len(rows), len(rows)] * 1e6)
    event, delta, snapshot = np.median(rounds, axis=0)
    print(f"{keys:,} keys, µs: event {event:.2f}, delta {delta:.2f}, snapshot {snapshot:.2f}")


if __name__ == "__main__":
    measure(10_000)
    measure(1_000_000)
