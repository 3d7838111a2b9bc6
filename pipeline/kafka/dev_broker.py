"""A real Apache Kafka on loopback, run from jars that Maven fetches into the user's cache."""

import base64
import fcntl
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Self

from pipeline.errors import BayestreamError

KAFKA_VERSION = "4.3.1"

_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_INSTALL = {
    "java": "Java 17 or newer (`apt install default-jre-headless`, `brew install openjdk`)",
    "mvn": "Maven (`apt install maven`, `brew install maven`)",
}
_START_SECONDS = 120

log = logging.getLogger(__name__)


class DevBroker:
    """One node. `settings` are added to its properties, and `format_args` to the format tool."""

    def __init__(
        self,
        data_dir: Path,
        port: int = 0,
        settings: Mapping[str, object] | None = None,
        format_args: Sequence[str] = (),
    ) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log_path = data_dir / "kafka.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._data_dir = data_dir
        self._format_args = format_args
        controller = f"127.0.0.1:{free_port()}"
        self.settings: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }

    def __enter__(self) -> Self:
        try:
            self.launch()
            self.wait_until_started()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def launch(self) -> None:
        java = [_program("java"), "-Xmx1g", "-cp", str(_jars() / "*")]
        self._check_port()
        self._data_dir.mkdir(parents=True, exist_ok=True)
        properties = "".join(f"{name}={value}\n" for name, value in self.settings.items())
        (self._data_dir / "server.properties").write_text(properties)
        if not (self._data_dir / "data" / "meta.properties").exists():
            # Nodes that name the same voters are one cluster, so they need the same id.
            voters = uuid.uuid5(uuid.NAMESPACE_URL, str(self.settings["controller.quorum.voters"]))
            cluster_id = base64.urlsafe_b64encode(voters.bytes).decode().rstrip("=")
            format_tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
            arguments = [*format_tool, "-c", "server.properties", *self._format_args]
            _run([*java, *arguments], self._data_dir, "format Kafka's folder")
        with self.log_path.open("wb") as output:
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", "server.properties"],
                cwd=self._data_dir,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Out of reach of Ctrl-C, so that its clients can leave before it does.
                start_new_session=True,
            )

    def wait_until_started(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while "Kafka Server started" not in (output := self.log_path.read_text(errors="replace")):
            if not self.process or self.process.poll() is not None or time.monotonic() > deadline:
                raise BayestreamError(f"Kafka did not start. Its log ends:\n{output[-2000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        if process := self.process:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()
                process.wait()

    def _check_port(self) -> None:
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError as error:
            raise BayestreamError(
                f"cannot listen on {self.address}: {os.strerror(error.errno or 0)}. "
                "Choose another --port"
            ) from None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _jars() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bayestream"
    jars = cache / f"kafka-{KAFKA_VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            maven = [_program("mvn"), "--batch-mode", "--quiet", _COPY_DEPENDENCIES]
            log.info("Fetching Apache Kafka %s into %s. This happens once.", KAFKA_VERSION, jars)
            with tempfile.TemporaryDirectory(dir=cache) as folder:
                pom = resources.files(__package__).joinpath("dev_broker.pom.xml").read_bytes()
                Path(folder, "pom.xml").write_bytes(pom)
                options = [f"-Dkafka.version={KAFKA_VERSION}", "-DincludeScope=runtime"]
                _run([*maven, *options], Path(folder), "fetch Kafka")
                Path(folder, "target", "dependency").rename(jars)
    return jars


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise BayestreamError(f"a local Kafka needs `{name}` on the PATH. Install {_INSTALL[name]}")


def _run(command: list[str], folder: Path, purpose: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if "UnsupportedClassVersionError" in done.stderr:
        raise BayestreamError(f"this Java is too old for Kafka. Install {_INSTALL['java']}")
    if done.returncode:
        raise BayestreamError(f"could not {purpose}:\n{(done.stdout + done.stderr)[-2000:]}")
