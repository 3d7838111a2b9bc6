"""Forgetting, arrivals, comparisons and verdicts, as the API and the metrics show them."""

import asyncio
import time

import pytest

from tests.web.support import COIN, flips, running

HOUR = 3600


async def gauge(api, name, **labels):
    samples = await api.samples(f"bayestream_{name}")
    [value] = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return value


async def test_a_quiet_key_ages_in_the_metrics_and_on_request_but_not_in_its_snapshot(tmp_path):
    now = time.time()
    async with running(tmp_path, {"coin": COIN["coin"] | {"half_life": "1h", "time": "at"}}) as api:
        await api.post(event | {"at": now - 3 * HOUR} for event in flips("quiet", 80, 80))
        await api.post(event | {"at": now} for event in flips("busy", 20, 20))
        [then], [aged] = [
            (await api.page(id="quiet", **query))["posteriors"] for query in ({}, {"at": "now"})
        ]
        assert await gauge(api, "posterior_mean", id="quiet") == pytest.approx(11 / 12, rel=1e-3)
        assert await api.ids(sort="-lower") == ["quiet", "busy"]
        assert await api.ids(sort="-lower", at="now") == ["busy", "quiet"]
        [curves] = (await api.get("/v1/estimators/coin/density", id="quiet", at="now"))["curves"]
    assert (then["evidence"]["trials"], aged["evidence"]["trials"]) == pytest.approx((80, 10), 1e-2)
    assert aged["time"] == then["time"]
    assert curves["posterior"][-1] == pytest.approx(11, rel=1e-2)


async def test_an_arm_is_compared_with_its_siblings_even_when_asked_for_alone(tmp_path):
    estimators = {"coin": COIN["coin"] | {"compare": {"arm": "id", "control": "a"}}}
    async with running(tmp_path, estimators, max_series=0, pinned={"coin": [{"id": "b"}]}) as api:
        await api.post(flips("a", 0, 1) + flips("b", 1, 1))
        # P(Beta(2, 1) > Beta(1, 2)) is the integral of 2x (2x - x^2) from 0 to 1.
        for query in ({"id": "b"}, {"sort": "-map", "limit": 1}):
            [snapshot] = (await api.page(**query))["posteriors"]
            assert snapshot["comparison"]["p_best"] == pytest.approx(5 / 6)
        assert await gauge(api, "best_probability") == pytest.approx(5 / 6)


async def test_verdicts_are_numbers_in_the_metrics(tmp_path):
    async with running(tmp_path, {"coin": COIN["coin"] | {"threshold": 0.05}}) as api:
        await api.post(flips("bad", 200, 1000) + flips("new", 1, 3) + flips("good", 1, 1000))
        verdicts = [await gauge(api, "verdict", id=key) for key in ("bad", "new", "good")]
    assert verdicts == [1, 0, -1]


async def test_in_silence_a_rate_falls_and_an_idle_key_goes(tmp_path):
    estimators = {
        "rate": {"model": "poisson", "topic": "coin", "key": "id", "per": "1s", "time": "at"},
        "coin": COIN["coin"] | {"expire_after": "1s"},
    }
    async with running(tmp_path, estimators) as api:
        started = time.time()
        await api.post(event | {"at": started - 10} for event in flips("old", 0, 100))
        await api.post(event | {"at": started - 0.1} for event in flips("burst", 0, 10))
        await api.post(event | {"at": started} for event in flips("burst", 0, 1))
        assert await api.ids(estimator="rate", sort="-mean") == ["burst", "old"]
        assert await api.ids() == ["burst", "old"]
        async with asyncio.timeout(20):
            while await api.ids() or await api.ids(estimator="rate", sort="-mean") != [
                "old",
                "burst",
            ]:
                await asyncio.sleep(0.1)
        count, exposure = (await api.evidence("rate"))["old"]
    assert count == 100
    assert 11 < exposure <= 10 + time.time() - started
    async with running(tmp_path, estimators) as api:
        assert await api.ids() == []
