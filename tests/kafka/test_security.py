import base64
import json
import re
import time
from pathlib import Path

import pytest
from confluent_kafka.admin import AclBinding

from pipeline.kafka.dev_broker import DevBroker, free_port
from tests.kafka.scenario import QUICK_BROKER, Scenario
from tests.support import certificate, require

DOCS = Path(__file__).parents[2] / "docs" / "operations.md"
PASSWORD = "correct-horse-battery"
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker with a SASL over TLS listener and a mutual TLS one, beside its plain one."""
    require("java", "mvn")
    folder = tmp_path_factory.mktemp("guarded")
    cert, key = certificate(folder)
    both = folder / "both.pem"
    both.write_text(key.read_text() + cert.read_text())
    sasl, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    logins = {
        "plain": f'plain.PlainLoginModule required user_alice="{PASSWORD}"',
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    settings = QUICK_BROKER | {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=test",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": cert,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(logins).upper(),
        **{f"listener.name.login.{m}.sasl.jaas.config": f"{MODULES}.{logins[m]};" for m in logins},
    }
    user = f"--add-scram=SCRAM-SHA-512=[name=alice,password={PASSWORD}]"
    broker = DevBroker(folder / "kafka", settings=settings, format_args=[user])
    broker.settings["listeners"] += f",LOGIN://{sasl},MUTUAL://{mutual}"
    broker.settings["listener.security.protocol.map"] += ",LOGIN:SASL_SSL,MUTUAL:SSL"
    with broker:
        yield {"plain": broker.address, "sasl": sasl, "mutual": mutual, "key": key, "cert": cert}


@pytest.fixture
def scenario(guarded, tmp_path):
    with Scenario(guarded["plain"], tmp_path) as running:
        running.kafka |= {"brokers": guarded["sasl"], "tls": {"ca_file": str(guarded["cert"])}}
        running.create_topic()
        grant_what_the_docs_list(running)
        yield running


def login(mechanism):
    return {"mechanism": mechanism, "username": "alice", "password": {"env": "KAFKA_PASSWORD"}}


def grant_what_the_docs_list(scenario):
    rows = re.findall(r"^\| .* \| ((?:Create|Read|Write), [\w, ]+)", DOCS.read_text(), re.MULTILINE)
    resources = [
        ("TOPIC", scenario.topic, "LITERAL"),
        ("TOPIC", f"{scenario.app}.", "PREFIXED"),
        ("GROUP", scenario.app, "LITERAL"),
        ("TRANSACTIONAL_ID", f"{scenario.app}.", "PREFIXED"),
    ]
    bindings = [
        AclBinding(*resource, "User:alice", "*", name.replace("Configs", "_Configs"), "ALLOW")
        for resource, row in zip(resources, rows, strict=True)
        for name in row.strip().split(", ")
    ]
    for granted in scenario.admin.create_acls(bindings).values():
        granted.result()


def says_the_login_works(done):
    return "there is no topic" in done.stderr


def test_scram_over_tls_and_no_secret_in_the_debug_log(scenario):
    scenario.kafka["sasl"] = login("SCRAM-SHA-512")
    scenario.produce(1_000)
    worker = scenario.worker("--log-level", "debug", "--log-json", KAFKA_PASSWORD=PASSWORD)
    scenario.assert_exact()
    assert worker.stop() == 0
    assert PASSWORD not in worker.log
    entries = [json.loads(line) for line in worker.log.splitlines() if "Serving on" not in line]
    assert any(entry["message"].startswith("Ready in") for entry in entries)


def test_a_wrong_password_is_named_as_the_cause(scenario):
    scenario.kafka["sasl"] = login("SCRAM-SHA-512")
    said = scenario.refusal(KAFKA_PASSWORD="wrong-guess")
    assert "Authentication failed" in said
    assert "wrong-guess" not in said


def test_a_topic_that_may_not_be_read_stops_the_worker(scenario):
    scenario.kafka["sasl"] = login("SCRAM-SHA-512")
    scenario.estimators["user"]["topic"] = "private"
    said = scenario.refusal(KAFKA_PASSWORD=PASSWORD)
    assert "private" in said
    assert "See the ACLs" in said


def test_plain(scenario, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    scenario.kafka["sasl"] = login("PLAIN")
    assert says_the_login_works(scenario.cli("show"))


def test_a_bearer_token_from_a_file(scenario, tmp_path):
    parts = {"alg": "none"}, {"sub": "alice", "iat": time.time() - 5, "exp": time.time() + 600}
    token = b"".join(
        base64.urlsafe_b64encode(json.dumps(p).encode()).strip(b"=") + b"." for p in parts
    )
    (tmp_path / "token").write_bytes(token + b"\n")
    scenario.kafka["sasl"] = {
        "mechanism": "OAUTHBEARER",
        "token": {"file": str(tmp_path / "token")},
    }
    assert says_the_login_works(scenario.cli("show"))


def test_mutual_tls_needs_the_certificate(scenario, guarded):
    scenario.kafka["brokers"] = guarded["mutual"]
    assert "cannot connect to Kafka" in scenario.cli("show").stderr
    scenario.kafka["tls"] |= {"cert_file": str(guarded["cert"]), "key_file": str(guarded["key"])}
    assert says_the_login_works(scenario.cli("show"))


def test_credentials_go_only_to_a_trusted_broker_by_default(scenario, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    scenario.kafka["sasl"] = login("PLAIN")
    del scenario.kafka["tls"]
    assert "certificate verify failed" in scenario.cli("show").stderr


def test_a_password_written_in_the_configuration_is_refused_and_not_echoed(scenario):
    scenario.kafka["sasl"] = login("PLAIN") | {"password": PASSWORD}
    said = scenario.cli("show").stderr
    assert "kafka.sasl.password: expected {env: VARIABLE} or {file: PATH}" in said
    assert PASSWORD not in said
