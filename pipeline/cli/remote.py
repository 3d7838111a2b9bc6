"""Finds the service that a command talks to: an app on Kafka, or a process at a URL."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli.common import brokers_option, config_option, configuration
from pipeline.cli.files import chosen

if TYPE_CHECKING:
    from pipeline.config import Config
    from pipeline.kafka.remote import KafkaRemote
    from pipeline.web.client import Remote

app_option = click.option("--app", help="The app's name on Kafka. Default: app, or bayestream.")
only_estimator_option = click.option("--estimator", "-e", metavar="NAME", help="Only this one.")
_url_option = click.option(
    "--url",
    "-u",
    help="A running service, with any token in BAYESTREAM_TOKEN. Default without brokers: "
    "the configured address.",
)


@dataclass(frozen=True)
class Target:
    config: "Config"
    url: str | None

    def check_has(self, estimator: str | None) -> None:
        """Only a configuration can tell a misspelt name from an estimator with no keys."""
        if estimator and self.config.estimators:
            chosen(self.config.estimators, [estimator])

    def open(self) -> "Remote | KafkaRemote":
        if self.config.kafka.brokers and not self.url:
            from pipeline.kafka.remote import KafkaRemote

            return KafkaRemote(self.config)
        from pipeline.web.client import Remote

        web = self.config.web
        token = os.environ.get("BAYESTREAM_TOKEN") or (web.token.reveal() if web.token else None)
        host = f"[{web.host}]" if ":" in web.host else web.host
        return Remote(self.url or f"http://{host}:{web.port}", token)


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, --brokers, --app and --url, and passes them on as `target`."""

    @config_option
    @brokers_option
    @app_option
    @_url_option
    @functools.wraps(command)
    def with_target(
        config_path: Path | None, brokers: str | None, app: str | None, url: str | None, **rest: Any
    ) -> None:
        from pipeline.cli import logs

        logs.configure()
        command(target=Target(configuration(config_path, brokers, app), url), **rest)

    return with_target
