"""Writes snapshots and rejected records into the open transaction."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, repeat

import polars as pl

from pipeline.arrays import indexes_by_value
from pipeline.engine.activity import SetAside
from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.shard import Cut
from pipeline.engine.snapshot import record_keys, render
from pipeline.events.records import Envelope
from pipeline.kafka.topics import MAX_RECORD_BYTES, Topics
from pipeline.kafka.writer import Record, Writer

_LABELS = ("reason", "detail", "estimator", "topic", "partition", "offset")
_SOURCE_HEADER = "source."
_ROOM_FOR_LABELS = 64 << 10
_PARTS_AHEAD = 2  # quantiles and JSON release the interpreter, so they can use another core


async def publish(
    writer: Writer, topics: Topics, cuts: Mapping[int, Cut], shard_count: int
) -> None:
    updated: defaultdict[Estimator, list[Rows]] = defaultdict(list)
    for number, cut in cuts.items():
        for changes in cut.changes:
            estimator = changes.estimator
            gone = tombstones(estimator.name, changes.removed, len(estimator.key))
            await writer.write(topics.partition("posteriors", number), gone)
            if len(changes.updated):
                updated[estimator].append(changes.updated)

    # In threads, so that a costly report holds up neither folding nor HTTP.
    loop = asyncio.get_running_loop()
    renderings = (
        loop.run_in_executor(None, snapshot_records, estimator, part, shard_count)
        for estimator, rows in updated.items()
        for part in estimator.split(Rows.join(rows))
    )
    ahead = deque(islice(renderings, _PARTS_AHEAD))
    while ahead:
        rendered = await ahead.popleft()
        ahead.extend(islice(renderings, 1))
        for number, records in rendered.items():
            await writer.write(topics.partition("posteriors", number), records)


def snapshot_records(
    estimator: Estimator, part: Rows, shard_count: int
) -> dict[int, Iterable[Record]]:
    """By shard, for one part from `Estimator.split`."""
    keys = record_keys(estimator.name, part.keys, len(estimator.key))
    values = render(estimator, part)
    return {
        number: zip(_as_bytes(keys[at]), _as_bytes(values[at]), repeat([]))
        for number, at in indexes_by_value(estimator.shards_of(part.keys, shard_count))
    }


def tombstones(name: str, keys: list[str], field_count: int) -> Iterator[Record]:
    if keys:
        yield from zip(_as_bytes(record_keys(name, keys, field_count)), repeat(None), repeat([]))


def rejected_records(set_aside: Sequence[SetAside]) -> Iterator[Record]:
    for record in set_aside:
        labels = ((name, getattr(record, name)) for name in _LABELS)
        headers = [(name, str(label).encode()) for name, label in labels if label is not None]
        key, own_headers = record.envelope
        own_bytes = len(key or b"") + sum(len(n) * 4 + len(v or b"") + 20 for n, v in own_headers)
        room = MAX_RECORD_BYTES - _ROOM_FOR_LABELS
        if own_bytes + len(record.value) > room:
            yield None, record.value[:room], [*headers, ("truncated", b"true")]
        else:
            kept = [(_SOURCE_HEADER + name, value) for name, value in own_headers]
            yield key, record.value, [*headers, *kept]


def read_set_aside(value: bytes, envelope: Envelope) -> SetAside:
    """The inverse of `rejected_records`, less the source's own headers."""
    labels = {name: (text or b"").decode(errors="replace") for name, text in envelope.headers}
    estimator, reason, detail, topic = (
        labels.get(name, "") for name in ("estimator", "reason", "detail", "topic")
    )
    place = (int(labels[name]) if name in labels else None for name in ("partition", "offset"))
    return SetAside(estimator, reason, detail, topic, value, Envelope(envelope.key), *place)


def _as_bytes(texts: pl.Series) -> list[bytes]:
    return texts.cast(pl.Binary).to_list()
