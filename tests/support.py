"""Helpers for tests that start real processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import warnings
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

COMMAND = (sys.executable, "-m", "pipeline")


def require(*programs):
    """Skip loudly on a developer's machine, and fail in CI, if a program is missing."""
    if missing := [program for program in programs if not shutil.which(program)]:
        message = f"NOT TESTED: this needs {', '.join(missing)} on the PATH"
        if os.environ.get("CI") == "true":
            pytest.fail(message)
        warnings.warn(message, stacklevel=2)
        pytest.skip(message)


def wait_until(condition, timeout=60, explain=lambda: ""):
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s\n{explain()}"
        time.sleep(0.1)
    return result


def certificate(folder):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    require("openssl")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test".split()  # noqa: SIM905
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*request, *names], check=True, capture_output=True)
    return cert, key


def run_cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


class Process:
    """A `bayestream` command in the background. As a context manager, it is killed on exit."""

    def __init__(self, *arguments, command=COMMAND, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(
                [*command, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                # A shell's background job ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.kill()
        print(self.log)  # pytest shows it if the test failed

    @property
    def log(self):
        """Standard output and standard error, so far."""
        return self._log.read_text(errors="replace")

    @property
    def is_running(self):
        return self.popen.poll() is None

    @property
    def url(self):
        return self.expect(r"http://[\w.\[\]:-]+:\d+")[0]

    def expect(self, pattern, timeout=60):
        """Wait until the output matches."""

        def found():
            was_running = self.is_running
            match = re.search(pattern, self.log)
            assert match or was_running, f"it ended without printing {pattern!r}:\n{self.log}"
            return match

        return wait_until(found, timeout, lambda: self.log)

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=30) as response:
            return response.read().decode()

    def status(self, path):
        try:
            self.get(path)
        except urllib.error.HTTPError as error:
            return error.code
        return 200

    def metric(self, name, **labels):
        """The sum of the matching samples on /metrics."""
        families = text_string_to_metric_families(self.get("/metrics"))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self, number=signal.SIGTERM):
        """Ask it to stop, and return its exit code."""
        self.popen.send_signal(number)
        return self.wait()
