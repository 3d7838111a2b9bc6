import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from pipeline.errors import InputError
from pipeline.events.files import json_text, opening, read_json_records
from tests.events.support import NOW, events, read, read_file, selection

ROWS = [{"k": "é", "n": {"x": 1}}, {"k": "]\n[", "n": {"x": 2}}]
EVENTS = [("]\n[", 2), ("é", 1)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)

FORMS = {
    "lines.jsonl": LINES.encode(),
    "no-suffix": LINES.encode(),
    "windows.JSONL": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.json": LINES.encode("utf-16"),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": json.dumps(ROWS).encode(),
    "indented.json": json.dumps(ROWS, indent=2).encode(),
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "arrays.jsonl": "\n".join(json.dumps([row]) for row in ROWS).encode(),
    "table.csv.gz": gzip.compress('k,n.x\né,1\n"]\n[",2\n'.encode()),
}


def saved(folder, name, data):
    (path := folder / name).write_bytes(data)
    return path


def sent(path, selections=None):
    batches = read_json_records(path, selections)
    return [value for batch in batches for value in batch.values(np.arange(len(batch)))]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_events_read_or_sent(tmp_path, name):
    path = saved(tmp_path, name, FORMS[name])
    assert read_file(path, key="k", x="n.x") == (EVENTS, {})
    assert events(read(sent(path), key="k", x="n.x")) == EVENTS


def test_lines_are_numbered_across_chunks(tmp_path, monkeypatch):
    for module in (opening, json_text):
        monkeypatch.setattr(module, "CHUNK_CHARACTERS", 20)
    data = b'{"x": 1}\n\n' * 20 + b'{"x": "\xff"}\n{"x": NaN}\n{"x": 1}'
    found, rejected = read_file(saved(tmp_path, "a.jsonl", data), x="x")
    assert (len(found), list(rejected)) == (21, [41, 42])
    assert '{"x": NaN}' in rejected[42]


def test_one_damaged_line_does_not_change_how_the_others_are_decoded(tmp_path):
    path = saved(tmp_path, "a.jsonl", LINES.encode() + b'{"k": "\xe9"}\n')
    found, rejected = read_file(path, key="k", x="n.x")
    assert (found, list(rejected)) == (EVENTS, [3])


def test_an_endless_line_is_one_rejection(tmp_path):
    data = b'{"x": 1}\n{"x": "' + b"a" * 25_000_000 + b'"}\n{"x": 2}\n'
    found, rejected = read_file(saved(tmp_path, "a.jsonl", data), x="x")
    assert (found, rejected) == ([("", 1), ("", 2)], {2: "expected a record of at most 16 MiB"})


def test_a_bad_element_of_an_array_is_named_by_its_line(tmp_path):
    data = json.dumps([{"x": 1}, {"x": "?"}, 5, {"x": 1}], indent=1).encode()
    found, rejected = read_file(saved(tmp_path, "a.json", data), x="x")
    assert (len(found), list(rejected)) == (2, [5, 8])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json", b'[\n{"x": 1},\n{"x" 2}\n]', r'a.json, line 3: .*{"x" 2}'),
        ("a.json", b'[\n{"x": 1},\n', "a.json, line 2: .*truncated"),
        ("a.json", b"[" * 1_000_000, "levels of nesting"),
        ("a.gz", gzip.compress(LINES.encode())[:-9], "a.gz: damaged or cut short"),
        ("a.parquet", b"PAR1\x15 and no more", "a.parquet: cannot be read as Parquet"),
    ],
    ids=["syntax", "truncated", "deep", "gzip", "parquet"],
)
def test_a_file_that_cannot_be_read(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        read_file(saved(tmp_path, name, data), x="x")


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_parquet_with_typed_and_nested_columns(tmp_path, zone):
    moment = pl.Series([datetime.fromtimestamp(NOW, UTC)] * 2).dt
    columns = {
        "ID": [2**63 - 1, 7],
        "order": [{"price": Decimal("1.50")}, None],
        "At": moment.convert_time_zone(zone) if zone else moment.replace_time_zone(None),
        "unread": [b"\xff", b""],
    }
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a [1].parquet")
    found, rejected = read_file(path, key="id", x="order.price", time="at")
    assert (found, list(rejected)) == ([(str(2**63 - 1), 1.5, NOW)], [2])


def test_sent_rows_take_the_names_and_numbers_that_the_estimators_read(tmp_path):
    path = saved(tmp_path, "a.csv", b"Report\n\nSite;Hours;Note\n1,5;1.000,5;x\n;;\nb;2;\n")
    assert list(map(json.loads, sent(path, [selection(key="site", x="hours")]))) == [
        {"site": "1,5", "hours": "1000.5", "Note": "x"},
        {"site": "b", "hours": "2", "Note": None},
    ]


@pytest.mark.parametrize(
    "text", ["Hours by site, March\n\nSite,Hours\na,1.5\n", "Report\nSite;Hours\na;1,5\n"]
)
def test_without_estimators_sent_rows_keep_their_header(tmp_path, text):
    [value] = sent(saved(tmp_path, "a.csv", text.encode()))
    assert json.loads(value) == {"Site": "a", "Hours": "1.5"}


def test_without_estimators_an_address_is_not_taken_for_a_number(tmp_path):
    path = saved(tmp_path, "a.csv", b"ip;x\n192.168.100.200;1,5\n10.0.0.1;2\n")
    assert json.loads(sent(path)[0]) == {"ip": "192.168.100.200", "x": "1.5"}


def test_a_row_that_does_not_fit_its_header_is_not_sent(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv, line 4: expected at most 2 cells"):
        sent(saved(tmp_path, "a.csv", b"k,x\na,1\nb,2\nc,1,5\n"))
