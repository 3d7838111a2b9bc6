"""Runs either runtime behind the web server."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pipeline.cli.memory import reuse_large_buffers
from pipeline.config import Config
from pipeline.embedded.runtime import Embedded
from pipeline.engine.estimator import build_estimators
from pipeline.web.listener import listen
from pipeline.web.server import serving
from pipeline.web.service import Service


class Runtime(Service, Protocol):
    async def run(self, stop: asyncio.Event) -> None: ...


async def serve(
    config: Config, data_dir: Path, stop: asyncio.Event, announce: Callable[[str], None]
) -> None:
    """Returns after `stop` is set. `announce` gets the address as soon as it answers."""
    reuse_large_buffers()
    estimators = build_estimators(config)
    listener = listen(config.web)
    with listener.socket:
        runtime: Runtime
        if config.kafka.brokers:
            from pipeline.kafka.worker import Worker

            runtime = Worker(config, estimators, listener.advertised_url)
        else:
            runtime = Embedded(estimators, data_dir, listener.advertised_url)
        async with serving(runtime, config.web, listener):
            announce(listener.url)
            await runtime.run(stop)


@contextmanager
def stop_on_signals(*others: signal.Signals) -> Iterator[asyncio.Event]:
    numbers = (signal.SIGINT, signal.SIGTERM, *others)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    before = [
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set)) for number in numbers
    ]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
