"""Fetches partitions from given offsets. It belongs to no group and stores no position."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, for_code
from aiokafka.protocol.fetch import FetchRequest

from pipeline.kafka.cluster import Cluster
from pipeline.kafka.pieces import Piece, name_of, parse_piece

_WAIT_MS = 500
_FETCH_BYTES = 8 << 20
# Asking for a partition costs time even if nothing comes. So during a backlog, a request names only
# a few lagging partitions, and those that are caught up only now and then.
_LAGGING_AT_ONCE = 12
_ROUND_SECONDS = 0.1
_RETRY_SECONDS = 0.2


class Feed:
    def __init__(
        self, client: AIOKafkaClient, positions: Mapping[TopicPartition, int], committed: bool
    ) -> None:
        self.positions = dict(positions)  # a partition that is removed from here is not fetched
        self.ends: dict[TopicPartition, int] = {}
        self.urgent_topic = ""  # served first when a fetch cannot hold everything
        self._client = client
        self._isolation = int(committed)
        self._requests: dict[int, asyncio.Task[list[Piece]]] = {}
        self._next_rounds: defaultdict[int, float] = defaultdict(float)

    @property
    def is_behind(self) -> bool:
        return any(at < self.ends.get(partition, 0) for partition, at in self.positions.items())

    async def fetch(self) -> list[Piece]:
        """The next piece of each partition of the first broker to answer; it may take a while."""
        self._request()
        if not self._requests:
            await asyncio.sleep(_RETRY_SECONDS)
            return []
        await asyncio.wait(self._requests.values(), return_when=asyncio.FIRST_COMPLETED)
        pieces = []
        for node in [node for node, request in self._requests.items() if request.done()]:
            for piece in self._requests.pop(node).result():
                if self.positions.get(piece.partition) == piece.start:
                    self.positions[piece.partition] = piece.next
                    pieces.append(piece)
        if self.is_behind:
            self._request()  # the brokers work while the caller does
        return pieces

    async def close(self) -> None:
        for request in self._requests.values():
            request.cancel()
        await asyncio.gather(*self._requests.values(), return_exceptions=True)
        await self._client.close()

    def _request(self) -> None:
        by_leader: defaultdict[int, dict[TopicPartition, int]] = defaultdict(dict)
        # A full answer leaves out the last partitions, so they take turns at being last.
        order = sorted(
            self.positions, key=lambda p: (p.topic != self.urgent_topic, random.random())
        )
        for partition in order:
            leader = self._client.cluster.leader_for_partition(partition)
            if leader is None or leader < 0:
                self._client.force_metadata_update()
            elif leader not in self._requests:
                by_leader[leader][partition] = self.positions[partition]
        for leader, positions in by_leader.items():
            asked = self._worth_asking(leader, positions)
            self._requests[leader] = asyncio.create_task(self._fetch_from(leader, asked))

    def _worth_asking(
        self, node: int, positions: dict[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        behind = [p for p, at in positions.items() if at < self.ends.get(p, 0)]
        if behind and time.monotonic() < self._next_rounds[node]:
            return {partition: positions[partition] for partition in behind[:_LAGGING_AT_ONCE]}
        self._next_rounds[node] = time.monotonic() + _ROUND_SECONDS
        left_out = set(behind[_LAGGING_AT_ONCE:])
        return {partition: at for partition, at in positions.items() if partition not in left_out}

    async def _fetch_from(self, node: int, positions: dict[TopicPartition, int]) -> list[Piece]:
        topics = defaultdict(list)
        for (topic, number), offset in positions.items():
            # A smaller limit for each partition would cut a batch short in each, all in vain.
            topics[topic].append((number, offset, _FETCH_BYTES))
        request = FetchRequest(_WAIT_MS, 1, _FETCH_BYTES, self._isolation, list(topics.items()))
        asked_at = time.time()
        try:
            answers = (await self._client.send(node, request)).topics
        except KafkaError as error:
            if not error.retriable:
                raise
            answers = []
        pieces = [
            piece
            for topic, partitions in answers
            for answer in partitions
            if (piece := self._piece(topic, answer, positions, asked_at))
        ]
        if len(pieces) < len(positions):
            self._client.force_metadata_update()
            await asyncio.sleep(_RETRY_SECONDS)
        return pieces

    def _piece(
        self, topic: str, answer: Any, positions: dict[TopicPartition, int], asked_at: float
    ) -> Piece | None:
        number, code, end, stable_end, _log_start, aborted, _replica, data = answer
        partition = TopicPartition(topic, number)
        if code:
            error = for_code(code)
            if error.retriable:
                return None
            raise error(topic if error is TopicAuthorizationFailedError else name_of(partition))
        self.ends[partition] = stable_end if self._isolation else end
        piece = parse_piece(partition, positions[partition], data or b"", aborted or ())
        return replace(piece, caught_up_at=asked_at) if piece.next >= end else piece


@asynccontextmanager
async def open_feed(
    cluster: Cluster, positions: Mapping[TopicPartition, int], committed: bool = True
) -> AsyncIterator[Feed]:
    # A fetch that waits for data holds up its connection, so each feed has its own.
    client = AIOKafkaClient(**cluster.settings())
    feed = Feed(client, positions, committed)
    try:
        await client.bootstrap()
        if positions:
            await client.set_topics({partition.topic for partition in positions})
        yield feed
    finally:
        await feed.close()


async def read_ranges(
    cluster: Cluster, ranges: Mapping[TopicPartition, range], committed: bool = True
) -> AsyncIterator[Piece]:
    """Consecutive pieces of each partition, with every batch that begins inside its range."""
    starts = {partition: offsets.start for partition, offsets in ranges.items() if offsets}
    if not starts:
        return
    async with open_feed(cluster, starts, committed) as feed:
        while feed.positions:
            for piece in await feed.fetch():
                stop = ranges[piece.partition].stop
                if piece.next >= stop:
                    del feed.positions[piece.partition]
                if piece.next > piece.start:
                    inside = piece.only(piece.headers["base_offset"] < stop)
                    yield replace(inside, next=min(piece.next, stop))
