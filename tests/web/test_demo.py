import json
import re
import signal
import socket

import pytest

from pipeline.cli.demonstration import demo_config
from pipeline.demo import world
from pipeline.demo.traffic import Traffic
from tests.support import Process, require
from tests.web.support import running


async def test_the_truths_are_those_of_the_traffic(tmp_path):
    traffic = Traffic(seed=1)
    async with running(tmp_path, demo_config().estimators) as api:
        for topic, body in traffic.advance(30).items():
            await api.post(body, topic)
        for name in ("conversion", "latency_ms", "canary"):
            snapshots = (await api.page(name))["posteriors"]
            found = {tuple(each["key"].values()): each for each in snapshots}
            for key, truth in world.truths(0)[name].items():
                width = found[key]["interval"]["upper"] - found[key]["interval"]["lower"]
                assert found[key]["map"] == pytest.approx(truth, abs=width)


def test_payments_break_part_way_through():
    traffic, failures = Traffic(seed=2), []
    for _ in range(2):
        events = map(json.loads, traffic.advance(40)["requests"].splitlines())
        statuses = [event["status"] for event in events if event["service"] == "payments"]
        failures.append(statuses.count(500) / len(statuses))
    assert failures == pytest.approx([0.012, 0.15], rel=0.3)


@pytest.mark.parametrize("options", [(), ("--kafka",)], ids=["embedded", "kafka"])
def test_the_demo_shows_estimates_and_leaves_nothing_behind(tmp_path, options):
    require(*(("java", "mvn") if options else ()))
    with Process("demo", "--port", 0, *options, env={"TMPDIR": str(tmp_path)}) as demo:
        try:
            demo.expect(r"USA control +12\.6% +[\d.]+% +[\d.]+% to", timeout=120)
            assert list(tmp_path.iterdir())
            assert "does not exist" not in demo.log
        finally:
            assert demo.stop(signal.SIGINT) == 0
    assert "Traceback" not in demo.log
    assert not list(tmp_path.iterdir())
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", demo.log))
    assert len(ports) == 1 + len(options)
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))
