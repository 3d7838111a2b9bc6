"""A large batch is folded in parts, which must not show."""

from collections import Counter

import numpy as np
import pytest

from pipeline.config import Config
from pipeline.engine.estimator import build_estimators
from pipeline.engine.fold import Fold
from pipeline.engine.tally import EVENTS
from pipeline.events.records import Records
from pipeline.events.registry import Registry, RegistryConfig, SchemaNeeded

ESTIMATORS = build_estimators(Config({"e": {"model": "bernoulli", "key": "id"}}))


def test_rows_and_counts_are_those_of_the_whole_batch():
    kinds = np.random.default_rng(1).integers(9, size=50_000).tolist()
    lines = [b"bad", b"", *(b'{"id":%d,"success":1}' % kind for kind in range(2, 9))]
    fold = Fold(ESTIMATORS.values())
    account = fold.add(Records.from_lines(b"".join(lines[k] + b"\n" for k in kinds)), 0)["e"]
    assert [bad.row for bad in account.rejections] == [i for i, k in enumerate(kinds) if k == 0]
    assert (account.passed_over, account.counted) == (kinds.count(1), sum(k > 1 for k in kinds))
    rows = fold.drain()["e"]
    counts = dict(zip(rows.keys, rows.state[EVENTS], strict=True))
    assert counts == Counter(str(kind) for kind in kinds if kind > 1)


def test_nothing_is_added_if_the_last_record_needs_a_schema():
    fold = Fold(ESTIMATORS.values(), Registry(RegistryConfig("http://127.0.0.1:1")))
    with pytest.raises(SchemaNeeded):
        fold.add(Records.from_lines(b'{"id":1,"success":1}\n' * 50_000 + b"\0\0\0\0\1x"), 0)
    assert len(fold) == 0
