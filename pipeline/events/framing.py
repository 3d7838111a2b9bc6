"""Confluent's framing: a schema's id, in a header or before the payload."""

from io import BytesIO
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from pipeline.arrays import Ints
from pipeline.events.documents import Decoded, JsonDecoder
from pipeline.events.records import Records
from pipeline.events.registry import Registry, Schema, SchemaId, SchemaNeeded
from pipeline.events.selection import Rejection


def split_id(data: bytes) -> tuple[SchemaId | None, bytes]:
    """The id that `data` starts with, if any, and the rest. Ids are positive 32-bit numbers."""
    if len(data) >= 5 and data[0] == 0 and data[1] < 0x80:
        return int.from_bytes(data[1:5]), data[5:]
    return None, data


def id_in_header(header: bytes) -> SchemaId | None:
    if len(header) == 17 and header[0] == 1:
        return str(UUID(bytes=header[1:]))
    return split_id(header)[0]


class FramedDecoder:
    """Decodes the records that name a schema, each with the schema that it was written in."""

    def __init__(self, registry: Registry, json: JsonDecoder, struct: Any, header: str) -> None:
        self._registry = registry
        self._json = json
        self._structs: Any = list[struct]
        self._header = header

    def decode(self, records: Records, rows: Ints, into: Decoded) -> Ints:
        """Returns the rows that name no schema."""
        bare: list[int] = []
        framed: dict[SchemaId, dict[int, bytes]] = {}
        for row, value in zip(rows.tolist(), records.values(rows), strict=True):
            schema_id = None
            if headers := records.envelope(row).headers:
                schema_id = id_in_header(dict(headers).get(self._header) or b"")
            if schema_id is None:
                schema_id, value = split_id(value)
            if schema_id is None:
                bare.append(row)
            else:
                framed.setdefault(schema_id, {})[row] = value
        schemas = {schema_id: self._registry.cached(schema_id) for schema_id in framed}
        if needed := [schema_id for schema_id, schema in schemas.items() if schema is None]:
            raise SchemaNeeded(needed)
        for schema_id, schema in schemas.items():
            assert schema is not None
            self._decode_payloads(schema, framed[schema_id], into)
        return np.array(bare, np.int64)

    def _decode_payloads(self, schema: Schema, payloads: dict[int, bytes], into: Decoded) -> None:
        if schema.problem:
            into.rejections += [Rejection(row, "schema", schema.problem) for row in payloads]
        elif schema.avro is not None:
            self._decode_avro(schema.avro, payloads, into)
        else:
            rows = np.array(list(payloads))
            inner = Records.from_values([value or b"?" for value in payloads.values()], rows)
            found = Decoded()
            self._json.decode(inner, np.arange(len(rows)), found)
            into.add_run(found.events(), rows[found.rows()])
            into.rejections += [bad._replace(row=int(rows[bad.row])) for bad in found.rejections]

    def _decode_avro(self, schema: Any, payloads: dict[int, bytes], into: Decoded) -> None:
        from fastavro import schemaless_reader

        found: dict[int, Any] = {}
        for row, payload in payloads.items():
            stream = BytesIO(payload)
            try:
                datum = schemaless_reader(stream, schema)
                if stream.tell() != len(payload):
                    raise ValueError("bytes are left over")
                found[row] = datum
            except Exception as error:  # fastavro reports bad bytes with errors of any type
                detail = f"expected Avro that fits its schema: {str(error)[:80] or 'cut short'}"
                into.rejections.append(Rejection(row, "malformed", detail))
        try:
            events = msgspec.convert(list(found.values()), self._structs)
            into.add_run(events, np.array(list(found), np.int64))
        except msgspec.ValidationError:
            for row, datum in found.items():
                self._convert_one(datum, row, into)

    def _convert_one(self, datum: object, row: int, into: Decoded) -> None:
        try:
            into.add(row, msgspec.convert(datum, self._json.document_type))
        except msgspec.ValidationError as error:
            into.rejections.append(Rejection(row, "malformed", f"expected a record: {error}"))
