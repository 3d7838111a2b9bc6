"""One estimator's answers as Prometheus samples."""

import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.arrays import Floats, Tree
from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.snapshot import key_fields
from pipeline.engine.tally import EVENTS
from pipeline.events.selection import KEY_SEPARATOR
from pipeline.web.catalogue import ANSWERS, CATEGORY, KEY_INFO, KEY_TEXT, VERDICTS, Metric
from pipeline.web.lookup import Chosen

Labels = dict[str, str]

_RESERVED_LABELS = {"estimator", "instance", "job", "le", "quantile", KEY_TEXT}
# What would end a string in a dashboard's query, or make two keys read alike.
_UNSAFE_IN_TEXT = re.compile(r'[%"\\\x00-\x1f]|(?<= )/')


class Series:
    def __init__(self, estimator: Estimator, pinned: list[str]) -> None:
        self.estimator = estimator
        self.pinned = pinned
        nameless = KEY_SEPARATOR * (len(estimator.key) - 1)
        columns = list(self._columns(Rows([nameless], estimator.tally.empty(1))))
        self._categories = estimator.model.categories or ("",)
        self.per_key = len(columns) + len(self._categories)
        used = {label for _, labels, _ in columns for label in labels}
        self._labels = _label_names(estimator.key, _RESERVED_LABELS | used)

    def samples(self, chosen: Chosen) -> Iterator[tuple[Metric, Labels, float]]:
        wanted = set(chosen.keys)
        for rows in self.estimator.split(chosen.rows):
            places = [place for place, key in enumerate(rows.keys) if key in wanted]
            keys = [key_fields(self.estimator, rows.keys[place]).values() for place in places]
            names = [
                {"estimator": self.estimator.name, **dict(zip(self._labels, key, strict=True))}
                for key in keys
            ]
            for metric, extra, values in self._columns(rows):
                values = values[places]
                for index in np.flatnonzero(np.isfinite(values)).tolist():
                    yield metric, names[index] | extra, values[index]
            for category in self._categories:
                extra = {CATEGORY: category} if category else {}
                for key, labels in zip(keys, names, strict=True):
                    text = " / ".join(map(_safe_text, [*key, *extra.values()])) or "overall"
                    yield KEY_INFO, labels | extra | {KEY_TEXT: text}, 1

    def _columns(self, rows: Rows) -> Iterator[tuple[Metric, Labels, Floats]]:
        answers: dict[str, Any] = self.estimator.answer(rows, time.time())
        answers["events"] = rows.state[EVENTS]
        for metric in ANSWERS:
            field, *rest = metric.path
            if field not in answers:
                continue
            branches: list[tuple[Labels, Any]] = [({}, answers[field])]
            by_category = [CATEGORY] if self.estimator.model.categories else []
            for label in (*metric.labels, *by_category):
                branches = [each for branch in branches for each in _branch_out(label, *branch)]
            for labels, tree in branches:
                for step in rest:
                    tree = tree.get(step) if isinstance(tree, dict) else None
                if isinstance(tree, np.ndarray):
                    yield metric, labels, _as_numbers(tree)


def _branch_out(label: str, labels: Labels, tree: Tree) -> list[tuple[Labels, Tree]]:
    if not isinstance(tree, dict):
        return [(labels, tree)]
    return [(labels | {label: name}, branch) for name, branch in tree.items()]


def _as_numbers(values: NDArray[Any]) -> Floats:
    if values.dtype.kind in "OU":
        return np.select([values == word for word in VERDICTS], list(VERDICTS.values()), np.nan)
    return values.astype(np.float64)


def _safe_text(value: str) -> str:
    return _UNSAFE_IN_TEXT.sub(lambda found: f"%{ord(found[0]):02X}", value or "\0")


def _label_names(fields: tuple[str, ...], reserved: set[str]) -> list[str]:
    labels: list[str] = []
    for field in fields:
        label = re.sub(r"[^A-Za-z0-9_]", "_", field)
        while label in reserved or label in labels or re.match(r"\d|__|$", label):
            label = f"key_{label}"
        labels.append(label)
    return labels
