"""Replies are JSON, and so are refusals."""

import msgspec
from aiohttp import web


class Refusal(Exception):
    """Ends a request with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_reply(content: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, content_type="application/json")


async def lines_reply(request: web.Request) -> web.StreamResponse:
    """A reply that has begun, to which the caller writes JSON Lines."""
    reply = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    await reply.prepare(request)
    return reply
