"""Cuts up and joins the trees of arrays that answers come in."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from pipeline.arrays import Tree


def map_arrays(function: Callable[..., Any], *trees: Any) -> Any:
    """A tree of the same shape, with `function` applied to the trees' matching arrays."""
    first = trees[0]
    if isinstance(first, dict):
        return {name: map_arrays(function, *(tree[name] for tree in trees)) for name in first}
    if isinstance(first, list):
        return [map_arrays(function, *items) for items in zip(*trees, strict=True)]
    return function(*trees) if isinstance(first, np.ndarray) else first


def by_category(tree: Tree, categories: Sequence[str]) -> Tree:
    """A tree for each category, from one whose arrays have a row for each."""
    if not categories:
        return tree
    return {name: map_arrays(itemgetter(row), tree) for row, name in enumerate(categories)}


def in_slices(answer: Callable[[slice], dict[str, Tree]], size: int, step: int) -> dict[str, Tree]:
    """The answers for `size` keys, worked out `step` at a time to bound the memory."""
    if size <= step:
        return answer(slice(None))
    parts = [answer(slice(start, start + step)) for start in range(0, size, step)]
    joined: dict[str, Tree] = map_arrays(lambda *arrays: np.concatenate(arrays), *parts)
    return joined


def plain(tree: Tree) -> Any:
    """The first key's answers as JSON would hold them."""

    def first(array: Any) -> Any:
        value = array[:1].tolist()[0]
        return None if isinstance(value, float) and not np.isfinite(value) else value

    return map_arrays(first, tree)
