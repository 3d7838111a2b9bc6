"""Records become a table with one column for each path, wherever in the record it leads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.events.documents import Decoded, JsonDecoder, rows_to_decode
from pipeline.events.paths import HEADERS, KEY, Shape, in_envelope
from pipeline.events.records import Envelope, Records
from pipeline.events.table import Table


class Decoder:
    def __init__(self, paths: Sequence[str], registry: Any = None) -> None:
        self._value_paths = [path for path in paths if not in_envelope(path)]
        self._envelope_paths = [path for path in paths if in_envelope(path)]
        self._shape = Shape(self._value_paths)
        self._json = JsonDecoder(self._shape.struct)

    def decode(self, records: Records) -> Table:
        decoded = Decoded()
        self._json.decode(records, rows_to_decode(records, decoded), decoded)
        rows = decoded.event_rows()
        columns = {path: self._shape.column(decoded.events, path) for path in self._value_paths}
        return Table(columns, rows, records.times[rows], decoded.rejections, len(records))
