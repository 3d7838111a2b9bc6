import csv
import io
import random

import pytest

from pipeline.errors import InputError
from pipeline.events.files import delimited, opening
from tests.events.support import NOW, read_file

CLEAN = "site,errors,hours\nZürich,2,1.5\nSan José,1300,2500.25\n"
EVENTS = [("San José", 1300, 2500.25), ("Zürich", 2, 1.5)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return read_file(path, **options)

    return read


@pytest.fixture
def sites(table):
    return lambda text, **more: table(text, key="site", count="errors", hours="hours", **more)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(opening, "CHUNK_CHARACTERS", 40)
    monkeypatch.setattr(delimited, "LINES_SEARCHED", 3)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": SEMICOLONS,
    "points between thousands": SEMICOLONS.replace("1300", "1.300").replace("2500", "2.500"),
    "spaces between thousands": SEMICOLONS.replace("1300", "1\u00a0300").replace("2500", "2 500"),
    "commas between thousands": CLEAN.replace("1300", '"1,300"').replace("2500.25", '"2,500.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2500.25", '"2500,25"'),
    "hint for Excel": f"sep=;\n{SEMICOLONS}",
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": f"Errors by site, March\n\n{CLEAN}",
    "title of one wanted word": f"Errors,,\nExported,2026-03-01,\n{CLEAN}",
    "title with an odd quote": f'"Best" sites, 5" disks\n{CLEAN}',
    "header case and spaces": CLEAN.replace("site,errors,hours", "SITE , Errors,Hours "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces after separators": CLEAN.replace(",", ", ").replace(" 2,", ' "2",'),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows only": CLEAN.replace("5\n", "5,\n"),
    "two exports joined": CLEAN.replace("1.5\n", "1.5\nsite,errors,hours\n"),
    "accents apart": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_table_as_people_save_it(sites, text):
    assert sites(text) == (EVENTS, {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(sites, encoding):
    assert sites(CLEAN, saved_as=encoding) == (EVENTS, {})


def test_another_encoding_can_be_named(table):
    assert table("k,x\nЖизнь,1\n", "cp1251", encoding="cp1251", key="k", x="x")[0] == [("Жизнь", 1)]


def test_the_first_accent_may_come_late(table, monkeypatch):
    monkeypatch.setattr(opening, "_HEAD_BYTES", 100)
    text = "k,x\n" + "a,1\n" * 200 + "ü,2\n"
    assert table(text, key="k", x="x")[0][-1] == ("ü", 2)
    with pytest.raises(InputError, match=r"line 202: .* --encoding"):
        table(text, "cp1252", key="k", x="x")


def test_keys_stay_text(table):
    keys = ["007", "7", "7.0", "1,5", "NA", "null", "12345678901234567890123"]
    found, _ = table("k;x\n" + "".join(f"{key};0,5\n" for key in keys), key="k", x="x")
    assert found == [(key, 0.5) for key in sorted(keys)]


def test_one_column_of_decimal_commas(table):
    assert table("x\n1,5\n2,25\n", x="x") == ([("", 1.5), ("", 2.25)], {})


@pytest.mark.parametrize(
    "text", ["k;x\na;1.234\n", "k;x\na;1,234\n", 'k,x\na,"1,234"\n', "k;x\na;1.234\nb;1,5\nc;1.5\n"]
)
def test_an_ambiguous_number_is_not_guessed(table, text):
    with pytest.raises(InputError, match=r"line 2: x: 1.234 is ambiguous.*--decimal"):
        table(text, x="x")
    readings = {table(text, key="k", x="x", decimal=mark)[0][0][1] for mark in ".,"}
    assert readings == {1.234, 1234}


@pytest.mark.usefixtures("small_chunks")
def test_the_decimal_mark_is_remembered_down_the_file(table):
    found, _ = table("k;x\n" + "a;0,5\n" * 30 + "b;7\n" * 30 + "c;1.234\n", key="k", x="x")
    assert found[-1] == ("c", 1234)


@pytest.mark.parametrize(
    "dates",
    [
        ("1/3/2026 12:00", "14/3/2026 2:00"),
        ("3/1/2026 12:00 PM", "3/14/2026 2:00 AM"),
        ("01.03.2026 12:00:00", "14.03.2026 02:00:00"),
    ],
)
def test_a_column_settles_the_order_of_day_and_month(table, dates):
    found, _ = table(f"t,x\n{dates[0]},1\n{dates[1]},2\n", time="t", x="x")
    assert found == [("", 1, NOW), ("", 2, NOW + 13 * 86400 - 10 * 3600)]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (
            f"Title\n\n{CLEAN}\nBern,NaN,1\n",
            7,
            'count (field errors): expected a number, found "NaN"',
        ),
        (f"{CLEAN}Bern,2,1,5\n", 4, "expected at most 3 cells, as in the header, found 4"),
        (f"{CLEAN}Bern,2\n", 4, "found nothing"),
        (f"{CLEAN},2,1\n", 4, "key (field site)"),
        (f"{CLEAN}Total,1302,2501.75\n\n", 4, "row of totals"),
    ],
)
def test_a_bad_row_is_named_by_its_line(sites, text, line, cause):
    found, rejected = sites(text)
    assert (found, list(rejected)) == (EVENTS, [line])
    assert cause in rejected[line]


def test_a_key_may_be_called_total(table):
    assert table("k,x\nTotal,1\nShell,2\nTotal,3\n", key="k", x="x")[1] == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,errs,hours\na,1,2\n", "no column is called 'errors'; did you mean 'errs'"),
        ("site,errors,errors,hours\na,1,2,3\n", "columns 2 and 3 are both called 'errors'"),
        (f'{CLEAN}"Bern,1,2\nBasel,1,2\n', "line 4: a quoted cell is not closed"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_a_table_that_cannot_be_read(sites, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        sites(text)


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(table):
    with pytest.raises(InputError, match="line 2: t holds a spreadsheet's day numbers"):
        table("t,x\n46082,1\n46083.5,1\n", time="t", x="x")


def test_a_name_that_looks_like_a_pattern_is_refused(table):
    with pytest.raises(InputError, match="rename"):
        table("^x$\n1\n", x="^x$")


def test_an_exact_name_wins_over_a_loose_one(table):
    assert table("h,H,At Bats\n1,2,3\n", a="H", b="at_bats")[0] == [("", 2, 3)]


@pytest.mark.parametrize("text", ["", "\n\n", "site,errors,hours"])
def test_a_table_without_rows(sites, text):
    assert sites(text) == ([], {})


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("seed", range(25))
def test_what_csv_wrote_is_read_back_wherever_chunks_end(table, seed):
    rng = random.Random(seed)
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    writer = csv.writer(out := io.StringIO(), delimiter=rng.choice(",;\t"), quoting=quoting)
    writer.writerow(["k", "x"])
    expected, bad_lines = [], []
    for index in range(30):
        key = "<" + "".join(rng.choices('aaaaaaaaaé,;\t "\n', k=rng.randrange(4))) + ">"
        fate = rng.choices(["good", "bad", "empty"], [8, 1, 1])[0]
        expected += [(key, index)] * (fate == "good")
        bad_lines += [out.getvalue().count("\n") + 1] * (fate == "bad")
        writer.writerow({"good": [key, index], "bad": [key, "?"], "empty": []}[fate])
    found, rejected = table(out.getvalue(), key="k", x="x")
    assert (found, list(rejected)) == (sorted(expected), bad_lines)
