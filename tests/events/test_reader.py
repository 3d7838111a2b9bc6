import json
import random
from dataclasses import replace

import numpy as np
import pytest

from pipeline.arrays import Fault
from pipeline.events.limits import MAX_NESTING, MAX_RECORD_BYTES
from pipeline.events.reader import Reader
from pipeline.events.records import Records
from tests.events.support import NOW, events, read, reasons, records, selection


def test_estimators_of_one_topic_read_independently():
    by_id = selection(key="id", x="a")
    overall = replace(selection(x="b"), name="overall")
    batch = records([{"id": "p", "a": 1}, {"id": "q", "a": 2, "b": 3}])
    readings = Reader([by_id, overall]).read(batch, NOW)
    assert events(readings["test"]) == [("p", 1), ("q", 2)]
    assert (events(readings["overall"]), reasons(readings["overall"])) == (
        [("", 3)],
        {0: "missing"},
    )


def test_a_dotted_path_finds_nested_and_dotted_names():
    rows = [{"a": {"b": {"c": 1}}}, {"a": {"b.c": 2}}, {"a.b.c": 3}, {"a": 5}, {"a": {"b": [1]}}]
    reading = read(rows, x="a.b.c")
    assert events(reading) == [("", 1), ("", 2), ("", 3)]
    assert reasons(reading) == {3: "missing", 4: "missing"}


def test_values_from_the_key_and_headers():
    envelopes = [
        (b'{"id": 7}', [("n", b"1"), ("n", b"2")]),
        (b"plain", [("n", b"3")]),
        (b"\xff", [("n", None)]),
    ]
    by_field = read([{}] * 3, envelopes, key="$key.id", x="$headers.n")
    assert (events(by_field), reasons(by_field)) == ([("7", 2)], {1: "missing", 2: "missing"})
    whole = read([{}] * 3, envelopes, key="$key", x="$headers.n")
    assert (events(whole), reasons(whole)) == ([("plain", 3), ('{"id": 7}', 2)], {2: "invalid"})


def test_an_array_is_counted_or_rejected_as_a_whole():
    rows = [[{"x": 1}, {"x": 2, "skip": 1}, {"x": 3}], [{"x": 4}, {"x": "bad"}], [], [{"skip": 1}]]
    reading = read(rows, x="x", where={"skip": None})
    assert (events(reading), reasons(reading)) == ([("", 1), ("", 3)], {1: "invalid"})
    assert reading.passed_over == 2


def test_tombstones_and_blanks_are_passed_over():
    reading = read([b"", b" \r", b"null", b'\xef\xbb\xbf{"x": 1}\r\n'], x="x")
    assert (events(reading), reading.rejections, reading.passed_over) == ([("", 1)], [], 3)


def test_an_empty_batch():
    reading = read([], key="k", x="x", time="t")
    assert (events(reading), reading.rejections, reading.passed_over) == ([], [], 0)


def test_an_impossible_value_is_quoted_as_written():
    def faults(values):
        yield Fault(values["count"] < 0, "count", "a number >= 0")

    [rejection] = read([{"n": 1}, {"n": "-1.50"}], count="n", faults=faults).rejections
    assert rejection == (1, "impossible", 'count (field n): expected a number >= 0, found "-1.50"')


@pytest.mark.parametrize("time", ["t", None])
def test_a_time_far_ahead_is_rejected_only_if_asked(time):
    times = np.array([NOW + 3599, NOW + 3601])
    batch = replace(records([{"x": 1, "t": t} for t in times]), times=times)
    for lead, rejected in ((None, {}), (3600, {1: "future"})):
        reader = Reader([selection(x="x", time=time, max_lead=lead)])
        assert reasons(reader.read(batch, NOW)["test"]) == rejected


@pytest.mark.parametrize(
    "bad",
    [
        [b'{"x":1}{"x":2}', b'{"x":3,"y":{}', b'{"z":1}}'],
        [b'{"x":1}{"x":2}', b'{"x":3,"y":"}', b'{"}'],
        [b'{"x":1}\n{"x":2}', b'{"x":', b"3}"],
        [b'{"x":1} {"x":2}', b'{"x":3,"y":[{}', b"{}]}"],
    ],
)
def test_bad_records_cannot_combine_into_good_ones(bad):
    reading = read([{"x": 9}, *bad, {"x": 9}], x="x")
    assert events(reading) == [("", 9), ("", 9)]
    assert reasons(reading) == dict.fromkeys((1, 2, 3), "malformed")


@pytest.mark.parametrize("field", [b"x", b"unread"])
def test_nesting_past_the_limit_is_rejected_without_a_crash(field):
    def nested(depth):
        return b'{"y":1,"%s":%s%s}' % (field, b"[" * depth, b"]" * depth)

    reading = read([nested(MAX_NESTING), nested(500_000)], y="y", where={"x": {"not": 0}})
    assert (events(reading), reasons(reading)) == ([("", 1)], {1: "too_large"})


def test_broken_json_is_quoted_where_it_breaks():
    [rejection] = read([b'{"note": "%s", "x": NaN}' % (b"a" * 500)], x="x").rejections
    assert rejection.detail.endswith("""aaa", "x": NaN}': invalid character""")


def test_a_record_past_the_size_limit_is_rejected():
    padded = [b'{"x":1%s}' % (b" " * (MAX_RECORD_BYTES - 7 + extra)) for extra in (0, 1)]
    reading = read(padded, x="x")
    assert (events(reading), reasons(reading)) == ([("", 1)], {1: "too_large"})


def test_part_of_a_buffer_is_read_without_its_neighbours():
    batch = Records.from_lines(b'{"x":1}\n{"x":2}\nbad\n{"x":4}').part(1, 3)
    reading = Reader([selection(x="x")]).read(replace(batch, data=memoryview(batch.data)), NOW)
    assert (events(reading["test"]), reasons(reading["test"])) == ([("", 2)], {1: "malformed"})


def _damaged(rng, value):
    cut = rng.randrange(len(value))
    return rng.choice(
        [
            value[:cut],
            value[cut:],
            value + value,
            value[:cut] + b"}",
            b"{" + value[cut:],
            value[:cut] + rng.choice([b'"', b"\n", b"}\n{", b"[", b"\\", b"\0"]) + value[cut:],
            b"[%s,%s]" % (value, value),
            rng.randbytes(rng.randrange(6)),
        ]
    )


def _oracle(value):
    """A record's events by the standard library's reading, or None if it must be rejected."""
    try:
        document = json.loads(value.decode()) if value.strip() else None
    except ValueError:
        return None
    found = [] if document is None else document if isinstance(document, list) else [document]
    if not all(isinstance(event, dict) for event in found):
        return None
    wanted = [event for event in found if event.get("kind") == "a"]
    if all(isinstance(e.get("k"), str) and type(e.get("x")) is int for e in wanted):
        return [(event["k"], event["x"]) for event in wanted]
    return None


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_bytes_each_record_has_one_fate_of_its_own(seed):
    rng = random.Random(seed)
    share = rng.choice([0.01, 0.1, 0.9])
    values = []
    for index in range(rng.choice([1, 30, 400])):
        event = {"k": rng.choice("pqr"), "kind": rng.choice("aab"), "o": {"s": "}{"}, "x": index}
        value = json.dumps(event).encode()
        values.append(_damaged(rng, value) if rng.random() < share else value)
    fates = list(map(_oracle, values))
    reading = read(values, key="k", x="x", where={"kind": "a"})
    assert events(reading) == sorted(event for fate in fates for event in fate or ())
    assert [r.row for r in reading.rejections] == [i for i, f in enumerate(fates) if f is None]
    assert reading.passed_over == fates.count([])
