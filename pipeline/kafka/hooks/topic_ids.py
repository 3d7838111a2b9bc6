"""Asks for topics' ids, which tell a recreated topic from the one before it."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.protocol import types as wire
from aiokafka.protocol.api import Request, RequestStruct, Response

# aiokafka stops at version 5 of the metadata request, and topic ids came with version 10.
_TEXT = wire.CompactString("utf-8")
_NODES = wire.CompactArray(wire.Int32)
_TOPIC_ID = (("id_high", wire.Int64), ("id_low", wire.Int64))


def _structs(*fields: tuple[str, Any]) -> Any:
    return wire.CompactArray(*fields, ("tags", wire.TaggedFields))


_BROKERS = _structs(("node", wire.Int32), ("host", _TEXT), ("port", wire.Int32), ("rack", _TEXT))
_PARTITIONS = _structs(
    ("error", wire.Int16),
    *((name, wire.Int32) for name in ("index", "leader", "leader_epoch")),
    *((name, _NODES) for name in ("replicas", "in_sync", "offline")),
)
_TOPICS = _structs(
    ("error", wire.Int16),
    ("name", _TEXT),
    *_TOPIC_ID,
    ("is_internal", wire.Boolean),
    ("partitions", _PARTITIONS),
    ("operations", wire.Int32),
)


class _MetadataResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = wire.Schema(
        ("throttle_ms", wire.Int32),
        ("brokers", _BROKERS),
        ("cluster", _TEXT),
        ("controller", wire.Int32),
        ("topics", _TOPICS),
    )


class _MetadataStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION = 3, 10, True
    RESPONSE_TYPE = _MetadataResponse
    SCHEMA = wire.Schema(
        ("topics", _structs(*_TOPIC_ID, ("name", _TEXT))),
        *((name, wire.Boolean) for name in ("create", "cluster_operations", "topic_operations")),
        ("tags", wire.TaggedFields),
    )


class _MetadataRequest(Request[_MetadataStruct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def build(self, struct: type[_MetadataStruct]) -> _MetadataStruct:
        return struct([(0, 0, name, {}) for name in self._names], False, False, False, {})


async def describe_topics(
    admin: AIOKafkaAdminClient, names: Collection[str]
) -> list[tuple[str, int, str, int]]:
    """The name, error code, id and number of partitions of each topic.

    Every commit asks this, so it goes to a broker that is connected, and then to any other.
    """
    client = admin._client
    connected = {node for (node, _), connection in client._conns.items() if connection.connected()}
    *others, last = sorted(
        (broker.nodeId for broker in client.cluster.brokers()), key=lambda n: n not in connected
    )
    for node in others:
        with suppress(KafkaError):
            response = await client.send(node, _MetadataRequest(names))
            break
    else:
        response = await client.send(last, _MetadataRequest(names))
    return [
        (name, code, f"{high % 2**64:016x}{low % 2**64:016x}", len(partitions))
        for code, name, high, low, _, partitions, *_ in response.topics
    ]
