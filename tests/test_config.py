import json

import pytest

from pipeline.config import load_config
from pipeline.errors import ConfigError


@pytest.fixture
def load(tmp_path):
    def estimator(text, encoding="utf-8"):
        (path := tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return load_config(path).estimator_configs()["a"]

    return estimator


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((text, text) for text in ("NO", "on", "y", "007", "0x1F", "12:30", "2026-03-01", "=")),
        *(("1e-3", 0.001), ("1.5E3", 1500.0), ("0", 0), ("-7", -7), ("1_000", 1000)),
        *(("true", True), ("null", None), ("'7'", "7"), ("'1.10'", "1.10"), ("2.0", 2.0)),
        ("{below: 0.10}", {"below": 0.1}),
    ],
)
def test_a_value_means_what_it_looks_like(load, written, value):
    found = load(f"estimators:\n  a:\n    model: m\n    where:\n      x: {written}\n").where["x"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_windows_saves_it(load, encoding):
    assert load("estimators:\r\n  a: {model: m, key: größe}\r\n", encoding).key == "größe"


def test_json_is_yaml(load):
    assert load(json.dumps({"estimators": {"a": {"model": "m", "key": "🙂"}}})).key == "🙂"


def test_estimators_can_share_options(load):
    text = "estimators:\n  b: &b {model: m, level: 0.9}\n  a: {<<: *b, level: 0.5}\n"
    assert (load(text).model, load(text).level) == ("m", 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("estimators:\n  a:\n    model: m\n    model: n\n", 'line 4: "model" is given twice'),
        ("estimators:\n  a: {model: m}\n  a: {model: m}\n", 'line 3: "a" is given twice'),
        ("estimators:\n\ta: {model: m}\n", "line 2: indent with spaces"),
        ("estimators:\n  a: {model: m\n", r"c\.yaml, line 3: .* on line 2"),
        ("estimators: !!python/name:print\n", r"c\.yaml, line 1"),
        ("estimators:\n  a: {model: m, levle: 0.9}\n", "a.levle: .* did you mean 'level'"),
        ("estimators:\n  a: {model: m, level: 95}\n", "a.level: expected a number < 1, found 95"),
        ("estimators:\n  a: {key: k}\n", "a.model: this option is required"),
        ("estimators:\n  a:\n    model:\u00a0m\n", "line 3: a no-break space"),
        (
            "estimators:\n  a: {where: {v: [1.9, 1.10]}}\n",
            'line 2: 1.10 is ambiguous; write "1',
        ),
        ("estimators:\n  a: {compare: {control: 2.50}}\n", "or 2.5 for the number"),
        ("estimators: {}\n", "at least one estimator"),
        ("", "expected a mapping, found nothing"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_another_encoding_is_named_as_the_cause(load):
    with pytest.raises(ConfigError, match="UTF-8"):
        load("estimators:\n  a: {model: m, key: größe}\n", "cp1252")
