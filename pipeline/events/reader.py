"""The way into this layer: a batch in, and each estimator's events and rejections out."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from pipeline.events.decoder import Decoder
from pipeline.events.records import Records
from pipeline.events.registry import Registry
from pipeline.events.selection import Reading, Selection
from pipeline.events.selector import Selector
from pipeline.events.table import Cells

Batch: TypeAlias = Records | Cells


class Fields(NamedTuple):
    """What a reader wants of a table."""

    paths: list[str]
    numeric: set[str]  # those that may hold numbers, rather than names
    times: set[str]
    others: bool = False  # whether to keep the remaining columns too


class Reader:
    """Reads one topic for all of its estimators, which share one decoding of each batch."""

    def __init__(self, selections: Sequence[Selection], registry: Registry | None = None) -> None:
        self._selectors = [Selector(selection) for selection in selections]
        paths = dict.fromkeys(path for selector in self._selectors for path in selector.paths)
        self.fields = Fields(
            list(paths),
            {path for selector in self._selectors for path in selector.numeric_paths},
            {path for selector in self._selectors for path in selector.time_paths},
        )
        self._decoder = Decoder(self.fields.paths, registry)

    def read(self, batch: Batch, now: float) -> dict[str, Reading]:
        """Each estimator's reading, by name. Bad records are rejections, never exceptions.

        Raises SchemaNeeded if the registry must first be asked. Reading has no side effects.
        """
        table = self._decoder.decode(batch) if isinstance(batch, Records) else batch.table()
        return {selector.name: selector.select(table, now) for selector in self._selectors}
