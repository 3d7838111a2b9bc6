"""The stored form of rows. A delta and a copy of a whole table are both lists of blocks."""

import struct
import zlib
from collections.abc import Iterator

import msgspec
import numpy as np

from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.errors import StateError

FORMAT = 1

_MAGIC = b"BYS"
_HEADER = struct.Struct(">3sBI")  # magic, format, CRC-32 of the MessagePack body
_MAX_BYTES = 1 << 20


class Progress(msgspec.Struct, frozen=True):
    """The event time up to which some of a topic's partitions have been read."""

    partitions: int  # how many the topic has
    reached: dict[int, float]


class Block(msgspec.Struct, omit_defaults=True):
    estimator: str
    fingerprint: str
    keys: list[str]
    state: bytes  # little-endian float64, row after row of the tally's matrix
    progress: Progress | None = None

    def rows(self, estimator: Estimator) -> Rows:
        if self.fingerprint != estimator.fingerprint:
            raise estimator.redefined("some of it was gathered under another definition")
        shape = (estimator.tally.height, len(self.keys))
        if len(self.state) != 8 * shape[0] * shape[1]:
            raise estimator.redefined("its model kept other statistics")
        return Rows(self.keys, np.frombuffer(self.state, "<f8").reshape(shape))


def encode_blocks(
    estimator: Estimator, rows: Rows, progress: Progress | None = None
) -> Iterator[bytes]:
    widest_row = 4 * max(map(len, rows.keys), default=0) + 5 + 8 * estimator.tally.height
    step = max(1, _MAX_BYTES // widest_row)
    starts = range(0, max(len(rows), progress is not None), step)
    for start in starts:
        part = rows.part(start, start + step)
        state = part.state.astype("<f8", copy=False).tobytes()
        # Progress comes last, so that the clock never runs ahead of the evidence.
        told = progress if start == starts[-1] else None
        block = Block(estimator.name, estimator.fingerprint, part.keys, state, told)
        body = msgspec.msgpack.encode(block)
        yield _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def decode_block(data: bytes) -> Block:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise StateError("the stored state is corrupt: this is not a block of evidence")
    _, version, checksum = _HEADER.unpack_from(data)
    check_format(version)
    body = memoryview(data)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise StateError("the stored state is corrupt: a block's checksum is wrong")
    return msgspec.msgpack.decode(body, type=Block)


def check_format(version: int) -> None:
    if version != FORMAT:
        raise StateError(
            f"the stored state has format {version}, and this release reads format {FORMAT}. "
            "Upgrade bayestream"
        )
