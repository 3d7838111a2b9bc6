"""What a transaction needs of aiokafka's producer and cannot ask it."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.protocol.transaction import EndTxnRequest


class Wiretap:
    """Watches a producer's requests, and can cut it off."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.lost_a_commit_request = False
        self._producer = producer
        self._send = producer.client.send
        self._is_cut = False
        producer.client.send = self._watched_send

    async def cut(self) -> None:
        """Stop at once. `stop` would first deliver what is queued, however long that takes."""
        self._is_cut = self._producer._closed = True
        if task := self._producer._sender.sender_task:
            while not task.done():
                task.cancel()
                await asyncio.sleep(0)
        await self._producer.client.close()

    async def _watched_send(self, node: int, request: Any, **options: Any) -> Any:
        if self._is_cut:
            raise asyncio.CancelledError
        try:
            return await self._send(node, request, **options)
        except Exception:
            self.lost_a_commit_request |= isinstance(request, EndTxnRequest)
            raise
