"""A real Prometheus scrapes the demo's service, and runs every query of the dashboards."""

import json
import math
import re
import subprocess
from pathlib import Path

import pytest
import requests

from grafana.generate import generated
from pipeline.cli.demonstration import demo_config
from pipeline.demo.traffic import Traffic
from pipeline.kafka.dev_broker import free_port
from pipeline.web import catalogue
from tests.support import Process, require, wait_until
from tests.web.support import all_snapshots, lines, write_config

ROOT = Path(__file__).parents[2]
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(ROOT.glob("grafana/dashboards/*"))]
PANELS = [panel for dashboard in DASHBOARDS for panel in dashboard["panels"] if "targets" in panel]
ODD_EVENT = {"country": 'a"\\\n(', "variant": "control", "paid": True, "method": "card"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    estimators = demo_config().estimators
    estimators["errors_per_minute"]["surprise"]["window"] = "200ms"  # so that history comes soon
    config = write_config(folder, estimators)
    with Process("run", "-c", config, "--port", 0, "--data-dir", folder) as process:
        play(process.url, 20)
        events = lines([ODD_EVENT, {}])
        requests.post(f"{process.url}/v1/topics/checkouts/events", events).raise_for_status()
        yield process


def play(url, seconds):
    for topic, body in Traffic().advance(seconds).items():
        requests.post(f"{url}/v1/topics/{topic}/events", body).raise_for_status()


@pytest.fixture(scope="module")
def ask(service, tmp_path_factory):
    require("prometheus")
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    targets = [{"targets": [service.url.removeprefix("http://")]}]
    job = {"job_name": "bayestream", "scrape_interval": "300ms", "static_configs": targets}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def ask(query):
        reply = requests.post(f"http://{address}/api/v1/query", {"query": query})
        assert reply.ok, f"{query}: {reply.text}"
        return [
            (each["metric"], float(each["value"][1])) for each in reply.json()["data"]["result"]
        ]

    def has_seen_traffic():
        play(service.url, 0.1)
        try:
            is_ready = requests.get(f"http://{address}/-/ready").ok
        except requests.ConnectionError:
            return False
        return is_ready and ask("count_over_time(bayestream_surprise_probability[1m]) > 2")

    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            wait_until(has_seen_traffic)
            yield ask
        finally:
            process.kill()


def filled(query, **variables):
    """As Grafana does it: a variable of several values is escaped for a regular expression."""
    key = re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", variables.get("key", ""))
    variables |= {"key": key, "job": "bayestream", "__rate_interval": "1m"}
    return re.sub(r"\$(\w+)", lambda name: variables[name[1]], query)


def choices(ask, name, **variables):
    [query] = [
        variable["query"]
        for dashboard in DASHBOARDS
        for variable in dashboard["templating"]["list"]
        if variable["name"] == name
    ]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
    return sorted({labels[label] for labels, _ in ask(filled(selector, **variables))})


def test_every_query_of_every_panel_returns_data(ask):
    assert choices(ask, "job") == ["bayestream"]
    assert choices(ask, "estimator") == sorted(demo_config().estimators)
    views = [
        {"estimator": name, "key": key}
        for name in choices(ask, "estimator")
        for key in choices(ask, "key", estimator=name)[1:3]
    ]
    for panel in PANELS:
        for target in panel["targets"]:
            results = [each for view in views for each in ask(filled(target["expr"], **view))]
            assert any(math.isfinite(value) for _, value in results), (
                panel["title"],
                target["expr"],
            )
            for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
                assert all(label in labels for labels, _ in results), (panel["title"], label)


def test_each_key_has_a_band_of_its_own(ask, service):
    [band] = [panel for panel in PANELS if panel.get("repeat") == "key"]
    queries = {target["legendFormat"]: target["expr"] for target in band["targets"]}
    fills = {
        (override["matcher"]["options"], setting["value"])
        for override in band["fieldConfig"]["overrides"]
        for setting in override["properties"]
        if setting["id"] == "custom.fillBelowTo"
    }
    assert fills == {("Upper", "Lower")}
    for estimator in ("conversion", "payment_methods"):
        for key in choices(ask, "key", estimator=estimator):
            [(_, lower)], [(_, upper)] = (
                ask(filled(queries[end], estimator=estimator, key=key))
                for end in ("Lower", "Upper")
            )
            assert lower < upper
    [snapshot] = all_snapshots(service.url, "conversion", country=ODD_EVENT["country"])
    odd = filled(queries["Lower"], estimator="conversion", key="a%22%5C%0A( / control")
    assert [value for _, value in ask(odd)] == [snapshot["interval"]["lower"]]


def test_the_scrape_is_clean_and_holds_the_whole_catalogue(service, ask):
    require("promtool")
    text = requests.get(f"{service.url}/metrics").text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert check.returncode == 0, check.stderr
    listed = {
        metric.name for metric in (*catalogue.ANSWERS, catalogue.KEY_INFO, *catalogue.PIPELINE)
    }
    assert set(re.findall(r"# TYPE (bayestream\w+)", text)) == listed
    rules = (ROOT / "config/prometheus/alerts.yml").read_text()
    assert set(re.findall(r"bayestream_\w+", rules)) <= listed


@pytest.mark.parametrize(
    "arguments",
    [
        "check config config/prometheus/prometheus.yml",
        "check rules config/prometheus/alerts.yml",
        "test rules tests/monitoring/alerts_test.yml",
    ],
)
def test_promtool_accepts(arguments):
    require("promtool")
    done = subprocess.run(
        ["promtool", *arguments.split()], cwd=ROOT, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run `python -m grafana.generate`"
