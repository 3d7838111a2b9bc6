"""Talks to a running service, for the command line."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec
import numpy as np
from yarl import URL

from pipeline.config import WebConfig
from pipeline.engine.activity import SetAside
from pipeline.errors import BayestreamError
from pipeline.events.records import Records
from pipeline.events.selection import Rejection
from pipeline.web.inbox import Receipt, RejectedRecord
from pipeline.web.query import MAX_LIMIT

T = TypeVar("T")

DEFAULT_URL = f"http://{WebConfig().host}:{WebConfig().port}"

_BODY_BYTES = 10**6
_BODY_LINES = 50_000
_RETRY_SECONDS = 30.0
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=120)
_UNHURRIED = aiohttp.ClientTimeout(sock_connect=5)


class _Listing(msgspec.Struct):
    posteriors: list[msgspec.Raw]
    next: str | None


class _Unavailable(Exception):
    """The same request may succeed later."""


class Remote:
    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            parsed = URL(url if "://" in url else f"http://{url}")
        except ValueError:
            parsed = URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or parsed.password:
            raise BayestreamError(f"expected a URL such as {DEFAULT_URL}, with no password in it")
        self._url = str(parsed).rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._has_connected = False

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(headers=self._headers, timeout=_TIMEOUT)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, topic: str, records: Records) -> list[Rejection]:
        """Each record counts once, however often its body is tried. Rows index `records`."""
        rejections: list[Rejection] = []
        for start, stop in _spans(records):
            body, path = _as_lines(records.part(start, stop)), f"/v1/topics/{_part(topic)}/events"
            headers = {"Idempotency-Key": str(uuid.uuid4()), "Content-Type": "application/jsonl"}
            receipt = await self._fetch(Receipt, "POST", path, data=body, headers=headers)
            # Estimators that share a topic often find the same fault.
            rejections += dict.fromkeys(
                Rejection(start + entry.line - 1, entry.reason, entry.detail)
                for entry in receipt.rejected
            )
        return rejections

    async def snapshots(self, estimator: str | None = None) -> AsyncIterator[list[str]]:
        known = await self._fetch(dict[str, list[dict[str, Any]]], "GET", "/v1/estimators")
        for name in [estimator] if estimator else [each["name"] for each in known["estimators"]]:
            path, cursor = f"/v1/estimators/{_part(name)}/posteriors", dict[str, str]()
            while True:
                page = await self._fetch(
                    _Listing, "GET", path, params={"limit": MAX_LIMIT} | cursor
                )
                if page.posteriors:
                    yield [bytes(text).decode() for text in page.posteriors]
                if page.next is None:
                    break
                cursor = {"after": page.next}

    async def follow(self, estimator: str | None = None) -> AsyncIterator[list[str]]:
        params = {"estimator": estimator} if estimator else {}
        async for lines in self._lines("/v1/updates", params=params, timeout=_UNHURRIED):
            yield lines.decode().split("\n")
        raise BayestreamError(f"{self._url} has stopped sending snapshots")

    async def rejected(self) -> AsyncIterator[list[SetAside]]:
        decode = msgspec.json.Decoder(RejectedRecord).decode_lines
        async for lines in self._lines("/v1/rejected"):
            yield [
                SetAside(r.estimator, r.reason, r.detail, r.topic, r.value, offset=r.line)
                for r in decode(lines)
            ]

    async def _fetch(self, kind: type[T], method: str, path: str, **options: Any) -> T:
        async def read() -> bytes:
            async with await self._request(method, path, **options) as reply:
                return await reply.read()

        try:
            return msgspec.json.decode(await self._patiently(read), type=kind)
        except msgspec.DecodeError:
            raise BayestreamError(f"{self._url} is not a bayestream service") from None

    async def _lines(self, path: str, **options: Any) -> AsyncIterator[bytes]:
        """Runs of whole lines, without the last newline."""
        rest = b""
        async with await self._patiently(lambda: self._request("GET", path, **options)) as reply:
            try:
                async for chunk in reply.content.iter_any():
                    lines, _, rest = (rest + chunk).rpartition(b"\n")
                    if lines:
                        yield lines
            except (aiohttp.ClientError, TimeoutError):
                raise BayestreamError(f"the connection to {self._url} was lost") from None

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Wait out a restart, but not an address at which nothing has ever answered."""
        deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.05
        while True:
            try:
                return await attempt()
            except (_Unavailable, aiohttp.ClientError, TimeoutError) as error:
                self._has_connected |= not isinstance(error, aiohttp.ClientConnectorError)
                if not self._has_connected or time.monotonic() > deadline:
                    cause = str(error) or "it does not answer"
                    raise BayestreamError(
                        f"cannot reach {self._url}: {cause}. Is `bayestream run` running there?"
                    ) from None
            await asyncio.sleep(pause := min(2 * pause, 1))

    async def _request(self, method: str, path: str, **options: Any) -> aiohttp.ClientResponse:
        reply = await self._session.request(
            method, self._url + path, allow_redirects=False, **options
        )
        self._has_connected = True
        if reply.status == 200:
            return reply
        problem = f"HTTP status {reply.status}"
        with suppress(msgspec.DecodeError, KeyError):
            problem = msgspec.json.decode(await reply.read(), type=dict[str, str])["error"]
        if reply.status in (502, 503, 504):
            raise _Unavailable(problem)
        raise BayestreamError(f"{self._url}: {problem}")


def _spans(records: Records) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(records):
        fitting = int(np.searchsorted(records.ends, records.starts[start] + _BODY_BYTES))
        stop = min(max(fitting, start + 1), start + _BODY_LINES)
        yield start, stop
        start = stop


def _as_lines(records: Records) -> bytes:
    body = bytes(records.data[records.starts[0] : records.ends[-1]])
    is_spaced_once = (records.starts[1:] - records.ends[:-1] == 1).all()
    if not is_spaced_once or body.count(b"\n") != len(records) - 1:
        # In JSON, a newline can only be white space.
        values = map(records.value, range(len(records)))
        body = b"\n".join(value.replace(b"\n", b"\t") for value in values)
    return body + b"\n"


def _part(name: str) -> str:
    return quote(name, safe="")
