"""Loops over Kafka's record format (magic 2), compiled by Numba because they run per record.

Compiled code checks no bounds of its own, so every length read from the data is checked here.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.arrays import Floats, Ints

Bytes = NDArray[np.uint8]

HEADER_BYTES = 61
_LENGTH_AT = 8
_LENGTH_COUNTS_FROM = 12
_NEWLINE = 10
_YEAR_10000 = 253_402_300_800_000  # in milliseconds. A producer may write any number as its time.

# Columns of the table that describes batches.
START, END, COUNT, BASE_OFFSET, FLOOR, BASE_TIME, HAS_OWN_TIMES, PARTITION = range(8)
# Rows of the table that describes records.
VALUE_START, VALUE_END, OFFSET, BATCH, HEADER_COUNT, KEY_AT = range(6)


@njit(cache=True, nogil=True)
def batch_bounds(data: Bytes) -> Ints:
    """Where each whole batch starts, then where the last one ends. A fetch may cut one short."""
    bounds = np.empty(len(data) // HEADER_BYTES + 1, np.int64)
    count = at = 0
    while at + HEADER_BYTES <= len(data):
        size = 0
        for index in range(at + _LENGTH_AT, at + _LENGTH_COUNTS_FROM):
            size = size << 8 | int(np.int64(data[index]))
        size += _LENGTH_COUNTS_FROM
        if size < HEADER_BYTES:
            raise ValueError("a batch is shorter than its header")
        if at + size > len(data):
            break
        bounds[count] = at
        count += 1
        at += size
    bounds[count] = at
    return bounds[: count + 1]


@njit(cache=True, nogil=True, inline="always")
def varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and the place after it."""
    value = shift = 0
    while at < end and shift < 64:
        byte = int(np.int64(data[at]))
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(value & 1), at
        shift += 7
    raise ValueError("a number runs past the end of its record")


@njit(cache=True, nogil=True, inline="always")
def sized(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The size of a field (-1 for null), and where its bytes start."""
    size, at = varint(data, at, end)
    if size < -1 or size > end - at:
        raise ValueError("a field runs past the end of its record")
    return size, at


@njit(cache=True, nogil=True, inline="always")
def skip_headers(data: Bytes, at: int, end: int) -> int:
    """Check that the headers are whole, so that they can be read later, and count them."""
    count, at = varint(data, at, end)
    for _ in range(2 * count):
        size, at = sized(data, at, end)
        at += max(size, 0)
    if at != end or not 0 <= count <= end:
        raise ValueError("a record's headers do not fill it")
    return count


@njit(cache=True, nogil=True)
def gather_values(data: Bytes, batches: Ints) -> tuple[Bytes, Ints, Floats]:
    """The values as lines, the table of records, and their times in seconds."""
    size = most = 0
    for batch in batches:
        if not 0 <= batch[COUNT] <= batch[END] - batch[START]:
            raise ValueError("a batch claims more records than it can hold")
        size += batch[END] - batch[START]
        most += batch[COUNT]
    lines = np.empty(size, np.uint8)
    records = np.empty((KEY_AT + 1, most), np.int64)
    times = np.empty(most)
    filled = row = 0
    for index in range(len(batches)):
        at, batch_end, count, base_offset, floor, base_time, has_own_times, _ = batches[index]
        for _ in range(count):
            length, at = sized(data, at, batch_end)
            end = at + length
            time_delta, at = varint(data, at + 1, end)  # after one unused byte of attributes
            offset_delta, key_at = varint(data, at, end)
            length, at = sized(data, key_at, end)
            length, at = sized(data, at + max(length, 0), end)
            length = max(length, 0)
            header_count = skip_headers(data, at + length, end)
            if base_offset + offset_delta >= floor:
                # Unsigned indexes spare Numba the test for negative ones, so the copy vectorizes.
                for byte in range(length):
                    lines[np.uint64(filled + byte)] = data[np.uint64(at + byte)]
                lines[filled + length] = _NEWLINE
                records[VALUE_START, row] = filled
                records[VALUE_END, row] = filled + length
                records[OFFSET, row] = base_offset + offset_delta
                records[BATCH, row] = index
                records[KEY_AT, row] = key_at
                records[HEADER_COUNT, row] = header_count
                milliseconds = base_time + time_delta * has_own_times
                times[row] = milliseconds / 1000 if 0 <= milliseconds < _YEAR_10000 else np.nan
                filled += length + 1
                row += 1
            at = end
        if at != batch_end:
            raise ValueError("a batch holds more than its records")
    return lines[:filled], records[:, :row], times[:row]
