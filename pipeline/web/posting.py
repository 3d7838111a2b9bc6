"""The routes of a runtime that takes its events over HTTP."""

import time

import msgspec
from aiohttp import web

from pipeline.events.records import Records
from pipeline.options import suggest
from pipeline.web.inbox import MAX_BODY_BYTES, MAX_BODY_LINES, Inbox, RejectedRecord
from pipeline.web.replies import Refusal, lines_reply
from pipeline.web.service import Service

_MAX_IDEMPOTENCY_KEY = 255


class Posting:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._topics = sorted({estimator.topic for estimator in service.estimators.values()})

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/topics/{topic}/events", self._events),
            web.get("/v1/rejected", self._rejected, allow_head=False),
        ]

    async def _events(self, request: web.Request) -> web.Response:
        inbox, topic = self._inbox(), request.match_info["topic"]
        if topic not in self._topics:
            raise Refusal(404, f"no estimator reads {topic!r}; {suggest(topic, self._topics)}")
        key = request.headers.get("Idempotency-Key")
        if key is not None and not (key.isascii() and 0 < len(key) <= _MAX_IDEMPOTENCY_KEY):
            expected = f"1 to {_MAX_IDEMPOTENCY_KEY} ASCII characters"
            raise Refusal(400, f"Idempotency-Key: expected {expected}")
        records = Records.from_lines(await _body(request), time.time())
        receipt = await inbox.post(topic, records, key)
        return web.Response(body=receipt, content_type="application/json")

    async def _rejected(self, request: web.Request) -> web.StreamResponse:
        inbox = self._inbox()
        reply = await lines_reply(request)
        async for records in inbox.rejected():
            lines = [RejectedRecord(*record[:4], record.offset, record.value) for record in records]
            await reply.write(msgspec.json.Encoder().encode_lines(lines))
        return reply

    def _inbox(self) -> Inbox:
        if not isinstance(self._service, Inbox):
            raise Refusal(404, "this is a Kafka worker: its events and rejections are on topics")
        return self._service


async def _body(request: web.Request) -> bytes:
    too_large = Refusal(
        413,
        f"expected a body of at most {MAX_BODY_BYTES // 2**20} MiB and {MAX_BODY_LINES:,} lines. "
        "`bayestream send` splits a file of any size",
    )
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        body = await request.clone(client_max_size=MAX_BODY_BYTES + 1).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except web.RequestPayloadError:
        raise Refusal(400, "the body does not match its length or its encoding") from None
    if len(body) > MAX_BODY_BYTES or body.count(b"\n", 0, -1) >= MAX_BODY_LINES:
        raise too_large
    return body
