import json
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec

from tests.support import wait_until


@pytest.fixture
def stopped(scenario):
    """An app that has counted some events, and has no worker now."""
    scenario.create_topic()
    scenario.produce(2_000)
    worker = scenario.worker()
    scenario.assert_exact()
    assert worker.stop() == 0
    return scenario


def put(scenario, role, value, key=None):
    scenario.producer().produce(f"{scenario.app}.{role}", value, key, 0)
    scenario.producer().flush()


def checkpoints(scenario):
    return {record.key(): record.value() for record in scenario.read("checkpoints")}


def test_state_that_is_newer_or_corrupt_is_left_as_it_is(stopped):
    good = checkpoints(stopped)[b"shard/0"]
    for value, words in [
        (json.dumps(json.loads(good) | {"format": 2}), "format 2"),
        (good[:-9], "corrupt"),
    ]:
        put(stopped, "checkpoints", value, "shard/0")
        before = checkpoints(stopped), len(stopped.read("posteriors"))
        said = stopped.refusal()
        assert "shard/0" in said
        assert words in said
        assert (checkpoints(stopped), len(stopped.read("posteriors"))) == before

    put(stopped, "checkpoints", good, "shard/0")
    put(stopped, "deltas", b"BYS\x01 and then some rubbish")
    assert f"{stopped.app}.deltas/0, offset" in stopped.refusal()
    stopped.assert_exact()


@pytest.mark.faults
def test_missing_state_is_never_mistaken_for_a_fresh_start(stopped):
    everything = TopicPartition(f"{stopped.app}.deltas", 0, -1)
    stopped.admin.delete_records([everything])[everything].result()
    assert "stored state is missing" in stopped.refusal()
    stopped.delete_topic(f"{stopped.app}.checkpoints")
    assert "no longer agree" in stopped.refusal()


def test_unsafe_topics_are_refused_and_an_unused_output_topic_is_mended(scenario):
    scenario.create_topic()
    scenario.create_topic(1, f"{scenario.app}.posteriors")
    scenario.create_topic(4, f"{scenario.app}.deltas")
    said = scenario.refusal()
    assert f"{scenario.app}.deltas is unsafe" in said
    assert "retention.ms must be -1, found 604800000" in said

    scenario.configure(f"{scenario.app}.deltas", retention_ms=-1, max_message_bytes=2**24)
    scenario.produce(500)
    scenario.ready_worker()
    scenario.assert_exact()
    output = ConfigResource("topic", f"{scenario.app}.posteriors")
    settings = scenario.admin.describe_configs([output])[output].result()
    assert settings["cleanup.policy"].value == "compact"


@pytest.mark.faults
def test_a_deleted_output_topic_is_filled_again(stopped):
    stopped.delete_topic(f"{stopped.app}.posteriors")
    stopped.ready_worker()
    stopped.assert_exact()


def test_merged_deltas_are_trimmed(scenario):
    scenario.create_topic()
    scenario.worker()
    deltas = TopicPartition(f"{scenario.app}.deltas", 0)

    def first_offset():
        asked = scenario.admin.list_offsets({deltas: OffsetSpec.earliest()})
        return next(iter(asked.values())).result().offset

    with scenario.load():
        wait_until(scenario.snapshots)
        wait_until(first_offset)
    scenario.assert_exact()


def test_a_fault_of_ours_stops_the_worker_and_commits_nothing_half_done(stopped):
    stopped.produce(500)
    broken = stopped.worker(FAIL_IN_FOLD="1")
    assert broken.wait() == 1
    assert "a fault of ours" in broken.log
    stopped.workers.remove(broken)
    stopped.worker()
    stopped.assert_exact()


def test_a_worker_is_not_ready_until_it_knows_where_the_state_ends(stopped):
    rival = stopped.producer(**{"transactional.id": f"{stopped.app}-undecided"})
    rival.begin_transaction()
    rival.produce(f"{stopped.app}.checkpoints", b"never committed", "shard/0")
    rival.flush()
    worker = stopped.worker()
    assert worker.status("/readyz") == 503
    time.sleep(5)
    assert (worker.status("/readyz"), worker.status("/healthz")) == (503, 200)
    rival.abort_transaction()
    wait_until(lambda: worker.status("/readyz") == 200)
    stopped.assert_exact()
