import json
import sqlite3
from contextlib import closing

import pytest

from pipeline.embedded import reset
from pipeline.errors import StateError
from tests.web.support import COIN, flips, running

TWO = COIN | {"twin": COIN["coin"] | {"topic": "coin"}}


async def fill(folder, estimators=COIN):
    async with running(folder, estimators) as api:
        await api.post(flips("a", 7, 10))
        await api.post(flips("b", 0, 2))


async def refusal(folder, estimators=COIN):
    """The error that stops the service, which must leave the file as it was."""
    before = (folder / "state.sqlite").read_bytes()
    with pytest.raises(StateError) as raised:
        async with running(folder, estimators):
            pass
    assert (folder / "state.sqlite").read_bytes() == before
    return str(raised.value)


@pytest.mark.parametrize(
    "change", [{"key": []}, {"fields": {"success": "won"}}, {"where": {"id": "a"}}]
)
async def test_a_new_meaning_is_refused_until_a_reset(tmp_path, change):
    await fill(tmp_path, TWO)
    changed = TWO | {"coin": COIN["coin"] | change}
    message = await refusal(tmp_path, changed)
    assert f"{next(iter(change))} was" in message
    assert "bayestream reset coin" in message
    reset(tmp_path, "coin")
    async with running(tmp_path, changed) as api:
        assert (await api.page())["total"] == 0
        assert await api.evidence("twin") == {"a": (7, 10), "b": (0, 2)}


async def test_an_estimator_may_be_left_out_and_come_back(tmp_path):
    await fill(tmp_path, TWO)
    async with running(tmp_path, COIN | {"new": TWO["twin"]}) as api:
        await api.post(flips("b", 1, 1))
        assert await api.evidence("new") == {"b": (1, 1)}
    reset(tmp_path, "new")
    async with running(tmp_path, TWO) as api:
        assert await api.evidence() == {"a": (7, 10), "b": (1, 3)}
        assert await api.evidence("twin") == {"a": (7, 10), "b": (0, 2)}


async def test_reset_names_what_it_cannot_do(tmp_path):
    with pytest.raises(StateError, match="holds no state"):
        reset(tmp_path, "coin")
    await fill(tmp_path)
    with pytest.raises(StateError, match="did you mean 'coin'"):
        reset(tmp_path, "con")
    async with running(tmp_path):
        with pytest.raises(StateError, match="in use"):
            reset(tmp_path, "coin")


async def test_keys_past_the_limit_are_set_aside_once(tmp_path):
    for max_keys in (1, 5, 5):
        async with running(tmp_path, {"coin": COIN["coin"] | {"max_keys": max_keys}}) as api:
            if max_keys == 1:
                await api.post(flips("a", 1, 1))
                await api.post(flips("late", 2, 3))
            else:
                [record] = map(json.loads, (await api.get("/v1/rejected")).splitlines())
                assert record["reason"] == "too_many_keys"
            assert await api.evidence() == {"a": (1, 1)}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("PRAGMA user_version = 2", "format 2"),
        ("PRAGMA application_id = 7", "another program"),
        ("UPDATE blocks SET data = substr(data, 1, length(data) - 1)", "checksum"),
        ("DELETE FROM blocks WHERE id = 1", "blocks of coin are missing"),
        ("UPDATE estimators SET mark = x'00'", "corrupt"),
    ],
)
async def test_damaged_state_stops_the_service(tmp_path, damage, words):
    await fill(tmp_path)
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database:
        database.executescript(damage)
    assert words in await refusal(tmp_path)


async def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "state.sqlite").write_text("my notes\n" * 100)
    assert "corrupt" in await refusal(tmp_path)
