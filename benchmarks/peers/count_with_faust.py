"""Faust as its tutorial has it: one event for each record, and a table."""

import json
import sys

import faust

job = json.loads(sys.argv[1])
app = faust.App(
    job["app"],
    broker=f"kafka://{job['brokers']}",
    processing_guarantee=job.get("guarantee", "at_least_once"),
    topic_partitions=job["partitions"],
    broker_session_timeout=10,
    broker_rebalance_timeout=10,
    web_enabled=False,
)
table = app.Table("counts", default=lambda: (0, 0))
output = app.topic(job["output"])


@app.agent(app.topic(job["topic"]))
async def count(stream):
    async for event in stream:
        key = event["id"]
        events, successes = table[key]
        table[key] = events, successes = events + 1, successes + event["success"]
        await output.send(
            key=key, value={"key": f"e0|{key}", "events": events, "successes": successes}
        )


sys.argv[1:] = ["worker"]
app.main()
