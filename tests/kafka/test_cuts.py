"""The agents go on while a commit is written. What was cut for it must not move."""

import math
from dataclasses import replace

import pytest
from aiokafka import TopicPartition
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from pipeline.config import Config
from pipeline.engine.blocks import decode_block
from pipeline.engine.estimator import build_estimators
from pipeline.engine.tally import EVENTS
from pipeline.kafka.checkpoints import Checkpoints, SourceCheckpoint
from pipeline.kafka.folding import Folding
from pipeline.kafka.merging import Merging
from pipeline.kafka.pieces import parse_piece
from pipeline.kafka.topics import Topics

SOURCE, DELTAS = TopicPartition("t", 0), TopicPartition("app.deltas", 0)
COIN = {"topic": "t", "model": "bernoulli"}
HEADS = b'{"success":1}'
WRITTEN_AT = 1_700_000_000


def piece(partition, start, values):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    for index, value in enumerate(values):
        builder.append(index, WRITTEN_AT * 1000, None, value, [])
    return parse_piece(partition, start, start.to_bytes(8) + bytes(builder.build())[8:], [])


def folding_from(offsets, options=COIN):
    estimators = build_estimators(Config(dict.fromkeys(offsets, options)))
    return estimators, Folding(estimators, None, {SOURCE: SourceCheckpoint("", offsets)}, {"t": 1})


def events_in(folded, estimators):
    counts = dict.fromkeys(estimators, 0)
    for block in map(decode_block, folded.deltas[0]):
        counts[block.estimator] += block.rows(estimators[block.estimator]).state[EVENTS].sum()
    return counts


def test_a_source_checkpoint_passes_just_the_events_in_its_deltas():
    estimators, folding = folding_from({"a": 0})
    folding.add([piece(SOURCE, 0, [HEADS] * 3)])
    folded = folding.cut(1)
    folding.add([piece(SOURCE, 3, [HEADS] * 4)])
    assert folded.checkpoints[SOURCE].offsets == events_in(folded, estimators) == {"a": 3}
    assert events_in(folding.cut(1), estimators) == {"a": 4}


def test_an_estimator_that_is_ahead_counts_nothing_twice():
    estimators, folding = folding_from({"old": 7, "new": 0})
    folding.add([piece(SOURCE, 0, [HEADS] * 5)])
    folding.add([piece(SOURCE, 5, [HEADS] * 5)])
    folded = folding.cut(1)
    assert events_in(folded, estimators) == {"old": 3, "new": 10}
    assert folded.checkpoints[SOURCE].offsets == {"old": 10, "new": 10}


def test_a_shard_checkpoint_passes_just_the_deltas_that_were_published():
    estimators, folding = folding_from({"a": 0})
    folding.add([piece(SOURCE, 0, [HEADS] * 3)])
    blocks = folding.cut(1).deltas[0]
    merging = Merging(estimators, Checkpoints(Topics("app"), None, {}), [0], 1, "")
    merging.add([piece(DELTAS, 0, blocks)])
    merged = merging.cut()[0]
    merging.add([piece(DELTAS, 1, blocks)])
    assert merged.cut.changes[0].updated.state[EVENTS].tolist() == [3]
    assert merging.advance(0, merged, None).deltas == (0, 1)
    rebased = merging.advance(0, merged, range(4, 6))
    assert (rebased.base, rebased.deltas) == ((4, 6), (1, 1))


@pytest.mark.parametrize("start", [2, 4])
def test_a_piece_that_repeats_or_skips_records_is_refused(start):
    estimators, folding = folding_from({"a": 3})
    with pytest.raises(RuntimeError, match="the state ends at 3"):
        folding.add([piece(SOURCE, start, [HEADS] * 5)])
    merging = Merging(estimators, Checkpoints(Topics("app"), None, {}), [0], 1, "")
    with pytest.raises(RuntimeError, match="the state ends at 0"):
        merging.add([piece(DELTAS, start, [b""])])


@pytest.mark.parametrize(("caught_up_at", "clock"), [(math.nan, WRITTEN_AT), (1.75e9, 1.75e9)])
def test_a_lagging_partition_holds_the_clock_at_its_records(caught_up_at, clock):
    _, folding = folding_from({"a": 0}, COIN | {"expire_after": "1h"})
    folding.add([replace(piece(SOURCE, 0, [HEADS]), caught_up_at=caught_up_at)])
    assert decode_block(folding.cut(1).deltas[0][-1]).progress.reached == {0: clock}
