"""A decoded batch, before any estimator has looked at it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.arrays import Floats, Ints
from pipeline.events.columns import Column
from pipeline.events.selection import Rejection


@dataclass(frozen=True)
class Table:
    """One entry for each event. A record may hold none, one or many."""

    columns: Mapping[str, Column]  # by path
    rows: Ints  # the index in the batch of each event's record; a record's events are adjacent
    times: Floats  # the record's own
    rejections: list[Rejection]  # records that could not be decoded
    records: int


@dataclass(frozen=True)
class Cells:
    """A batch of rows from a delimited file: one column of text for each path."""

    frame: pl.DataFrame
    places: Ints  # line numbers
    rows: Ints  # the index in the batch of each row of `frame`
    rejections: list[Rejection]

    def __len__(self) -> int:
        return len(self.places)

    def table(self) -> Table:
        times = np.full(len(self.rows), np.nan)
        return Table(self.frame.to_dict(), self.rows, times, self.rejections, len(self))
