"""The real command, rigged to be quick to test and, if CRASH_AT says so, to kill itself.

CRASH_AT is a step's name and how many times to pass it first, such as `committed:2`.
"""

import functools
import inspect
import os
import signal

from aiokafka import AIOKafkaProducer

from pipeline.cli import main
from pipeline.engine import activity, shard
from pipeline.kafka import claims, holder, merging, tenure, writer
from pipeline.kafka.hooks import batch_app


def _writes_to(role):
    return lambda _writer, partition, _batch: partition.topic.endswith(role)


def _commits(role):
    def matches(producer):
        partitions = producer._txn_manager.txn_partitions
        return any(partition.topic.endswith(role) for partition in partitions)

    return matches


# Each step is the moment before or after a call, if the call matters.
STEPS = {
    "claimed": (claims, "latest_by_key", "before", None),
    "fenced": (tenure, "read_checkpoints", "before", None),
    "restoring": (merging, "read_ranges", "before", None),
    "restored": (merging.Merging, "restore", "after", None),
    "cut": (tenure.Tenure, "_check_same_topics", "after", None),
    "base-written": (writer.Writer, "_send", "after", _writes_to(".state")),
    "deltas-written": (writer.Writer, "_send", "after", _writes_to(".deltas")),
    "rejections-written": (writer.Writer, "_send", "after", _writes_to(".rejected")),
    "snapshots-written": (writer.Writer, "_send", "after", _writes_to(".posteriors")),
    "checkpoints-written": (writer.Writer, "_send", "after", _writes_to(".checkpoints")),
    "fold-committing": (AIOKafkaProducer, "commit_transaction", "before", _commits(".deltas")),
    "fold-committed": (AIOKafkaProducer, "commit_transaction", "after", _commits(".deltas")),
    "merge-committing": (AIOKafkaProducer, "commit_transaction", "before", _commits(".posteriors")),
    "merge-committed": (AIOKafkaProducer, "commit_transaction", "after", _commits(".posteriors")),
    "base-committed": (AIOKafkaProducer, "commit_transaction", "after", _commits(".state")),
    "trimmed": (tenure.Tenure, "_trim", "after", lambda _self, bases, _merged: bases),
}


def rig(step, passes):
    owner, name, moment, matters = STEPS[step]
    original = getattr(owner, name)

    def reach():
        nonlocal passes
        if (passes := passes - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    async def call(*arguments, **options):
        counts = matters is None or matters(*arguments)
        if counts and moment == "before":
            reach()
        result = await original(*arguments, **options)
        if counts and passes == 0 and owner is writer.Writer:
            await arguments[0].confirm()  # so that the records are on the broker
        if counts and moment == "after":
            reach()
        return result

    async def iterate(*arguments):
        async for piece in original(*arguments):
            yield piece
            reach()

    is_generator = inspect.isasyncgenfunction(original)
    setattr(owner, name, functools.wraps(original)(iterate if is_generator else call))


def fail(*_arguments):
    raise ZeroDivisionError("a fault of ours")


if __name__ == "__main__":
    batch_app._SESSION_TIMEOUT_MS = 3_000
    batch_app._NEW_PARTITIONS_SEEN_WITHIN_MS = 1_000
    holder._STALL_SECONDS = 4
    shard._NEGLIGIBLE_COST = 1_500  # a new base every few commits
    if crash_at := os.environ.get("CRASH_AT"):
        step, passes = crash_at.split(":")
        rig(step, int(passes))
    if os.environ.get("FAIL_IN_FOLD"):  # after the evidence is added, before the offsets move
        activity.Outcomes.add = fail
    main()
