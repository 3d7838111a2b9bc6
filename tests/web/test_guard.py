import asyncio
import socket
from base64 import b64encode

import pytest

from pipeline.config import WebConfig
from pipeline.errors import BayestreamError, ConfigError
from pipeline.web.listener import listen
from tests.web.support import flips, lines, running

PRIVATE = ["/", "/static/main.js", "/metrics", "/v1/estimators", "/v1/status", "/v1/rejected"]
EVENTS = "/v1/topics/coin/events"


def test_the_default_is_loopback():
    listener = listen(WebConfig(port=0))
    with listener.socket:
        host, port = listener.socket.getsockname()
    assert (host, listener.url) == ("127.0.0.1", f"http://127.0.0.1:{port}")


def test_listening_elsewhere_needs_a_token():
    with pytest.raises(ConfigError, match=r"web\.token.*web\.allow_anonymous"):
        listen(WebConfig(host="0.0.0.0", port=0))


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BayestreamError, match=f"port {port} .* in use.*--port"):
            listen(WebConfig(port=port))


async def test_a_token_guards_all_but_the_health_routes(tmp_path):
    secret = tmp_path / "token"
    secret.write_text("sesame\n")

    async def status(path, authorization=None, method="GET"):
        headers = {"Authorization": authorization} if authorization else {}
        return (await api.ask(method, path, headers=headers))[0]

    async with running(tmp_path, token={"file": str(secret)}) as api:
        assert await status("/healthz") == await status("/readyz") == 200
        for path in PRIVATE:
            for wrong in (None, "Bearer sesam", "Bearer", "Basic ?", "Bearer sésame"):
                assert await status(path, wrong) == 401
            assert await status(path, "Bearer sesame") == 200
            assert await status(path, f"Basic {b64encode(b'me:sesame').decode()}") == 200
        for path in (EVENTS, "/peer/status", "/peer/page"):
            assert await status(path, method="POST") == 401
        secret.write_text("rotated")
        assert (await status("/", "Bearer sesame"), await status("/", "Bearer rotated")) == (
            401,
            200,
        )
        secret.write_text("")
        assert await status("/") == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example.org", "Sec-Fetch-Site": "same-origin"},
    ],
)
async def test_other_origins_can_neither_post_nor_read(tmp_path, headers):
    async with running(tmp_path) as api:
        body = lines(flips("a", 1, 1))
        assert (await api.ask("POST", EVENTS, data=body, headers=headers))[0] == 403
        assert (await api.ask("GET", "/v1/estimators", headers=headers))[0] == 403
        assert await api.evidence() == {}


async def test_own_names_and_links_are_let_in(tmp_path):
    async with running(tmp_path, allowed_hosts=["Stats.example.org"]) as api:
        for headers in (
            {"Origin": api.url},
            {"Host": "localhost:8080"},
            {"Host": "[::1]:8080"},
            {"Host": "stats.example.org"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        ):
            assert (await api.ask("GET", "/", headers=headers))[0] == 200


async def test_a_malformed_request_puts_no_token_in_the_log(tmp_path, caplog):
    async with running(tmp_path) as api:
        reader, writer = await asyncio.open_connection(*api.url.removeprefix("http://").split(":"))
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization : Bearer sesame\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()
    assert "sesame" not in caplog.text
