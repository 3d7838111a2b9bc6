import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.support import wait_until


def group_offsets(scenario):
    asked = scenario.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(scenario.app)])
    partitions = asked[scenario.app].result().topic_partitions
    return {p.partition: p.offset for p in partitions if p.topic == scenario.topic}


def test_a_topic_that_comes_late_starts_small_and_grows(scenario):
    worker = scenario.ready_worker()
    assert f"{scenario.topic} does not exist yet" in worker.log
    scenario.create_topic(1)  # fails if the worker's asking has created it
    scenario.produce(1)
    scenario.assert_exact()
    scenario.admin.create_partitions([NewPartitions(scenario.topic, 3)])[scenario.topic].result()
    wait_until(lambda: len(scenario.partitions(scenario.topic)) == 3)
    scenario.produce(500, partition=2, **{"client.id": "sees-the-new-partitions"})
    scenario.transact(100, commit=True)  # so the last thing in the log is a marker
    scenario.assert_exact()
    wait_until(lambda: worker.metric("bayestream_lag_records") == 0)


def test_an_open_transaction_counts_only_once_it_commits(scenario):
    scenario.create_topic(1)
    scenario.produce(100)
    settings = {"transactional.id": f"{scenario.app}-slow"}
    scenario.producer(**settings).begin_transaction()
    before = {key: dict(evidence) for key, evidence in scenario.expected.items()}
    scenario.produce(100, **settings)
    scenario.worker()
    wait_until(lambda: len(scenario.snapshots()) >= len(before))
    time.sleep(1)
    assert {key: s["events"] for key, s in scenario.snapshots().items()} == {
        key: evidence["events"] for key, evidence in before.items()
    }
    scenario.producer(**settings).commit_transaction()
    scenario.assert_exact()


@pytest.mark.faults
def test_group_offsets_are_kept_for_lag_tools_but_never_trusted(scenario):
    scenario.create_topic(2)
    scenario.produce(700, partition=0)
    scenario.produce(300, partition=1)
    worker = scenario.worker()
    scenario.assert_exact()
    assert group_offsets(scenario) == {0: 700, 1: 300}
    worker.stop()
    moved = [TopicPartition(scenario.topic, 0, 0), TopicPartition(scenario.topic, 1, 10_000)]
    request = ConsumerGroupTopicPartitions(scenario.app, moved)
    scenario.admin.alter_consumer_group_offsets([request])[scenario.app].result()
    scenario.produce(500)
    worker = scenario.worker()
    scenario.assert_exact()
    worker.stop()
    scenario.admin.delete_consumer_groups([scenario.app])[scenario.app].result()
    scenario.produce(500)
    scenario.worker()
    scenario.assert_exact()


@pytest.mark.faults
def test_compacted_checkpoints_that_have_lost_their_last_marker(scenario):
    scenario.create_topic()
    worker = scenario.worker()
    with scenario.load():
        wait_until(lambda: len(scenario.read("checkpoints")) > 200)
    scenario.assert_exact()
    worker.stop()
    topic = f"{scenario.app}.checkpoints"
    scenario.configure(topic, segment_ms=1, delete_retention_ms=0, min_cleanable_dirty_ratio=0.001)

    def is_compacted():
        # Each write closes a segment, and the cleaner needs several passes to drop a marker.
        scenario.producer().produce(topic, None, "filler")
        scenario.producer().flush()
        time.sleep(1.5)
        return len(scenario.read_afresh(topic)) < 20

    wait_until(is_compacted)
    assert all(is_compacted() for _ in range(4))
    scenario.produce(2_000, bad=5)
    scenario.worker()
    scenario.assert_exact()


def test_records_lost_to_retention_stop_the_worker_until_the_gap_is_accepted(scenario):
    scenario.create_topic(1)
    scenario.produce(100)
    worker = scenario.worker()
    scenario.assert_exact()
    worker.stop()
    scenario.produce(50, counted_by=())
    scenario.produce(70)
    cut = TopicPartition(scenario.topic, 0, 150)
    scenario.admin.delete_records([cut])[cut].result()
    said = scenario.refusal()
    assert f"{scenario.topic}/0: offsets 100 to 149 were deleted" in said
    assert "bayestream accept-gap" in said
    assert "offsets 100 to 149" in scenario.cli("accept-gap").stdout
    scenario.worker()
    scenario.assert_exact()


def test_a_recreated_topic_is_noticed_even_if_it_is_already_longer(scenario):
    scenario.create_topic(1)
    scenario.produce(100)
    worker = scenario.worker()
    scenario.assert_exact()
    worker.stop()
    scenario.delete_topic(scenario.topic)
    scenario.create_topic(1)
    scenario.produce(400)
    assert "the topic was recreated" in scenario.refusal()
    assert scenario.cli("accept-gap").returncode == 0
    worker = scenario.worker()
    scenario.assert_exact()

    scenario.admin.delete_topics([scenario.topic])[scenario.topic].result()
    # Asking for the topic makes this broker create it again.
    wait_until(lambda: scenario.producer().list_topics(scenario.topic) and not worker.is_running)
    assert worker.wait() == 1
    assert "the topic was recreated" in worker.log
