"""Turns the `kafka` section into aiokafka's connection settings."""

from typing import Any

from aiokafka.abc import AbstractTokenProvider

from pipeline.config import KafkaConfig, SaslConfig
from pipeline.errors import ConfigError
from pipeline.options import Secret
from pipeline.tls import TlsConfig, tls_context


class _Token(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, secret: Secret) -> None:
        self._secret = secret

    async def token(self) -> str:
        return self._secret.reveal()


def connection_settings(config: KafkaConfig) -> dict[str, Any]:
    if not config.brokers:
        raise ConfigError("kafka.brokers: no brokers are given, here or with --brokers")
    # Credentials go in the clear only if `tls: false` asks for it.
    tls = config.sasl is not None if config.tls is None else config.tls
    settings: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in config.brokers.split(",")],
        "security_protocol": ("SASL_" if config.sasl else "") + ("SSL" if tls else "PLAINTEXT"),
    }
    if tls:
        settings["ssl_context"] = tls_context(TlsConfig() if tls is True else tls, "kafka.tls")
    if config.sasl:
        settings |= {"sasl_mechanism": config.sasl.mechanism, **_credentials(config.sasl)}
    return settings


def _credentials(config: SaslConfig) -> dict[str, Any]:
    if config.mechanism == "OAUTHBEARER":
        if not config.token:
            raise ConfigError("kafka.sasl.token: this option is required for OAUTHBEARER")
        return {"sasl_oauth_token_provider": _Token(config.token)}
    if not (config.username and config.password):
        raise ConfigError(f"kafka.sasl: {config.mechanism} needs a username and a password")
    return {"sasl_plain_username": config.username, "sasl_plain_password": config.password.reveal()}
