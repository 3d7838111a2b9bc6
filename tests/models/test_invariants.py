"""What every model must do."""

import json
from functools import reduce

import numpy as np
import pytest

from pipeline import Estimate
from pipeline.models import BUILT_IN, Questions, make_model
from pipeline.models.trees import map_arrays

pytestmark = pytest.mark.filterwarnings("error")

BETA, GAMMA = {"alpha": 6, "beta": 3}, {"shape": 6, "rate": 2}
JOINT = {"mean": 1, "count": 2, "shape": 6, "rate": 2}
OPTIONS = {
    "poisson": {"fields": ["exposure"]},
    "exponential": {"fields": ["censored"]},
    "normal_precision": {"known": {"mean": 5}},
    "normal_mean": {"known": {"sd": 2}},
    "categorical": {"categories": ["a", "b", "c"]},
}
every_model = pytest.mark.parametrize("name", BUILT_IN)


def world(name, keys, each):
    """A prior, a truth drawn from it for each key, and (each, keys) events."""
    rng, shape = np.random.default_rng(3), (each, keys)
    p, rate, noise = rng.beta(6, 3, keys), rng.gamma(6, 1 / 2, keys), rng.normal(size=shape)
    mean, waits = 1 + rng.normal(size=keys) / np.sqrt(2 * rate), rng.exponential(1 / rate, shape)
    level, shares = rng.normal(1, 0.5, keys), rng.dirichlet([6, 2, 1], keys).T
    picks = (rng.random(shape)[:, None] > shares.cumsum(axis=0)).sum(axis=1)
    return {
        "bernoulli": (BETA, p, {"success": rng.random(shape) < p}),
        "binomial": (
            BETA,
            p,
            {"successes": rng.binomial(4, p, shape), "trials": np.full(shape, 4)},
        ),
        "geometric": (BETA, p, {"failures": rng.geometric(p, shape) - 1}),
        "poisson": (GAMMA, rate, {"count": rng.poisson(rate, shape), "exposure": np.ones(shape)}),
        "exponential": (GAMMA, rate, {"duration": np.minimum(waits, 1.5), "censored": waits > 1.5}),
        "normal_precision": (GAMMA, rate, {"value": 5 + noise / np.sqrt(rate)}),
        "normal_mean": ({"mean": 1, "precision": 4}, level, {"value": level + 2 * noise}),
        "normal": (JOINT, mean, {"value": mean + noise / np.sqrt(rate)}),
        "lognormal": (JOINT, np.exp(mean), {"value": np.exp(mean + noise / np.sqrt(rate))}),
        "categorical": ({"alpha": {"a": 6, "b": 2}}, shares, {"category": picks}),
    }[name]


def model_for(name, prior=None):
    return make_model(name, prior=prior, **OPTIONS.get(name, {}))


def observed(model, events, rows=slice(None), weight=None):
    values = {role: column[rows].astype(float).ravel() for role, column in events.items()}
    each, keys = next(iter(events.values()))[rows].shape
    weights = weight and np.full(each * keys, weight)
    return model.observe(values, np.tile(np.arange(keys), each), keys, weights)


def numbers(tree):
    found = []
    map_arrays(lambda array: found.append(array.astype(float)), tree)
    return np.array(found)


@every_model
def test_any_order_and_any_split_give_one_answer(name):
    prior, _, events = world(name, 5, 60)
    model = model_for(name, prior)
    answer = Questions(model, 0.9, {"hdi": True, "predictive": {}}).answer
    parts = np.split(np.random.default_rng(1).permutation(60), [0, 1, 7, 7, 40])
    merged = reduce(model.merge, (observed(model, events, rows) for rows in parts))
    np.testing.assert_allclose(
        numbers(answer(merged)), numbers(answer(observed(model, events))), 1e-9
    )
    faded = model.discount(merged, np.full(5, 0.25))
    np.testing.assert_allclose(faded, observed(model, events, weight=0.25), atol=1e-12)


@every_model
def test_map_equals_mle_under_the_flat_default(name):
    model = model_for(name)
    evidence = observed(model, world(name, 50, 9)[2])
    np.testing.assert_allclose(model.posterior(evidence).mode(), model.mle(evidence), 1e-12)


@pytest.mark.parametrize("name", [name for name, family in BUILT_IN.items() if family.domain])
@pytest.mark.parametrize("weight", [1.0, 1e7])
def test_a_grid_agrees_with_the_conjugate_answer(name, weight):
    prior, _, events = world(name, 3, 10)
    density = {
        "alpha": {"density": "beta", "params": {"a": 6, "b": 3}, "range": [0, 1]},
        "shape": {"density": "gamma", "params": {"a": 6, "scale": 0.5}, "range": [0, 500]},
        "mean": {"density": "norm", "params": {"loc": 1, "scale": 0.5}, "range": [-99, 99]},
    }[next(iter(prior))]
    report = {"hdi": True, "predictive": {}, "probabilities": {"some": [0.5, 2]}}
    answers = []
    for model in (model_for(name, prior), model_for(name, density)):
        answer = Questions(model, 0.9, report).answer(observed(model, events, weight=weight))
        answers.append(numbers(answer | {"posterior": None}))
    np.testing.assert_allclose(*answers, rtol=1e-6, atol=1e-12)


@every_model
def test_intervals_cover_draws_from_the_prior_and_the_next_observation(name):
    prior, truth, events = world(name, 10_000, 6)
    model = model_for(name, prior)
    posterior = model.posterior(observed(model, events, slice(5)))
    for lower, upper in (posterior.interval(0.9), posterior.hdi(0.9)):
        assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.01)
    following = next(iter(events.values()))[5] * 1.0
    if model.categories:
        following = 1.0 * (following == np.arange(3)[:, None])
    outcome = model.predictive(posterior, 4.0 if name == "binomial" else 1.0)
    cut = outcome.quantile(0.4)
    assert np.mean(following <= cut) == pytest.approx(outcome.cdf(cut).mean(), abs=0.015)


@every_model
def test_the_bootstrap_covers_about_its_level(name):
    _, truth, events = world(name, 2000, 300)
    model = model_for(name)
    lower, upper = model.resampled_mle(observed(model, events)).interval(0.9)
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.035)


@every_model
def test_a_snapshot_rebuilds_its_estimate(name):
    prior, _, events = world(name, 1, 20)
    if name == "categorical":
        events = {"category": np.array(list("abc"))[events["category"]]}
    options = {
        option: value for option, value in OPTIONS.get(name, {}).items() if option != "fields"
    }
    estimate = Estimate(name, prior=prior, **options).update(**events)
    snapshot = estimate.answers(bootstrap=True)
    rebuilt = Estimate.from_snapshot(json.dumps({"model": name, **snapshot}))
    assert (rebuilt.posterior, rebuilt.interval()) == (estimate.posterior, estimate.interval())
    assert rebuilt.mle == pytest.approx(estimate.mle)
    assert rebuilt.update(**events).map == pytest.approx(estimate.merge(estimate).map)
    median = estimate.quantile(0.5)
    median = list(median.values()) if name == "categorical" else median
    assert np.mean(rebuilt.sample(4000, seed=1) < median) == pytest.approx(0.5, abs=0.03)
