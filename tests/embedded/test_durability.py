import asyncio
import itertools
import random
import resource
import sys
import threading
import time
from collections import Counter

import pytest
import requests

from tests.support import Process, wait_until
from tests.web.support import COIN, all_snapshots, flips, lines, running, write_config


def start(folder):
    process = Process("run", "-c", write_config(folder, COIN), "--port", 0, "--data-dir", folder)
    wait_until(lambda: requests.get(f"{process.url}/readyz").ok)
    return process


def post(url, name, events):
    headers = {"Idempotency-Key": name}
    return requests.post(f"{url}/v1/topics/coin/events", lines(events), headers=headers)


def trials(url):
    snapshots = all_snapshots(url, "coin", limit=10_000)
    return Counter({each["key"]["id"]: each["evidence"]["trials"] for each in snapshots})


def test_acknowledged_events_survive_kills_and_a_retry_settles_the_rest(tmp_path):
    acknowledged, unsure, names = Counter(), {}, itertools.count()
    lock = threading.Lock()

    def keep_posting(url):
        while True:
            name = str(next(names))
            keys = random.Random(name).choices(range(3000), k=2000)
            events = [{"id": str(key), "success": True} for key in keys]
            try:
                post(url, name, events).raise_for_status()
            except requests.RequestException:
                unsure[name] = events
                return
            with lock:
                acknowledged.update(map(str, keys))

    # Enough rows for the log to be replaced by a base along the way.
    for goal in (20_000, 150_000, 300_000, None):
        with start(tmp_path) as service:
            assert trials(service.url) >= acknowledged
            while unsure:
                name, events = unsure.popitem()
                post(service.url, name, events).raise_for_status()
                acknowledged.update(event["id"] for event in events)
            assert trials(service.url) == acknowledged
            if goal is not None:
                senders = [threading.Thread(target=keep_posting, args=[service.url]) for _ in "abc"]
                for sender in senders:
                    sender.start()
                wait_until(lambda goal=goal: sum(list(acknowledged.values())) > goal)
                service.kill()
                for sender in senders:
                    sender.join()


@pytest.mark.skipif(sys.platform != "linux", reason="changes a limit of another process")
def test_a_full_disk_refuses_events_and_loses_none(tmp_path):
    def limit_files(size):
        resource.prlimit(service.popen.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    events = [{"id": str(key), "success": True} for key in range(2000)]
    with start(tmp_path) as service:
        limit_files(400_000)
        replies = [post(service.url, str(name), events) for name in range(12)]
        accepted = sum(reply.ok for reply in replies)
        assert 0 < accepted < len(replies)
        assert (replies[-1].status_code, "disk is full" in replies[-1].text) == (507, True)
        time.sleep(1.2)  # so that a cut falls due while nothing can be written
        assert set(trials(service.url).values()) == {accepted}
        assert requests.get(f"{service.url}/healthz").status_code == 503
        assert service.log.count("disk is full") == 1

        limit_files(resource.RLIM_INFINITY)
        assert all(post(service.url, str(name), events).ok for name in range(12))
        assert requests.get(f"{service.url}/healthz").ok
    with start(tmp_path) as service:
        assert set(trials(service.url).values()) == {12}


async def test_an_idempotency_key_counts_once(tmp_path):
    events, headers = [*flips("a", 1, 2), {}], {"Idempotency-Key": "first"}
    async with running(tmp_path) as api:
        replies = await asyncio.gather(*(api.post(events, headers=headers) for _ in range(8)))
    async with running(tmp_path) as api:
        assert replies == [await api.post(events, headers=headers)] * 8
        status, body = await api.ask("POST", "/v1/topics/coin/events", data=b"{}", headers=headers)
        assert (status, "another body" in body["error"]) == (422, True)
        assert await api.evidence() == {"a": (1, 2)}
        assert (await api.get("/v1/rejected")).count("\n") == 1


async def test_concurrent_posts_share_commits(tmp_path):
    async with running(tmp_path) as api:
        replies = await asyncio.gather(*(api.post(flips("a", 1, size)) for size in range(1, 101)))
        [commits] = await api.samples("bayestream_commit_duration_seconds_count")
        assert await api.evidence() == {"a": (100, 5050)}
    assert [reply["events"]["coin"] for reply in replies] == list(range(1, 101))
    assert commits.value < 25


async def test_a_folder_serves_one_process(tmp_path):
    async with running(tmp_path) as api:
        with Process(
            "run", "-c", write_config(tmp_path, COIN), "-p", 0, "--data-dir", tmp_path
        ) as second:
            assert await asyncio.to_thread(second.wait) == 1
            assert second.log.startswith(f"Error: {tmp_path} is in use by another process")
        await api.post(flips("a", 1, 1))
