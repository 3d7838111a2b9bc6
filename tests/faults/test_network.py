import os
import signal
import time
from contextlib import ExitStack, suppress

import pytest
from confluent_kafka import KafkaException

from pipeline.config import KafkaConfig
from pipeline.errors import BayestreamError
from pipeline.events.records import Records
from pipeline.kafka import sending
from pipeline.kafka.dev_broker import DevBroker, free_port
from tests.faults.proxy import FAULTS
from tests.kafka.scenario import QUICK_BROKER, Scenario
from tests.support import require, wait_until


def wait_for_progress(scenario, timeout=90):
    def total():
        return sum(snapshot["events"] for snapshot in scenario.snapshots().values())

    produced = sum(evidence["events"] for evidence in list(scenario.expected.values()))
    wait_until(lambda: total() > produced, timeout)


async def test_sending_gives_up_on_a_silent_broker(proxied, monkeypatch):
    scenario, _, broker = proxied
    monkeypatch.setattr(sending, "_PATIENCE_SECONDS", 2)
    async with sending.Sender(KafkaConfig(broker.address)) as sender:
        await sender.send(scenario.topic, Records.from_lines(b"{}"))
        broker.process.send_signal(signal.SIGSTOP)
        os.waitpid(broker.process.pid, os.WUNTRACED)
        try:
            with pytest.raises(BayestreamError, match="the last 2 rows may have arrived in part"):
                await sender.send(scenario.topic, Records.from_lines(b"{}\n{}"))
        finally:
            broker.process.send_signal(signal.SIGCONT)


def test_lost_delayed_and_refused_requests(proxied):
    scenario, proxy, _ = proxied
    scenario.create_topic()
    with scenario.load():
        worker = scenario.worker()
        for fault in FAULTS:
            wait_for_progress(scenario)
            proxy.spoil_next(fault)
            assert proxy.struck.wait(30)
        wait_for_progress(scenario)
    scenario.assert_exact()
    assert worker.is_running
    # A commit whose request went astray, or one with a refused batch, must end its tenure.
    assert worker.log.count("a lost commit request could still arrive") == 3
    wait_until(lambda: "CorruptRecordException" in worker.log, 30)


@pytest.mark.faults
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_the_broker_restarts(proxied, how):
    scenario, _, broker = proxied
    scenario.create_topic()
    with scenario.load():
        workers = [scenario.worker(), scenario.worker()]
        wait_for_progress(scenario)
        getattr(broker.process, how)()
        broker.process.wait()
        broker.launch()
        broker.wait_until_started()
        wait_for_progress(scenario)
    scenario.assert_exact()
    assert all(worker.is_running for worker in workers)


@pytest.mark.faults
def test_a_worker_stops_in_time_although_the_broker_is_gone(proxied):
    scenario, _, broker = proxied
    scenario.create_topic()
    with scenario.load():
        worker = scenario.worker()
        wait_for_progress(scenario)
        broker.process.kill()
        broker.process.wait()
        asked = time.monotonic()
        code, seconds = worker.stop(), time.monotonic() - asked
        broker.launch()
        broker.wait_until_started()
    assert (code, seconds < 5) == (0, True)
    scenario.worker()
    scenario.assert_exact()


@pytest.mark.faults
@pytest.mark.timeout(600)
def test_three_brokers_lose_each_leader_and_coordinator_in_turn(tmp_path):
    require("java", "mvn")
    controllers = {node: f"127.0.0.1:{free_port()}" for node in (1, 2, 3)}
    shared = QUICK_BROKER | {
        "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.min.isr": 2,
    }
    with ExitStack() as stack:
        brokers = []
        for node, controller in controllers.items():
            broker = DevBroker(tmp_path / str(node), settings=shared | {"node.id": node})
            broker.settings["listeners"] = f"PLAINTEXT://{broker.address},CONTROLLER://{controller}"
            stack.callback(lambda broker=broker: (broker.process.kill(), broker.process.wait()))
            broker.launch()
            brokers.append(broker)
        for broker in brokers:
            broker.wait_until_started()
        address = ",".join(broker.address for broker in brokers)
        scenario = stack.enter_context(Scenario(address, tmp_path, replicas=3))
        scenario.create_topic()

        def in_sync():
            with suppress(KafkaException):  # the question may have gone to the dead broker
                topics = scenario.admin.list_topics(timeout=3).topics.values()
                return {len(p.isrs) for topic in topics for p in topic.partitions.values()}

        with scenario.load():
            workers = [scenario.worker(), scenario.worker()]
            # Each coordinator has one partition, so one of these three kills takes it.
            for broker in brokers:
                wait_for_progress(scenario)
                wait_until(lambda: in_sync() == {3})
                broker.process.kill()
                broker.process.wait()
                wait_until(lambda: in_sync() == {2})
                wait_for_progress(scenario)
                broker.launch()
                broker.wait_until_started()
        scenario.assert_exact()
        assert all(worker.is_running for worker in workers)
