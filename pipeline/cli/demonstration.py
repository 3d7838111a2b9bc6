"""Runs the service, the traffic and the view together, and leaves nothing behind."""

import asyncio
import signal
import tempfile
from collections.abc import Coroutine
from contextlib import AsyncExitStack, ExitStack
from importlib import resources
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from pipeline.cli.serving import serve, stop_on_signals
from pipeline.config import Config, KafkaConfig, load_config
from pipeline.demo.traffic import Sink, Traffic
from pipeline.demo.view import watch
from pipeline.engine.estimator import build_estimators
from pipeline.web.client import Remote


def demo_config() -> Config:
    with resources.as_file(resources.files("pipeline.demo") / "demo.yaml") as path:
        return load_config(path)


def demonstrate(with_kafka: bool, port: int | None) -> None:
    # Until the event loop takes over, these must unwind the stack as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    config = demo_config()
    config = replace(
        config, web=replace(config.web, port=config.web.port if port is None else port)
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayestream-demo-")))
        if with_kafka:
            from pipeline.kafka.dev_broker import DevBroker

            click.echo("Starting Apache Kafka", err=True)
            broker = stack.enter_context(DevBroker(folder))
            click.echo(f"Kafka is at {broker.address}", err=True)
            config = replace(config, kafka=replace(config.kafka, brokers=broker.address))
            asyncio.run(_create_sources(config))
        asyncio.run(_serve_and_play(config, folder))


async def send_traffic(brokers: str) -> None:
    from pipeline.kafka.sending import Sender

    async def play() -> None:
        async with Sender(KafkaConfig(brokers)) as sender:
            click.echo(f"Sending simulated traffic to {brokers}", err=True)
            await Traffic().play(sender)

    with stop_on_signals() as stop:
        await _until_one_ends(play(), stop.wait())


async def _create_sources(config: Config) -> None:
    """A worker that started before its topics would warn of each."""
    from pipeline.kafka.sending import Sender

    async with Sender(config.kafka) as sender:
        for estimator in build_estimators(config).values():
            await sender.ensure_topic(estimator.topic)


async def _serve_and_play(config: Config, folder: Path) -> None:
    address: asyncio.Future[str] = asyncio.Future()
    stop_serving = asyncio.Event()
    with stop_on_signals(signal.SIGHUP) as stop:
        service = asyncio.create_task(serve(config, folder, stop_serving, address.set_result))
        service.add_done_callback(lambda _: stop.set())
        try:
            await _until_one_ends(_play(config, address), stop.wait())
        finally:
            stop_serving.set()
            await service


async def _play(config: Config, address: asyncio.Future[str]) -> None:
    url = await asyncio.shield(address)
    click.echo(f"Serving on {url}\nOpen that in a browser. Ctrl-C ends the demo.")
    async with AsyncExitStack() as stack:
        remote = await stack.enter_async_context(Remote(url))
        sink: Sink = remote
        if config.kafka.brokers:
            from pipeline.kafka.sending import Sender

            sink = await stack.enter_async_context(Sender(config.kafka))
        traffic = Traffic()
        await _until_one_ends(traffic.play(sink), watch(remote, url, traffic))


async def _until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    tasks = list(map(asyncio.create_task, jobs))
    try:
        await next(iter(asyncio.as_completed(tasks)))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
