"""The Faust app, and its two agents. Each event is a batch."""

from collections.abc import Collection
from typing import Any

from faust import StreamT

from pipeline.kafka.hooks.batch_app import BatchApp, delivery_of
from pipeline.kafka.pump import Delivery
from pipeline.kafka.topics import Topics


def build_app(topics: Topics, sources: Collection[str], settings: dict[str, Any]) -> BatchApp:
    app = BatchApp(topics.app, settings)

    @app.agent(app.topic(*sources, acks=False), name="fold")
    async def fold(stream: StreamT[Any]) -> None:
        async for event in stream.events():
            delivery: Delivery = delivery_of(event)
            delivery.apply(delivery.tenure.folding.add)

    @app.agent(app.topic(topics.name("deltas"), acks=False), name="merge")
    async def merge(stream: StreamT[Any]) -> None:
        async for event in stream.events():
            delivery: Delivery = delivery_of(event)
            delivery.apply(delivery.tenure.merging.add)

    return app
