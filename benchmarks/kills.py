"""The counting error after `kill -9` in mid-stream: bayestream, and a stock Faust table."""

import time
from dataclasses import replace
from functools import partial

from benchmarks.engines import ENGINES, script
from benchmarks.service import play
from benchmarks.trial import Stage, local_broker
from benchmarks.workload import Workload

WORKLOAD = Workload(keys=100, partitions=4)
KILLS = 3
RATE = 1_000
SECONDS_OF_WORK = 6
SYSTEMS = {"bayestream": ENGINES["bayestream"]} | {
    f"Faust, {mode}": replace(ENGINES["faust"], command=partial(script, "faust", guarantee=mode))
    for mode in ("at_least_once", "exactly_once")
}


def settle(stage: Stage, quiet_seconds: float) -> None:
    """Wait until the output has grown, and then stopped growing."""
    ends, since, has_grown = stage.output_ends(), time.monotonic(), False
    while time.monotonic() - since < (quiet_seconds if has_grown else 120):
        time.sleep(0.2)
        if (now := stage.output_ends()) != ends:
            ends, since, has_grown = now, time.monotonic(), True


def main() -> None:
    sample = WORKLOAD.sample(RATE * SECONDS_OF_WORK)
    with local_broker() as brokers:
        for label, engine in SYSTEMS.items():
            with Stage(brokers, WORKLOAD) as stage:
                for life in range(KILLS + 1):
                    worker = stage.start(engine)
                    for _ in play(stage, sample, RATE, 0.1):
                        pass
                    settle(stage, 2)
                    for _ in play(stage, sample, RATE, SECONDS_OF_WORK):
                        pass
                    if life < KILLS:
                        worker.kill()
                time.sleep(30)
                stage.read_output()
                error = sum(events for events, _ in stage.counts.values()) - stage.events_played
                print(f"{label}: {error:+,} of {stage.events_played:,} events", flush=True)


if __name__ == "__main__":
    main()
