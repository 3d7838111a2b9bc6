import pytest

from pipeline.kafka.dev_broker import DevBroker
from tests.kafka.scenario import QUICK_BROKER, Scenario
from tests.support import require


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require("java", "mvn")
    with DevBroker(tmp_path_factory.mktemp("kafka"), settings=QUICK_BROKER) as running:
        yield running


@pytest.fixture
def scenario(broker, tmp_path):
    with Scenario(broker.address, tmp_path) as running:
        yield running
