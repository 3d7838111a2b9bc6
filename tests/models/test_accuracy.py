from functools import partial
from itertools import product

import mpmath as mp
import numpy as np
import pytest

from pipeline import Estimate
from pipeline.models import Beta, Gamma
from pipeline.models.distributions.normal import Student
from tests.models import oracle

SHAPES = (1e-3, 0.5, 7, 1000, 4000, 3e4, 1e8, 1e12)
CASES = [
    (Beta(2, 576277277), partial(oracle.beta_tails, 2, 576277277)),
    *((Beta(a, b), partial(oracle.beta_tails, a, b)) for a, b in product(SHAPES, SHAPES)),
    *((Gamma(a, 1.0), partial(oracle.gamma_tails, a)) for a in SHAPES),
    *((Student(a, 0.0, 1.0), partial(oracle.student_tails, a)) for a in SHAPES),
]


@pytest.mark.parametrize(
    ("distribution", "tails"), CASES, ids=lambda c: str(getattr(c, "args", ""))
)
def test_quantiles_and_tails_agree_with_mpmath(distribution, tails):
    for p, upper in product((1e-12, 0.005, 0.025), (False, True)):
        cut = float(distribution.cut(p, upper))
        if abs(cut) < 1e-300:
            assert (tails(1e-299)[upper] < p) == upper
        elif abs(cut) > 1e300:
            assert tails(np.sign(cut) * 1e299)[upper] > p
        else:
            least, most = sorted(tails(cut * (1 + nudge))[upper] for nudge in (-1e-9, 1e-9))
            assert least <= p <= most
            assert distribution.tail(cut, upper) == pytest.approx(float(tails(cut)[upper]), 1e-3, 0)


@pytest.mark.filterwarnings("error")
def test_no_interval_is_nan_or_inverted():
    a, b = 10 ** np.random.default_rng(1).uniform(-3, 12, (2, 1500))
    for distribution, level in product(
        (Beta(a, b), Gamma(a, b), Student(a, 0.0, b)), (0.01, 0.999)
    ):
        for lower, upper in (distribution.interval(level), distribution.hdi(level)):
            assert (lower <= upper).all()


@pytest.mark.parametrize(
    ("alpha", "beta", "mode"),
    [
        (0.5, 3, 0),
        (3, 0.5, 1),
        (1, 2, 0),
        (1, 0.5, 1),
        (0.5, 0.7, None),
        (1, 1, None),
        (3, 2, 2 / 3),
    ],
)
def test_the_mode_at_the_boundaries(alpha, beta, mode):
    assert Estimate("binomial", prior={"alpha": alpha, "beta": beta}).map == mode


@pytest.mark.parametrize(("a", "b"), [(8, 4), (1.2, 50), (1000, 1e9)])
def test_the_hdi_holds_its_level_between_equally_dense_ends(a, b):
    lower, upper = map(mp.mpf, Estimate("binomial", prior={"alpha": a, "beta": b}).hdi(0.9))
    mass = oracle.beta_tails(a, b, upper)[0] - oracle.beta_tails(a, b, lower)[0]
    density = oracle.beta_density(a, b)
    assert (float(mass), float(density(lower) / density(upper))) == pytest.approx((0.9, 1), 1e-8)


def test_the_hdi_of_a_j_shape_or_of_points():
    assert Estimate("bernoulli").update(success=False).hdi(0.99) == pytest.approx((0, 0.9))
    points = {"points": [0.1, 0.2, 0.3, 0.4], "weights": [60, 25, 10, 5]}
    assert Estimate("bernoulli", prior=points).hdi(0.85) == (0.1, 0.2)


@pytest.mark.parametrize(("a", "b", "size"), [(8, 4, 20), (5e14, 5e14, 1000), (0.5, 3, 4500)])
def test_the_beta_binomial_predictive(a, b, size):
    prediction = Estimate("binomial", prior={"alpha": a, "beta": b}).predictive(size, [size // 2])
    a, b = mp.mpf(a), mp.mpf(b)
    masses = [mp.beta(a, b + size) / mp.beta(a, b)]
    for k in range(size):
        masses.append(masses[-1] * (size - k) / (k + 1) * (a + k) / (b + size - k - 1))
    assert prediction.pmf[0] == pytest.approx(float(masses[size // 2]), 1e-9)
    ends = np.searchsorted(np.cumsum(np.array(masses, float)), [0.025, 0.975])
    assert [prediction.lower, prediction.upper] == ends.tolist()


def test_a_density_with_a_kink():
    prior = {"density": "triang", "params": {"c": 0.3}, "range": [0, 1]}
    estimate = Estimate("binomial", prior=prior).update(successes=3, trials=10)

    def mass(end):
        return mp.quad(lambda x: min(x / 0.3, (1 - x) / 0.7) * x**3 * (1 - x) ** 7, [0, 0.3, end])

    assert float(mass(estimate.interval().upper) / mass(1)) == pytest.approx(0.975, 1e-9)
    assert estimate.map == pytest.approx(0.3, 1e-8)


def test_values_near_a_billion_keep_their_spread_through_merges():
    estimate = Estimate("normal")
    for value in 1e9 + np.tile([1, -1], 50):
        estimate = estimate.update(value=value)
    assert estimate.evidence["squared_deviations"] == pytest.approx(100, 1e-13)
    assert Estimate("normal").update(value=[0.1] * 7).sd is None
