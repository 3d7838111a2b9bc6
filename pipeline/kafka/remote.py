"""What the command line asks of an app on Kafka. `web.client.Remote` does the same over HTTP."""

from collections.abc import AsyncIterator, Iterator, Sequence

import msgspec

from pipeline.config import Config
from pipeline.engine.activity import SetAside
from pipeline.kafka.pieces import Piece
from pipeline.kafka.publishing import read_set_aside
from pipeline.kafka.reading import follow_topic, read_topic
from pipeline.kafka.sending import Sender
from pipeline.kafka.topics import Topics
from pipeline.kafka.unpacking import keyed_values, unpack


class KafkaRemote(Sender):
    def __init__(self, config: Config) -> None:
        super().__init__(config.kafka)
        self._topics = Topics(config.app)

    async def snapshots(self, estimator: str | None = None) -> AsyncIterator[list[str]]:
        latest: dict[bytes, bytes] = {}
        async for piece in read_topic(self.cluster, self._topics.name("posteriors")):
            latest.update(_of_estimator([piece], estimator))
        yield [latest[key].decode() for key in sorted(latest) if latest[key]]

    async def follow(self, estimator: str | None = None) -> AsyncIterator[list[str]]:
        async for pieces in follow_topic(self.cluster, self._topics.name("posteriors")):
            if texts := [value.decode() for _, value in _of_estimator(pieces, estimator) if value]:
                yield texts

    async def rejected(self) -> AsyncIterator[list[SetAside]]:
        async for piece in read_topic(self.cluster, self._topics.name("rejected")):
            records = unpack([piece]).records
            rows = range(len(records))
            yield [read_set_aside(records.value(row), records.envelope(row)) for row in rows]


def _of_estimator(pieces: Sequence[Piece], name: str | None) -> Iterator[tuple[bytes, bytes]]:
    prefix = b"[" + (msgspec.json.encode(name) if name else b"")
    for piece in pieces:
        yield from ((key, v) for key, v in keyed_values(piece) if key and key.startswith(prefix))
