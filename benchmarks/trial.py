"""One timed run of one system: from the backlog's release to the last right count on its topic."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from benchmarks.backlog import release
from benchmarks.engines import Engine, Job
from benchmarks.workload import MAX_DISTINCT_EVENTS, Sample, Workload
from pipeline.kafka.dev_broker import DevBroker

OUTPUT_PARTITIONS = 12
GIVE_UP_SECONDS = 300
QUIET_SECONDS = 1.5
CPU_TICK_SECONDS = 0.01


class Result(NamedTuple):
    events_per_second: float
    events_per_cpu_second: float
    peak_megabytes: float


class Count(msgspec.Struct):
    """A peer's output, or a snapshot."""

    key: str | dict[str, str]
    events: int
    successes: float | None = None
    estimator: str = ""
    evidence: dict[str, Any] = {}
    diff: int = 1  # Pathway also emits retractions


@contextmanager
def local_broker() -> Iterator[str]:
    settings = {"log.segment.delete.delay.ms": 0, "group.min.session.timeout.ms": 1000}
    with tempfile.TemporaryDirectory() as folder, DevBroker(Path(folder), 0, settings) as broker:
        yield broker.address


class Stage(ExitStack):
    """Fresh topics for one run, the processes that work on them, and a reader of their output."""

    def __init__(self, brokers: str, workload: Workload, **estimator: Any) -> None:
        super().__init__()
        app = f"bench{uuid.uuid4().hex[:8]}"
        self.job: Job = {
            "brokers": brokers,
            "app": app,
            "topic": f"{app}.events",
            "output": f"{app}.posteriors",
            "folder": self.enter_context(tempfile.TemporaryDirectory()),
            "estimators": workload.estimators(f"{app}.events", **estimator),
            "groupings": workload.groupings,
            "success": workload.success_path,
            "partitions": workload.partitions,
        }
        self.processes: list[psutil.Popen] = []
        self.counts: dict[str, tuple[int, float | None]] = {}
        self.events_played = 0
        self._last_offsets: dict[int, int] = {}
        self._admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        output = {"cleanup.policy": "compact", "max.message.bytes": str(8 << 20)}
        topics = [
            NewTopic(
                self.job["topic"], workload.partitions, config={"max.message.bytes": "8000000"}
            ),
            NewTopic(self.job["output"], OUTPUT_PARTITIONS, config=output),
        ]
        for created in self._admin.create_topics(topics).values():
            created.result()
        self.callback(self._delete_topics)
        for topic in topics:  # a new partition takes a moment to get its leader
            last = {
                TopicPartition(topic.topic, n): OffsetSpec.latest()
                for n in range(topic.num_partitions)
            }
            while any(end.exception() for end in self._admin.list_offsets(last).values()):
                time.sleep(0.1)
        self._outputs = [TopicPartition(self.job["output"], n) for n in range(OUTPUT_PARTITIONS)]
        settings = {"bootstrap.servers": brokers, "group.id": "checker", "log_level": 0}
        self.reader = Consumer(settings | {"enable.auto.commit": False, "fetch.wait.max.ms": 20})
        self.callback(self.reader.close)
        self.reader.assign(
            [TopicPartition(p.topic, p.partition, OFFSET_BEGINNING) for p in self._outputs]
        )

    def start(self, engine: Engine) -> psutil.Popen:
        log = Path(self.job["folder"], f"log{len(self.processes)}")
        with log.open("wb") as output:
            process = psutil.Popen(
                engine.command(self.job),
                cwd=self.job["folder"],
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self.processes.append(process)
        self.callback(process.wait)
        self.callback(lambda: process.poll() is None and process.kill())
        return process

    def cpu_seconds(self) -> float:
        return sum(sum(p.cpu_times()[:2]) for p in self.processes if p.poll() is None)

    def watch(self, sample: Sample, repeats: int) -> tuple[float, float, float]:
        """The time and CPU time at which the counts were right, and the peak memory.

        While the system works, only the topic's end is watched. It is read when it is quiet.
        """
        self.reader.pause(self._outputs)
        seen, peak = [(time.monotonic(), self.cpu_seconds(), self.output_ends())], 0
        deadline, checked_at = time.monotonic() + GIVE_UP_SECONDS, 0.0
        while time.monotonic() < deadline and (
            live := [p for p in self.processes if p.poll() is None]
        ):
            time.sleep(0.02)
            peak = max(peak, sum(process.memory_info().rss for process in live))
            if (ends := self.output_ends()) != seen[-1][2]:
                seen.append((time.monotonic(), self.cpu_seconds(), ends))
            elif time.monotonic() - max(seen[-1][0], checked_at) > QUIET_SECONDS:
                self.read_output()
                last = self._last_offsets.items()
                done = [at for at in seen if all(at[2][n] > offset for n, offset in last)]
                if done and self._is_right(sample, repeats):
                    return done[0][0], done[0][1], peak / 1e6
                checked_at = time.monotonic()
        logs = "\n".join(process.log.read_text()[-3000:] for process in self.processes)
        raise RuntimeError(f"the counts never came right:\n{logs}")

    def output_ends(self) -> list[int]:
        asked = dict.fromkeys(self._outputs, OffsetSpec.latest())
        answers = self._admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
        ends = {partition.partition: end.result().offset for partition, end in answers.items()}
        return [ends[number] for number in range(OUTPUT_PARTITIONS)]

    def read_output(self) -> None:
        ends = self.output_ends()
        decode = msgspec.json.Decoder(Count).decode
        self.reader.resume(self._outputs)
        quiet = 0
        while quiet < 10:
            records = self.reader.consume(50_000, 0.1)
            for record in records:
                count = decode(record.value())
                self._last_offsets[record.partition()] = record.offset()
                key = count.key
                name = key if isinstance(key, str) else "|".join([count.estimator, *key.values()])
                if count.diff > 0 and count.events >= self.counts.get(name, (0,))[0]:
                    self.counts[name] = (
                        count.events,
                        count.evidence.get("successes", count.successes),
                    )
            quiet = 0 if records else quiet + 1
            if all(
                max(p.offset, 0) >= ends[p.partition] for p in self.reader.position(self._outputs)
            ):
                break
        self.reader.pause(self._outputs)

    def _is_right(self, sample: Sample, repeats: int) -> bool:
        has_successes = all(e["model"] == "bernoulli" for e in self.job["estimators"].values())
        return len(self.counts) == len(sample.counts) and all(
            self.counts[name][0] == events * repeats
            and (not has_successes or self.counts[name][1] == successes * repeats)
            for name, (events, successes) in sample.counts.items()
        )

    def _delete_topics(self) -> None:
        names = [name for name in self._admin.list_topics().topics if self.job["app"] in name]
        for deleted in self._admin.delete_topics(names).values():
            deleted.result()


@cache
def cached_sample(workload: Workload, count: int) -> Sample:
    return workload.sample(count)


def run_trial(
    brokers: str,
    engine: Engine,
    workload: Workload,
    events: int,
    **estimator: Any,
) -> Result:
    events = int(events * engine.share * workload.scale)
    repeats = -(-events // int(MAX_DISTINCT_EVENTS * workload.scale))
    sample = cached_sample(workload, events // repeats)
    # Start-up is not timed, and a first helping warms up compilers and caches.
    warm_up = max(1, repeats // 3)
    with Stage(brokers, workload, **estimator) as stage:
        stage.job["totals"] = [len(sample.ids) * n for n in (warm_up, warm_up + repeats)]
        process, topic, cpu_before = stage.start(engine), stage.job["topic"], []
        release(brokers, topic, sample, warm_up)
        stage.watch(sample, warm_up)
        if engine.reads_uncommitted:  # it would begin before the release
            process.suspend()

        def on_release() -> None:
            process.resume()
            cpu_before.append(stage.cpu_seconds())

        started = release(brokers, topic, sample, repeats, on_release)
        ended, cpu, peak = stage.watch(sample, warm_up + repeats)
    count = len(sample.ids) * repeats
    rate = count / (ended - started)
    print(f"{engine.name}: {rate:,.0f} events/s", file=sys.stderr)
    return Result(rate, count / max(cpu - cpu_before[0], CPU_TICK_SECONDS), peak)
