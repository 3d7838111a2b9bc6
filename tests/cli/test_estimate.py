import gzip
import json
import random
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest

from pipeline.cli.commands.estimate import command
from tests.events.support import invoke

BINOMIAL = ("--model", "binomial", "--output", "jsonl")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def snapshots(result):
    assert result.exit_code == 0, result.error or result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_format_gives_the_sums_of_its_rows(folder):
    rng = random.Random(0)
    rows = [
        {"id": rng.randrange(20), "arm": rng.choice("ab"), "won": rng.randrange(5), "trials": 9}
        for _ in range(500)
    ]
    won = Counter()
    for row in rows:
        won[str(row["id"]), row["arm"]] += row["won"]
    frame = pl.DataFrame(rows)
    for write, name in [("csv", "a.csv"), ("ndjson", "a.jsonl"), ("json", "a.json")]:
        getattr(frame, f"write_{write}")(name)
    frame.write_parquet("a.parquet")
    options = (*BINOMIAL, "--key", "id,arm", "--field", "successes=won")
    results = [snapshots(invoke(command, path, *options)) for path in folder.iterdir()]
    results += [
        snapshots(invoke(command, "-", *options, stdin=gzip.compress(path.read_bytes())))
        for path in folder.iterdir()
    ]
    assert results == [results[0]] * 8
    assert {tuple(s["key"].values()): s["evidence"]["successes"] for s in results[0]} == won


def test_several_files_add_up_under_a_configuration(folder):
    (folder / "c.yaml").write_text("estimators: {a: {model: binomial, prior: {alpha: 3, beta: 3}}}")
    (folder / "1.csv").write_text("successes,trials\n7,10\n0,0\n")
    (folder / "2.jsonl").write_text('{"successes": 22, "trials": 30}')
    result = invoke(command, "1.csv", "2.jsonl", "-c", "c.yaml", "-o", "jsonl")
    [snapshot] = snapshots(result)
    assert snapshot["posterior"] == {"family": "beta", "alpha": 32, "beta": 14}
    assert result.stderr == ""


def test_a_bad_row_fails_the_command_with_its_place_and_no_traceback():
    done = subprocess.run(
        [sys.executable, "-m", "pipeline", "estimate", "-", *BINOMIAL],
        input="successes,trials\n1,2\n5,3\n",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    [message] = done.stderr.splitlines()
    assert message.startswith("Error: standard input, line 3: successes: expected")
    assert 'found "5"' in message


def test_skipped_rows_are_summed_up():
    rows = "successes,trials\n1,2\n5,3\nx,3\n"
    result = invoke(command, "-", *BINOMIAL, "--skip-bad", stdin=rows)
    assert snapshots(result)[0]["evidence"] == {"successes": 1, "trials": 2}
    assert "1 of 3 records counted" in result.stderr
    assert "1 impossible\n    standard input, line 3" in result.stderr
    assert "1 invalid\n    standard input, line 4" in result.stderr


def test_a_bad_row_of_parquet_is_named_as_a_row():
    pl.DataFrame({"successes": [1, -1], "trials": 2}).write_parquet("a.parquet")
    assert invoke(command, "a.parquet", *BINOMIAL).error.startswith("a.parquet, row 2: ")


@pytest.mark.parametrize(("text", "words"), [("", "is empty"), ('{"k": 2}', "1 passed over")])
def test_counting_nothing_is_explained(folder, text, words):
    (folder / "c.yaml").write_text("estimators: {a: {model: bernoulli, where: {k: 1}}}")
    result = invoke(command, "-", "-c", "c.yaml", "-o", "jsonl", stdin=text)
    assert snapshots(result) == []
    assert words in result.stderr


def test_one_estimator_can_be_picked(folder):
    (folder / "c.yaml").write_text("estimators: {coin: {model: bernoulli}, rate: {model: poisson}}")
    arguments = ("-", "-c", "c.yaml", "-o", "jsonl")
    assert "for coin" in invoke(command, *arguments, stdin='{"count": 1}').error
    picked = invoke(command, *arguments, "-e", "rate", stdin='{"count": 1}')
    assert [snapshot["estimator"] for snapshot in snapshots(picked)] == ["rate"]
    assert "did you mean 'rate'" in invoke(command, *arguments, "-e", "rat").error


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "--config or --model"),
        (("-c", __file__, "--key", "k"), "give only one"),
        ((*BINOMIAL, "--field", "trials"), "ROLE=FIELD"),
        ((*BINOMIAL, "--encoding", "klingon"), "unknown: klingon"),
    ],
)
def test_misuse(arguments, words):
    result = invoke(command, "-", *arguments, stdin="")
    assert result.exit_code == 2
    assert words in result.stderr
