import json
import random
import re
import signal
import socket
from pathlib import Path

from pipeline.kafka.dev_broker import free_port
from tests.support import Process, require, run_cli, wait_until


def without_time(lines):
    snapshots = (json.loads(line) | {"time": None} for line in lines.splitlines())
    return {json.dumps([s["estimator"], s["key"]]): s for s in snapshots}


def test_a_file_sent_to_two_workers_gives_what_estimate_gives(scenario, tmp_path):
    chance = random.Random(1)
    users = [*(f"u{n}" for n in range(500)), "007", "Zürich", '"a,""b""\nc"']
    rows = [f"{chance.choice(users)},r{n % 3},{n % 4},{3 + n % 5}" for n in range(20_000)]
    (file := tmp_path / "games.csv").write_text("\n".join(["User,Region,Won,Played", *rows]))
    expected = without_time(scenario.cli("estimate", file, "--output", "jsonl").stdout)
    assert len(expected) == len(users) + 3

    scenario.create_topic()
    for worker in [scenario.worker(), scenario.worker()]:
        worker.expect("2 source partitions")
    assert "Sent 20,000 rows" in scenario.cli("send", file, "--topic", scenario.topic).stderr
    wait_until(lambda: without_time(scenario.cli("show", "--output", "jsonl").stdout) == expected)
    assert all(worker.metric("bayestream_events_total") for worker in scenario.workers)
    regions = scenario.cli("show", "--estimator", "region").stdout
    assert re.findall(r"^r\d\b", regions, re.MULTILINE) == ["r0", "r1", "r2"]
    assert "u1" not in regions


def test_a_bad_record_keeps_its_bytes_and_says_where_it_came_from(scenario):
    scenario.create_topic(2)
    bad = b'{"user": "u", "region": "r", "won": 5, "played": 3}'
    scenario.produce(10, partition=1)
    scenario.producer().produce(scenario.topic, bad, b"own key", 1, headers=[("trace", b"7")])
    scenario.bad.append(bad)
    scenario.produce(10, partition=1)
    worker = scenario.worker()
    scenario.assert_exact()
    record = scenario.read("rejected")[0]
    headers = {name: value.decode() for name, value in record.headers()}
    assert record.key() == b"own key"
    assert "won" in headers.pop("detail")
    assert headers == {
        "reason": "impossible",
        "estimator": "user",
        "topic": scenario.topic,
        "partition": "1",
        "offset": "10",
        "source.trace": "7",
    }
    assert worker.metric("bayestream_rejected_total", estimator="user", reason="impossible") == 1
    summary = scenario.cli("rejected").stdout
    assert "user: 1 impossible" in summary
    assert f"{scenario.topic}/1, offset 10" in summary

    with Process("tail", "--config", scenario.config, "-e", "region", "-o", "jsonl") as tail:
        wait_until(lambda: scenario.produce(5) or "\n" in tail.log)
        assert json.loads(tail.log.splitlines()[0])["estimator"] == "region"
        assert tail.stop(signal.SIGINT) == 0


def test_a_record_too_large_to_keep_whole_does_not_stop_the_worker(scenario):
    scenario.create_topic(1, **{"max.message.bytes": "20000000"})
    producer = scenario.producer(**{"message.max.bytes": 20_000_000})
    producer.produce(scenario.topic, b"x" * 9_000_000)
    producer.flush()
    scenario.produce(10)
    scenario.worker()
    wait_until(lambda: not scenario.wrong_keys())
    headers = dict(scenario.read("rejected")[0].headers())
    assert (headers["reason"], headers["truncated"]) == (b"malformed", b"true")


def test_no_broker():
    done = run_cli("show", "--brokers", f"127.0.0.1:{free_port()}")
    assert done.returncode == 1
    assert re.fullmatch(r"Error: cannot connect to Kafka at 127.*dev-kafka`\n", done.stderr)


def test_dev_kafka_says_what_to_install(tmp_path):
    done = run_cli("dev-kafka", env={"PATH": str(tmp_path), "HOME": str(tmp_path)})
    assert done.returncode == 1
    assert "Install Java 17 or newer" in done.stderr


def test_dev_kafka_serves_until_it_is_stopped(tmp_path):
    require("java", "mvn")
    port = free_port()
    with Process("dev-kafka", "--port", port, "--data-dir", tmp_path) as kafka:
        try:
            kafka.expect(f"listening on 127.0.0.1:{port}")
            assert "Address already in use" in run_cli("dev-kafka", "--port", port).stderr
            sent = run_cli("send", "-", "-t", "t", "-b", f"127.0.0.1:{port}", input='{"a": 1}\n')
            assert "Sent 1 rows" in sent.stderr
        finally:
            assert kafka.stop(signal.SIGINT) == 0
    assert "shut down completed" in Path(tmp_path, "kafka.log").read_text()
    assert socket.socket().connect_ex(("127.0.0.1", port)) != 0


def test_a_record_with_an_impossible_timestamp_does_not_stop_the_worker(scenario):
    scenario.create_topic(1, **{"message.timestamp.after.max.ms": str(2**63 - 1)})
    scenario.estimators["region"]["half_life"] = "1h"
    event = b'{"user": "u", "region": "r", "won": 1, "played": 2}'
    scenario.producer().produce(scenario.topic, event, timestamp=1_800_000_000 * 10**9)
    scenario.producer().flush()
    scenario.worker()
    snapshot = wait_until(scenario.snapshots)["user", "u"]
    assert (snapshot["events"], snapshot["time"]) == (1, None)
    (rejected,) = wait_until(lambda: scenario.read("rejected"))
    assert dict(rejected.headers())["estimator"] == b"region"
