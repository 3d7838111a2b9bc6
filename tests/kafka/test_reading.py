"""Our reading of Kafka's batches, held against aiokafka's public consumer and against bad bytes."""

import contextlib
import random

import numpy as np
import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from pipeline.config import KafkaConfig
from pipeline.errors import StateError
from pipeline.kafka.cluster import connect
from pipeline.kafka.feed import read_ranges
from pipeline.kafka.pieces import in_groups, parse_piece
from pipeline.kafka.unpacking import unpack
from tests.support import wait_until

PARTITION = TopicPartition("t", 0)


def listed(records):
    return [
        (
            int(records.places[row]),
            round(records.times[row] * 1000),
            records.envelope(row).key,
            records.value(row),
            list(records.envelope(row).headers),
            bool(records.has_headers[row]),
        )
        for row in range(len(records))
    ]


def fill(scenario, chance):
    """Every codec, and two producers whose transactions overlap, commit and abort."""
    producers = [
        scenario.producer(**{"compression.type": codec})
        for codec in ("none", "gzip", "snappy", "lz4", "zstd")
    ]
    upstream = [scenario.producer(**{"transactional.id": f"{scenario.app}-{n}"}) for n in (1, 2)]
    for producer in upstream:
        producer.begin_transaction()
    for _ in range(60):
        producer = chance.choice([*producers, *upstream, *upstream])
        for _ in range(chance.choice([1, 2, 90])):
            producer.produce(
                scenario.topic,
                chance.choice([None, b"", b"a\nb", chance.randbytes(20), b"x" * 300]),
                b"key%d" % chance.randrange(400),
                headers=chance.choice([[], [("h", b"1"), ("é", None)]]),
                timestamp=chance.randrange(1, 1_700_000_000_000),
            )
        producer.flush()
        if producer in upstream and chance.random() < 0.6:
            chance.choice([producer.commit_transaction, producer.abort_transaction])()
            producer.begin_transaction()
    for producer in upstream:
        producer.commit_transaction()


async def read_both_ways(address, topic, start):
    partition = TopicPartition(topic, 0)
    async with connect(KafkaConfig(address)) as cluster:
        end = (await cluster.ranges([partition]))[partition].stop
        pieces = [piece async for piece in read_ranges(cluster, {partition: range(start, end)})]
    ours = [row for group in in_groups(pieces) for row in listed(unpack(group).records)]
    theirs = []
    async with AIOKafkaConsumer(bootstrap_servers=address, isolation_level="read_committed") as c:
        c.assign([partition])
        c.seek(partition, start)
        while await c.position(partition) < end:
            theirs += (await c.getmany(timeout_ms=200)).get(partition, [])
    return ours, [
        (r.offset, r.timestamp, r.key, r.value or b"", list(r.headers), bool(r.headers))
        for r in theirs
    ]


@pytest.mark.parametrize("times", ["CreateTime", "LogAppendTime"])
async def test_same_records_as_the_public_consumer(scenario, broker, times):
    scenario.create_topic(1, **{"message.timestamp.type": times, "retention.ms": "-1"})
    fill(scenario, random.Random(3))
    for start in (0, 45, 700):
        ours, theirs = await read_both_ways(broker.address, scenario.topic, start)
        assert len(ours) > 300
        assert ours == theirs


async def test_pieces_cover_a_range_even_where_all_was_aborted(scenario, broker):
    scenario.create_topic(1)
    producer = scenario.producer(**{"transactional.id": scenario.app})
    for count, finish in ((40, producer.abort_transaction), (3, producer.commit_transaction)):
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(scenario.topic, b"x" * 500_000)
            producer.flush()
        finish()
    offsets = {TopicPartition(scenario.topic, 0): range(43)}
    async with connect(KafkaConfig(broker.address)) as cluster:
        pieces = [piece async for piece in read_ranges(cluster, offsets)]
    assert [piece.start for piece in pieces] + [43] == [0] + [piece.next for piece in pieces]
    assert [piece.record_count for piece in pieces] == [0] * (len(pieces) - 1) + [2]
    assert len(pieces) > 1


def test_offset_gaps_from_compaction(scenario):
    settings = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    scenario.create_topic(1, **settings)
    producer, event = scenario.producer(), b'{"user": "u", "region": "r", "won": 1, "played": 2}'
    for key in [*"abcabcxaxbxc", *"aaab"]:
        producer.produce(scenario.topic, event, key)
    producer.flush()

    def is_compacted():
        producer.produce(scenario.topic, None, "tombstones are passed over")
        producer.flush()
        return (
            sum(record.value() is not None for record in scenario.read_afresh(scenario.topic)) == 4
        )

    wait_until(is_compacted)
    for key in (("user", "u"), ("region", "r")):
        scenario.expected[key].update(events=4, successes=4, trials=8)
    scenario.worker()
    scenario.assert_exact()


def batch(values, base_offset=0):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for index, value in enumerate(values):
        builder.append(index, 1000 + index, b"k", value, [("h", b"v")])
    return base_offset.to_bytes(8) + bytes(builder.build())[8:]


def test_large_pieces_split_without_loss_or_overlap():
    data = b"".join(
        batch([b"%d" % (base + n) for n in range(9_000)], base) for base in range(0, 180_000, 9_000)
    )
    groups = list(in_groups([parse_piece(PARTITION, 17, data[:-1], [])]))
    assert len(groups) > 3
    bounds = [(piece.start, piece.next) for group in groups for piece in group]
    assert [start for start, _ in bounds] == [17] + [end for _, end in bounds[:-1]]
    values = [value for g in groups for value in bytes(unpack(g).records.data).split()]
    assert values == [b"%d" % n for n in range(17, 171_000)]  # the last batch was cut short


def test_a_flipped_bit_is_caught_by_the_checksum():
    data = bytearray(batch([b"12345"]))
    data[-6] ^= 1
    with pytest.raises(CorruptRecordException):
        parse_piece(PARTITION, 0, bytes(data), [])


def test_damage_behind_a_right_checksum_never_reads_outside_the_batch():
    chance = random.Random(5)
    whole = batch([b"first", b"", b"x" * 200, None])
    refused = 0
    for _ in range(3_000):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(57, len(data))] = chance.choice(
                [0, 1, 0x7F, 0xFF, chance.randrange(256)]
            )
        data[17:21] = calc_crc32c(bytes(data[21:])).to_bytes(4)
        refused += 1
        with contextlib.suppress(StateError):
            records = unpack([parse_piece(PARTITION, 0, bytes(data), [])]).records
            refused -= 1
            assert all(value in data for value in records.values(np.arange(len(records))))
            assert all(records.envelope(row) is not None for row in range(len(records)))
    assert 100 < refused < 2_900
