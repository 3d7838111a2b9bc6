"""Confluent's framing: a schema's id, in a header or before the payload."""

from dataclasses import replace
from io import BytesIO
from itertools import compress, count, repeat
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from pipeline.arrays import Ints
from pipeline.events.documents import Decoded, JsonDecoder
from pipeline.events.records import Records
from pipeline.events.registry import Registry, Schema, SchemaId, SchemaNeeded
from pipeline.events.selection import Rejection

# A zero byte and a positive 32-bit id, which together read as a number below this.
_PREFIX_BYTES = 5
_ID_BOUND = 2**31
# So few dictionaries stay in the processor's cache, and never wake the garbage collector.
_AVRO_AT_ONCE = 256


class FramedDecoder:
    """Decodes the records that name a schema, each with the schema that it was written in."""

    def __init__(self, registry: Registry, json: JsonDecoder, struct: Any, header: str) -> None:
        self._registry = registry
        self._json = json
        self._structs: Any = list[struct]
        self._header = header

    def decode(self, records: Records, rows: Ints, into: Decoded) -> Ints:
        """Returns the rows that name no schema."""
        in_header = self._ids_in_headers(records, rows)
        rows = np.setdiff1d(rows, np.concatenate([rows[:0], *in_header.values()]), True)
        in_prefix, bare = _ids_in_prefixes(records, rows)
        schemas = {name: self._registry.cached(name) for name in [*in_header, *in_prefix]}
        if needed := [name for name, schema in schemas.items() if schema is None]:
            raise SchemaNeeded(needed)
        stripped = replace(records, starts=records.starts + _PREFIX_BYTES)
        for payloads, groups in ((records, in_header), (stripped, in_prefix)):
            for name, own in groups.items():
                self._decode_group(schemas[name] or Schema(), payloads.values(own), own, into)
        return bare

    def _ids_in_headers(self, records: Records, rows: Ints) -> dict[SchemaId, Ints]:
        if records.has_headers is not None:
            rows = rows[records.has_headers[rows]]
        groups: dict[bytes | None, list[int]] = {}
        for row in rows.tolist():
            if headers := records.envelope(row).headers:
                groups.setdefault(dict(headers).get(self._header), []).append(row)
        named = ((_id_in_header(header or b""), own) for header, own in groups.items())
        return {name: np.array(own) for name, own in named if name is not None}

    def _decode_group(self, schema: Schema, values: list[bytes], rows: Ints, into: Decoded) -> None:
        if schema.problem:
            into.rejections += [Rejection(row, "schema", schema.problem) for row in rows.tolist()]
        elif schema.avro is not None:
            for start in range(0, len(rows), _AVRO_AT_ONCE):
                part = slice(start, start + _AVRO_AT_ONCE)
                self._decode_avro(schema.avro, values[part], rows[part], into)
        else:
            found = Decoded()
            # An id with nothing after it is damage rather than a tombstone.
            payloads = Records.from_values([value or b"{" for value in values], rows)
            self._json.decode(payloads, np.arange(len(rows)), found)
            into.add_run(found.events(), rows[found.rows()])
            into.rejections += [bad._replace(row=int(rows[bad.row])) for bad in found.rejections]

    def _decode_avro(self, schema: Any, values: list[bytes], rows: Ints, into: Decoded) -> None:
        from fastavro import schemaless_reader

        streams = list(map(BytesIO, values))
        reads = map(schemaless_reader, streams, repeat(schema))
        data: list[Any] = []
        causes: dict[int, str] = {}
        while len(data) < len(streams):
            try:
                data += reads  # after an error, this goes on with the next record
            except Exception as error:  # fastavro reports bad bytes with errors of any type
                causes[len(data)] = str(error)[:80] or "cut short"
                data.append(None)
        left_over = compress(count(), map(BytesIO.read, streams))
        if causes := dict.fromkeys(left_over, "bytes are left over") | causes:
            for index, cause in causes.items():
                detail = f"expected Avro that fits its schema: {cause}"
                into.rejections.append(Rejection(int(rows[index]), "malformed", detail))
            data = [datum for index, datum in enumerate(data) if index not in causes]
            rows = np.delete(rows, list(causes))
        try:
            into.add_run(msgspec.convert(data, self._structs), rows)
        except msgspec.ValidationError:
            for row, datum in zip(rows.tolist(), data, strict=True):
                self._convert_one(datum, row, into)

    def _convert_one(self, datum: object, row: int, into: Decoded) -> None:
        try:
            into.add(row, msgspec.convert(datum, self._json.document_type))
        except msgspec.ValidationError:
            detail = "expected an Avro record or an array of records"
            into.rejections.append(Rejection(row, "malformed", detail))


def _id_in_header(header: bytes) -> SchemaId | None:
    if len(header) == 17 and header[0] == 1:
        return str(UUID(bytes=header[1:]))
    is_prefix = len(header) == _PREFIX_BYTES and int.from_bytes(header) < _ID_BOUND
    return int.from_bytes(header) if is_prefix else None


def _ids_in_prefixes(records: Records, rows: Ints) -> tuple[dict[SchemaId, Ints], Ints]:
    """The rows that start with each id, and those that start with none."""
    data, starts = np.frombuffer(records.data, np.uint8), records.starts[rows]
    framed = (data[starts] == 0) & (records.ends[rows] - starts >= _PREFIX_BYTES)
    ids = data[starts[framed, None] + np.arange(1, _PREFIX_BYTES)].view(">u4").ravel()
    framed[framed] = ids < _ID_BOUND
    ids = ids[ids < _ID_BOUND]
    order = np.argsort(ids, kind="stable")
    names, firsts = np.unique(ids[order], return_index=True)
    groups = np.split(rows[framed][order], firsts)[1:]
    return dict(zip(names.tolist(), groups, strict=True)), rows[~framed]
