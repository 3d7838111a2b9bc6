"""The topics of one app, and the settings without which they could lose evidence."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from pipeline.errors import ConfigError, StateError
from pipeline.kafka.cluster import Cluster, TopicInfo

MAX_RECORD_BYTES = 8 << 20

_DEFAULT_SHARDS = 12
_ALWAYS = {"max.message.bytes": MAX_RECORD_BYTES, "unclean.leader.election.enable": "false"}
_KEPT = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
_COMPACTED = {"cleanup.policy": "compact"}
_REQUIRED: dict[str, Mapping[str, object]] = {
    "deltas": _KEPT,
    "state": _KEPT,
    "checkpoints": _COMPACTED,
    "claims": _COMPACTED,
    "posteriors": _COMPACTED,
    "rejected": {"cleanup.policy": "delete"},
}
# Only closed segments are compacted or removed, so small ones keep restores short and disks free.
_HOUR_MS = 3_600_000
_PREFERRED: dict[str, Mapping[str, object]] = {
    "checkpoints": {"segment.bytes": 16 << 20, "delete.retention.ms": _HOUR_MS},
    "claims": {"segment.bytes": 16 << 20, "min.compaction.lag.ms": _HOUR_MS},
    "rejected": {},
}
_OTHERWISE_PREFERRED = {"segment.bytes": 128 << 20}
_SHARDED = ("deltas", "state", "posteriors")


@dataclass(frozen=True)
class Topics:
    app: str

    def name(self, role: str) -> str:
        return f"{self.app}.{role}"

    def partition(self, role: str, number: int = 0) -> TopicPartition:
        return TopicPartition(self.name(role), number)

    async def ensure(self, cluster: Cluster) -> dict[str, TopicInfo]:
        """Create what is missing, refuse what is unsafe, and describe the topics by role."""
        roles = {self.name(role): role for role in _REQUIRED}
        found = await cluster.topics(roles)
        deltas = found.get(self.name("deltas"))
        shards = len(deltas.partitions) if deltas else cluster.config.shards or _DEFAULT_SHARDS
        if cluster.config.shards not in (None, shards):
            raise ConfigError(
                f"kafka.shards: the app {self.app!r} has {shards} shards for good, found "
                f"{cluster.config.shards}. Another number needs another `app`"
            )
        sizes = {name: shards if role in _SHARDED else 1 for name, role in roles.items()}
        if missing := {name: _settings(role) for name, role in roles.items() if name not in found}:
            found |= await create_topics(cluster, missing, sizes)
        for name, settings in (await _read_settings(cluster, list(roles))).items():
            faults = _faults(roles[name], settings, len(found[name].partitions), sizes[name])
            if faults and not await _adopt(cluster, found[name], roles[name], sizes[name]):
                raise StateError(f"the topic {name} is unsafe: {'; '.join(faults)}")
        return {role: found[name] for name, role in roles.items()}


async def create_topics(
    cluster: Cluster, settings: Mapping[str, Mapping[str, object]], sizes: Mapping[str, int]
) -> dict[str, TopicInfo]:
    """Create topics, unless someone else just has, and wait until they can be seen."""
    brokers = len((await cluster.admin.describe_cluster())["brokers"])
    replicas = cluster.config.replication_factor or min(brokers, 3)
    in_sync = {"min.insync.replicas": 2} if replicas > 2 else {}
    response = await cluster.admin.create_topics(
        [
            NewTopic(name, sizes[name], replicas, topic_configs=_as_text({**own, **in_sync}))
            for name, own in settings.items()
        ]
    )
    for name, code, message in response.topic_errors:
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise StateError(f"cannot create the topic {name}: {message or for_code(code).message}")
    async with asyncio.timeout(30):
        while len(found := await cluster.topics(settings)) < len(settings):
            await asyncio.sleep(0.05)
    return found


def _settings(role: str) -> dict[str, object]:
    return {**_ALWAYS, **_REQUIRED[role], **_PREFERRED.get(role, _OTHERWISE_PREFERRED)}


def _as_text(settings: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}


async def _read_settings(cluster: Cluster, names: list[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    (response,) = await cluster.admin.describe_configs(resources)
    for code, _message, _type, name, _entries in response.resources:
        if code:
            raise for_code(code)(name)
    return {
        name: {entry[0]: entry[1] for entry in entries} for *_, name, entries in response.resources
    }


def _faults(role: str, settings: Mapping[str, str], partitions: int, needed: int) -> list[str]:
    faults = [
        f"{name} must be {wanted}, found {found}"
        for name, wanted in _as_text({**_ALWAYS, **_REQUIRED[role]}).items()
        if (found := settings.get(name, wanted)) != wanted
        and not (name == "max.message.bytes" and int(found) > MAX_RECORD_BYTES)
    ]
    if partitions < needed:
        faults.append(f"it needs {needed} partitions, found {partitions}")
    return faults


async def _adopt(cluster: Cluster, topic: TopicInfo, role: str, size: int) -> bool:
    """Mend an unused output topic: a consumer that starts first makes one with any settings."""
    if role not in ("posteriors", "rejected"):
        return False
    if any(offsets.stop for offsets in (await cluster.ranges(topic.partitions)).values()):
        return False
    name = topic.partitions[0].topic
    resource = ConfigResource(ConfigResourceType.TOPIC, name, _as_text(_settings(role)))
    (response,) = await cluster.admin.alter_configs([resource])
    if len(topic.partitions) < size:
        await cluster.admin.create_partitions({name: NewPartitions(size)})
    return not any(code for code, *_ in response.resources)
