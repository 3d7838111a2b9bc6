"""Records become a table with one column for each path, wherever in the record it leads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.arrays import Ints
from pipeline.events.documents import Decoded, JsonDecoder, rows_to_decode
from pipeline.events.framed import FramedDecoder
from pipeline.events.paths import HEADERS, KEY, Shape, in_envelope
from pipeline.events.records import Records
from pipeline.events.registry import Registry
from pipeline.events.table import Table


class Decoder:
    def __init__(self, paths: Sequence[str], registry: Registry | None) -> None:
        self._paths = [path for path in paths if not in_envelope(path)]
        self._envelope_paths = [path for path in paths if in_envelope(path)]
        self._values = _Documents(self._paths, registry, "__value_schema_id")
        self._key_paths = _under(KEY, paths)
        self._keys = _Documents(list(self._key_paths.values()), registry, "__key_schema_id")
        self._header_names = _under(HEADERS, paths)

    def decode(self, records: Records) -> Table:
        decoded = self._values.decode(records)
        events, rows = decoded.events(), decoded.rows()
        columns = {path: self._values.shape.column(events, path) for path in self._paths}
        if self._envelope_paths:
            columns |= self._envelope_columns(records, rows)
        return Table(columns, rows, records.times[rows], decoded.rejections, len(records))

    def _envelope_columns(self, records: Records, rows: Ints) -> dict[str, list[Any]]:
        envelopes = list(map(records.envelope, rows.tolist()))
        columns = {}
        if KEY in self._envelope_paths:
            columns[KEY] = [_text(envelope.key) for envelope in envelopes]
        if self._header_names:
            headers = [dict(envelope.headers) for envelope in envelopes]
            for path, name in self._header_names.items():
                columns[path] = [_text(own.get(name)) for own in headers]
        if self._key_paths:
            keys = Records.from_values([envelope.key or b"" for envelope in envelopes], rows)
            decoded = self._keys.decode(replace(keys, envelope=envelopes.__getitem__))
            # A key that is not one object has no fields, so they are reported as missing.
            objects: list[Any] = [None] * len(rows)
            single = np.bincount(decoded.rows(), minlength=len(rows)) == 1
            for index, key in zip(decoded.rows().tolist(), decoded.events(), strict=True):
                objects[index] = key if single[index] else None
            for path, inner in self._key_paths.items():
                columns[path] = self._keys.shape.column(objects, inner)
        return columns


class _Documents:
    """Decodes values, or keys, that are bare JSON or framed with a schema's id."""

    def __init__(self, paths: list[str], registry: Registry | None, header: str) -> None:
        self.shape = Shape(paths)
        self._json = JsonDecoder(self.shape.struct)
        self._framed = registry and FramedDecoder(registry, self._json, self.shape.struct, header)

    def decode(self, records: Records) -> Decoded:
        decoded = Decoded()
        rows = rows_to_decode(records, decoded)
        if self._framed:
            rows = self._framed.decode(records, rows, decoded)
        self._json.decode(records, rows, decoded)
        return decoded


def _under(root: str, paths: Sequence[str]) -> dict[str, str]:
    return {path: path.partition(".")[2] for path in paths if path.startswith(f"{root}.")}


def _text(raw: bytes | None) -> str | bytes | None:
    """Bytes that are not text stay as they are, and no rule accepts them."""
    try:
        return None if raw is None else raw.decode()
    except UnicodeDecodeError:
        return raw
