"""Quix Streams: keyed state in its RocksDB store, exactly once."""

import json
import sys

from quixstreams import Application

job = json.loads(sys.argv[1])
app = Application(
    broker_address=job["brokers"],
    consumer_group=job["app"],
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    loglevel="WARNING",
)


def count(event, state):
    events, successes = state.get("counts", (0, 0))
    events, successes = events + 1, successes + event["success"]
    state.set("counts", (events, successes))
    return {"key": f"e0|{event['id']}", "events": events, "successes": successes}


app.dataframe(app.topic(job["topic"])).apply(count, stateful=True).to_topic(
    app.topic(job["output"])
)
app.run()
