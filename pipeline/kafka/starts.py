"""Where each estimator resumes a source partition, or why it cannot."""

from collections.abc import Collection, Mapping

from aiokafka import TopicPartition
from aiokafka.errors import StaleMetadata

from pipeline.engine.estimator import Estimator
from pipeline.errors import StateError
from pipeline.kafka.checkpoints import Checkpoints, Registration, SourceCheckpoint
from pipeline.kafka.cluster import Cluster, TopicInfo
from pipeline.kafka.pieces import name_of


async def register(
    cluster: Cluster,
    checkpoints: Checkpoints,
    estimators: Collection[Estimator],
    topics: Mapping[str, TopicInfo],
) -> dict[str, Registration]:
    """Check the known estimators, and return the records to store for the new ones."""
    new = {}
    for estimator in estimators:
        key = f"estimator/{estimator.name}"
        topic = topics.get(estimator.topic)
        if known := checkpoints.get(Registration, key):
            estimator.check_continues(known.definition)
        elif topic and estimator.config.start == "now":
            held = await cluster.ranges(topic.partitions)
            starts = {partition.partition: offsets.stop for partition, offsets in held.items()}
            new[key] = Registration(estimator.definition, topic.id, starts)
        else:
            new[key] = Registration(estimator.definition)
    return new


async def resume(
    cluster: Cluster,
    checkpoints: Checkpoints,
    estimators: Collection[Estimator],
    topics: Mapping[str, TopicInfo],
    partitions: Collection[TopicPartition],
) -> dict[TopicPartition, SourceCheckpoint]:
    existing = {partition for topic in topics.values() for partition in topic.partitions}
    if gone := set(partitions) - existing:
        raise StaleMetadata(f"the partition {name_of(gone.pop())} does not exist")
    return {
        partition: _resume(
            checkpoints,
            partition,
            topics[partition.topic].id,
            held,
            [estimator.name for estimator in estimators if estimator.topic == partition.topic],
        )
        for partition, held in (await cluster.ranges(partitions)).items()
    }


def _resume(
    checkpoints: Checkpoints,
    partition: TopicPartition,
    topic_id: str,
    held: range,
    names: Collection[str],
) -> SourceCheckpoint:
    """The stored checkpoint, with a first offset for each named estimator that has none."""
    stored = checkpoints.get(SourceCheckpoint, f"source/{name_of(partition)}")
    offsets = dict(stored.offsets) if stored else {}
    if stored and (gaps := find_gaps(stored, topic_id, held, names)):
        raise StateError(
            f"{name_of(partition)}: {next(iter(gaps.values()))}. To go on without those records, "
            "stop all workers and run `bayestream accept-gap`"
        )
    for name in names:
        registration = checkpoints.get(Registration, f"estimator/{name}")
        starts = registration.starts if registration and registration.topic_id == topic_id else {}
        offsets.setdefault(name, max(held.start, starts.get(partition.partition, 0)))
    return SourceCheckpoint(topic_id, offsets)


def find_gaps(
    stored: SourceCheckpoint, topic_id: str, held: range, names: Collection[str]
) -> dict[str, str]:
    """What each estimator would miss by going on."""
    gaps = {}
    for name, offset in stored.offsets.items():
        if stored.topic_id != topic_id:
            gaps[name] = f"the topic was recreated, so what followed offset {offset} is gone"
        elif name in names and offset < held.start:
            gaps[name] = (
                f"offsets {offset} to {held.start - 1} were deleted before {name} read them"
            )
        elif name in names and offset > held.stop:
            gaps[name] = f"the partition was cut back from offset {offset} to {held.stop}"
    return gaps
