"""How to start each system on a job. Peers get environments of their own, made on first use."""

import json
import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

PEERS = Path(__file__).with_name("peers")
WORK = Path(__file__).with_name(".work")
REQUIREMENTS = {
    "pathway": ["pathway==0.33.0", "opentelemetry-sdk<1.40"],
    "bytewax": ["bytewax[kafka]==0.21.1", "msgspec"],
    "quix": ["quixstreams==3.28.1"],
}

Job = dict[str, Any]


@dataclass(frozen=True)
class Engine:
    name: str
    guarantee: str
    command: Callable[[Job], list[str]]
    share: float = 1  # of the events, for a system that would take too long on all of them
    reads_uncommitted: bool = False


def bayestream(job: Job) -> list[str]:
    config = Path(job["folder"], "config.yaml")
    config.write_text(json.dumps({"app": job["app"], "estimators": job["estimators"]}))
    flags = ["--config", str(config), "--brokers", job["brokers"], "--port", "0"]
    return [sys.executable, "-m", "pipeline", "run", *flags]


def script(name: str, job: Job, **options: Any) -> list[str]:
    python = _environment(name) if name in REQUIREMENTS else sys.executable
    return [str(python), str(PEERS / f"count_with_{name}.py"), json.dumps(job | options)]


def kafka_streams(store: str, job: Job) -> list[str]:
    target = WORK / "kafka-streams"
    if not (target / "classes" / "Count.class").exists():
        build = ["mvn", "--batch-mode", "--quiet", f"-Dtarget={target}", "process-classes"]
        subprocess.run(build, cwd=PEERS / "kafka_streams", check=True)
    class_path = f"{target}/classes:{target}/dependency/*"
    arguments = [job[name] for name in ("brokers", "app", "topic", "output", "folder")]
    return ["java", "-Xmx2g", "-XX:+UseParallelGC", "-cp", class_path, "Count", *arguments, store]


def _environment(name: str) -> Path:
    folder = WORK / name
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *REQUIREMENTS[name]], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


ENGINES = {
    "bayestream": Engine("bayestream", "exactly once", bayestream),
    "streams-memory": Engine(
        "Kafka Streams, in memory", "exactly once", partial(kafka_streams, "memory")
    ),
    "streams-rocksdb": Engine(
        "Kafka Streams, RocksDB", "exactly once", partial(kafka_streams, "rocksdb")
    ),
    "bare": Engine("Bare loop", "nothing durable", partial(script, "bare_loop")),
    "pathway": Engine("Pathway", "nothing durable", partial(script, "pathway"), 0.5),
    "bytewax": Engine("Bytewax", "nothing durable", partial(script, "bytewax"), 0.5),
    "quix": Engine("Quix Streams", "exactly once", partial(script, "quix"), 0.03),
    "faust": Engine("Stock Faust table", "at least once", partial(script, "faust"), 0.004, True),
}
