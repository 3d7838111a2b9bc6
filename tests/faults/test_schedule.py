"""Many faults, in a seeded random order, on one app that never stops receiving events."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from tests.faults.proxy import FAULTS
from tests.faults.test_network import wait_for_progress
from tests.kafka.rigged_worker import STEPS

SEED = int(os.environ.get("FAULT_SEED", 1))
FAULT_COUNT = int(os.environ.get("FAULT_COUNT", 200))
WEIGHTS = {"kill": 4, "stop": 3, "freeze": 2, "crash": 6, "join": 2, "proxy": 8, "broker": 0.4}


@pytest.mark.faults
@pytest.mark.timeout(30 * FAULT_COUNT)
def test_a_random_schedule_of_faults(proxied):
    scenario, proxy, broker = proxied
    chance = random.Random(SEED)
    scenario.create_topic(6)
    workers = [scenario.ready_worker()]
    done = Counter()

    def replace(worker):
        workers.remove(worker)
        if not workers or chance.random() < 0.5:
            workers.append(scenario.ready_worker())

    with scenario.load():
        for (fault,) in (
            chance.choices(*zip(*WEIGHTS.items(), strict=True)) for _ in range(FAULT_COUNT)
        ):
            victim = chance.choice(workers)
            time.sleep(chance.random() * 0.3)
            if fault == "kill":
                victim.kill()
                replace(victim)
            elif fault == "stop":
                assert victim.stop() == 0, victim.log
                replace(victim)
            elif fault == "freeze":
                victim.popen.send_signal(signal.SIGSTOP)
                time.sleep(chance.uniform(1, 5))
                victim.popen.send_signal(signal.SIGCONT)
            elif fault == "crash":
                doomed = scenario.worker(crash_at=f"{chance.choice(list(STEPS))}:0")
                assert doomed.wait(120) == -signal.SIGKILL, doomed.log
            elif fault == "join":
                workers.append(scenario.ready_worker())
                if len(workers) > 3:
                    workers.pop(0).kill()
            elif fault == "proxy":
                proxy.spoil_next(chance.choice(list(FAULTS)))
                assert proxy.struck.wait(60)
            else:
                broker.process.kill()
                broker.process.wait()
                broker.launch()
                broker.wait_until_started()
            done[fault] += 1
            if chance.random() < 0.3:
                wait_for_progress(scenario)
            assert all(worker.is_running for worker in workers)
    scenario.assert_exact()
    events = sum(evidence["events"] for evidence in scenario.expected.values()) // 2
    print(f"\nexact after {done.total()} faults, {dict(done)}, and {events} events")
