"""Every metric, once. The collector, the dashboards and the manual's table all come from here."""

from typing import Literal, NamedTuple

CATEGORY = "category"
KEY_TEXT = "key_text"
VERDICTS = {"below": -1, "undecided": 0, "above": 1}


class Metric(NamedTuple):
    suffix: str
    help: str
    labels: tuple[str, ...] = ()
    kind: Literal["gauge", "counter", "summary"] = "gauge"
    # Where a snapshot holds the value. Names under its first step fill the metric's labels.
    path: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"bayestream_{self.suffix}"


def _answer(suffix: str, path: str, help: str, *labels: str) -> Metric:
    return Metric(suffix, help, labels, path=tuple(path.split(".")))


MAP = _answer("posterior_map", "map", "The posterior's mode.")
MEAN = _answer("posterior_mean", "mean", "The posterior's mean.")
LOWER = _answer("posterior_lower", "interval.lower", "The credible interval's lower end.")
UPPER = _answer("posterior_upper", "interval.upper", "The credible interval's upper end.")
PROBABILITY = _answer(
    "posterior_probability", "probabilities", "Each of report.probabilities.", "probability"
)
KEY_EVENTS = _answer("key_events", "events", "Events counted for the key, over its whole life.")
ANYTIME_LOWER = _answer("anytime_lower", "anytime.lower", "The anytime-valid interval's lower end.")
ANYTIME_UPPER = _answer("anytime_upper", "anytime.upper", "The anytime-valid interval's upper end.")
VERDICT = _answer("verdict", "verdict", "1 above the threshold, -1 below it, 0 while undecided.")
P_BEST = _answer("best_probability", "comparison.p_best", "The chance that this arm is the best.")
P_BEATS_CONTROL = _answer(
    "beats_control_probability", "comparison.p_beats_control", "The chance of beating the control."
)
EXPECTED_LOSS = _answer(
    "expected_loss", "comparison.expected_loss", "What choosing this arm is expected to cost."
)
LIFT = _answer("lift_median", "comparison.lift.median", "Relative change from the control.")
LIFT_LOWER = _answer("lift_lower", "comparison.lift.lower", "The lower end of lift's interval.")
LIFT_UPPER = _answer("lift_upper", "comparison.lift.upper", "The upper end of lift's interval.")
SURPRISE = _answer(
    "surprise_probability", "surprise.p", "The chance of a window as extreme as the newest."
)
DISPERSION = _answer(
    "surprise_dispersion", "surprise.dispersion", "Variance of windows, over the model's own."
)
ANSWERS = (
    *(MAP, MEAN, LOWER, UPPER, PROBABILITY, KEY_EVENTS),
    *(ANYTIME_LOWER, ANYTIME_UPPER, VERDICT, SURPRISE, DISPERSION),
    *(P_BEST, P_BEATS_CONTROL, EXPECTED_LOSS, LIFT, LIFT_LOWER, LIFT_UPPER),
)
KEY_INFO = Metric("key_info", "Always 1. Gives the whole key as one label.", (KEY_TEXT,))

_BY_ESTIMATOR = ("estimator",)
EVENTS = Metric("events_total", "Events counted and committed.", _BY_ESTIMATOR, "counter")
PASSED_OVER = Metric(
    "passed_over_total", "Records that were empty, or filtered out.", _BY_ESTIMATOR, "counter"
)
REJECTED = Metric(
    "rejected_total", "Records set aside, with their reason.", ("estimator", "reason"), "counter"
)
LAG = Metric("lag_records", "Records not yet read.", ("topic",))
KEYS = Metric("keys", "Keys held by this process.", _BY_ESTIMATOR)
KEYS_LEFT_OUT = Metric(
    "keys_left_out", "Keys that web.max_series keeps out of the metrics.", _BY_ESTIMATOR
)
LATEST_EVENT = Metric(
    "latest_event_timestamp_seconds", "The time of the latest event.", _BY_ESTIMATOR
)
COMMITS = Metric("commit_duration_seconds", "Time taken by commits.", kind="summary")
RESTORES = Metric("restore_duration_seconds", "Time taken to restore state.", kind="summary")
SHARDS = Metric("shards", "Shards that this process owns and has restored.")
READY = Metric("ready", "1 once the state is restored.")
STALLED = Metric("stalled", "1 while work is waiting and makes no progress.")
PIPELINE = (
    *(EVENTS, PASSED_OVER, REJECTED, LAG, KEYS, KEYS_LEFT_OUT, LATEST_EVENT),
    *(COMMITS, RESTORES, SHARDS, READY, STALLED),
)
