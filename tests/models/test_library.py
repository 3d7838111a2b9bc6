import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import Estimate
from pipeline.errors import ConfigError, InputError
from tests.support import run_cli

MANUAL = Path(__file__).parents[2] / "docs" / "library.md"
USAGE, FAMILY = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


def test_the_manual_runs_without_loading_the_service():
    check = "import sys; assert not {'faust', 'polars', 'scipy.stats'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", USAGE + check]).returncode == 0


def test_the_manuals_family_runs_and_its_simulated_bootstrap_is_the_exact_one(
    tmp_path, monkeypatch
):
    (tmp_path / "tails.py").write_text(FAMILY)
    (tmp_path / "sizes.csv").write_text("size\n" + "2\n" * 30)
    options = {"model": "tails:Pareto", "known": {"minimum": 1}, "report": {"bootstrap": True}}
    (tmp_path / "c.yaml").write_text(json.dumps({"estimators": {"sizes": options}}))
    arguments = ("estimate", tmp_path / "sizes.csv", "-c", tmp_path / "c.yaml", "--output", "jsonl")
    snapshot = json.loads(
        run_cli(*arguments, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout
    )
    twin = Estimate("exponential").update(duration=[0.6931471805599453] * 30)
    assert snapshot["interval"] == pytest.approx(twin.answers()["interval"])
    assert tuple(snapshot["bootstrap"].values()) == pytest.approx(twin.bootstrap(), 0.02)
    with pytest.raises(InputError, match="import tails"):
        Estimate.from_snapshot(snapshot)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("tails")
    assert Estimate.from_snapshot(snapshot).interval() == pytest.approx(twin.interval())


def test_priors_as_people_state_them():
    for model in ("binomial", "poisson"):
        assert Estimate(model, prior={"mean": 0.02, "strength": 500}).mean == pytest.approx(0.02)
        between = Estimate(model, prior={"between": [0.01, 0.05], "level": 0.8})
        assert between.interval(0.8) == pytest.approx((0.01, 0.05), 1e-9)


def test_a_bootstrap_with_no_successes_is_degenerate():
    assert Estimate("binomial").update(successes=0, trials=50).bootstrap() == (0, 0, True)


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        ("binomial", {"successes": [1, 5], "trials": 3}, r"successes\[1\]: expected no more than"),
        ("poisson", {"count": 1.5}, "whole number"),
        ("poisson", {"count": 1, "exposure": 0}, "exposure"),
        ("geometric", {"failures": 2.0**60}, "a count <="),
        ("bernoulli", {"success": 2}, "true or false"),
        ("normal", {"value": 1e200}, "within"),
        ("normal", {"value": float("nan")}, "finite"),
        ("lognormal", {"value": 0}, "> 0"),
    ],
)
def test_impossible_events_are_refused(model, values, message):
    with pytest.raises(InputError, match=message):
        Estimate(model).update(**values)


@pytest.mark.parametrize(
    ("model", "options", "report", "message"),
    [
        ("binomal", {}, {}, "did you mean 'binomial'"),
        ("nowhere:Model", {}, {}, "cannot load"),
        ("binomial", {"prior": {"alpha": -1}}, {}, "prior.alpha: expected a number >= 0, found -1"),
        ("binomial", {"prior": {"points": [0.5, 2]}}, {}, "from 0 to 1"),
        ("binomial", {"prior": {"density": "triang", "range": [0, 1]}}, {}, "params.c"),
        ("normal", {"prior": {"points": [1]}}, {}, "one parameter"),
        ("normal_mean", {}, {}, "known: expected one of"),
        ("categorical", {"categories": ["a", "a"]}, {}, "different categories"),
        ("normal", {}, {"predictive": {"pmf": [1]}}, "predictive: has no meaning"),
        ("normal", {}, {"anytime": True}, "anytime: has no meaning"),
        ("poisson", {}, {"probabilities": {"odd": [2, 1]}}, "odd: expected the lower end first"),
    ],
)
def test_impossible_options_are_refused(model, options, report, message):
    with pytest.raises(ConfigError, match=message):
        Estimate(model, **options).answers(**report)
