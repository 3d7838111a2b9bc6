import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from pipeline.events import columns
from pipeline.events.times import as_time
from pipeline.events.values import Unreadable, as_flag, as_key, as_number, choice_of
from tests.events.support import NOW, events, read, reasons


@pytest.mark.parametrize(
    ("spellings", "flag"),
    [
        ([True, "true", "TRUE", " Yes ", "y", "T", 1, "1", 1.0, "1.0"], 1),
        ([False, "false", "False", "NO", "n", "f", 0, "0", 0.0], 0),
    ],
)
def test_spellings_of_a_flag(spellings, flag):
    assert events(read([{"ok": s} for s in spellings], ok="ok")) == [("", flag)] * len(spellings)


@pytest.mark.parametrize("value", [2, -1, 0.5, 256, "", "maybe", [True], {"a": 1}, 10**400])
def test_anything_else_is_no_flag(value):
    reading = read([{"ok": True}, {"ok": value}], ok="ok")
    assert (events(reading), reasons(reading)) == ([("", 1)], {1: "invalid"})


def test_numbers_as_text():
    spellings = [2, 2.0, "2", " 2.0 ", "+2", "2e0", ".2E1", "2."]
    assert events(read([{"x": s} for s in spellings], x="x")) == [("", 2)] * len(spellings)


@pytest.mark.parametrize(
    "value", [True, "NaN", "inf", "1e999", "1_000", "1,5", "0x10", "12%", "", [1], 10**400]
)
def test_anything_else_is_no_number(value):
    reading = read([{"x": 1}, {"x": value}], x="x")
    assert (events(reading), reasons(reading)) == ([("", 1)], {1: "invalid"})


def test_a_rejection_names_the_role_the_field_and_the_value():
    [rejection] = read([{"a": {"b": "many"}}], count="a.b").rejections
    assert rejection.detail == 'count (field a.b): expected a number, found "many"'


def test_a_rejection_is_short_and_holds_no_control_character():
    [rejection] = read([{"x": "\x1b[2J\x9b\n" + "a" * 10_000}], x="x").rejections
    assert len(rejection.detail) < 150
    assert rejection.detail.isprintable()


def test_a_key_is_the_same_as_a_number_and_as_text():
    ids = [7, "7", 7.0, "007", "NA", True, 1, 1.5, 2**64 + 1, "", "Zu\u0308rich", "Z\u00fcrich"]
    keys = [key for key, _ in events(read([{"k": k, "x": 0} for k in ids], key="k", x="x"))]
    assert keys == sorted(
        ["7"] * 3 + ["007", "NA", "true", "1", "1.5", "18446744073709551617", ""] + ["Zürich"] * 2
    )


@pytest.mark.parametrize("neighbours", [0, 20])
@pytest.mark.parametrize("key", ["a\0b", "k" * 1025, 1e22, [1], {"a": 1}])
def test_what_cannot_be_a_key(key, neighbours):
    reading = read([{"k": key, "x": 0}] + [{"k": "k" * 1024, "x": 0}] * neighbours, key="k", x="x")
    assert (len(reading.events), reasons(reading)) == (neighbours, {0: "invalid"})


def test_the_parts_of_a_key_stay_apart():
    rows = [{"a": "a|b", "b": "c", "x": 1}, {"a": "a", "b": "b|c", "x": 2}]
    assert events(read(rows, key=["a", "b"], x="x")) == [("a\0b|c", 2), ("a|b\0c", 1)]


def test_letter_case_counts_only_where_it_tells_choices_apart():
    assert [choice_of(["yes", "7"])(value) for value in ("YES", 7)] == [0, 1]
    assert choice_of(["a", "A"])("A") == 1
    with pytest.raises(Unreadable, match="one of ab, AB"):
        choice_of(["ab", "AB"])("Ab")


@pytest.mark.parametrize(
    "value",
    [
        *("2026-03-01T12:00:00Z", "2026-03-01T13:00:00+01:00", "2026-03-01T17:30:00+0530"),
        *("2026-03-01 12:00:00", "2026-03-01T12:00", "20260301T120000Z", "2026-03-01t12:00:00z"),
        *("2026-03-01T12:00:00.000000000Z", "2026-03-01 12:00:00 UTC", "2026/03/01 12:00"),
        *("01.03.2026 12:00", "1 Mar 2026 12:00", "March 1, 2026 12:00 PM"),
        *("01/Mar/2026:05:00:00 -0700", "Sun, 01 Mar 2026 13:00:00 GMT+0100"),
        *(1772366400, 1772366400.0, "1772366400", 1772366400_000),
        *(1772366400_000_000, 1772366400_000_000_000),
    ],
)
def test_spellings_of_a_time(value):
    assert read([{"t": value, "x": 0}], time="t", x="x").events.times.tolist() == [NOW]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("03/01/2026", "day and month are ambiguous"),
        ("03 01 2026", "day and month are ambiguous"),
        ("14/03/26 12:00 -0500", "ISO 8601"),
        ("2026-03-01 12:00 CST", "time zone is ambiguous"),
        *((value, "ISO 8601") for value in ("12:00", "March 2026", "yesterday", "2026-02-30")),
        *((value, "ISO 8601") for value in ("1/3/26", True, -5, 20260301, 20260301120000, 1e30)),
    ],
)
def test_what_is_no_single_time(value, cause):
    [rejection] = read([{"t": value, "x": 0}], time="t", x="x").rejections
    assert cause in rejection.detail


def _mixed_values(rng):
    moment = datetime.fromtimestamp(rng.uniform(0, 4e9), UTC)
    local = moment.astimezone(timezone(timedelta(minutes=30 * rng.randint(-20, 20))))
    junk = "".join(rng.choices("0123456789+-.eE_ :TZ/naif", k=rng.randint(0, 8)))
    damaged = list(local.isoformat(timespec="seconds"))
    damaged[rng.randrange(len(damaged))] = rng.choice("0369 ")
    return [
        *(local.isoformat(), moment.isoformat(" ")[:19], f"{moment.isoformat()[:23]}Z"),
        *("".join(damaged), junk, rng.randint(-2, 300), rng.random(), moment.timestamp() * 1000),
        *(True, False, 1, 1.0, 0, None, "yes", "nan", [], {}),
    ]


@pytest.mark.parametrize(
    ("bulk", "rule"),
    [(columns.numbers, as_number), (columns.flags, as_flag), (columns.times, as_time)],
)
@pytest.mark.parametrize("seed", range(3))
def test_shortcuts_agree_with_the_rules(bulk, rule, seed):
    rng = random.Random(seed)
    values = [value for _ in range(150) for value in _mixed_values(rng)]
    texts = [value if isinstance(value, str | None) else str(value) for value in values]
    of_one_type = [[v for v in values if type(v) is kind] for kind in (int, float, bool, str)]
    for column in (values, pl.Series(texts), *of_one_type):
        expected = columns.each(rule, list(column), np.nan)
        np.testing.assert_allclose(bulk(column), expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize("seed", range(20))
def test_keys_agree_with_the_rule_in_any_mixture(seed):
    rng = random.Random(seed)
    pools = [["a", "b", ""], range(200), ["a"] * 30 + [None, 7, True, ""], [1, 1.0, True, None]]
    fields = {name: rng.choice(pools) for name in "abc"[: rng.randint(1, 3)]}
    rows = [{name: rng.choice(pool) for name, pool in fields.items()} for _ in range(100)]
    expected = [
        ("\0".join(map(as_key, row.values())), index)
        for index, row in enumerate(rows)
        if None not in row.values()
    ]
    numbered = [row | {"x": index} for index, row in enumerate(rows)]
    assert events(read(numbered, key=list(fields), x="x")) == sorted(expected)


@pytest.mark.parametrize("choices", [("3.5", "4.0"), ("3.5", "4")])
def test_a_category_that_is_a_whole_number(choices):
    rule = choice_of(choices)
    assert [rule(value) for value in (4, 4.0, "4", "4.0", 3.5)] == [1, 1, 1, 1, 0]
    with pytest.raises(Unreadable):
        rule("3.50")
