"""Real workers on a real broker, fed and checked through librdkafka, an independent client."""

import json
import random
import sys
import threading
import time
import uuid
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

from tests.support import Process, run_cli, wait_until

QUICK_BROKER = {
    "log.cleaner.backoff.ms": 500,
    "log.initial.task.delay.ms": 500,
    "group.min.session.timeout.ms": 1000,
}
READER = {
    "group.id": "checker",
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 50,
}
RIGGED_WORKER = (sys.executable, str(Path(__file__).with_name("rigged_worker.py")))
BAD_RECORDS = (
    b"not json %d",
    b'{"user": "u1", "region": "r1", "n": %d}',
    b'{"user": "u1", "region": "r1", "won": 5, "played": 3, "n": %d}',
    b'{"user": "u1", "region": "r1", "won": -1, "played": 3, "n": %d}',
    b'\xff\xfe{"n": %d',
)


def estimator(topic, key, **options):
    fields = {"successes": "won", "trials": "played"}
    return {"topic": topic, "model": "binomial", "key": [key], "fields": fields, **options}


class Scenario(ExitStack):
    """One app, with one source topic that two estimators read under different keys."""

    def __init__(self, address, folder, client=None, replicas=1):
        super().__init__()
        self.client = {"bootstrap.servers": address, "log_level": 0, **(client or {})}
        self.admin = AdminClient(self.client)
        self.app = f"app{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.app}-games"
        self.kafka = {"brokers": address, "shards": 4}
        self.estimators = {key: estimator(self.topic, key) for key in ("user", "region")}
        self.options = {}
        self.expected = defaultdict(Counter)  # by estimator and key
        self.bad = []
        self.workers = []
        self._folder, self._replicas = folder, replicas
        self._random = random.Random(7)
        self._producers = {}
        self._readers = {}

    def __exit__(self, *error):
        self._producers.clear()
        return super().__exit__(*error)

    def create_topic(self, partitions=4, name=None, **settings):
        topic = NewTopic(name or self.topic, partitions, self._replicas, config=settings)
        self.admin.create_topics([topic])[topic.topic].result()
        wait_until(lambda: self.partitions(topic.topic))

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: not self.partitions(name))
        self._producers.clear()
        self._readers.pop(name, None)

    def configure(self, topic, **settings):
        entries = [
            ConfigEntry(
                name.replace("_", "."), str(value), incremental_operation=AlterConfigOpType.SET
            )
            for name, value in settings.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return sorted(found.partitions) if found else []

    def producer(self, **settings):
        name = json.dumps(settings)
        if name not in self._producers:
            self._producers[name] = Producer(
                {**self.client, "enable.idempotence": True, **settings}
            )
            if "transactional.id" in settings:
                self._producers[name].init_transactions()
        return self._producers[name]

    def produce(self, count, bad=0, keyed=False, partition=-1, counted_by=None, **settings):
        producer = self.producer(**settings)
        for index in range(count):
            played = self._random.randrange(6)
            event = {
                "user": f"u{self._random.randrange(300)}",
                "region": f"r{self._random.randrange(3)}",
                "won": self._random.randint(0, played),
                "played": played,
            }
            key = event["user"] if keyed else None
            producer.produce(self.topic, json.dumps(event), key, partition)
            for name in ("user", "region") if counted_by is None else counted_by:
                self.expected[name, event[name]].update(
                    events=1, successes=event["won"], trials=played
                )
            if index < bad:
                self.bad.append(BAD_RECORDS[len(self.bad) % len(BAD_RECORDS)] % len(self.bad))
                producer.produce(self.topic, self.bad[-1], None, partition)
        assert producer.flush(120) == 0

    def transact(self, count, commit, name="upstream"):
        settings = {"transactional.id": f"{self.app}-{name}"}
        producer = self.producer(**settings)
        producer.begin_transaction()
        self.produce(count, counted_by=None if commit else (), **settings)
        producer.commit_transaction() if commit else producer.abort_transaction()

    @contextmanager
    def load(self):
        """Steady traffic, with some bad records, for the length of the block."""
        stop, errors = threading.Event(), []

        def play():
            try:
                while not stop.wait(0.04):
                    self.produce(60, bad=1)
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=play)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        assert not errors

    @property
    def config(self):
        path = self._folder / f"{uuid.uuid4().hex}.yaml"
        options = {"app": self.app, "kafka": self.kafka, "estimators": self.estimators}
        path.write_text(json.dumps(options | self.options))
        return path

    def worker(self, *flags, crash_at="", **env):
        arguments = ("run", "--config", self.config, "--port", 0, *flags)
        worker = Process(*arguments, command=RIGGED_WORKER, env={"CRASH_AT": crash_at, **env})
        self.workers.append(self.enter_context(worker))
        return worker

    def ready_worker(self, **options):
        worker = self.worker(**options)
        worker.expect("Ready in")
        return worker

    def refusal(self, **options):
        """What a worker says when it must not go on."""
        worker = self.worker(**options)
        assert worker.wait() == 1, worker.log
        assert "Traceback" not in worker.log, worker.log
        return worker.log

    def cli(self, *arguments, **options):
        return run_cli(*arguments, "--config", self.config, **options)

    def read(self, role):
        """Every committed record of one of the app's topics, so far."""
        return self._read(f"{self.app}.{role}")

    def read_afresh(self, topic):
        self._readers.pop(topic, None)
        return self._read(topic)

    def _read(self, topic):
        if topic not in self._readers:
            if not (numbers := self.partitions(topic)):
                return []
            consumer = Consumer(self.client | READER)
            self.callback(consumer.close)
            consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in numbers])
            self._readers[topic] = consumer, [], set(numbers)
        consumer, records, unfinished = self._readers[topic]
        while (some := consumer.consume(10_000, 0.05)) or unfinished:
            records += [record for record in some if not record.error()]
            unfinished -= {record.partition() for record in some if record.error()}
            if len(some) < 10_000 and not unfinished:
                break
        return records

    def snapshots(self):
        """The latest of each key. No key's `events` may ever have gone backwards."""
        latest = {}
        for record in self.read("posteriors"):
            key = tuple(json.loads(record.key()))
            if record.value() is None:
                latest.pop(key, None)
                continue
            snapshot = json.loads(record.value())
            assert snapshot["events"] >= latest.get(key, snapshot)["events"], (
                f"{key} went backwards"
            )
            latest[key] = snapshot
        return latest

    def wrong_keys(self):
        found = {
            key: {"events": s["events"], **s["evidence"]} for key, s in self.snapshots().items()
        }
        return {
            key: (found.get(key), self.expected.get(key))
            for key in {*found, *self.expected}
            if found.get(key) != self.expected.get(key)
        }

    def assert_exact(self, timeout=90):
        """Every key equals the input, stays so, and each bad record is set aside once."""

        def explain():
            wrong = self.wrong_keys()
            return f"{len(wrong)} wrong keys, such as {list(wrong.items())[:3]}"

        def is_exact():
            crashed = [worker.log for worker in self.workers if "Traceback" in worker.log]
            assert not crashed, crashed[0]
            rejected = Counter(
                (dict(record.headers())["estimator"].decode(), record.value())
                for record in self.read("rejected")
            )
            assert max(rejected.values(), default=1) == 1, "a record was rejected twice"
            expected = {(name, value) for name in ("user", "region") for value in self.bad}
            return not self.wrong_keys() and set(rejected) == expected

        wait_until(is_exact, timeout, explain)
        time.sleep(0.5)  # a few more commits
        assert is_exact(), explain()
