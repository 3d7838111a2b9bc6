"""An embedded service in the test's own event loop, and a plain client for any service."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import aiohttp
import mpmath
import requests
from prometheus_client.parser import text_string_to_metric_families

from pipeline.cli.serving import serve
from pipeline.config import Config
from pipeline.options import parse

COIN = {"coin": {"model": "bernoulli", "key": "id"}}


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def flips(key, successes, trials):
    return [{"id": key, "success": index < successes} for index in range(trials)]


def write_config(folder, estimators, **sections):
    path = folder / "config.yaml"
    path.write_text(json.dumps({"estimators": estimators, **sections}))
    return path


def beta_cdf(alpha, beta, x):
    return float(mpmath.betainc(alpha, beta, 0, x, regularized=True))


def samples_of(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def all_snapshots(url, estimator, **query):
    """Every page, or None while the service is restoring."""
    found = []
    while True:
        reply = requests.get(f"{url}/v1/estimators/{estimator}/posteriors", query, timeout=30)
        if reply.status_code == 503:
            return None
        assert reply.ok, reply.text
        found += reply.json()["posteriors"]
        if (cursor := reply.json()["next"]) is None:
            return found
        query["after"] = cursor


class Api:
    def __init__(self, url, session):
        self.url, self.session = url, session

    async def ask(self, method, path, **options):
        """The status and the decoded body."""
        async with self.session.request(method, self.url + path, **options) as reply:
            is_json = reply.content_type == "application/json"
            return reply.status, await (reply.json() if is_json else reply.text())

    async def get(self, path, **query):
        status, body = await self.ask("GET", path, params=query)
        assert status == 200, body
        return body

    async def post(self, events, topic="coin", **options):
        body = events if isinstance(events, bytes) else lines(events)
        status, reply = await self.ask("POST", f"/v1/topics/{topic}/events", data=body, **options)
        assert status == 200, reply
        return reply

    async def page(self, estimator="coin", **query):
        return await self.get(f"/v1/estimators/{estimator}/posteriors", **query)

    async def ids(self, **query):
        return [snapshot["key"]["id"] for snapshot in (await self.page(**query))["posteriors"]]

    async def evidence(self, estimator="coin"):
        snapshots = (await self.page(estimator, limit=10_000))["posteriors"]
        return {each["key"]["id"]: tuple(each["evidence"].values()) for each in snapshots}

    async def samples(self, name):
        return [sample for sample in samples_of(await self.get("/metrics")) if sample.name == name]


async def _until_ready(api):
    while True:
        with suppress(aiohttp.ClientError):
            if (await api.ask("GET", "/readyz"))[0] == 200:
                return
        await asyncio.sleep(0.01)


@asynccontextmanager
async def running(folder, estimators=COIN, **web):
    config = parse(Config, {"estimators": estimators, "web": {"port": 0, **web}}, "")
    address, stop = asyncio.Future(), asyncio.Event()
    service = asyncio.create_task(serve(config, folder, stop, address.set_result))
    try:
        await asyncio.wait([address, service], return_when=asyncio.FIRST_COMPLETED)
        if service.done():
            service.result()
        async with aiohttp.ClientSession() as session:
            api = Api(address.result(), session)
            # A service that fails may leave a probe unanswered, since no process exit closes it.
            ready = asyncio.create_task(_until_ready(api))
            await asyncio.wait([ready, service], return_when=asyncio.FIRST_COMPLETED)
            if service.done():
                ready.cancel()
                service.result()
            await ready
            yield api
    finally:
        stop.set()
        await service
