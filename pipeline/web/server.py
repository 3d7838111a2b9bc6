"""Puts the routes together, and serves them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from pipeline.config import WebConfig
from pipeline.web.guard import Guard
from pipeline.web.listener import Listener
from pipeline.web.metrics import Metrics
from pipeline.web.service import Service


@asynccontextmanager
async def serving(service: Service, config: WebConfig, listener: Listener) -> AsyncIterator[None]:
    app = web.Application()
    Guard(config).install(app)
    app.add_routes([*_health_routes(service), web.get("/metrics", Metrics(service, config).scrape)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.socket, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()


def _health_routes(service: Service) -> list[web.RouteDef]:
    async def health(_request: web.Request) -> web.Response:
        return _verdict(service.stall())

    async def readiness(_request: web.Request) -> web.Response:
        return _verdict(None if service.is_ready() else "the state is not yet restored")

    return [web.get("/healthz", health), web.get("/readyz", readiness)]


def _verdict(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)
