"""`format_1.json` holds the records that format 1 left in an app's topics. Never regenerate it."""

import base64
import json
from collections import Counter
from pathlib import Path

from confluent_kafka import TopicCollection

SAMPLE = json.loads(Path(__file__).with_name("format_1.json").read_text())
OWN_TOPIC = {"max.message.bytes": str(8 << 20), "retention.ms": "-1"}


def topic_id(scenario, name):
    found = scenario.admin.describe_topics(TopicCollection([name]))[name].result().topic_id
    halves = found.get_most_significant_bits(), found.get_least_significant_bits()
    return "".join(f"{half % 2**64:016x}" for half in halves)


def test_a_worker_goes_on_from_stored_format_1(scenario):
    scenario.app, scenario.topic = "sample", "sample-games"
    scenario.estimators, scenario.kafka["shards"] = SAMPLE["estimators"], 2
    scenario.create_topic(1)
    for role in ("deltas", "state"):
        scenario.create_topic(2, f"sample.{role}", **OWN_TOPIC)
    scenario.create_topic(1, "sample.checkpoints", **OWN_TOPIC, **{"cleanup.policy": "compact"})

    producer = scenario.producer()
    for _ in range(SAMPLE["source_records"]):
        producer.produce(scenario.topic, b"already counted, so never read again")
    for name, values in SAMPLE["logs"].items():
        topic, partition = name.split("/")
        for value in values:  # empty where the log had a marker, or had been trimmed
            producer.produce(topic, base64.b64decode(value), partition=int(partition))
    for key, value in SAMPLE["checkpoints"].items():
        for name, stored_id in SAMPLE["topic_ids"].items():
            value = value.replace(stored_id, topic_id(scenario, name))
        producer.produce("sample.checkpoints", value, key)
    producer.flush()

    for name, key, evidence in SAMPLE["evidence"]:
        scenario.expected[name, key] = Counter(evidence)
    scenario.produce(20)
    scenario.worker()
    scenario.assert_exact()
