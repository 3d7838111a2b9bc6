"""TLS options, for the brokers and for the registry."""

import ssl

from pipeline.errors import ConfigError
from pipeline.options import Secret, Section


class TlsConfig(Section, frozen=True):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: Secret | None = None


def tls_context(config: TlsConfig, option: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise ConfigError(f"{option}.ca_file: cannot load {config.ca_file}: {error}") from None
    if config.key_file and not config.cert_file:
        raise ConfigError(f"{option}.cert_file: this option is required with key_file")
    if config.cert_file:
        password = config.key_password.reveal() if config.key_password else ""
        try:
            context.load_cert_chain(config.cert_file, config.key_file, password)
        except OSError as error:
            raise ConfigError(
                f"{option}.cert_file: cannot load {config.cert_file} with its key: {error}"
            ) from None
    return context
