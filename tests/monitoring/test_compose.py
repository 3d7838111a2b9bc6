import json
import subprocess
from pathlib import Path

import pytest

from pipeline.cli.commands import demo, run
from tests.support import require

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    require("docker-compose")
    command = ["docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_ports_are_on_loopback_and_mounted_files_exist(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    volumes = [volume for service in services.values() for volume in service.get("volumes", ())]
    sources = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    assert sources
    assert all(source.exists() for source in sources)


def test_the_commands_parse_and_name_the_broker(services):
    mounted = {volume["target"]: volume["source"] for volume in services["worker"]["volumes"]}
    for name, command, option in (("worker", run, "brokers"), ("traffic", demo, "send_to")):
        verb, *arguments = (mounted.get(word, word) for word in services[name]["command"])
        assert verb == command.command.name
        brokers = command.command.make_context(verb, arguments).params[option]
        assert f"://{brokers}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
