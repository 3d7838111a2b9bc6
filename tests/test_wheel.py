"""The product as a user gets it: installed into a new environment, and run far from the source."""

import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import Process, require

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.wheel, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT]
    subprocess.run(build, check=True)
    venv.create(folder / "env", with_pip=True)
    install = [folder / "env/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, *folder.glob("*.whl")], check=True)
    return folder / "env/bin/bayestream"


@pytest.mark.parametrize("options", [(), ("--kafka",)], ids=["embedded", "kafka"])
def test_the_demo_runs_from_the_wheel(installed, options, tmp_path, monkeypatch):
    require(*(("java", "mvn") if options else ()))
    monkeypatch.chdir(tmp_path)
    with Process("demo", "--port", 0, *options, command=[installed]) as demo:
        try:
            demo.expect(r"USA control .*% to", timeout=180)
            assert demo.metric("bayestream_events_total") > 0
            assert "<title>" in demo.get("/")
        finally:
            assert demo.stop(signal.SIGINT) == 0
    assert not list(tmp_path.iterdir())
