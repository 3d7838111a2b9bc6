import pytest

from pipeline.config import EstimatorConfig
from pipeline.engine.estimator import Estimator
from pipeline.engine.rows import Rows
from pipeline.engine.table import Table
from pipeline.engine.tally import EVENTS
from pipeline.errors import ConfigError
from pipeline.web.busiest import REVIEW_SECONDS, Busiest, share_out
from tests.web.support import COIN, beta_cdf, flips, running, samples_of

MAP = "bayestream_posterior_map"


async def test_a_keys_gauges(tmp_path):
    report = {"probabilities": {"high": [0.5, None]}}
    async with running(tmp_path, {"coin": COIN["coin"] | {"report": report}}) as api:
        await api.post([*flips("a", 7, 10), {"id": "a"}])
        samples = samples_of(await api.get("/metrics"))
    value = {sample.name.removeprefix("bayestream_"): sample.value for sample in samples}
    assert [each.labels for each in samples if each.name == MAP] == [
        {"estimator": "coin", "id": "a"}
    ]
    assert (value["posterior_map"], value["posterior_mean"]) == pytest.approx((0.7, 8 / 12))
    assert beta_cdf(8, 4, value["posterior_lower"]) == pytest.approx(0.025)
    assert beta_cdf(8, 4, value["posterior_upper"]) == pytest.approx(0.975)
    assert value["posterior_probability"] == pytest.approx(1 - beta_cdf(8, 4, 0.5))
    assert (value["events_total"], value["rejected_total"], value["keys"]) == (10, 1, 1)


async def test_labels_hold_any_field_and_any_value(tmp_path):
    key = ["job", "user.id", "user_id", "2nd"]
    values = ['a"b\\c\nd', "<b>", "", "é / x"]
    event = {"job": values[0], "user": {"id": values[1]}, "user_id": "", "2nd": values[3]}
    async with running(tmp_path, {"coin": {"model": "bernoulli", "key": key}}) as api:
        await api.post([event | {"success": True}])
        [sample], [info] = await api.samples(MAP), await api.samples("bayestream_key_info")
    labels = dict(zip(["key_job", "user_id", "key_user_id", "key_2nd"], values, strict=True))
    assert sample.labels == {"estimator": "coin", **labels}
    assert info.labels["key_text"] == "a%22b%5Cc%0Ad / <b> / %00 / é %2F x"


async def test_each_category_has_its_series_and_undefined_answers_have_none(tmp_path):
    estimators = {
        "mix": {"model": "categorical", "key": "category", "categories": ["lower", "upper"]},
        "level": {"model": "normal", "topic": "mix"},
    }
    async with running(tmp_path, estimators) as api:
        await api.post([{"category": "upper", "value": 3}], "mix")
        lowers = await api.samples("bayestream_posterior_lower")
    assert {(s.labels["key_category"], s.labels["category"]): s.value for s in lowers} == {
        ("upper", "lower"): pytest.approx(1 - 0.975**0.5),
        ("upper", "upper"): pytest.approx(0.025**0.5),
    }


async def test_the_cap_keeps_the_busiest_and_the_pinned(tmp_path):
    async with running(tmp_path, max_series=25, pinned={"coin": [{"id": 1}, {"id": 99}]}) as api:
        await api.post(event for count in range(1, 11) for event in flips(str(count), 1, count))
        samples = samples_of(await api.get("/metrics"))
    assert {each.labels["id"] for each in samples if each.name == MAP} == {"1", "8", "9", "10"}
    assert sum("id" in each.labels for each in samples) <= 25
    assert [each.value for each in samples if each.name == "bayestream_keys_left_out"] == [6]


@pytest.mark.parametrize(
    ("pinned", "words"),
    [({"con": []}, "did you mean 'coin'"), ({"coin": [{"name": "a"}]}, r"each of \['id'\]")],
)
async def test_a_wrong_pin_is_an_error(tmp_path, pinned, words):
    with pytest.raises(ConfigError, match=rf"web\.pinned\.co.*{words}"):
        async with running(tmp_path, pinned=pinned):
            pass


def test_places_change_hands_only_at_a_review_and_for_a_much_busier_key():
    tally = Estimator("coin", EstimatorConfig("bernoulli", key="id")).tally
    tables, busiest = [Table(tally), Table(tally)], Busiest()

    def chosen_after(now, **events):
        for key, count in events.items():
            state = tally.empty(1)
            state[EVENTS] = count
            tables[ord(key) % 2].merge(Rows([key], state))
        return "".join(sorted(busiest.choose(tables, [], 2, now)))

    assert chosen_after(0, a=1000) == "a"
    assert chosen_after(1, b=10, c=5) == "ab"
    assert chosen_after(2, a=10, d=19) == "ab"
    assert chosen_after(REVIEW_SECONDS) == "ab"
    assert chosen_after(REVIEW_SECONDS + 1, b=10, e=500) == "ab"
    assert chosen_after(2 * REVIEW_SECONDS) == "be"


def test_unused_series_go_to_the_estimators_that_need_them():
    assert share_out(90, {"large": 500, "small": 10, "huge": 9000}) == {
        "small": 10,
        "large": 40,
        "huge": 40,
    }
