"""The listening socket. It is bound first, because a worker must know its address to start."""

import ipaddress
import os
import socket
from dataclasses import dataclass

from pipeline.config import WebConfig
from pipeline.errors import BayestreamError, ConfigError


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    url: str  # for a person on this machine
    advertised_url: str  # for other workers


def listen(config: WebConfig) -> Listener:
    if config.token is not None and not config.token.reveal():
        raise ConfigError("web.token: the file is empty")
    family, host = _resolve(config.host)
    address = ipaddress.ip_address(host)
    if not address.is_loopback and config.token is None and not config.allow_anonymous:
        raise ConfigError(
            f"web.host: other machines can reach {config.host}, so set web.token, "
            "or web.allow_anonymous to let anyone in"
        )
    try:
        bound = socket.create_server((host, config.port), family=family, backlog=1024)
    except OSError as error:
        raise BayestreamError(
            f"cannot listen on port {config.port} of {config.host}: "
            f"{os.strerror(error.errno or 0).lower()}. Choose another port with --port"
        ) from None
    port = bound.getsockname()[1]
    local = host
    if address.is_unspecified:
        local = "::1" if family == socket.AF_INET6 else "127.0.0.1"
        host = _own_address(family) or local
    advertised = (config.advertised_url or _url(host, port)).rstrip("/")
    return Listener(bound, _url(local, port), advertised)


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        family, *_, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except (socket.gaierror, UnicodeError) as error:
        raise ConfigError(f"web.host: cannot find {host!r}: {error}") from None
    return family, str(address[0])


def _own_address(family: socket.AddressFamily) -> str | None:
    try:
        return str(socket.getaddrinfo(socket.gethostname(), None, family)[0][4][0])
    except socket.gaierror:
        return None


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
