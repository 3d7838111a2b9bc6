import json

import pytest

from tests.kafka.scenario import estimator
from tests.support import wait_until


@pytest.mark.faults
def test_a_new_prior_and_level_apply_without_a_replay(scenario):
    scenario.create_topic()
    scenario.produce(1_000)
    worker = scenario.worker()
    scenario.assert_exact()
    worker.stop()
    scenario.estimators["user"] |= {"prior": {"alpha": 30, "beta": 2}, "level": 0.5}
    untouched = sum(b"region" in record.key() for record in scenario.read("posteriors"))
    worker = scenario.worker()

    def is_republished():
        users = [s for (name, _), s in scenario.snapshots().items() if name == "user"]
        return all(
            s["interval"]["level"] == 0.5
            and s["posterior"]["alpha"] == 30 + s["evidence"]["successes"]
            for s in users
        )

    wait_until(is_republished)
    scenario.assert_exact()
    assert worker.metric("bayestream_events_total") == 0
    assert sum(b"region" in record.key() for record in scenario.read("posteriors")) == untouched


def test_a_new_estimator_reads_from_the_start_while_old_workers_still_run(scenario):
    scenario.create_topic(6)
    region = scenario.estimators.pop("region")
    with scenario.load():
        old = scenario.worker()
        wait_until(scenario.snapshots)
        scenario.estimators["region"] = region
        new = scenario.worker()
        wait_until(lambda: new.metric("bayestream_events_total", estimator="region"))
        commits = old.metric("bayestream_events_total")
        wait_until(lambda: old.metric("bayestream_events_total") > commits + 1_000)
        old.kill()
        new.expect("6 source partitions")
    scenario.assert_exact()


@pytest.mark.faults
def test_a_new_estimator_can_start_from_now(scenario):
    scenario.create_topic()
    scenario.produce(1_000, counted_by=["user"])
    scenario.estimators["region"]["start"] = "now"
    scenario.ready_worker().kill()
    scenario.produce(700)
    scenario.worker()
    scenario.assert_exact()


@pytest.mark.faults
def test_a_new_meaning_is_refused_until_a_reset(scenario):
    scenario.create_topic()
    scenario.produce(1_000)
    scenario.estimators["region"] = estimator(scenario.topic, "won")
    worker = scenario.worker()
    wait_until(lambda: ("region", "0") in scenario.snapshots())
    worker.stop()
    scenario.estimators["region"] = estimator(scenario.topic, "region")
    said = scenario.refusal()
    assert "key was ['won'] and is now ['region']" in said
    assert "bayestream reset region" in said

    declined = scenario.cli("reset", "region", input="n\n")
    assert declined.returncode == 1
    assert "Delete all evidence of region" in declined.stderr
    assert ("region", "0") in scenario.snapshots()
    assert "did you mean 'region'" in scenario.cli("reset", "regoin", "--yes").stderr
    assert scenario.cli("reset", "region", input="y\n").returncode == 0
    scenario.worker()
    scenario.assert_exact()


@pytest.mark.faults
def test_reset_waits_for_the_workers_to_stop(scenario):
    scenario.create_topic()
    worker = scenario.ready_worker()
    refused = scenario.cli("reset", "user", "--yes")
    assert refused.returncode == 1
    assert worker.url in refused.stderr


def test_keys_past_the_limit_are_set_aside_with_their_evidence(scenario):
    scenario.create_topic()
    scenario.estimators = {"user": estimator(scenario.topic, "user", max_keys=40)}

    def accounted_for():
        refused = [json.loads(record.value()) for record in scenario.read("rejected")]
        return sum(s["events"] for s in [*scenario.snapshots().values(), *refused])

    for total in (1_000, 2_000):
        scenario.produce(1_000)
        worker = scenario.worker()
        wait_until(lambda total=total: accounted_for() == total)
        assert worker.stop() == 0
    assert accounted_for() == 2_000
    assert len(scenario.snapshots()) == 40
    assert dict(scenario.read("rejected")[0].headers())["reason"] == b"too_many_keys"
