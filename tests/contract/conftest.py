import uuid
from contextlib import ExitStack

import pytest
import requests
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support import Process, run_cli, wait_until
from tests.web.support import write_config


class Deployment:
    """One configuration on one runtime, used only as its users would."""

    def __init__(self, folder, brokers, stack):
        self.topic = f"contract-{uuid.uuid4().hex[:8]}"
        self._folder, self._brokers, self._stack = folder, brokers, stack
        self.service = None
        if brokers:
            admin = AdminClient({"bootstrap.servers": brokers})
            admin.create_topics([NewTopic(self.topic, 3)])[self.topic].result()

    def launch(self, estimators, **sections):
        on_topic = {name: options | {"topic": self.topic} for name, options in estimators.items()}
        kafka = {"brokers": self._brokers, "shards": 4}
        self._config = write_config(self._folder, on_topic, app=self.topic, kafka=kafka, **sections)
        arguments = ("run", "-c", self._config, "--port", 0, "--data-dir", self._folder)
        self.service = self._stack.enter_context(Process(*arguments))
        return self.service

    def start(self, estimators, **sections):
        url = self.launch(estimators, **sections).url
        wait_until(lambda: requests.get(f"{url}/readyz").ok, explain=lambda: self.service.log)
        return self.service

    def command(self, *arguments, **options):
        if arguments[0] == "reset":
            place = ("--data-dir", self._folder)
        else:
            place = () if self._brokers else ("--url", self.service.url)
        return run_cli(*arguments, "-c", self._config, *place, **options)

    def send(self, body):
        path = self._folder / "events.jsonl"
        path.write_bytes(body)
        return self.command("send", path, "--topic", self.topic)


@pytest.fixture(params=["embedded", "kafka"])
def deployment(request, tmp_path):
    brokers = request.getfixturevalue("broker").address if request.param == "kafka" else None
    with ExitStack() as stack:
        yield Deployment(tmp_path, brokers, stack)
