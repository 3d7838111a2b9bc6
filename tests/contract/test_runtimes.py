"""What a user may count on, whichever runtime is behind the commands and the API."""

import json
import random
from collections import Counter

import pytest
import requests

from tests.support import wait_until
from tests.web.support import COIN, all_snapshots, beta_cdf, flips, lines, samples_of

ESTIMATORS = COIN | {
    "visits": {"model": "poisson", "key": ["shop.city", "id"], "where": {"success": True}}
}


def counted(service, estimator, events):
    def snapshots():
        found = all_snapshots(service.url, estimator) or []
        return sum(snapshot["events"] for snapshot in found) >= events and found

    return wait_until(snapshots, explain=lambda: service.log)


def test_every_record_is_counted_or_set_aside_once_across_a_restart(deployment):
    draw = random.Random(3)
    events = [
        {
            "id": draw.choice(['"<b>\n', "é", *map(str, range(150))]),
            "shop": {"city": draw.choice(["Oslo", "Lima"])},
            "success": draw.random() < 0.4,
            "count": draw.randrange(5),
        }
        for _ in range(4000)
    ]
    bad = {"id": "x", "shop": {"city": "Oslo"}, "success": True, "count": -1}
    service = deployment.start(ESTIMATORS)
    deployment.send(lines([*events[:2000], bad]))
    counted(service, "coin", 2001)
    assert service.stop() == 0
    service = deployment.start(ESTIMATORS)
    assert deployment.send(lines(events[2000:])).returncode == 0

    successes = [event for event in events if event["success"]]
    coins, visits = counted(service, "coin", 4001), counted(service, "visits", len(successes))
    trials, wins = (Counter(e["id"] for e in [*some, bad]) for some in (events, successes))
    assert {each["key"]["id"]: each["evidence"] for each in coins} == {
        key: {"successes": wins[key], "trials": count} for key, count in trials.items()
    }
    totals = Counter()
    for event in successes:
        totals[event["shop"]["city"], event["id"]] += event["count"]
    assert {tuple(each["key"].values()): each["evidence"]["count"] for each in visits} == totals

    gauges = samples_of(requests.get(f"{service.url}/metrics").text)
    means = [each for each in gauges if each.name == "bayestream_posterior_mean"]
    assert {s.labels["id"]: s.value for s in means if s.labels["estimator"] == "coin"} == {
        key: pytest.approx((wins[key] + 1) / (count + 2)) for key, count in trials.items()
    }
    shown = deployment.command("show", "--output", "jsonl").stdout.splitlines()
    assert sorted(map(json.loads, shown), key=str) == sorted(coins + visits, key=str)
    rejected = deployment.command("rejected").stdout
    assert rejected.startswith("visits: 1 impossible")
    assert json.dumps(bad) in rejected


def test_a_new_prior_needs_no_replay_and_a_new_meaning_needs_a_reset(deployment):
    service = deployment.start(COIN)
    deployment.send(lines(flips("a", 7, 10)))
    counted(service, "coin", 10)
    assert requests.get(f"{service.url}/healthz").ok
    assert service.stop() == 0

    believed = COIN["coin"] | {"prior": {"alpha": 3, "beta": 3}, "level": 0.5}
    service = deployment.start({"coin": believed})
    [snapshot] = counted(service, "coin", 10)
    assert beta_cdf(10, 6, snapshot["interval"]["lower"]) == pytest.approx(0.25)
    assert service.metric("bayestream_events_total") == 0
    assert service.stop() == 0

    overall = {"coin": {"model": "bernoulli"}}
    refused = deployment.launch(overall)
    assert refused.wait() == 1
    assert "bayestream reset coin" in refused.log
    assert "Traceback" not in refused.log
    assert deployment.command("reset", "coin", "--yes").returncode == 0
    service = deployment.start(overall)
    deployment.send(lines(flips("a", 1, 1)))
    assert [each["key"] for each in counted(service, "coin", 1)] == [{}]
