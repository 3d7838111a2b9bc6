"""Pathway: a group-by with its built-in reducers, so that no Python runs for an event."""

import json
import os
import sys

os.environ["PATHWAY_THREADS"] = "2"

import pathway as pw

job = json.loads(sys.argv[1])
paths = sorted({path for grouping in job["groupings"] for path in grouping})
columns = {path: f"k{index}" for index, path in enumerate(paths)}
pointers = {name: "/" + path.replace(".", "/") for path, name in columns.items()}
client = {"bootstrap.servers": job["brokers"]}
tuning = {"group.id": job["app"], "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": "10"}

events = pw.io.kafka.read(
    client | tuning,
    topic=job["topic"],
    format="json",
    schema=pw.schema_from_types(success=bool, **dict.fromkeys(pointers, str)),
    json_field_paths=pointers | {"success": "/" + job["success"].replace(".", "/")},
    autocommit_duration_ms=500,
)
for index, grouping in enumerate(job["groupings"]):
    keys = [events[columns[path]] for path in grouping]
    name = f"e{index}"
    for key in keys:
        name = name + "|" + key
    counts = events.groupby(*keys).reduce(
        key=name,
        events=pw.reducers.count(),
        successes=pw.reducers.sum(pw.cast(int, events.success)),
    )
    pw.io.kafka.write(counts, client, topic_name=job["output"], format="json")
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
