import pytest

from pipeline.errors import ConfigError
from tests.events.support import events, read, reasons


@pytest.mark.parametrize(
    ("test", "holds", "fails"),
    [
        ({"below": 500}, [499, "200", 499.9], [500, "503"]),
        ({"above": 1}, [1.1], [1]),
        ({"at_least": 200, "at_most": 299}, [200, 299], [199, 300]),
        ({"in": ["paid", "shipped"]}, ["paid", "shipped"], ["Paid", "open", 3]),
        ({"not_in": ["a", 1]}, ["b", 2], ["a", "1"]),
        ({"equals": 7}, [7, "7", 7.0, "7.0"], ["007", 8, "seven"]),
        ({"equals": "007"}, ["007"], [7, "7"]),
        ({"equals": "7"}, [7, "7"], ["007"]),
        ({"equals": 2**63 + 1}, [2**63 + 1, str(2**63 + 1)], [2**63, str(2**63)]),
        ({"equals": 0.1}, [0.1, "0.10"], [0.11]),
        ({"equals": True}, [True, "TRUE", "yes", 1], [False, "no", 2]),
        ({"equals": 0}, [False, "0"], [True]),
        ({"not": "a"}, ["b"], ["a"]),
        ({"starts_with": ["/api", 5]}, ["/api/x", 503], ["/ap", 405]),
        ({"exists": True}, [0, "", False, [], {}], [None]),
        ({"exists": False}, [None], [0]),
    ],
)
def test_outcomes_and_filters_agree_on_each_test(test, holds, fails):
    rows = [{"v": value, "i": index} for index, value in enumerate(holds + fails)]
    outcomes = events(read(rows, i="i", ok={"field": "v", **test}))
    assert [ok for *_, ok in outcomes] == [1] * len(holds) + [0] * len(fails)
    for where in ({"v": test}, {"field": "v", **test}, [{"field": "v", **test}]):
        reading = read(rows, i="i", where=where)
        assert [index for _, index in events(reading)] == list(range(len(holds)))
        assert reading.passed_over == len(fails)


@pytest.mark.parametrize("test", [{"below": 500}, {"in": ["paid"]}, {"not": "paid"}])
def test_an_event_without_a_value_has_no_outcome(test):
    reading = read([{}, {"v": [1]}], ok={"field": "v", **test})
    assert reasons(reading) == {0: "missing", 1: "invalid"}


def test_a_filter_passes_over_an_absent_field_and_rejects_an_unreadable_one():
    rows = [{"kind": "a"}, {"kind": "a", "v": "high"}, {"kind": "b", "v": "high"}]
    reading = read(rows, x="v", where={"kind": "a", "v": {"below": 5}})
    assert (reasons(reading), reading.passed_over) == ({1: "invalid"}, 2)
    assert reading.rejections[0].detail == 'where (field v): expected a number, found "high"'


def test_an_event_that_is_passed_over_needs_no_other_field():
    reading = read([{"op": "d", "after": None}], key="after.id", x="after.x", where={"op": ["c"]})
    assert (reading.rejections, reading.passed_over) == ([], 1)


def test_a_field_may_be_called_field():
    reading = read([{"field": "a", "x": 1}, {"field": "b", "x": 2}], x="x", where={"field": "a"})
    assert events(reading) == [("", 1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ok": {"field": "v", "bellow": 1}}, "test.fields.ok.bellow: .*did you mean 'below'"),
        ({"ok": {"below": 1}}, "test.fields.ok.field: expected a field's name"),
        ({"ok": {"field": "v"}}, "test.fields.ok: expected a test"),
        ({"x": {"field": "v", "below": 1}}, "test.fields.x: expected a field's name"),
        ({"x": 'a"b'}, "test.fields.x: expected a name without a double quote"),
        ({"x": "x", "where": {"v": {"below": "low"}}}, "test.where.v: expected a number"),
        ({"x": "x", "where": {"v": []}}, "test.where.v: expected at least one value"),
        ({"x": "x", "where": {"a": {"b": 1}}}, "test.where.a.b: unknown test"),
        ({"x": "x", "where": ["v"]}, "test.where.0: expected a mapping"),
        ({"x": "x", "key": ""}, "test.key: expected a field's name"),
        ({"x": "x", "time": "$headers"}, "test.time: expected a header's name"),
    ],
)
def test_a_mistake_is_named_by_its_option(options, message):
    with pytest.raises(ConfigError, match=message):
        read([], **options)
