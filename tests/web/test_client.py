import asyncio
import json

import pytest
from aiohttp import test_utils, web

from pipeline.errors import BayestreamError
from pipeline.events.records import Records
from pipeline.web.client import Remote
from tests.web.support import COIN, flips, lines, running


async def test_a_large_batch_goes_in_parts_and_comes_back_in_pages(tmp_path):
    events = [{"id": f"key {index % 12_000}", "success": True} for index in range(72_000)]
    body = lines(events[:70_000]) + b"\xffbad\n" + lines(events[70_000:])
    twins = COIN | {"twin": {"model": "bernoulli", "topic": "coin"}}
    async with running(tmp_path, twins) as api, Remote(api.url) as remote:
        [rejection] = await remote.send("coin", Records.from_lines(body))
        snapshots = [json.loads(text) async for batch in remote.snapshots() for text in batch]
        kept = [record async for batch in remote.rejected() for record in batch]
    assert (rejection.row, rejection.reason) == (70_000, "malformed")
    assert [each["events"] for each in snapshots] == [6] * 12_000 + [72_000]
    assert len({str(each["key"]) for each in snapshots}) == 12_001
    assert [record[:1] + record[4:5] for record in kept] == [(n, b"\xffbad") for n in twins]


async def test_a_record_of_several_lines_stays_one_record(tmp_path):
    values = [json.dumps(event, indent=1).encode() for event in flips("a", 1, 2)]
    async with running(tmp_path) as api, Remote(api.url) as remote:
        [rejection] = await remote.send("coin", Records.from_values([*values, b"{}"], [1, 5, 9]))
        assert (rejection.row, await api.evidence()) == (2, {"a": (1, 2)})


async def test_a_lost_reply_is_asked_for_again_and_counts_once(tmp_path):
    attempts = []

    async def lossy_proxy(request):
        headers = {"Idempotency-Key": request.headers["Idempotency-Key"]}
        attempts.append(await api.post(await request.read(), headers=headers))
        if len(attempts) == 1:
            request.transport.abort()
        return web.json_response(attempts[-1], status=200 if len(attempts) > 2 else 503)

    app = web.Application()
    app.router.add_post("/v1/topics/coin/events", lossy_proxy)
    async with running(tmp_path) as api, test_utils.TestServer(app) as proxy:
        async with Remote(str(proxy.make_url(""))) as remote:
            await remote.send("coin", Records.from_lines(lines(flips("a", 2, 3))))
        assert (len(attempts), await api.evidence()) == (3, {"a": (2, 3)})


async def test_following_gives_only_new_snapshots_and_ends_with_the_service(tmp_path):
    async with running(tmp_path) as api:
        await api.post(flips("old", 1, 1))
        remote = await Remote(api.url).__aenter__()
        batches = remote.follow("coin")
        first = asyncio.ensure_future(anext(batches))
        while not first.done():
            await api.post(flips("new\u2028line", 1, 1))
        assert [json.loads(text)["key"]["id"] for text in first.result()] == ["new\u2028line"]
    with pytest.raises(BayestreamError, match=api.url):
        [batch async for batch in batches]
    await remote.__aexit__()


async def test_failures_say_where_and_why(tmp_path):
    async with running(tmp_path) as api, Remote(api.url) as remote:
        with pytest.raises(BayestreamError, match="did you mean 'coin'"):
            await anext(remote.snapshots("con"))
    async with Remote(api.url) as remote, asyncio.timeout(5):
        with pytest.raises(BayestreamError, match=f"cannot reach {api.url}"):
            await anext(remote.snapshots())
