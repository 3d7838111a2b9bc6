"""A shard's log and marks, held against plain counting."""

import json
import random
from collections import Counter

import pytest

from pipeline.config import EstimatorConfig
from pipeline.engine import shard as shard_module
from pipeline.engine.blocks import decode_block, encode_blocks
from pipeline.engine.estimator import Estimator
from pipeline.engine.fold import Fold
from pipeline.engine.shard import Shard
from pipeline.engine.snapshot import record_keys, snapshots
from pipeline.errors import StateError
from pipeline.events.records import Records


def coin(name="coin", **options):
    return Estimator(name, EstimatorConfig("bernoulli", **{"key": "id", "topic": "t"} | options))


def fold(estimator, events):
    folding = Fold([estimator])
    lines = "".join(json.dumps(event) + "\n" for event in events).encode()
    folding.add(Records.from_lines(lines, time=1_798_891_200.0), now=2e9)
    return folding.drain()[estimator.name]


def delta(estimator, keys):
    return list(encode_blocks(estimator, fold(estimator, [{"id": k, "success": 1} for k in keys])))


def events_by_key(estimator, rows):
    return {s["key"]["id"]: s["events"] for s in map(json.loads, snapshots(estimator, rows))}


class Store:
    """What a runtime does: keep the log and the marks, and publish each cut."""

    def __init__(self, *estimators):
        self.log, self.marks, self.published, self.refused = [], {}, {}, Counter()
        self.bases = 0
        self.restart(*estimators)

    def restart(self, *estimators):
        self.shard = Shard({e.name: e for e in estimators}, 1, self.marks)
        for block in self.log:
            self.shard.merge(block)

    def commit(self, blocks=()):
        for block in blocks:
            self.log.append(block)
            self.shard.merge(block)
        cut, updated = self.shard.cut(), {}
        self.marks = cut.marks
        if cut.base is not None:
            self.log, self.bases = list(cut.base), self.bases + 1
        for change in cut.changes:
            for key, events in events_by_key(change.estimator, change.updated).items():
                updated[change.estimator.name, key] = events
            for rows in change.refused:
                self.refused.update(events_by_key(change.estimator, rows))
        self.published |= updated
        return updated


@pytest.mark.parametrize("seed", range(8))
def test_every_event_is_published_or_refused_once_across_restarts(seed, monkeypatch):
    monkeypatch.setattr(shard_module, "_NEGLIGIBLE_COST", 1_000)
    chance, sent = random.Random(seed), Counter()
    store = Store(coin(max_keys=10))
    for _ in range(60):
        keys = [f"k{chance.randrange(40)}" for _ in range(chance.randrange(1, 12))]
        sent.update(keys)
        store.commit(delta(coin(), keys))
        if chance.random() < 0.3:
            # Sometimes with another limit, and sometimes without this estimator at all.
            store.restart(chance.choice([coin(max_keys=chance.randrange(5, 30)), coin("other")]))
    store.restart(coin(max_keys=5))
    store.commit()
    published = Counter({key: events for (_, key), events in store.published.items()})
    assert published + store.refused == sent
    assert store.refused
    assert store.bases > 2


def test_only_changed_keys_are_published_unless_the_view_changes():
    store = Store(coin())
    assert store.commit(delta(coin(), "aab")) == {("coin", "a"): 2, ("coin", "b"): 1}
    assert store.commit(delta(coin(), "b") + delta(coin(), "b")) == {("coin", "b"): 3}
    store.restart(coin())
    assert store.commit() == {}
    store.restart(coin(level=0.5))
    assert store.commit() == {("coin", "a"): 2, ("coin", "b"): 3}


def test_the_log_stays_within_a_few_times_the_table():
    store = Store(coin())
    blocks = delta(coin(), map(str, range(50_000)))
    for _ in range(20):
        for block in blocks:
            store.shard.merge(block)
        base = store.shard.cut().base
        store.log = store.log + blocks if base is None else base
        assert sum(len(decode_block(block).keys) for block in store.log) <= 250_000


def test_a_cut_is_not_disturbed_by_later_merges():
    shard = Shard({"coin": coin()}, 1, {})
    shard.merge(*delta(coin(), "a"))
    (changes,) = shard.cut().changes
    shard.merge(*delta(coin(), "ab"))
    assert events_by_key(coin(), changes.updated) == {"a": 1}


def test_blocks_of_the_longest_keys_fit_a_record():
    keys = [f"{n:04}" + "\N{GAME DIE}" * 1020 for n in range(1000)]
    blocks = delta(coin(), keys)
    assert max(map(len, blocks)) <= 2**20 + 200
    assert [key for block in blocks for key in decode_block(block).keys] == keys


def test_damaged_newer_or_redefined_blocks_are_refused():
    (block,) = delta(coin(), "a")
    for data, words in [
        (block[:-1] + b"\x01", "checksum"),
        (block[:5], "not a block"),
        (block[:3] + b"\x02" + block[4:], "format 2"),
        (*delta(coin(where={"success": 1}), "a"), "bayestream reset coin"),
    ]:
        with pytest.raises(StateError, match=words):
            Shard({"coin": coin()}, 1, {}).merge(data)


@pytest.mark.parametrize(
    "change",
    [{"key": "other"}, {"where": {"a": 1}}, {"fields": {"success": "ok"}}, {"topic": "u"}],
)
def test_what_changes_the_meaning_of_evidence(change):
    with pytest.raises(StateError, match=f"{next(iter(change))} was"):
        coin(**change).check_continues(coin().definition)
    same = coin(
        key=("id",), fields={"success": "success"}, prior={"alpha": 2, "beta": 9}, level=0.5
    )
    assert same.fingerprint == coin().fingerprint


def test_the_shard_of_a_key_never_changes():
    # CRC-32 of "123456789" is the standard's check value.
    assert coin().shards_of(["123456789", ""], 4096).tolist() == [0xCBF43926 % 4096, 0]


def test_a_snapshot_and_its_record_key_keep_any_text():
    estimator = coin(key=("a.b", "c"))
    texts = ['quote " and \\ and \n', "Zürich <b>\N{GAME DIE}"]
    rows = fold(estimator, [{"a": {"b": texts[0]}, "c": texts[1], "success": True}])
    (snapshot,) = map(json.loads, snapshots(estimator, rows))
    assert snapshot["key"] == {"a.b": texts[0], "c": texts[1]}
    assert snapshot["time"] == "2027-01-02T12:00:00Z"
    assert json.loads(record_keys("coin", rows.keys, 2)[0]) == ["coin", *texts]
    assert record_keys("coin", [""], 0).to_list() == ['["coin"]']


def test_a_log_that_has_lost_a_block_is_refused():
    store = Store(coin())
    store.commit(delta(coin(), "a") + delta(coin(), "b"))
    store.log.pop()
    store.restart(coin())
    with pytest.raises(StateError, match="blocks of coin are missing"):
        store.shard.check_restored()


def test_a_new_base_keeps_the_blocks_of_an_estimator_that_is_not_configured(monkeypatch):
    monkeypatch.setattr(shard_module, "_NEGLIGIBLE_COST", 0)
    store = Store(coin("other"))
    store.commit(delta(coin(), "aa"))
    while not store.bases:
        store.commit(delta(coin("other"), "b"))
    store.restart(coin())
    assert store.commit() == {("coin", "a"): 2}
