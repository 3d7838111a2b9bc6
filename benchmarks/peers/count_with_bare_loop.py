"""The least that Python can do: librdkafka, msgspec and a dict. Nothing is durable."""

import json
import sys

import msgspec
from confluent_kafka import Consumer, Producer


class Event(msgspec.Struct, gc=False):
    id: str
    success: bool


def main(job):
    client = {"bootstrap.servers": job["brokers"]}
    # By default librdkafka rests for a second whenever its queue is full.
    tuning = {"fetch.queue.backoff.ms": 10, "enable.auto.commit": False}
    consumer = Consumer(client | tuning | {"group.id": job["app"], "auto.offset.reset": "earliest"})
    consumer.subscribe([job["topic"]])
    producer = Producer(client)
    decode = msgspec.json.Decoder(Event).decode
    counts, seen = {}, 0
    while True:
        messages = consumer.consume(10_000, 0.02)
        for message in messages:
            event = decode(message.value())
            if (count := counts.get(event.id)) is None:
                count = counts[event.id] = [0, 0]
            count[0] += 1
            count[1] += event.success
        seen += len(messages)
        if messages and seen in job["totals"]:
            for key, (events, successes) in counts.items():
                value = {"key": f"e0|{key}", "events": events, "successes": successes}
                producer.produce(job["output"], msgspec.json.encode(value), key)
            producer.flush()


main(json.loads(sys.argv[1]))
