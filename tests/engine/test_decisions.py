import json
import math
import random
from pathlib import Path

import jsonschema
import mpmath
import pytest

from pipeline.config import Config
from pipeline.engine.blocks import Progress, encode_blocks
from pipeline.engine.estimator import build_estimators
from pipeline.engine.fold import Fold
from pipeline.engine.schema import snapshot_schema
from pipeline.engine.shard import Shard
from pipeline.engine.snapshot import snapshots
from pipeline.errors import ConfigError
from pipeline.events.records import Records
from tests.support import run_cli

START = 1_200_000_000
SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "snapshot.schema.json").read_text())
COMPARE = {"arm": "arm", "control": "a"}
EVERYTHING = {"hdi": True, "bootstrap": True, "predictive": {}, "probabilities": {"low": [0, 1]}}


def nearly(text):
    return pytest.approx(float(text), 1e-7)


class Service:
    """Fold and merge back to back, with the latest snapshot of each key."""

    def __init__(self, **options):
        estimators = build_estimators(
            Config({"e": {"time": "t", "key": ["site", "arm"], **options}})
        )
        self.estimator, self.shard, self.latest = estimators["e"], Shard(estimators, 1, {}), {}

    def feed(self, events, clock=0, partition=0, partitions=1):
        events = [{"site": "x", "arm": "a", **event, "t": START + event["t"]} for event in events]
        fold = Fold([self.estimator])
        if events:
            lines = [json.dumps(event).encode() for event in events]
            accounts = fold.add(Records.from_values(lines, list(range(len(lines)))), START + 10**5)
            self.rejections = accounts["e"].rejections
        for block in encode_blocks(
            self.estimator, fold.drain()["e"], Progress(partitions, {partition: START + clock})
        ):
            self.shard.merge(block)
        self.cut = self.shard.cut()
        (self.changes,) = self.cut.changes
        for snapshot in map(json.loads, snapshots(self.estimator, self.changes.updated)):
            self.latest["".join(snapshot["key"].values())] = snapshot
        return self.latest


@pytest.mark.parametrize(
    "options",
    [
        {
            "model": "bernoulli",
            "half_life": "10m",
            "compare": COMPARE,
            "surprise": {"window": "1m"},
        },
        {"model": "lognormal", "half_life": "1h", "compare": COMPARE, "surprise": {"window": "1m"}},
        {"model": "poisson", "per": "1m", "half_life": "1h", "surprise": {"window": "1m"}},
        {"model": "poisson", "per": "1m", "compare": COMPARE, "threshold": 1},
        {
            "model": "categorical",
            "categories": [True, False],
            "fields": {"category": "success"},
            "threshold": 0.4,
        },
        {"model": "normal_precision", "known": {"mean": 1}, "prior": {"points": [1, 9]}},
        {
            "model": "bernoulli",
            "prior": {"density": "uniform", "range": [0, 1]},
            "compare": COMPARE,
        },
    ],
)
def test_shuffled_batches_give_the_same_valid_snapshots(options):
    rng = random.Random(1)
    events = [
        {
            "t": 5 * n,
            "site": rng.choice("xy"),
            "arm": rng.choice("ab"),
            "success": rng.random() < 0.3,
            "value": rng.random(),
        }
        for n in range(2000)
    ]
    whole = Service(**options, report=EVERYTHING).feed(events, 10_000)
    rng.shuffle(events)
    service = Service(**options, report=EVERYTHING)
    for start in range(0, 2000, 700):
        service.feed(events[start : start + 700], 10_000)
    assert len(whole) == 4
    for key, snapshot in whole.items():
        jsonschema.validate(snapshot, SCHEMA | {"additionalProperties": False})
        assert service.latest[key] == json.loads(json.dumps(snapshot), parse_float=nearly)


def test_the_published_schema_is_current():
    assert snapshot_schema() == SCHEMA


def test_evidence_fades_but_not_for_an_event_from_the_future():
    service = Service(model="bernoulli", half_life="1h")
    events = [{"t": hours * 3600, "success": hours != 1} for hours in (2, 0, 1, 9999)]
    assert service.feed(events)["xa"]["evidence"] == {"successes": 1.25, "trials": 1.75}
    assert [rejection.reason for rejection in service.rejections] == ["future"]
    later = service.estimator.answer(service.changes.updated, now=START + 3 * 3600)
    assert later["posterior"]["alpha"] == [1.625]


def test_a_rate_falls_in_silence_and_holds_under_lag():
    service = Service(model="poisson", per="1m", surprise={"window": "1m"})
    assert service.feed([{"t": t} for t in range(600)], 600)["xa"]["mle"] == 60
    assert service.latest["xa"]["surprise"]["p"] > 0.5
    assert service.estimator.answer(service.changes.updated, now=START + 9999)["mle"] == [60]
    assert service.feed([], 660)["xa"]["surprise"]["p"] < 1e-6
    assert service.feed([], 1200)["xa"]["mle"] == 30
    recent = Service(model="poisson", per="1m", half_life="1m")
    assert recent.feed([{"t": t} for t in range(1200)], 1260)["xa"]["mle"] == pytest.approx(
        30, 0.01
    )


def test_idle_keys_expire_and_siblings_are_republished():
    service = Service(model="bernoulli", expire_after="1h", compare=COMPARE)
    service.feed([{"t": 0, "success": True}, {"t": 3000, "site": "y", "success": True}])
    latest = service.feed([{"t": 3000, "arm": "b", "success": False}], 3000)
    assert sorted(service.changes.updated.keys) == ["x\0a", "x\0b"]
    assert latest["xa"]["comparison"]["p_best"] == pytest.approx(5 / 6)
    assert service.feed([], 4000)["xb"]["comparison"]["p_best"] == pytest.approx(1)
    assert service.changes.removed == ["x\0a"]
    assert len(set(service.estimator.shards_of([f"x\0{arm}" for arm in "abcdef"], 64))) == 1


@pytest.mark.parametrize(
    ("errors", "requests", "verdict"), [(1, 3, "undecided"), (30, 100, "above"), (5, 1000, "below")]
)
def test_verdicts(errors, requests, verdict):
    events = [{"t": 0, "successes": errors, "trials": requests}]
    assert Service(model="binomial", threshold=0.05).feed(events)["xa"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.1, "half_life": "1h"}, "e.threshold: the guarantee does not hold"),
        ({"threshold": 5}, "e.threshold: expected a number between 0 and 1"),
        ({"per": "1m"}, "e.per: expected the model poisson"),
        ({"compare": {"arm": "colour"}}, "e.compare.arm"),
        ({"compare": COMPARE, "prior": {"points": [0.5]}}, "e.compare: has no meaning"),
        ({"model": "geometric", "surprise": {"window": "1m"}}, "e.surprise: has no meaning"),
    ],
)
def test_combinations_without_a_meaning_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        Service(**{"model": "bernoulli", **options})


def test_fit_prior_prints_configuration(tmp_path):
    (tmp_path / "c.yaml").write_text("estimators: {e: {model: poisson, key: id}}")
    (tmp_path / "e.csv").write_text("id,count\na,1\nb,20\nc,300\n")
    lines = run_cli("fit-prior", tmp_path / "e.csv", "-c", tmp_path / "c.yaml").stdout.split("\n")
    assert lines[:2] == ["estimators:", "  e:"]
    shape, rate = (float(part.split()[-1].strip("}")) for part in lines[2].split(","))
    assert math.isclose(shape / rate, 107, rel_tol=1e-4)


def test_the_clock_is_that_of_the_slowest_partition_and_never_goes_back():
    service = Service(model="poisson", per="1s")

    def exposure(events, clock, partition):
        return service.feed(events, clock, partition, partitions=2)["xa"]["evidence"]["exposure"]

    assert exposure([{"t": 0}, {"t": 10}], 500, partition=0) == 10  # the other is not yet heard of
    assert exposure([], 100, partition=1) == 100
    assert exposure([{"t": 20}], 50, partition=1) == 100
    assert exposure([], 900, partition=1) == 500


def test_an_expired_key_does_not_come_back_with_a_restore():
    service = Service(model="bernoulli", expire_after="1m")
    service.feed([{"t": 0, "success": 1}, {"t": 90, "success": 1, "arm": "b"}], clock=50)
    assert service.cut.base is None
    service.feed([], clock=100)
    restored = Shard({"e": service.estimator}, 1, service.cut.marks)
    for block in service.cut.base:
        restored.merge(block)
    assert restored.ledgers["e"].table.keys == ["x\0b"]


def test_an_arrival_rates_anytime_interval_ends_where_its_martingale_reaches_the_bound():
    service = Service(model="poisson", per="1s", report={"anytime": True})
    ends = service.feed([{"t": 2 * n} for n in range(31)], clock=70)["xa"]["anytime"]
    count, seconds = 30, 70  # the first arrival only starts the watch
    for rate in ends.values():

        def weighted_ratio(other, rate=rate):
            mixture = mpmath.exp(-other / (2 * rate)) / mpmath.sqrt(2 * mpmath.pi * rate * other)
            return mixture * (other / rate) ** count * mpmath.exp((rate - other) * seconds)

        assert float(mpmath.quad(weighted_ratio, [0, 0.2, 0.4, 0.7, 1.5, 9])) == pytest.approx(20)
