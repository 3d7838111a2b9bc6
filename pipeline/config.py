"""The configuration file's options. Each layer checks the meaning of its own."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from pipeline.config_file import read_yaml
from pipeline.errors import ConfigError
from pipeline.events.registry import RegistryConfig
from pipeline.options import Duration, Secret, Section, convert, parse
from pipeline.tls import TlsConfig

# What Kafka accepts in a topic's name.
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")]


class CompareConfig(Section, frozen=True):
    arm: str
    control: Any = None
    goal: Literal["max", "min"] = "max"


class SurpriseConfig(Section, frozen=True):
    window: Duration
    dispersion: Annotated[float, Meta(ge=1, le=1e12)] | None = None


class EstimatorConfig(Section, frozen=True):
    model: str
    topic: Name | None = None
    key: tuple[str, ...] | str = ()
    fields: dict[str, Any] = field(default_factory=dict)
    where: dict[str, Any] | list[Any] = field(default_factory=dict)
    time: str | None = None
    prior: dict[str, Any] | None = None
    known: dict[str, Any] | None = None
    categories: list[Any] | None = None
    level: Annotated[float, Meta(gt=0, lt=1)] = 0.95
    report: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    half_life: Duration | None = None
    expire_after: Duration | None = None
    per: Duration | None = None
    compare: CompareConfig | None = None
    surprise: SurpriseConfig | None = None
    start: Literal["earliest", "now"] = "earliest"
    max_keys: Annotated[int, Meta(ge=1)] = 10_000_000


class SaslConfig(Section, frozen=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None


class KafkaConfig(Section, frozen=True):
    brokers: str | None = None
    shards: Annotated[int, Meta(ge=1, le=4096)] | None = None
    replication_factor: Annotated[int, Meta(ge=1)] | None = None
    tls: TlsConfig | bool | None = None
    sasl: SaslConfig | None = None


class WebConfig(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 6066
    advertised_url: Annotated[str, Meta(pattern=r"^https?://[^/@\s]+/?\Z")] | None = None
    token: Secret | None = None
    allow_anonymous: bool = False
    allowed_hosts: tuple[str, ...] = ()
    max_series: Annotated[int, Meta(ge=0)] = 8000
    pinned: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


class Config(Section, frozen=True):
    estimators: dict[str, Any]
    app: Name = "bayestream"
    kafka: KafkaConfig = KafkaConfig()
    web: WebConfig = field(default_factory=WebConfig)
    registry: RegistryConfig | None = None

    def estimator_configs(self) -> dict[str, EstimatorConfig]:
        if not self.estimators:
            raise ConfigError("estimators: expected at least one estimator")
        return {
            convert(Name, name, "estimators"): parse(EstimatorConfig, options, name)
            for name, options in self.estimators.items()
        }


def load_config(path: Path) -> Config:
    return parse(Config, read_yaml(path), "")
