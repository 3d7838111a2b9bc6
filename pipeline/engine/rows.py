"""Some keys with their state, detached from any table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats, Ints


@dataclass(frozen=True)
class Rows:
    keys: list[str]  # each at most once
    state: Floats  # a column for each key
    clock: float = math.nan  # the event time up to which all input has been read

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        keys = [key for part in parts for key in part.keys]
        state = np.concatenate([part.state for part in parts], axis=1)
        return Rows(keys, state, float(np.min([part.clock for part in parts])))

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, indexes: Ints) -> "Rows":
        keys = list(map(self.keys.__getitem__, indexes.tolist()))
        return Rows(keys, self.state.take(indexes, axis=1), self.clock)

    def part(self, start: int, stop: int) -> "Rows":
        return Rows(self.keys[start:stop], self.state[:, start:stop], self.clock)
