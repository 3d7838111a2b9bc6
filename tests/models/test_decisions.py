import mpmath as mp
import numpy as np
import pytest

from pipeline.errors import InputError
from pipeline.models import make_model
from pipeline.models.comparison import compare
from pipeline.models.fitting import fit_prior
from pipeline.models.surprise import rate_surprise, share_surprise
from tests.models import oracle

pytestmark = pytest.mark.filterwarnings("error")
BARE_BETA = make_model("binomial", prior={"alpha": 0, "beta": 0})


def contest(model, *arms, goal="max"):
    numbers = np.arange(len(arms))
    return compare(model, np.array(arms, float).T, numbers * 0, numbers == 0, 0.9, goal)


@pytest.mark.parametrize(
    ("control", "arm"),
    [
        ((3, 9), (5, 2)),
        ((1, 1), (1, 1)),
        ((0.01, 40), (2, 300)),
        ((1e6, 0.5), (50, 0.5)),
        ((1e11, 9e11), (2, 9)),
    ],
)
def test_two_beta_arms_agree_with_the_closed_form(control, arm):
    def beats(a, b, c, d):
        terms = (mp.beta(c + i, d + b) / (b + i) / mp.beta(1 + i, b) for i in range(int(a)))
        return sum(terms) / mp.beta(c, d)

    a, b, c, d = map(mp.mpf, (*arm, *control))
    answer = contest(BARE_BETA, control, arm)
    assert (
        answer["p_best"][1]
        == answer["p_beats_control"][1]
        == pytest.approx(float(beats(a, b, c, d)), abs=1e-8)
    )
    loss = a / (a + b) * beats(a + 1, b, c, d) - c / (c + d) * beats(a, b, c + 1, d)
    assert answer["expected_loss"][0] == pytest.approx(float(loss), abs=1e-8)
    assert contest(BARE_BETA, control, arm, goal="min")["p_best"] == pytest.approx(
        1 - answer["p_best"], abs=1e-8
    )


def test_fifty_arms_of_very_different_sizes():
    rates = np.geomspace(1, 1e6, 50)  # The least of exponentials is each in proportion to its rate.
    answer = contest(make_model("poisson"), *((0, rate) for rate in rates), goal="min")
    assert answer["p_best"] == pytest.approx(rates / rates.sum(), abs=1e-8)
    assert answer["expected_loss"] == pytest.approx(1 / rates - 1 / rates.sum(), abs=1e-8)
    assert answer["lift"]["upper"][1:] == pytest.approx(19 / rates[1:] - 1)
    sizes = ((n, n) for n in np.geomspace(1, 1e10, 50))
    assert contest(BARE_BETA, *sizes)["p_best"].sum() == pytest.approx(1, abs=1e-8)


def test_normal_means_and_an_improper_arm():
    known = contest(make_model("normal_mean", known={"sd": 1}), (2, 1e9, 0, 0), (2, 1e9 + 1, 0, 0))
    assert known["p_best"][1] == pytest.approx(float(mp.ncdf(1)), abs=1e-8)
    # Two values each make Cauchy posteriors, whose difference is Cauchy too.
    unknown = contest(make_model("normal"), (2, 5, 0, 2), (2, 7, 0, 2), (1, 99, 0, 0))
    assert unknown["p_best"] == pytest.approx([0.25, 0.75, np.nan], abs=1e-8, nan_ok=True)
    assert np.isnan(unknown["expected_loss"]).all()


@pytest.mark.parametrize(
    ("control", "arm"), [((3, 9), (5, 2)), ((1, 1), (1, 1)), ((150, 1350), (900, 7000))]
)
def test_lift_agrees_with_mpmath(control, arm):
    ratio = 1 + contest(BARE_BETA, control, arm)["lift"]["upper"][1]
    density = oracle.beta_density(*control)
    edges = sorted({0, 0.05, 0.1, 0.15, 0.25, 1 / ratio, 1})
    with mp.workdps(25):
        chance = mp.quad(
            lambda y: density(y) * oracle.beta_tails(*arm, ratio * y)[0],
            edges,
            method="gauss-legendre",
            maxdegree=4,
        )
    assert float(chance) == pytest.approx(0.95, abs=1e-7)


@pytest.mark.parametrize("name", ["bernoulli", "exponential"])
def test_the_anytime_interval_survives_a_look_after_every_event(name):
    rng, looks = np.random.default_rng(2), np.arange(1.0, 401)[:, None]
    if name == "bernoulli":
        hits = (rng.random((400, 400)) < 0.3).cumsum(axis=0)
        evidence = np.array([hits, looks - hits])
    else:
        evidence = np.array(
            np.broadcast_arrays(looks, rng.exponential(1 / 0.3, (400, 400)).cumsum(0))
        )
    model = make_model(name)
    ends = model.anytime(evidence, 0.95), model.posterior(evidence).interval(0.95)
    anytime, plain = (((lower > 0.3) | (upper < 0.3)).any(axis=0).mean() for lower, upper in ends)
    assert anytime <= 0.05 < 0.3 < plain
    assert np.mean(ends[0][1][-1] - ends[0][0][-1]) < 0.17


@pytest.mark.parametrize(
    ("mean", "dispersion"), [(100, 1), (2, 1), (100, 50), (10, 50), (5000, 50)]
)
def test_steady_counts_rarely_surprise(mean, dispersion):
    rng, shape = np.random.default_rng(4), (64, 20_000)
    means = rng.gamma(mean / (dispersion - 1), dispersion - 1, shape) if dispersion > 1 else mean
    answer = rate_surprise(rng.poisson(means, shape) * 1.0, np.ones(shape), None)
    assert np.mean(~(answer["p"] >= 0.001)) <= 0.002
    assert np.median(answer["dispersion"]) == pytest.approx(dispersion, 0.3)


def test_doublings_surprise():
    counts = np.random.default_rng(5).poisson([[100]] * 63 + [[200]], (64, 2000)) * 1.0
    assert np.mean(rate_surprise(counts, np.ones_like(counts), None)["p"] < 0.001) >= 0.95
    assert np.mean(share_surprise(1000 - counts, counts, None)["p"] < 0.001) >= 0.95


def test_a_fit_finds_the_prior_that_made_the_keys_or_says_there_is_none():
    rng, sizes = np.random.default_rng(6), np.tile([5.0, 50, 500], 3000)
    hits = rng.binomial(sizes.astype(int), rng.beta(4, 30, 9000))
    assert fit_prior(BARE_BETA, np.array([hits, sizes - hits])) == pytest.approx(
        {"alpha": 4, "beta": 30}, 0.07
    )
    counts = np.array([rng.poisson(sizes * rng.gamma(3, 1 / 20, 9000)), sizes])
    assert fit_prior(make_model("poisson"), counts) == pytest.approx({"shape": 3, "rate": 20}, 0.07)
    for alike in ([[10, 11, 9], [90, 89, 91]], [[0, 0], [5, 9]], [[1, 0, 0], [0, 1, 1]]):
        with pytest.raises(InputError, match="do not differ"):
            fit_prior(BARE_BETA, np.array(alike, float))
