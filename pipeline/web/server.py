"""Puts the routes together, and serves them."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError

from pipeline.config import WebConfig
from pipeline.web.guard import Guard
from pipeline.web.listener import Listener
from pipeline.web.metrics import Metrics
from pipeline.web.peers import Peers
from pipeline.web.posting import Posting
from pipeline.web.reading import Reading
from pipeline.web.service import Service

_STATIC = Path(__file__).with_name("static")
_PEER_TIMEOUT = aiohttp.ClientTimeout(total=60, connect=2)

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(service: Service, config: WebConfig, listener: Listener) -> AsyncIterator[None]:
    log.addFilter(_is_our_fault)
    async with aiohttp.ClientSession(timeout=_PEER_TIMEOUT) as session:
        peers = Peers(service, listener.advertised_url, config.token, session)
        app = web.Application()
        Guard(config).install(app)
        app.add_routes(
            [
                *_health_routes(service),
                *Reading(service, peers).routes(),
                *Posting(service).routes(),
                *peers.routes(),
                web.get("/metrics", Metrics(service, config).scrape),
                web.get("/", _page),
                web.static("/static", _STATIC),
            ]
        )
        runner = web.AppRunner(
            app, logger=log, access_log=None, shutdown_timeout=0.25, handler_cancellation=True
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener.socket, backlog=1024).start()
            yield
        finally:
            await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The report of a malformed request quotes its headers, and so perhaps a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _page(_request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


def _health_routes(service: Service) -> list[web.RouteDef]:
    async def health(_request: web.Request) -> web.Response:
        return _verdict(service.stall())

    async def readiness(_request: web.Request) -> web.Response:
        return _verdict(None if service.is_ready() else "the state is not yet restored")

    return [web.get("/healthz", health), web.get("/readyz", readiness)]


def _verdict(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)
