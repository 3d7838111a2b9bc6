import gzip
import random

import mpmath
import numpy as np
import pytest

from pipeline.web.inbox import MAX_BODY_BYTES, MAX_BODY_LINES
from tests.web.support import COIN, beta_cdf, flips, running

ODD_KEYS = ["", "a", "A", "a.b", "axb", "a b&c=d", '<i>"\n', "é", "日本", "a\nb", "(", "a|b"]
SHARES = {"mix": {"model": "categorical", "key": "id", "categories": ["x", "y.z", "lower"]}}


async def test_the_snapshot_of_the_manual(tmp_path):
    estimators = {"coin": COIN["coin"] | {"prior": {"alpha": 3, "beta": 3}}}
    async with running(tmp_path, estimators) as api:
        receipt = await api.post(flips("a", 7, 10) + flips("b", 0, 1))
        page = await api.page(id="a")
    assert receipt == {"events": {"coin": 11}, "passed_over": {"coin": 0}, "rejected": []}
    [snapshot] = page["posteriors"]
    assert snapshot["posterior"] == {"family": "beta", "alpha": 10, "beta": 6}
    assert beta_cdf(10, 6, snapshot["interval"]["lower"]) == pytest.approx(0.025)


async def walk(api, **query):
    found = []
    while True:
        page = await api.page(**query)
        found += page["posteriors"]
        if page["next"] is None:
            return found, page["total"]
        query["after"] = page["next"]


SORT_VALUES = {
    "key": lambda snapshot: 0,
    "events": lambda snapshot: snapshot["events"],
    "map": lambda snapshot: snapshot["map"],
    "mean": lambda snapshot: snapshot["mean"],
    "lower": lambda snapshot: snapshot["interval"]["lower"],
    "upper": lambda snapshot: snapshot["interval"]["upper"],
    "width": lambda snapshot: snapshot["interval"]["upper"] - snapshot["interval"]["lower"],
}


async def test_pages_give_every_key_once_in_order_as_the_counts_change(tmp_path):
    draw = random.Random(1)
    async with running(tmp_path) as api:
        for key_count in (60, 130):
            keys = [f"k{draw.randrange(key_count)}" for _ in range(500)]
            await api.post({"id": key, "success": draw.random() < 0.3} for key in keys)
            everything = (await api.page(limit=1000))["posteriors"]
            for sort, value in SORT_VALUES.items():
                expected = sorted(everything, key=lambda each: (value(each), each["key"]["id"]))
                assert await walk(api, sort=sort, limit=23) == (expected, len(expected))
                assert (await walk(api, sort=f"-{sort}", limit=23))[0] == expected[::-1]
        assert len(everything) > 100 == len(await api.ids())


async def test_the_worst_rate_that_is_sure_is_not_the_highest_guess(tmp_path):
    async with running(tmp_path) as api:
        await api.post(flips("unlucky", 1, 1) + flips("broken", 400, 1000) + flips("fine", 1, 500))
        assert await api.ids(sort="-map") == ["unlucky", "broken", "fine"]
        assert await api.ids(sort="-lower", limit=1) == ["broken"]


async def test_undefined_values_sort_last_both_ways(tmp_path):
    async with running(tmp_path, {"coin": {"model": "normal", "key": "id"}}) as api:
        values = {"lone": [5], "low": [1, 2, 3], "alone": [7], "high": [11, 12, 13]}
        await api.post({"id": key, "value": each} for key in values for each in values[key])
        for sort, defined in (("lower", ["low", "high"]), ("-lower", ["high", "low"])):
            ids = [each["key"]["id"] for each in (await walk(api, sort=sort, limit=1))[0]]
            assert (ids[:2], sorted(ids[2:])) == (defined, ["alone", "lone"])


async def test_shares_sort_by_one_category(tmp_path):
    async with running(tmp_path, SHARES) as api:
        events = [{"id": each, "category": each} for each in SHARES["mix"]["categories"]]
        await api.post(events, "mix")
        for category in SHARES["mix"]["categories"]:
            assert await api.ids(estimator="mix", sort=f"-upper.{category}", limit=1) == [category]


async def test_filters_match_whole_values_as_text(tmp_path):
    async with running(tmp_path, {"coin": {"model": "bernoulli", "key": ["id", "sort"]}}) as api:
        await api.post({"id": a, "sort": b, "success": 1} for a in ODD_KEYS for b in ODD_KEYS)
        for value in ODD_KEYS:
            assert await api.ids(id=value) == [value] * len(ODD_KEYS)
            assert await api.ids(**{"key.sort": value}) == sorted(ODD_KEYS)
            assert await api.ids(**{"key.sort": "a", "id": value}) == [value]
        assert await api.ids(**{"id": ["é", "a"], "key.sort": "("}) == ["a", "é"]
        assert await api.ids(search="É 本") == ["é", "日本"]
        assert (await api.page(search="."))["total"] == 2 * len(ODD_KEYS) - 1
        assert await api.page(**{"id": "absent", "key.sort": "a"}) == {
            "posteriors": [],
            "total": 0,
            "next": None,
        }


async def test_mistakes_in_a_request_are_named(tmp_path):
    posteriors = "/v1/estimators/coin/posteriors"
    cases = {
        "/v1/estimators/con/posteriors": (404, "did you mean 'coin'"),
        f"{posteriors}?idd=a": (400, "did you mean 'id'"),
        f"{posteriors}?sort=best": (400, "expected one of key, events, map"),
        f"{posteriors}?limit=0": (400, "from 1 to 10000"),
        f"{posteriors}?limit=many": (400, "'many'"),
        f"{posteriors}?after=abc": (400, "earlier page"),
        f"{posteriors}?id=%00": (400, "text that a key could hold"),
        "/v1/estimators/coin/density": (400, "each field of the key"),
        "/v1/estimators/coin/density?id=a": (404, "no such key"),
        "/v2": (404, "not found"),
    }
    async with running(tmp_path) as api:
        for path, (expected_status, words) in cases.items():
            status, body = await api.ask("GET", path)
            assert (status, words in body["error"]) == (expected_status, True), (path, body)
        status, body = await api.ask("POST", "/v1/topics/coins/events", data=b"{}")
        assert (status, "did you mean 'coin'" in body["error"]) == (404, True)


async def test_densities_are_those_of_the_prior_and_the_posterior(tmp_path):
    estimators = {"coin": COIN["coin"] | {"prior": {"alpha": 2, "beta": 5}}} | SHARES
    async with running(tmp_path, estimators) as api:
        await api.post(flips("a", 7, 10))
        await api.post([{"id": "a", "category": "x"}] * 4, "mix")
        [coin] = (await api.get("/v1/estimators/coin/density", id="a"))["curves"]
        x, y, _ = (await api.get("/v1/estimators/mix/density", id="a"))["curves"]
    cases = [(coin, "prior", 2, 5), (coin, "posterior", 9, 8), (x, "prior", 1, 2)]
    for curves, name, a, b in [*cases, (x, "posterior", 5, 2), (y, "posterior", 1, 6)]:
        at = np.array(curves["x"])
        expected = at ** (a - 1) * (1 - at) ** (b - 1) / float(mpmath.beta(a, b))
        assert curves[name] == pytest.approx(expected)
    assert beta_cdf(9, 8, coin["x"][-1]) - beta_cdf(9, 8, coin["x"][0]) > 0.999


async def test_bad_lines_are_listed_and_cost_their_neighbours_nothing(tmp_path):
    body = b'{"id":"a","success":1}\r\n\n{"id":"a","success":7}\n\xff\n{"id":"a","success":0}'
    async with running(tmp_path) as api:
        rejected = (await api.post(body))["rejected"]
        assert [entry["line"] for entry in rejected] == [3, 4]
        assert "7" in rejected[0]["detail"]
        assert (await api.post(b""))["events"] == {"coin": 0}
        assert await api.evidence() == {"a": (1, 2)}


async def test_large_bodies_are_refused_whole(tmp_path):
    event = b'{"id":"a","success":1}\n'

    async def chunks():
        yield event
        yield b" " * MAX_BODY_BYTES

    async def never_sent():
        yield event

    path, zipped = "/v1/topics/coin/events", {"Content-Encoding": "gzip"}
    async with running(tmp_path) as api:
        for options in (
            {"data": never_sent(), "headers": {"Content-Length": str(MAX_BODY_BYTES + 1)}},
            {"data": chunks()},
            {"data": event + b"\n" * MAX_BODY_LINES},
            {"data": gzip.compress(event + b" " * MAX_BODY_BYTES, 1), "headers": zipped},
        ):
            options.setdefault("headers", {})
            options["headers"] = options["headers"] | {"Connection": "close"}
            status, body = await api.ask("POST", path, **options)
            assert (status, "32 MiB" in body["error"]) == (413, True)
        await api.post(gzip.compress(event + b"\n" * (MAX_BODY_LINES - 1)), headers=zipped)
        assert await api.evidence() == {"a": (1, 1)}
