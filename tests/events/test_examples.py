"""Each example configuration reads the events that its comments describe."""

from pathlib import Path

import pytest

from pipeline.config import load_config
from pipeline.engine.estimator import build_estimators
from pipeline.events.reader import Reader
from pipeline.events.registry import Registry
from tests.events.support import NOW, events, records

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"
NOON = "2026-03-01T12:00:00Z"


def counted(example, name, values, envelopes=None):
    selection = build_estimators(load_config(EXAMPLES / f"{example}.yaml"))[name].selection
    reading = Reader([selection]).read(records(values, envelopes), NOW)[name]
    assert reading.rejections == []
    assert selection.time is None or set(reading.events.times) == {NOW}
    return events(reading)


def test_checkout():
    visit = {"kind": "visit", "country": "NO", "variant": "a", "paid": True, "ts": NOON}
    assert counted("checkout", "conversion", [visit, {"kind": "ping"}]) == [("NO\0a", 1)]
    assert counted("checkout", "overall", [visit, {"kind": "ping"}]) == [("", 1)]


def test_access_log():
    lines = [
        {
            "time": "01/Mar/2026:13:00:00 +0100",
            "request": {"method": "GET", "path": path},
            "status": status,
            "request_time": "0.042",
        }
        for path, status in [("/api/a", "200"), ("/api/a", "503"), ("/health", "200")]
    ]
    assert counted("access-log", "availability", lines) == [("GET\0/api/a", 0), ("GET\0/api/a", 1)]
    assert counted("access-log", "fast", lines) == [("/api/a", 1)]


def test_cloudevents_in_both_modes():
    payment = {"type": "com.example.payment", "source": "/eu", "time": NOON}
    attributes = [payment, payment, payment | {"type": "com.example.login"}]
    data = [{"state": "settled"}, {"state": "declined"}, {}]
    structured = [own | {"data": body} for own, body in zip(attributes, data, strict=True)]
    headers = [(None, [(f"ce_{k}", v.encode()) for k, v in own.items()]) for own in attributes]
    expected = [("/eu", 0), ("/eu", 1)]
    assert counted("cloudevents", "structured", structured) == expected
    assert counted("cloudevents", "structured", [structured]) == expected
    assert counted("cloudevents", "binary", data, headers) == expected


@pytest.mark.parametrize("name", ["with-payload", "without-payload"])
def test_debezium_counts_each_row_once(name):
    rows = [("r", {"shop": 7, "paid": 1}), ("c", {"shop": 7, "paid": 0})]
    rows += [("u", {"shop": 7, "paid": 1}), ("d", None)]
    changes = [{"op": op, "after": after, "ts_ms": int(NOW * 1000)} for op, after in rows]
    if name == "with-payload":
        changes = [{"schema": {"type": "struct"}, "payload": change} for change in changes]
    assert counted("debezium", name, [*changes, b""]) == [("7", 0), ("7", 1)]


def test_schema_registry():
    assert Registry(load_config(EXAMPLES / "schema-registry.yaml").registry).cached(1) is None
    report = {"faults": 2, "hours": 8}
    assert counted("schema-registry", "faults", [report], [(b"m1", [])]) == [("m1", 2, 8)]
