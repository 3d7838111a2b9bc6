import csv
import io
import json
import re

import pytest
from rich.cells import cell_len

from pipeline.cli.output import print_snapshots

COIN = {
    "schema": 1,
    "estimator": "coin",
    "key": {"id": "a"},
    "model": "bernoulli",
    "events": 10,
    "time": None,
    "evidence": {"successes": 7, "trials": 10},
    "posterior": {"family": "beta", "alpha": 10, "beta": 6},
    "map": 9 / 14,
    "mle": 0.7,
    "mean": 0.625,
    "sd": 0.117417,
    "interval": {"level": 0.95, "lower": 0.383804, "upper": 0.836636},
}


@pytest.fixture
def printed(capsys):
    def show(output, *changes):
        print_snapshots((json.dumps(COIN | change) for change in changes), output)
        return capsys.readouterr().out

    return show


def table_rows(text):
    _title, heading, _rule, *rows = (re.split(r"  +", line.strip()) for line in text.splitlines())
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_a_table(printed):
    assert printed("table", {}) == (
        "coin (bernoulli)\n"
        "id  events  successes  trials     map    mean      sd      95% interval\n"
        "--  ------  ---------  ------  ------  ------  ------  ----------------\n"
        "a       10          7      10  0.6429  0.6250  0.1174  0.3838 to 0.8366\n"
    )


def test_a_narrow_interval_gets_the_digits_that_tell_its_ends_apart(printed):
    interval = {"level": 0.999, "lower": 1e9 - 0.25, "upper": 1e9 + 0.25}
    [row] = table_rows(printed("table", {"mean": 1e9, "sd": 0.1, "interval": interval}))
    assert row["99.9% interval"] == "999,999,999.750 to 1,000,000,000.25"


def test_undefined_answers_and_reports(printed):
    change = {
        "sd": None,
        "interval": {"level": 0.95, "lower": None, "upper": None},
        "bootstrap": {"lower": 0, "upper": 0, "degenerate": True},
        "probabilities": {"mean": 0.25},
        "predictive": {"mean": 2.5, "lower": 1, "upper": 4, "pmf": [0.5, 1e-7]},
        "comparison": {"p_best": 0.5, "lift": {"mean": 0.1, "lower": -0.1, "upper": 0.3}},
    }
    [row] = table_rows(printed("table", change))
    assert row.items() >= {
        ("sd", "-"),
        ("95% interval", "-"),
        ("bootstrap degenerate", "yes"),
        ("P(mean)", "0.2500"),
        ("predictive", "1 to 4"),
        ("predictive pmf", "0.5000 1.000e-07"),
        ("p_best", "0.5000"),
        ("lift", "-0.1000 to 0.3000"),
    }


def test_each_category_has_a_row(printed):
    shares = {"lower": 0.25, "upper": 0.75}
    change = dict.fromkeys(("map", "mean", "sd"), shares) | {
        "evidence": {"counts": {"lower": 1, "upper": 3}},
        "interval": {name: {"level": 0.9, "lower": 0, "upper": x} for name, x in shares.items()},
    }
    rows = table_rows(printed("table", change))
    assert [(row["category"], row["counts"], row["90% interval"]) for row in rows] == [
        ("lower", "1", "0 to 0.2500"),
        ("upper", "3", "0 to 0.7500"),
    ]


def test_keys_stay_text_in_the_terminal_and_sort_naturally(printed):
    keys = ["h10", "h2", "[red]x[/red]", "\x1b[2J\n", "补角"]
    text = printed("table", *({"key": {"mean": key}} for key in keys))
    lines = text.splitlines()[1:]
    assert [line.split()[0] for line in lines[2:]] == [r"\x1b[2J\n", keys[2], "h2", "h10", "补角"]
    assert len(set(map(cell_len, lines))) == 1


def test_csv_has_every_number_in_full_under_one_header(printed):
    other = {"estimator": "other", "key": {"site": 'a,"b"\n'}, "mean": -1.5}
    first, second = csv.DictReader(io.StringIO(printed("csv", {}, other)))
    assert (first["key.id"], first["key.site"], float(first["map"])) == ("a", "", 9 / 14)
    assert (second["key.site"], second["mean"], second["time"]) == ('a,"b"\n', "-1.5", "")


def test_csv_of_any_shape(printed):
    shapes = [
        {"key": {}, "pmf": [0.1 + 0.2, 5e-324], "flag": True, "sd": None},
        {"estimator": "other", "key": {"^a.*$": "007", "*": ""}, "pmf": [], "sd": 1e300},
    ]
    first, second = csv.DictReader(io.StringIO(printed("csv", *shapes)))
    assert [float(first["pmf.0"]), float(first["pmf.1"])] == shapes[0]["pmf"]
    assert (first["flag"], first["sd"], first["key.*"]) == ("true", "", "")
    assert (second["key.^a.*$"], second["pmf.0"], float(second["sd"])) == ("007", "", 1e300)


@pytest.mark.parametrize("key", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_key_is_no_formula_in_a_spreadsheet(printed, key):
    text = printed("csv", {"key": {"id": key}}, {"key": {"id": "-5"}})
    assert [row["key.id"] for row in csv.DictReader(io.StringIO(text))] == [f"'{key}", "-5"]


def test_json_lines_pass_through(printed):
    assert printed("jsonl", {}, {}) == f"{json.dumps(COIN)}\n" * 2


@pytest.mark.parametrize("output", ["table", "csv", "jsonl"])
def test_no_snapshots_print_nothing(printed, output):
    assert printed(output) == ""
