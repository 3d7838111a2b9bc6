import pytest

from pipeline.cli.commands.check import command
from pipeline.kafka import reading
from tests.events.support import invoke, records

CONFIG = """
estimators:
  up:
    topic: log
    model: bernoulli
    key: route
    fields: {success: {field: status, below: 500}}
    where: {route: {not: /health}}
    time: ts
"""
SAMPLE = "route,status,ts\n/a,503,1772366400\n/health,200,1772366400\n/a,-,1772366400\n"


@pytest.fixture
def check(tmp_path):
    def run(*arguments, config=CONFIG, stdin=None):
        (path := tmp_path / "c.yaml").write_text(config)
        return invoke(command, "--config", path, *arguments, stdin=stdin)

    return run


def test_a_valid_configuration_is_described(check):
    result = check()
    assert result.exit_code == 0
    assert result.stdout.startswith("up: bernoulli on the topic log\n  key: route\n")
    assert result.stdout.endswith("c.yaml is valid.\n")


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("below", "belw", "up.fields.success.belw"),
        ("bernoulli", "bernouli", "up.model"),
        ("time:", "tim:", "up.tim"),
    ],
)
def test_each_layer_checks_its_options(check, right, wrong, words):
    assert check(config=CONFIG.replace(right, wrong)).error.startswith(words)


def test_a_sample_shows_what_would_be_counted_and_rejected(check):
    result = check("--sample", "-", stdin=SAMPLE)
    assert result.exit_code == 0
    assert "1 of 3 records counted, 1 passed over" in result.stdout
    assert 'line 4: success (field status): expected a number, found "-"' in result.stdout
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["/a", "no", "2026-03-01T12:00:00+00:00"] in rows


def test_a_sample_that_is_all_rejected_fails_the_check(check):
    result = check("--sample", "-", stdin='{"route": "/a", "Status": 200}')
    assert "1 missing" in result.stdout
    assert result.error == "no record of the sample would be counted by up"


def test_a_topics_latest_records_are_named_by_offset(check, monkeypatch):
    async def latest_records(kafka, topic, count):
        assert (kafka.brokers, topic, count) == ("127.0.0.1:1", "log", 2)
        return [records([{"route": "/a", "status": 200, "ts": 1772366400}, b"oops"])]

    monkeypatch.setattr(reading, "latest_records", latest_records)
    result = check("--sample-topic", "--brokers", "127.0.0.1:1", "--count", "2")
    assert "1 of 2 records counted" in result.stdout
    assert "offset 1: expected a JSON object, found 'oops'" in result.stdout


def test_a_topic_needs_brokers(check, monkeypatch):
    monkeypatch.delenv("BAYESTREAM_BROKERS", raising=False)
    assert "--brokers" in check("--sample-topic").error
