"""Who may ask. Other machines need the token, and pages of other origins get nothing."""

import hmac
import ipaddress
from base64 import b64decode
from contextlib import suppress

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from yarl import URL

from pipeline.config import WebConfig
from pipeline.web.replies import Refusal, json_reply

_OPEN_PATHS = ("/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, config: WebConfig) -> None:
        self._token = config.token
        advertised = URL(config.advertised_url or "").host or ""
        self._hosts = {host.lower() for host in (*config.allowed_hosts, config.host, advertised)}

    def install(self, app: web.Application) -> None:
        app.middlewares.append(self._handle)
        app.on_response_prepare.append(_add_headers)

    @web.middleware
    async def _handle(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in _OPEN_PATHS:
                self._check(request)
            return await handler(request)
        except Refusal as refusal:
            return json_reply({"error": str(refusal)}, refusal.status)
        except web.HTTPClientError as error:
            message = f"{request.method} {request.path}: {error.reason.lower()}"
            return json_reply({"error": message}, error.status)

    def _check(self, request: web.Request) -> None:
        if _is_from_another_origin(request):
            raise Refusal(403, "pages of another origin may not use this service")
        if self._token is not None:
            token = self._token.reveal().encode()
            if not token or not hmac.compare_digest(_offered_token(request), token):
                raise Refusal(401, "expected the service's token, as `Authorization: Bearer TOKEN`")
        elif not self._is_own_name(host := _host(request)):
            raise Refusal(403, f"the host name {host!r} is not in web.allowed_hosts")

    def _is_own_name(self, host: str) -> bool:
        """A stranger can point a public name at this address, and so pass for its origin."""
        with suppress(ValueError):
            ipaddress.ip_address(host)
            return True
        return "." not in host or host in self._hosts


def _host(request: web.Request) -> str:
    try:
        return request.url.host or ""
    except ValueError:
        raise Refusal(400, "the Host header is malformed") from None


def _is_from_another_origin(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        return site not in ("same-origin", "none") and not follows_link
    origin = request.headers.get(hdrs.ORIGIN)
    return origin is not None and origin.partition("://")[2] != request.host


def _offered_token(request: web.Request) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, value = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return value.strip().encode()
        if scheme.lower() == "basic":
            return b64decode(value).partition(b":")[2]
    return b""


async def _add_headers(_request: web.Request, reply: web.StreamResponse) -> None:
    reply.headers.update(_HEADERS)
    if reply.status == 401:
        reply.headers.add(hdrs.WWW_AUTHENTICATE, 'Basic realm="bayestream", charset="UTF-8"')
        reply.headers.add(hdrs.WWW_AUTHENTICATE, 'Bearer realm="bayestream"')
    if reply.status == 503:
        reply.headers[hdrs.RETRY_AFTER] = "1"
