"""The keys that `web.pinned` always exports."""

from collections.abc import Mapping
from typing import Any

from pipeline.config import WebConfig
from pipeline.engine.estimator import Estimator
from pipeline.errors import ConfigError
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.events.values import Unreadable, as_key
from pipeline.options import suggest


def pinned_keys(config: WebConfig, estimators: Mapping[str, Estimator]) -> dict[str, list[str]]:
    for name in config.pinned.keys() - estimators.keys():
        raise ConfigError(f"web.pinned.{name}: {suggest(name, estimators)}")
    return {
        name: [_key(estimator, fields) for fields in config.pinned.get(name, [])]
        for name, estimator in estimators.items()
    }


def _key(estimator: Estimator, fields: Mapping[str, Any]) -> str:
    path, names = f"web.pinned.{estimator.name}", estimator.key
    if set(fields) != set(names):
        raise ConfigError(f"{path}: expected a value for each of {list(names)}, found {fields}")
    try:
        return KEY_SEPARATOR.join(as_key(fields[name]) for name in names)
    except Unreadable as expected:
        raise ConfigError(f"{path}: expected {expected}, found {fields}") from None
