import random
from collections import Counter

import pytest
import requests

from tests.support import wait_until
from tests.web.support import COIN, all_snapshots, lines, samples_of


@pytest.mark.parametrize("deployment", ["kafka"], indirect=True)
def test_either_worker_answers_for_every_key(deployment, tmp_path):
    (tmp_path / "token").write_text("sesame")
    web = {"token": {"file": str(tmp_path / "token")}}
    workers = [deployment.launch(COIN, web=web) for _ in range(2)]
    urls = [worker.url.replace("//", "//me:sesame@") for worker in workers]
    draw = random.Random(5)
    events = [{"id": str(draw.randrange(90)), "success": draw.random() < 0.5} for _ in range(900)]
    assert deployment.send(lines(events)).returncode == 0

    def exported(url):
        samples = samples_of(requests.get(f"{url}/metrics").text)
        return [each.labels["id"] for each in samples if each.name == "bayestream_posterior_map"]

    def is_settled(url):
        snapshots = all_snapshots(url, "coin") or []
        return exported(url) and sum(each["events"] for each in snapshots) == len(events)

    wait_until(lambda: all(map(is_settled, urls)), explain=lambda: workers[0].log + workers[1].log)
    trials = Counter(event["id"] for event in events)
    assert sorted(exported(urls[0]) + exported(urls[1])) == sorted(trials)
    busiest_first = sorted(trials, key=lambda key: (trials[key], key), reverse=True)
    for url, other in (urls, urls[::-1]):
        listed = all_snapshots(url, "coin", sort="-events", limit=7)
        assert [each["key"]["id"] for each in listed] == busiest_first
        key = exported(other)[0]
        assert [each["events"] for each in all_snapshots(url, "coin", id=key)] == [trials[key]]
        assert requests.get(f"{url}/v1/estimators/coin/density", {"id": key}).json()["curves"]
        statuses = requests.get(f"{url}/v1/status").json()["workers"]
        assert sum(status["estimators"]["coin"]["keys"] for status in statuses) == len(trials)

    # A list is whole or refused, never short.
    workers[1].kill()
    assert all_snapshots(urls[0], "coin") is None
