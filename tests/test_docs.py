"""The docs are run, and the configuration's reference is held against the code."""

import json
import os
import re
import subprocess
import sys
import typing
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from pipeline import config
from pipeline.options import Secret, Section
from tests.support import Process, require, wait_until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SECTIONS = {
    "# Configuration": config.Config,
    "## An estimator": config.EstimatorConfig,
    "## Kafka": config.KafkaConfig,
    "## Web": config.WebConfig,
    "## Registry": config.RegistryConfig,
}


def follow(page, folder, brokers=""):
    """Save each named file and run each command. A `text` block is the output of the one before.

    In an output, `...` stands for anything. Setting up (`make`, `git`, `pip`) is left out.
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    url, checked = "", 0

    def local(text):
        return text.replace("localhost:9092", brokers).replace("http://127.0.0.1:6066", url)

    def run(script):
        command = ["bash", "-e", "-c", local(script)]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    with ExitStack() as stack:
        for (kind, text), (next_kind, output) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
            if name := re.match(r"# (\w+\.\w+)\n", text):
                (folder / name[1]).write_text(local(text))
            elif kind != "sh" or re.search(r"^(make|git|pip) ", text, re.MULTILINE):
                continue
            elif text.startswith("bayestream run"):
                *arguments, file = text.split()[1:]
                url = stack.enter_context(Process(*arguments, folder / file, "--port", 0)).url
            elif next_kind == "text":
                pattern = re.escape(output).replace(r"\.\.\.", ".*")
                wait_until(
                    lambda text=text, pattern=pattern: re.fullmatch(pattern, run(text).stdout),
                    timeout=30,
                    explain=lambda text=text: f"{run(text).stdout}{run(text).stderr}",
                )
                checked += 1
            else:
                assert (done := run(text)).returncode == 0, done.stderr
    assert checked


def test_the_readme(tmp_path):
    follow(ROOT / "README.md", tmp_path)


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_a_guide(guide, broker, tmp_path):
    require("kcat", "curl")
    follow(guide, tmp_path, broker.address)


def defaults(section, prefix=""):
    for field in msgspec.structs.fields(section):
        yield prefix + field.name, field.default
        for kind in typing.get_args(field.type):
            is_section = isinstance(kind, type) and issubclass(kind, Section)
            if is_section and kind not in (Secret, *SECTIONS.values()):
                yield from defaults(kind, f"{prefix}{field.name}.")


@pytest.mark.parametrize(("heading", "section"), SECTIONS.items())
def test_the_reference_has_every_option_and_its_default(heading, section):
    text = (ROOT / "docs/configuration.md").read_text().split(f"{heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", text, re.MULTILINE)
    documented = {name: said for names, said in rows for name in re.findall("`(.*?)`", names)}
    assert set(documented) == set(dict(defaults(section)))
    for name, default in defaults(section):
        if isinstance(default, str | int | float):
            assert documented[name].strip(" `") == json.dumps(default).strip('"')


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
