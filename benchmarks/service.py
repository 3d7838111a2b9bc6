"""How a running worker behaves: latency, takeover, restore, memory and the split of work."""

import argparse
import itertools
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from confluent_kafka import Producer

from benchmarks.backlog import release
from benchmarks.engines import ENGINES
from benchmarks.trial import Stage, local_broker, run_trial
from benchmarks.workload import HEADLINE, Sample, Workload

OURS = ENGINES["bayestream"]
MILLION = Workload(keys=1_000_000)


def logged(worker, pattern: str) -> re.Match[str]:
    while not (match := re.search(pattern, worker.log.read_text())):
        assert worker.poll() is None, worker.log.read_text()
        time.sleep(0.05)
    return match


def metric(worker, name: str) -> float:
    with urllib.request.urlopen(logged(worker, r"http://\S+")[0] + "/metrics") as reply:
        samples = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", reply.read().decode(), re.MULTILINE)
    return sum(map(float, samples))


def two_workers(stage: Stage) -> list:
    workers = [stage.start(OURS), stage.start(OURS)]
    for worker in workers:
        logged(worker, "24 source partitions")
    return workers


def play(stage: Stage, sample: Sample, rate: int, seconds: float) -> Iterator[Producer]:
    """Sends events at a steady rate, and lets the caller act every 10 ms."""
    producer = Producer({"bootstrap.servers": stage.job["brokers"]})
    events = itertools.cycle(zip(sample.lines, map(str, sample.ids), strict=True))
    started, sent = time.monotonic(), 0
    while (elapsed := time.monotonic() - started) < seconds:
        for line, key in itertools.islice(events, due := int(rate * elapsed) - sent):
            producer.produce(stage.job["topic"], line, key)
        sent += due
        stage.events_played += due
        producer.poll(0)
        yield producer
        time.sleep(0.01 - (time.monotonic() - started) % 0.01)
    producer.flush()


def latency(brokers: str) -> None:
    """Probes, each with a key of its own, travel with the load. The first 5 s are a warm-up."""
    sample = HEADLINE.sample(500_000)
    for rate in (100, 200_000):
        with Stage(brokers, HEADLINE) as stage:
            logged(worker := stage.start(OURS), "Ready in")
            sent, waits, start = {}, [], time.monotonic()
            for tick, producer in enumerate(play(stage, sample, rate, 40)):
                if tick % 3 == 0 and 5 < time.monotonic() - start < 35:
                    probe = b'{"id":"probe-%d","success":true}' % tick
                    sent[b'["e0","probe-%d"]' % tick] = time.monotonic()
                    producer.produce(stage.job["topic"], probe, str(tick))
                for key in sent.keys() & {r.key() for r in stage.reader.consume(100_000, 0)}:
                    waits.append(time.monotonic() - sent.pop(key))
            assert not sent, f"{len(sent)} probes never came out"
            median, p99 = np.percentile(waits, [50, 99]) * 1000
            print(f"{rate:,} events/s: median {median:.0f} ms, p99 {p99:.0f} ms of {len(waits)}")
            timer = "bayestream_commit_duration_seconds"
            commit = metric(worker, f"{timer}_sum") / metric(worker, f"{timer}_count")
            print(f"  a commit: {commit * 1000:.0f} ms; {stage.cpu_seconds() / 40:.0%} of a core")


def idle(brokers: str) -> None:
    with Stage(brokers, HEADLINE) as stage:
        stage.start(OURS)
        release(brokers, stage.job["topic"], sample := HEADLINE.sample(100_000), 1)
        stage.watch(sample, 1)
        before = stage.cpu_seconds()
        time.sleep(20)
        print(f"idle worker: {(stage.cpu_seconds() - before) / 20:.1%} of a core")
        (file := Path(stage.job["folder"], "small.csv")).write_text("id,success\na,1\nb,0\n")
        for arguments in (["--help"], ["estimate", file, "--model", "bernoulli", "--key", "id"]):
            moments = [time.monotonic()]
            for _ in range(5):
                command = [sys.executable, "-m", "pipeline", *arguments]
                subprocess.run(command, check=True, capture_output=True)
                moments.append(time.monotonic())
            print(f"bayestream {arguments[0]}: {np.median(np.diff(moments)):.2f} s")


def takeover(brokers: str) -> None:
    """From the signal until every key shows events that were released at that moment."""
    sample = HEADLINE.sample(100_000)
    for how in ("terminate", "kill"):
        with Stage(brokers, HEADLINE) as stage:
            stop = getattr(two_workers(stage)[0], how)
            release(brokers, stage.job["topic"], sample, 1)
            stage.watch(sample, 1)
            stopped = release(brokers, stage.job["topic"], sample, 1, stop)
            print(f"takeover after {how}: {stage.watch(sample, 2)[0] - stopped:.1f} s")


def restore(brokers: str) -> None:
    """Each of a million keys is updated in 20 separate commits, and then the worker is killed."""
    sample = Sample(MILLION, list(range(MILLION.keys)), [True] * MILLION.keys)
    with Stage(brokers, MILLION) as stage:
        logged(worker := stage.start(OURS), "Ready in")
        time.sleep(1)
        empty = worker.memory_info().rss
        for update in range(1, 21):
            release(brokers, stage.job["topic"], sample, 1)
            while metric(worker, "bayestream_events_total") < update * MILLION.keys:
                time.sleep(1)
        time.sleep(10)
        working = worker.memory_info().rss
        worker.kill()
        seconds = logged(worker := stage.start(OURS), r"Ready in (\S+) s .* 1000000 keys")[1]
        time.sleep(1)
        per_key = [(rss - empty) / MILLION.keys for rss in (worker.memory_info().rss, working)]
        print(f"restore: {seconds} s; bytes a key: {per_key[0]:.0f} then, {per_key[1]:.0f} at work")


def soak(brokers: str) -> None:
    """20 minutes at 10,000 events a second on 100,000 keys, scraped every 15 s."""
    workload = Workload(keys=100_000)
    with Stage(brokers, workload) as stage:
        worker, megabytes, start = stage.start(OURS), [], time.monotonic()
        for _ in play(stage, workload.sample(1_000_000), 10_000, 1200):
            if time.monotonic() - start > 15 * (len(megabytes) + 1):
                metric(worker, "bayestream_events_total")
                megabytes.append(worker.memory_info().rss / 1e6)
        medians = [round(np.median(part)) for part in np.array_split(megabytes, 10)]
        print(f"soak: MB in each tenth of the time: {medians}")


def split(brokers: str) -> None:
    for label, workload in (
        ("10,000 keys", HEADLINE),
        ("one key", Workload(1, has_record_key=False)),
    ):
        with Stage(brokers, workload) as stage:
            workers, sample = two_workers(stage), workload.sample(2_000_000)
            started = release(brokers, stage.job["topic"], sample, 10)
            rate = 20_000_000 / (stage.watch(sample, 10)[0] - started)
            shares = [metric(worker, "bayestream_events_total") / 20_000_000 for worker in workers]
            print(
                f"two workers, {label}: {rate:,.0f} events/s, {shares[0]:.1%} and {shares[1]:.1%}"
            )


def rubbish(brokers: str) -> None:
    """A backlog in which every record is bad. Memory should not grow with its size."""
    sample = HEADLINE.sample(500_000)
    sample.lines[:] = [b"<html>" + line for line in sample.lines]
    with Stage(brokers, HEADLINE) as stage:
        worker, sent = stage.start(OURS), 0
        for repeats in (1, 6):
            started, peak = release(brokers, stage.job["topic"], sample, repeats), 0
            sent += (count := repeats * len(sample.lines))
            while metric(worker, "bayestream_rejected_total") < sent:
                peak = max(peak, worker.memory_info().rss)
                time.sleep(0.2)
            print(f"{count:,} bad records: {time.monotonic() - started:.0f} s, {peak / 1e6:.0f} MB")


def growth(brokers: str) -> None:
    for keys, events in [(100_000, 2_000_000), (100_000, 20_000_000), (1_000_000, 20_000_000)]:
        rate, per_cpu, memory = run_trial(brokers, OURS, Workload(keys=keys), events)
        took = f"{events / rate:.1f} s, {events / per_cpu:.1f} CPU-s, {memory:.0f} MB"
        print(f"{events:,} events on {keys:,} keys: {took}")


BENCHMARKS = {
    f.__name__: f for f in (latency, idle, takeover, restore, split, growth, rubbish, soak)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or BENCHMARKS
    with local_broker() as address:
        for name in names:
            BENCHMARKS[name](address)
            sys.stdout.flush()
