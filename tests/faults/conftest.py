import pytest

from tests.faults.proxy import Proxy
from tests.kafka.scenario import Scenario
from tests.support import require


@pytest.fixture(scope="module")
def proxied_broker(tmp_path_factory):
    require("java", "mvn")
    with Proxy() as proxy, proxy.broker(tmp_path_factory.mktemp("proxied")) as broker:
        yield proxy, broker


@pytest.fixture
def proxied(proxied_broker, tmp_path):
    """A scenario whose workers go through the proxy, on a broker that may be restarted."""
    proxy, broker = proxied_broker
    with Scenario(broker.address, tmp_path) as scenario:
        scenario.kafka["brokers"] = proxy.address
        yield scenario, proxy, broker
