"""The routes that read estimates."""

import msgspec
from aiohttp import web

from pipeline.engine.estimator import Estimator
from pipeline.options import suggest
from pipeline.web.following import Follower, owns_everything
from pipeline.web.listing import moving
from pipeline.web.peers import Peers
from pipeline.web.query import Query, parse_query, sorts_of
from pipeline.web.replies import Refusal, json_reply, lines_reply
from pipeline.web.service import Service


class Reading:
    def __init__(self, service: Service, peers: Peers) -> None:
        self._service = service
        self._peers = peers

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/estimators", self._estimators),
            web.get("/v1/estimators/{name}/posteriors", self._posteriors),
            web.get("/v1/estimators/{name}/density", self._density),
            web.get("/v1/updates", self._updates, allow_head=False),
            web.get("/v1/status", self._status),
        ]

    async def _estimators(self, _request: web.Request) -> web.Response:
        return json_reply({"estimators": list(map(_describe, self._service.estimators.values()))})

    async def _posteriors(self, request: web.Request) -> web.Response:
        page = await self._peers.page(self._query(request))
        has_more = page.entries and page.remaining > len(page.entries)
        return json_reply(
            {
                "posteriors": [entry.snapshot for entry in page.entries],
                "total": page.matching,
                "next": page.entries[-1].position.cursor() if has_more else None,
            }
        )

    async def _density(self, request: web.Request) -> web.Response:
        query = self._query(request)
        if query.only_key() is None:
            raise Refusal(400, "expected one value for each field of the key")
        page = await self._peers.page(msgspec.structs.replace(query, with_curves=True))
        if not page.entries:
            raise Refusal(404, f"{query.estimator} has no such key")
        return json_reply({"snapshot": page.entries[0].snapshot, "curves": page.entries[0].curves})

    async def _updates(self, request: web.Request) -> web.StreamResponse:
        names = request.query.getall("estimator", self._service.estimators)
        estimators = list(map(self._estimator, dict.fromkeys(names)))
        if not self._service.is_ready():
            raise moving()
        if not owns_everything(self._service):
            raise Refusal(409, "several workers share the keys, so follow the posteriors topic")
        follower = Follower(self._service, estimators)
        reply = await lines_reply(request)
        async for lines in follower.lines():
            await reply.write(lines)
        return reply

    async def _status(self, _request: web.Request) -> web.Response:
        return json_reply({"workers": await self._peers.statuses()})

    def _query(self, request: web.Request) -> Query:
        return parse_query(self._estimator(request.match_info["name"]), request.query.items())

    def _estimator(self, name: str) -> Estimator:
        known = self._service.estimators
        if name not in known:
            raise Refusal(404, f"there is no estimator called {name!r}; {suggest(name, known)}")
        return known[name]


def _describe(estimator: Estimator) -> dict[str, object]:
    config = estimator.config
    return {
        "name": estimator.name,
        "model": config.model,
        "topic": estimator.topic,
        "key": estimator.key,
        "level": config.level,
        "threshold": config.threshold,
        "half_life_seconds": config.half_life and float(config.half_life),
        "per_seconds": config.per and float(config.per),
        "categories": estimator.model.categories,
        "sorts": sorts_of(estimator),
    }
