"""Rows become snapshots: JSON text, written a column at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pipeline.arrays import Tree
from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.tally import EVENTS, LATEST
from pipeline.events.selection import KEY_SEPARATOR

SCHEMA = 1


def snapshots(estimator: Estimator, rows: Rows) -> Iterator[str]:
    for part in estimator.split(estimator.unexpired(rows)):
        yield from render(estimator, part).to_list()


def render(estimator: Estimator, rows: Rows, now: float | None = None) -> pl.Series:
    """The snapshots of one part from `Estimator.split`, in its order."""
    size = len(rows)
    key_columns = _key_columns(rows.keys, len(estimator.key))
    milliseconds = pl.Series(np.round(rows.state[LATEST] * 1000), nan_to_null=True).cast(pl.Int64)
    columns = {
        "schema": _column(SCHEMA, size),
        "estimator": _column(estimator.name, size),
        "key": _object(dict(zip(estimator.key, key_columns, strict=True)), size),
        "model": _column(estimator.config.model, size),
        "events": pl.Series(rows.state[EVENTS].astype(np.int64)),
        "time": milliseconds.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
    }
    columns |= {name: _column(tree, size) for name, tree in estimator.answer(rows, now).items()}
    return _object(columns, size).struct.json_encode()


def record_keys(name: str, keys: list[str], field_count: int) -> pl.Series:
    """JSON arrays such as `["coin","a"]`."""
    arrays = _array([_column(name, len(keys)), *_key_columns(keys, field_count)], len(keys))
    wrapped = _object({"": arrays}, len(keys)).struct.json_encode()
    return wrapped.str.strip_prefix('{"":').str.strip_suffix("}")


def key_fields(estimator: Estimator, key: str) -> dict[str, str]:
    values = key.split(KEY_SEPARATOR, len(estimator.key) - 1)
    return dict(zip(estimator.key, values, strict=False))


def _key_columns(keys: list[str], field_count: int) -> list[pl.Series]:
    joined = pl.Series(keys, dtype=pl.String)
    if field_count <= 1:
        return [joined] * field_count
    return joined.str.splitn(KEY_SEPARATOR, field_count).struct.unnest().get_columns()


def _column(tree: Tree, size: int) -> pl.Series:
    if isinstance(tree, dict):
        return _object({name: _column(branch, size) for name, branch in tree.items()}, size)
    if isinstance(tree, list):
        return _array([_column(branch, size) for branch in tree], size)
    if isinstance(tree, np.ndarray):
        return pl.Series(tree.tolist() if tree.dtype == object else tree)
    return pl.Series([tree]).new_from_index(0, size)


def _object(columns: dict[str, pl.Series], size: int) -> pl.Series:
    return (pl.DataFrame(columns) if columns else pl.DataFrame(height=size)).to_struct()


def _array(columns: list[pl.Series], size: int) -> pl.Series:
    if not columns:
        return pl.Series([[]]).new_from_index(0, size)
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return frame.select(pl.concat_list(pl.all())).to_series()
