import signal

import pytest

from tests.kafka.rigged_worker import STEPS
from tests.support import wait_until

QUICK_STEPS = {"restoring", "deltas-written", "merge-committing", "base-committed"}


def test_mixed_producers_and_a_kill_in_mid_stream(scenario):
    scenario.create_topic(6)
    scenario.produce(20_000, keyed=True, partitioner="murmur2", **{"compression.type": "zstd"})
    scenario.transact(5_000, commit=False)
    scenario.produce(20_000, keyed=True, partitioner="consistent", bad=40)
    scenario.transact(5_000, commit=True)
    first = scenario.worker()
    with scenario.load():
        wait_until(scenario.snapshots)
        first.kill()
        scenario.ready_worker()
    scenario.transact(1_000, commit=False)
    scenario.assert_exact()


@pytest.mark.parametrize(
    "step",
    [pytest.param(step, marks=() if step in QUICK_STEPS else pytest.mark.faults) for step in STEPS],
)
def test_kill_at_each_step(scenario, step):
    scenario.create_topic()
    with scenario.load():
        earlier = scenario.worker()
        wait_until(lambda: len(scenario.snapshots()) > 300)
        assert earlier.stop() == 0
        passes = 0 if step in ("claimed", "fenced", "restored") else 1
        assert scenario.worker(crash_at=f"{step}:{passes}").wait() == -signal.SIGKILL
        scenario.ready_worker()
    scenario.assert_exact()
