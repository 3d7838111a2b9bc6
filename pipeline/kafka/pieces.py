"""What a fetch returned for one partition: checked, cleared of aborted records, still packed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import google_crc32c
import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import CorruptRecordException
from numpy.typing import NDArray

from pipeline.arrays import Ints, Mask
from pipeline.errors import StateError
from pipeline.kafka.record_format import HEADER_BYTES, batch_bounds

_HEADER = np.dtype(
    [
        ("base_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("magic", "i1"),
        ("crc", ">u4"),
        ("attributes", ">i2"),
        ("last_offset_delta", ">i4"),
        ("base_time", ">i8"),
        ("max_time", ">i8"),
        ("producer", ">i8"),
        ("producer_epoch", ">i2"),
        ("base_sequence", ">i4"),
        ("count", ">i4"),
    ]
)
_WHOLE_HEADER = np.dtype((np.void, HEADER_BYTES))  # NumPy copies the other a field at a time
_MAGIC_AT = 16
_CHECKED_FROM = 21
_TRANSACTIONAL = 0x10
_CONTROL = 0x20
_NO_HEADERS = np.zeros(0, _HEADER)
_NO_SPANS = np.zeros((0, 2), np.int64)

# A group's columns stay in the processor's cache, and the event loop waits only milliseconds.
_GROUP_RECORDS = 32_768
_GROUP_BYTES = 4 << 20
_NEARLY_FULL = 0.75


@dataclass(frozen=True)
class Piece:
    """All committed records with offsets from `start` up to `next`. There may be none."""

    partition: TopicPartition
    start: int
    next: int
    caught_up_at: float  # when the partition was known to end at `next`; NaN if it goes on
    data: bytes
    headers: NDArray[np.void]
    spans: Ints  # for each batch, where its records start and end in `data`

    @property
    def record_count(self) -> int:
        return int(self.headers["count"].sum()) if len(self.headers) else 0

    @property
    def byte_count(self) -> int:
        return int(self.spans[-1, 1] - self.spans[0, 0]) if len(self.spans) else 0

    def split(self) -> Iterator["Piece"]:
        """Consecutive pieces, none much larger than a group."""
        if self.record_count <= _GROUP_RECORDS and self.byte_count <= _GROUP_BYTES:
            yield self
            return
        sizes = self.spans[:, 1] - self.spans[:, 0]
        shares = np.maximum(self.headers["count"] / _GROUP_RECORDS, sizes / _GROUP_BYTES)
        rest, first = self, 0
        for stop in (np.flatnonzero(np.diff(np.cumsum(shares).astype(int))) + 1).tolist():
            end = int(self.headers["base_offset"][stop])
            yield replace(rest.only(slice(stop - first)), next=end, caught_up_at=math.nan)
            rest, first = replace(rest.only(slice(stop - first, None)), start=end), stop
        yield rest

    def check_starts_at(self, position: int) -> None:
        if self.start != position:
            place = name_of(self.partition)
            raise RuntimeError(f"{place}: the state ends at {position}, not at {self.start}")

    def only(self, batches: slice | Mask) -> "Piece":
        headers = self.headers.view(_WHOLE_HEADER)[batches].view(_HEADER)
        return replace(self, headers=headers, spans=self.spans[batches])


def parse_piece(
    partition: TopicPartition, start: int, data: bytes, aborted: Sequence[tuple[int, int]]
) -> Piece:
    """`aborted` lists the producer and first offset of each aborted transaction in `data`."""
    if len(data) > _MAGIC_AT and data[_MAGIC_AT] != 2:
        raise StateError(f"{name_of(partition)} holds records in a format older than Kafka 0.11")
    if len(data) < HEADER_BYTES:
        return Piece(partition, start, start, math.nan, b"", _NO_HEADERS, _NO_SPANS)
    bounds = batch_bounds(np.frombuffer(data, np.uint8))
    starts, ends = bounds[:-1], bounds[1:]
    header_at = np.ndarray((len(data) - HEADER_BYTES + 1,), _WHOLE_HEADER, data, 0, (1,))
    headers = header_at[starts].view(_HEADER)
    checked = map(slice, (starts + _CHECKED_FROM).tolist(), ends.tolist())
    checksums = map(google_crc32c.value, map(data.__getitem__, checked))
    if list(checksums) != headers["crc"].tolist():
        raise CorruptRecordException(f"wrong checksum in {name_of(partition)} after offset {start}")
    # A batch keeps its range of offsets when compaction takes its records.
    last = headers["base_offset"][-1:] + headers["last_offset_delta"][-1:]
    end = int(last.max(initial=start - 1)) + 1
    wanted = (headers["attributes"] & _CONTROL == 0) & ~_is_aborted(headers, aborted)
    spans = np.column_stack([starts + HEADER_BYTES, ends])
    return Piece(partition, start, end, math.nan, data, headers, spans).only(wanted)


def in_groups(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """The same records in the same order, in groups with at most one piece of a partition."""
    group: list[Piece] = []
    share = 0.0
    for piece in (part for whole in pieces for part in whole.split()):
        if share > _NEARLY_FULL or (group and group[-1].partition == piece.partition):
            yield group
            group, share = [], 0.0
        group.append(piece)
        share += max(piece.record_count / _GROUP_RECORDS, piece.byte_count / _GROUP_BYTES)
    if group:
        yield group


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def _is_aborted(headers: NDArray[np.void], aborted: Sequence[tuple[int, int]]) -> Mask:
    """An aborted transaction lasts from its first offset to its producer's next marker."""
    is_aborted = np.zeros(len(headers), bool)
    if not aborted:
        return is_aborted
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    batches = headers[["base_offset", "producer", "attributes"]].tolist()
    for index, (offset, producer, attributes) in enumerate(batches):
        while upcoming and upcoming[-1][1] <= offset:
            aborting.add(upcoming.pop()[0])
        if attributes & _CONTROL:
            aborting.discard(producer)
        elif attributes & _TRANSACTIONAL:
            is_aborted[index] = producer in aborting
    return is_aborted
