"""Bytewax: large batches through its batch operators, and one output for a key in each batch."""

import json
import sys
from functools import reduce

import bytewax.operators as op
import msgspec
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.run import cli_main

job = json.loads(sys.argv[1])
BAR = " + '|' + "


def lookup(path):
    return reduce(lambda code, part: f"{code}[{part!r}]", path.split("."), "event")


# Generated, so that any workload runs as fast as code written for it.
pairs = (
    f"('e{index}|' + {BAR.join(map(lookup, grouping))}, {lookup(job['success'])})"
    for index, grouping in enumerate(job["groupings"])
)
keyed = eval(
    f"lambda messages: [pair for message in messages for event in [decode(message.value)] "
    f"for pair in ({', '.join(pairs)},)]",
    {"decode": msgspec.json.decode},
)


class Count(op.StatefulBatchLogic):
    def __init__(self, resumed):
        self.counts = resumed or (0, 0)

    def on_batch(self, successes):
        self.counts = self.counts[0] + len(successes), self.counts[1] + sum(successes)
        return [self.counts], self.RETAIN

    def snapshot(self):
        return self.counts


def message(item):
    key, (events, successes) = item
    value = msgspec.json.encode({"key": key, "events": events, "successes": successes})
    return KafkaSinkMessage(key.encode(), value)


flow = Dataflow("count")
tuning = {"fetch.queue.backoff.ms": "10"}
source = KafkaSource([job["brokers"]], [job["topic"]], batch_size=20_000, add_config=tuning)
pairs = op.flat_map_batch("decode", op.input("events", flow, source), keyed)
counts = op.map("encode", op.stateful_batch("count", pairs, Count), message)
sink = KafkaSink([job["brokers"]], job["output"], add_config={"queue.buffering.max.messages": "0"})
op.output("counts", counts, sink)
cli_main(flow)
