"""The records of `<app>.checkpoints`, which say where the stored state ends."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from pipeline.engine.blocks import FORMAT, check_format
from pipeline.engine.ledger import Mark
from pipeline.errors import StateError
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.reading import latest_by_key
from pipeline.kafka.topics import Topics
from pipeline.kafka.writer import Writer

StoredT = TypeVar("StoredT", bound="Stored")


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Layout(Stored, frozen=True):
    """Under `layout`: the topics that the other checkpoints point into."""

    shards: int
    deltas_id: str
    state_id: str


class Registration(Stored, frozen=True):
    """Under `estimator/<name>`."""

    definition: dict[str, Any]
    topic_id: str = ""  # of the topic that `starts` belongs to
    starts: dict[int, int] = {}  # by partition; any other is read from its beginning


class SourceCheckpoint(Stored, frozen=True):
    """Under `source/<topic>/<partition>`: each estimator's next offset."""

    topic_id: str
    offsets: dict[str, int]


class ShardCheckpoint(Stored, frozen=True):
    """Under `shard/<number>`: its log is a range of `<app>.state`, then one of `<app>.deltas`."""

    base: tuple[int, int] = (0, 0)
    deltas: tuple[int, int] = (0, 0)
    marks: dict[str, Mark] = {}
    posteriors_id: str = ""


class Checkpoints:
    def __init__(self, topics: Topics, writer: Writer, records: dict[str, bytes]) -> None:
        self._log = topics.partition("checkpoints")
        self._writer = writer
        self._records = records

    def get(self, kind: type[StoredT], key: str) -> StoredT | None:
        data = self._records.get(key)
        return decode_stored(kind, data, f"{self._log.topic}, key {key}") if data else None

    def all(self, kind: type[StoredT], prefix: str) -> dict[str, StoredT]:
        keys = (key for key in self._records if key.startswith(prefix))
        return {key: stored for key in keys if (stored := self.get(kind, key))}

    async def write(self, updates: Mapping[str, Stored | None]) -> None:
        """Add to the writer's open transaction. None deletes."""
        encoded = {key: msgspec.json.encode(new) if new else None for key, new in updates.items()}
        self._records |= {key: data or b"" for key, data in encoded.items()}
        await self._writer.write(self._log, [(key.encode(), encoded[key], []) for key in encoded])


async def read_checkpoints(cluster: Cluster, topics: Topics, writer: Writer) -> Checkpoints:
    """All that was committed before now."""
    log = topics.partition("checkpoints")
    # Reading up to a record of our own ends even if compaction has taken the last marker.
    async with writer.transaction():
        await writer.write(log, [(b"barrier", None, [])])
        end = (await writer.confirm())[log].stop
    return Checkpoints(topics, writer, await latest_by_key(cluster, log, end))


def decode_stored(kind: type[StoredT], data: bytes, place: str) -> StoredT:
    try:
        check_format(msgspec.json.decode(data, type=Stored).format)
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise StateError(f"{place}: the stored state is corrupt: {error}") from None
    except StateError as error:
        raise StateError(f"{place}: {error}") from None
