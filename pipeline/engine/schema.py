"""The snapshot's JSON Schema. `python -m pipeline.engine.schema` prints it."""

import json
from typing import Any

from pipeline.engine.snapshot import SCHEMA

Schema = dict[str, Any]

_NUMBER: Schema = {"type": ["number", "null"]}
_NUMBERS: Schema = {"type": "array", "items": _NUMBER}
_TEXT: Schema = {"type": "string"}
_FAMILIES = {
    "beta": ("alpha", "beta"),
    "gamma": ("shape", "rate"),
    "normal": ("mean", "precision"),
    "normal_gamma": ("mean", "count", "shape", "rate"),
}


def snapshot_schema() -> Schema:
    ends = ("lower", "upper")
    always = {
        "schema": {"const": SCHEMA},
        "estimator": _TEXT,
        "key": _mapping(_TEXT),
        "model": _TEXT,
        "events": {"type": "integer", "minimum": 0},
        "time": {"type": ["string", "null"], "format": "date-time"},
        "evidence": _mapping(_NUMBER),
        "posterior": {"anyOf": _posteriors()},
        **dict.fromkeys(("map", "mle", "mean", "sd"), _or_by_category(_NUMBER)),
        "interval": _or_by_category(_record("level", *ends)),
    }
    predictive = _record("mean", "sd", *ends)
    predictive["properties"]["pmf"] = _NUMBERS
    lift = _record("median", *ends)
    sometimes = {
        "known": {"type": "object"},
        **dict.fromkeys(("variance", "standard_deviation"), _record("mean", "median", *ends)),
        "median": _NUMBER,
        "percentiles": _mapping(_NUMBER),
        **dict.fromkeys(("hdi", "anytime"), _or_by_category(_record(*ends))),
        "verdict": _or_by_category({"enum": ["above", "below", "undecided"]}),
        "bootstrap": _or_by_category(_record(*ends, degenerate={"type": "boolean"})),
        "probabilities": _mapping(_or_by_category(_NUMBER)),
        "predictive": _or_by_category(predictive),
        "comparison": _record("p_best", "expected_loss", "p_beats_control", lift=lift),
        "surprise": _record("p", "observed", "expected", "dispersion"),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "bayestream snapshot",
        "description": "What is undefined is null. Readers should ignore fields they do not know.",
        "type": "object",
        "required": list(always),
        "properties": always | sometimes,
    }


def _posteriors() -> list[Schema]:
    return [
        *(_record(*names, family={"const": family}) for family, names in _FAMILIES.items()),
        _record(family={"const": "dirichlet"}, alpha=_mapping(_NUMBER)),
        _record(family={"const": "discrete"}, points=_NUMBERS, weights=_NUMBERS),
        _record(
            family={"const": "density"}, density=_TEXT, params=_mapping(_NUMBER), range=_NUMBERS
        ),
    ]


def _record(*numbers: str, **others: Schema) -> Schema:
    properties = dict.fromkeys(numbers, _NUMBER) | others
    return {"type": "object", "required": list(properties), "properties": properties}


def _mapping(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _or_by_category(schema: Schema) -> Schema:
    return {"anyOf": [schema, _mapping(schema)]}


if __name__ == "__main__":
    print(json.dumps(snapshot_schema(), indent=1))
