"""Lets any worker answer for all: it asks each shard's owner, and merges what they say."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable
from typing import TypeVar

import aiohttp
import msgspec
from aiohttp import web

from pipeline.options import Secret
from pipeline.web.listing import Page, Pages, moving
from pipeline.web.query import MAX_LIMIT, Query
from pipeline.web.replies import Refusal, json_reply
from pipeline.web.service import Service
from pipeline.web.status import Status, status_of

T = TypeVar("T")

_PAGE_PATH = "/peer/page"
_STATUS_PATH = "/peer/status"


class _Share(msgspec.Struct):
    query: Query
    shards: list[int]


class Peers:
    def __init__(
        self, service: Service, own_url: str, token: Secret | None, session: aiohttp.ClientSession
    ) -> None:
        self._service = service
        self._own_url = own_url
        self._token = token
        self._session = session
        self._pages = Pages(service)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(_PAGE_PATH, self._own_page), web.post(_STATUS_PATH, self._own_status)]

    async def page(self, query: Query) -> Page:
        service = self._service
        needed = set(range(service.shard_count))
        if needed and (key := query.only_key()) is not None:
            estimator = service.estimators[query.estimator]
            needed = set(estimator.shards_of([key], service.shard_count).tolist())
        own = needed & service.shards().keys()
        others = await self._by_owner(needed - own)
        if not needed or sum(map(len, others.values())) < len(needed - own):
            raise moving()
        asked: list[Awaitable[Page]] = [
            self._ask(url, _PAGE_PATH, _Share(query, shards), Page)
            for url, shards in others.items()
        ]
        pages = await asyncio.gather(*asked, *([self._pages.page(query, own)] if own else []))
        entries = [entry for page in pages for entry in page.entries]
        entries.sort(key=lambda entry: entry.position, reverse=query.descending)
        matching, remaining = sum(p.matching for p in pages), sum(p.remaining for p in pages)
        return Page(entries[: query.limit], matching, remaining)

    async def statuses(self) -> list[Status]:
        """This process's, then those of the other owners that answer."""
        service = self._service
        others = await self._by_owner(set(range(service.shard_count)) - service.shards().keys())
        asked = (self._ask(url, _STATUS_PATH, None, Status) for url in others)
        answers = await asyncio.gather(*asked, return_exceptions=True)
        return [status_of(service), *(each for each in answers if isinstance(each, Status))]

    async def _by_owner(self, shards: set[int]) -> dict[str, list[int]]:
        if not shards:
            return {}
        owners, by_owner = await self._service.owners(), defaultdict(list)
        for shard in shards & owners.keys():
            if owners[shard] != self._own_url:
                by_owner[owners[shard]].append(shard)
        return by_owner

    async def _ask(self, url: str, path: str, question: object, kind: type[T]) -> T:
        headers = {"Authorization": f"Bearer {self._token.reveal()}"} if self._token else {}
        try:
            async with self._session.post(
                url + path,
                data=msgspec.json.encode(question),
                headers=headers,
                allow_redirects=False,
            ) as reply:
                body = await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Refusal(503, f"the worker at {url} does not answer") from None
        if reply.status == 503:
            raise moving()
        if reply.status != 200:
            raise Refusal(
                502, f"the worker at {url} refused: {body[:300].decode(errors='replace')}"
            )
        return msgspec.json.decode(body, type=kind)

    async def _own_page(self, request: web.Request) -> web.Response:
        try:
            share = msgspec.json.decode(await request.read(), type=_Share)
        except msgspec.DecodeError as error:
            raise Refusal(400, str(error)) from None
        if share.query.estimator not in self._service.estimators:
            raise Refusal(404, f"it has no estimator called {share.query.estimator!r}")
        if not share.shards or not 1 <= share.query.limit <= MAX_LIMIT:
            raise Refusal(400, f"expected some shards, and a limit from 1 to {MAX_LIMIT}")
        return json_reply(await self._pages.page(share.query, share.shards))

    async def _own_status(self, _request: web.Request) -> web.Response:
        return json_reply(status_of(self._service))
