"""Reads Avro records many to a call, since a call costs more than a small record does."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

_RUN = 63  # the most that one byte of an array's length can say


class AvroReader:
    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        """`named` holds the parsed schemas that `schema` refers to."""
        from fastavro import parse_schema, schemaless_reader

        self._read = schemaless_reader
        self._one = parse_schema(schema, dict(named))
        # A run is read as an array with a fence after each record, which no record can guess.
        # If every fence comes out where it should, no record has read into its neighbour.
        self._fence = secrets.token_bytes(8)
        fence = {"type": "fixed", "name": "_BayestreamFence", "size": len(self._fence)}
        item = _record("_BayestreamItem", datum=schema, fence=fence)
        run = _record("_BayestreamRun", items={"type": "array", "items": item})
        self._run = parse_schema(run, dict(named))

    def read(self, values: list[bytes]) -> tuple[list[Any], dict[int, str]]:
        """The data of the good records, and what is wrong with each other one, by its index."""
        data: list[Any] = []
        faults: dict[int, str] = {}
        for start in range(0, len(values), _RUN):
            run = values[start : start + _RUN]
            data += self._read_run(run) or self._read_singly(run, start, faults)
        return data, faults

    def _read_run(self, values: list[bytes]) -> list[Any]:
        packed = bytes([2 * len(values)]) + self._fence.join([*values, b"\0"])
        with suppress(Exception):  # each record's own error is found when it is read alone
            items = self._whole(packed, self._run)["items"]
            data = [item["datum"] for item in items if item["fence"] == self._fence]
            if len(data) == len(items) == len(values):
                return data
        return []

    def _read_singly(
        self, values: list[bytes], start: int, faults: dict[int, str]
    ) -> Iterator[Any]:
        for index, value in enumerate(values, start):
            try:
                yield self._whole(value, self._one)
            except Exception as error:  # fastavro reports bad bytes with errors of any type
                faults[index] = str(error)[:80] or "cut short"

    def _whole(self, value: bytes, schema: Any) -> Any:
        datum = self._read(stream := BytesIO(value), schema)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return datum


def _record(name: str, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}
