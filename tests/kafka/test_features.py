"""What the engine's features need of the Kafka runtime: placement, a clock and patience."""

import json
import math
import random
import time

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from pipeline.cli.snapshot_table import flattened
from tests.events.mock_registry import MockRegistry
from tests.kafka.scenario import estimator
from tests.support import wait_until

TIMED = {"key": ["site", "arm"], "time": "ts"}
FEATURES = {
    "recent": TIMED | {"model": "bernoulli", "half_life": "10m"},
    "compared": TIMED | {"model": "bernoulli", "compare": {"arm": "arm", "control": "a"}},
    "watched": TIMED | {"model": "bernoulli", "threshold": 0.3, "report": {"anytime": True}},
    "surprised": TIMED | {"model": "poisson", "surprise": {"window": "1m"}},
    "arrivals": TIMED | {"model": "poisson", "per": "1m"},
    "latency": TIMED | {"model": "lognormal", "half_life": "1h", "report": {"predictive": {}}},
    "shares": TIMED | {"model": "categorical", "categories": ["x", "y"], "report": {"hdi": True}},
}


def send(scenario, events, **options):
    for event in events:
        scenario.producer().produce(scenario.topic, json.dumps(event), **options)
    scenario.producer().flush()


def test_shuffled_input_through_two_workers_agrees_with_estimate(scenario, tmp_path):
    chance = random.Random(2)
    events = [
        {
            "site": f"s{second % 8}",
            "arm": chance.choice("abc"),
            "ts": 1_700_000_000 + second,
            "success": chance.random() < (second % 8 + 1) / 10,
            "count": chance.randrange(9),
            "value": chance.lognormvariate(3, 1),
            "category": chance.choice("xxy"),
        }
        for second in range(6_000)
    ]
    (file := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    scenario.estimators = {name: own | {"topic": scenario.topic} for name, own in FEATURES.items()}
    expected = map(json.loads, scenario.cli("estimate", file, "-o", "jsonl").stdout.splitlines())

    scenario.create_topic()
    for worker in [scenario.worker(), scenario.worker()]:
        worker.expect("2 source partitions")
    chance.shuffle(events)
    for turn in range(12):
        send(scenario, events[turn::12], partition=turn % 4)
        time.sleep(0.1)
    total = len(events) * len(FEATURES)
    wait_until(lambda: sum(s["events"] for s in scenario.snapshots().values()) == total)
    found = scenario.snapshots()
    for snapshot in expected:
        ours = found.pop((snapshot["estimator"], *snapshot["key"].values()))
        if snapshot["estimator"] == "arrivals":  # the service has seen years of silence since
            ours, snapshot = ({"count": each["evidence"]["count"]} for each in (ours, snapshot))
        assert dict(flattened(ours)) == {
            path: pytest.approx(value, rel=1e-7) if isinstance(value, float) else value
            for path, value in flattened(snapshot)
        }
    assert not found
    fit = ("fit-prior", "--estimator", "watched")
    assert "prior: {alpha" in (served := scenario.cli(*fit).stdout)
    assert served == scenario.cli(*fit, file).stdout


def test_silence_lowers_an_arrival_rate_and_idle_keys_expire(scenario):
    scenario.create_topic(3)
    own = {"topic": scenario.topic, "model": "poisson", "key": "id"}
    scenario.estimators = {
        "rate": own | {"per": "1s"},
        "brief": own | {"fields": {"count": "n"}, "expire_after": "4s"},
    }
    scenario.ready_worker()
    sent_at = time.time()
    send(scenario, [{"id": "a", "n": 1}] * 20, partition=0)
    wait_until(lambda: ("brief", "a") in scenario.snapshots())
    wait_until(lambda: ("brief", "a") not in scenario.snapshots())
    assert time.time() - sent_at > 4
    evidence = scenario.snapshots()["rate", "a"]["evidence"]
    assert 2 < evidence["exposure"] <= time.time() - sent_at
    assert evidence["count"] == 20


def test_lag_is_not_silence(scenario):
    """An open transaction keeps the worker behind, an hour after the last event it can read."""
    scenario.create_topic(1)
    scenario.estimators = {"rate": {"topic": scenario.topic, "model": "poisson", "per": "1s"}}
    start = math.floor(time.time()) - 3_600
    for second in range(101):
        send(scenario, [{}], timestamp=1_000 * (start + second))
    blocker = scenario.producer(**{"transactional.id": f"{scenario.app}-slow"})
    blocker.begin_transaction()
    blocker.produce(scenario.topic, b"{}")
    blocker.flush()

    def exposure():
        return scenario.snapshots()["rate",]["evidence"]["exposure"]

    scenario.worker()
    wait_until(scenario.snapshots)
    time.sleep(3)
    assert exposure() == 100
    blocker.abort_transaction()
    wait_until(lambda: exposure() > 3_600)


def test_a_registry_that_is_down_holds_its_topic_and_no_other(scenario):
    scenario.create_topic()
    scenario.create_topic(1, avro := f"{scenario.app}-avro")
    fields = [{"name": name, "type": "long"} for name in ("won", "played")]
    schema = {
        "type": "record",
        "name": "Game",
        "fields": [*fields, {"name": "id", "type": "string"}],
    }
    with MockRegistry() as registry:
        client = SchemaRegistryClient({"url": registry.url})
        naming = {"subject.name.strategy": topic_subject_name_strategy}
        serialize = AvroSerializer(client, json.dumps(schema), conf=naming)
        context = SerializationContext(avro, MessageField.VALUE)
        for _ in range(50):
            scenario.producer().produce(
                avro, serialize({"id": "a", "won": 1, "played": 2}, context)
            )
        scenario.produce(500)
        scenario.estimators["avro"] = estimator(avro, "id")
        scenario.options["registry"] = {"url": registry.url}
        registry.outage = 503, {}
        (worker := scenario.worker()).expect("waits for the schema registry")
        scenario.produce(500)
        scenario.assert_exact()
        wait_until(lambda: worker.status("/healthz") == 503)
        registry.outage = None
        scenario.expected["avro", "a"].update(events=50, successes=50, trials=100)
        scenario.assert_exact()
        time.sleep(5)  # to be idle is not to be stalled
        assert worker.status("/healthz") == 200
        registry.shutdown()
