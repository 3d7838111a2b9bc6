import signal
import time

import pytest

from tests.support import wait_until


def counted(worker):
    return worker.metric("bayestream_events_total", estimator="user")


def test_one_then_three_then_one_worker_under_load(scenario):
    scenario.create_topic(6)
    with scenario.load():
        first = scenario.ready_worker()
        others = [scenario.worker(), scenario.worker()]
        wait_until(lambda: all(map(counted, others)))
        asked = time.monotonic()
        assert first.stop() == 0
        assert time.monotonic() - asked < 5
        others[0].kill()
        others[1].expect("6 source partitions, 4 shards")
    scenario.assert_exact()


@pytest.mark.faults
def test_four_workers_start_at_once(scenario):
    scenario.create_topic(8)
    scenario.produce(30_000, bad=20)
    workers = [scenario.worker() for _ in range(4)]
    with scenario.load():
        wait_until(lambda: all(map(counted, workers)), 120)
    scenario.assert_exact()
    assert all(worker.is_running for worker in workers)


def test_a_frozen_worker_wakes_after_its_work_has_moved(scenario):
    scenario.create_topic()
    with scenario.load():
        sleeper = scenario.worker()
        wait_until(lambda: counted(sleeper))
        sleeper.popen.send_signal(signal.SIGSTOP)
        successor = scenario.worker()
        wait_until(lambda: counted(successor))
        sleeper.popen.send_signal(signal.SIGCONT)
        sleeper.expect("2 source partitions, 2 shards")
    scenario.assert_exact()
