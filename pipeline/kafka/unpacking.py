"""Pieces become one batch of records, without an object for each record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from aiokafka import TopicPartition, codec
from aiokafka.record.util import decode_varint

from pipeline.arrays import Ints
from pipeline.errors import StateError
from pipeline.events.records import Envelope, Records
from pipeline.kafka import record_format as layout
from pipeline.kafka.pieces import Piece, name_of

_CODEC_BITS = 0x07
_LOG_APPEND_TIME = 0x08
_DECOMPRESS: list[Callable[[memoryview], bytes]] = [
    bytes,
    codec.gzip_decode,
    lambda packed: codec.snappy_decode(bytes(packed)),
    codec.lz4_decode,
    codec.zstd_decode,
]


class Unpacked(NamedTuple):
    records: Records
    partitions: Ints


def unpack(pieces: Sequence[Piece], floors: Mapping[TopicPartition, int] = {}) -> Unpacked:
    """Records before a piece's start, or before their partition's floor, are left out."""
    chunks: list[bytes | memoryview] = []
    tables = [np.zeros((0, layout.PARTITION + 1), np.int64)]
    filled = 0
    for piece in pieces:
        if len(piece.headers):
            chunk, spans = _decompressed(piece)
            floor = max(piece.start, floors.get(piece.partition, 0))
            tables.append(_describe(piece, spans + filled, floor))
            chunks.append(chunk)
            filled += len(chunk)
    data = chunks[0] if len(chunks) == 1 else b"".join(chunks)
    batches = np.concatenate(tables)
    try:
        lines, table, times = layout.gather_values(np.frombuffer(data, np.uint8), batches)
    except ValueError as error:
        places = ", ".join(f"{name_of(piece.partition)} from {piece.start}" for piece in pieces)
        raise StateError(f"the broker's log is damaged ({places}): {error}") from None
    records = Records(
        lines.data,
        table[layout.VALUE_START],
        table[layout.VALUE_END],
        # Numba's cache gives arrays a copy of the dtype, which `ufunc.at` takes for a slow one.
        times.view(np.float64),
        table[layout.OFFSET],
        lambda row: _envelope(data, int(table[layout.KEY_AT, row])),
        table[layout.HEADER_COUNT] > 0,
    )
    return Unpacked(records, batches[:, layout.PARTITION][table[layout.BATCH]])


def keyed_values(piece: Piece) -> Iterator[tuple[bytes | None, bytes]]:
    records = unpack([piece]).records
    return ((records.envelope(row).key, records.value(row)) for row in range(len(records)))


def _decompressed(piece: Piece) -> tuple[bytes | memoryview, Ints]:
    data = memoryview(piece.data)
    codecs = piece.headers["attributes"] & _CODEC_BITS
    if not codecs.any():
        first = piece.spans[0, 0]
        return data[first : piece.spans[-1, 1]], piece.spans - first
    parts = [
        _DECOMPRESS[number](data[start:end]) if end > start else b""
        for number, (start, end) in zip(codecs.tolist(), piece.spans.tolist(), strict=True)
    ]
    bounds = np.cumsum([0, *map(len, parts)])
    return b"".join(parts), np.column_stack([bounds[:-1], bounds[1:]])


def _describe(piece: Piece, spans: Ints, floor: int) -> Ints:
    headers = piece.headers
    has_own_times = headers["attributes"] & _LOG_APPEND_TIME == 0
    table = np.empty((len(headers), layout.PARTITION + 1), np.int64)
    table[:, layout.START : layout.END + 1] = spans
    table[:, layout.COUNT] = headers["count"]
    table[:, layout.BASE_OFFSET] = headers["base_offset"]
    table[:, layout.FLOOR] = floor
    table[:, layout.BASE_TIME] = np.where(has_own_times, headers["base_time"], headers["max_time"])
    table[:, layout.HAS_OWN_TIMES] = has_own_times
    table[:, layout.PARTITION] = piece.partition.partition
    return table


def _envelope(data: bytes | memoryview, at: int) -> Envelope:
    def field() -> bytes | None:
        nonlocal at
        size, start = decode_varint(data, at)
        at = start + max(size, 0)
        return None if size < 0 else bytes(data[start:at])

    key, _value = field(), field()
    count, at = decode_varint(data, at)
    return Envelope(
        key, [((field() or b"").decode(errors="replace"), field()) for _ in range(count)]
    )
