"""The cost of each model and report, with ratios to baselines from the same run.

python -m benchmarks.models [--keys N] [--experiments N]     (the peer needs bayesian-testing)
"""

import argparse
import importlib.util
import threading
import time
import timeit
from functools import partial

import numpy as np
from scipy import stats

from pipeline.config import Config
from pipeline.engine.estimator import build_estimators
from pipeline.engine.fold import Fold
from pipeline.errors import ConfigError
from pipeline.events.records import Records
from pipeline.models import BUILT_IN, Questions, make_model
from pipeline.models.comparison import compare

FEW = 100
OPTIONS = {
    "normal_mean": {"known": {"sd": 1}},
    "normal_precision": {"known": {"mean": 0}},
    "categorical": {"categories": ["a", "b"]},
}
SHAPED = {
    "points": {"points": np.linspace(0.01, 0.99, 99).tolist()},
    "density": {"density": "triang", "params": {"c": 0.3}, "range": [0, 1]},
}
REPORTS = {
    "default": {},
    "probabilities": {"probabilities": {"middle": [0.2, 0.6]}},
    **{name: {name: True} for name in ("hdi", "predictive", "bootstrap", "anytime")},
}
rng = np.random.default_rng(0)


def seconds(work):
    first = timeit.timeit(work, number=1)
    return first if first > 0.5 else min(timeit.repeat(work, number=1, repeat=3))


def evidence_for(model, keys):
    size = 30 * keys
    columns = {"value": rng.lognormal(size=size), "trials": rng.integers(1, 9, size) * 1.0}
    values = {r.name: columns.get(r.name, rng.integers(0, 2, size) * 1.0) for r in model.roles}
    return model.observe(values, rng.integers(0, keys, size), keys)


def timed_in_thread(work):
    """Its time, and the longest that it kept this thread, the heartbeat's, from running."""
    thread, beats = threading.Thread(target=work), [time.perf_counter()]
    thread.start()
    while thread.is_alive() or len(beats) == 1:
        thread.join(0.01)
        beats.append(time.perf_counter())
    return beats[-1] - beats[0], np.diff(beats).max()


def reports(many):
    models = {name: make_model(name, **OPTIONS.get(name, {})) for name in BUILT_IN}
    models |= {name: make_model("binomial", prior=prior) for name, prior in SHAPED.items()}
    print(f"{'':32}{'µs/key at ' + str(FEW):>16}{'keys':>9}{'µs/key':>9}{'pause, ms':>11}")
    for name, model in models.items():
        keys = max(many // 100, FEW) if name in SHAPED else many
        few, lots = evidence_for(model, FEW), evidence_for(model, keys)
        for label, report in REPORTS.items():
            try:
                answer = Questions(model, 0.95, report).answer
            except ConfigError:
                continue
            small = seconds(partial(answer, few)) / FEW * 1e6
            large, pause = timed_in_thread(partial(answer, lots))
            row = f"{small:16.1f}{keys:9}{large / keys * 1e6:9.1f}{pause * 1e3:11.0f}"
            print(f"{name:18}{label:14}{row}")


def against_scipy():
    peers = {
        "binomial": lambda a, b: stats.beta.ppf([0.025, 0.975], a + 1, b + 1),
        "poisson": lambda a, b: stats.gamma.ppf([0.025, 0.975], a + 1, scale=1 / b),
    }
    for name, ppf in peers.items():
        model = make_model(name)
        evidence = evidence_for(model, FEW)
        ours = seconds(partial(Questions(model, 0.95, {}).answer, evidence))
        theirs = seconds(lambda ppf=ppf, evidence=evidence: list(map(ppf, *evidence)))
        print(f"{name}, {FEW} keys: {theirs / ours:.0f}x scipy.stats ppf, key by key")


def forgetting(count=100_000):
    lines = [b'{"id":"k%d","success":true}' % key for key in rng.integers(0, 10_000, count)]
    records = Records.from_values(lines, list(range(count)))
    records.times[:] = np.linspace(1e9, 1e9 + 60, count)
    costs = []
    for options in ({}, {"half_life": "1h"}):
        config = Config({"e": {"model": "bernoulli", "key": "id", **options}})
        costs.append(seconds(partial(Fold(build_estimators(config).values()).add, records, 2e9)))
    print(f"half_life: {costs[0] / costs[1]:.2f}x the plain fold's throughput")


def comparisons(count):
    successes = rng.binomial(5000, 0.05, 2 * count)
    arms = np.arange(2 * count)
    evidence = np.array([successes, 5000.0 - successes])
    model = make_model("binomial")
    work = partial(compare, model, evidence, arms // 2, arms % 2 == 0, 0.95, "max")
    ours = seconds(work)
    print(f"{count} two-arm experiments, with lift: {ours / count * 1e6:.0f} µs each")
    if not importlib.util.find_spec("bayesian_testing"):
        print("bayesian-testing is not installed, so there is no ratio to it")
        return
    from bayesian_testing.metrics import eval_bernoulli_agg

    start = time.perf_counter()
    pairs = successes.reshape(-1, 2).tolist()
    theirs = [eval_bernoulli_agg([5000, 5000], pair, [1, 1], [1, 1])[0] for pair in pairs]
    ratio = (time.perf_counter() - start) / ours
    gap = np.abs(np.ravel(theirs) - work()["p_best"]).max()
    print(f"{ratio:.0f}x bayesian-testing, whose sampled p_best is up to {gap:.1e} away")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--experiments", type=int, default=1000)
    arguments = parser.parse_args()
    against_scipy()
    forgetting()
    comparisons(arguments.experiments)
    reports(arguments.keys)
