"""The Posteriors dashboard: what is believed of each key."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, table, timeseries
from grafana_foundation_sdk.models.common import ScaleDistribution
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from grafana.panels import SOURCE, board, graph, variable
from pipeline.web import catalogue
from pipeline.web.catalogue import KEY_TEXT, Metric

_ESTIMATOR = 'estimator="$estimator"'
_BY_KEY = "{{" + KEY_TEXT + "}}"
_COLOUR = DynamicConfigValue("color", {"mode": "fixed", "fixedColor": "#7c7cf5"})


def of_keys(metric: Metric, keys: str = "$key") -> str:
    """`max`, because a key that moves is briefly on two workers."""
    labels = ", ".join((KEY_TEXT, *metric.labels))
    names = f'{catalogue.KEY_INFO.name}{{{_ESTIMATOR}, {KEY_TEXT}=~"{keys}"}}'
    joined = f"{metric.name}{{{_ESTIMATOR}}} * ignoring ({labels}) group_left ({KEY_TEXT}) {names}"
    return f"max by ({labels}) ({joined})"


def band() -> timeseries.Panel:
    # Legends are constant because a band is drawn down to a series of exactly that name.
    queries = {"MAP": catalogue.MAP, "Upper": catalogue.UPPER, "Lower": catalogue.LOWER}
    edge = [_COLOUR, DynamicConfigValue("custom.lineWidth", 0)]
    fill = [
        DynamicConfigValue("custom.fillBelowTo", "Lower"),
        DynamicConfigValue("custom.fillOpacity", 25),
    ]
    return (
        graph("$key", "The MAP and its credible band.", {n: of_keys(m) for n, m in queries.items()})
        .span(24)
        .repeat("key")
        .repeat_direction("h")
        .max_per_row(3)
        .override_by_name("MAP", [_COLOUR, DynamicConfigValue("custom.lineWidth", 2)])
        .override_by_name("Upper", [*edge, *fill])
        .override_by_name("Lower", edge)
    )


def ranking() -> table.Panel:
    columns = {"Lower": catalogue.LOWER, "MAP": catalogue.MAP, "Upper": catalogue.UPPER}
    renames = {KEY_TEXT: "Key", **{f"Value #{name}": name for name in columns}}
    organize = {"excludeByName": {"Time": True}, "renameByName": renames}
    panel = (
        table.Panel()
        .title("Keys, surely highest first")
        .description("Every exported key, by the lower end of its interval.")
        .datasource(SOURCE)
        .span(24)
        .height(9)
        .with_transformation(DataTransformerConfig("merge", options={}))
        .with_transformation(DataTransformerConfig("organize", options=organize))
        .sort_by([common.TableSortByFieldState().display_name("Lower").desc(True)])
    )
    for name, metric in columns.items():
        query = prometheus.Dataquery().ref_id(name).expr(of_keys(metric, ".+"))
        panel.with_target(query.instant().format(PromQueryFormat.TABLE))
    return panel


def optional(title: str, metric: Metric, option: str, legend: str = _BY_KEY) -> timeseries.Panel:
    panel = graph(title, metric.help, {legend: of_keys(metric)})
    return panel.no_value(f"This estimator has no {option}").span(8)


def build() -> dashboard.Dashboard:
    keys = variable("key", f"{catalogue.KEY_INFO.name}{{{_ESTIMATOR}}}", KEY_TEXT)
    width = f"{of_keys(catalogue.UPPER)} - {of_keys(catalogue.LOWER)}"
    named = _BY_KEY + " {{" + catalogue.PROBABILITY.labels[0] + "}}"
    probabilities = optional("Probabilities", catalogue.PROBABILITY, "report.probabilities", named)
    anytime = {
        f"{_BY_KEY} lower": of_keys(catalogue.ANYTIME_LOWER),
        f"{_BY_KEY} upper": of_keys(catalogue.ANYTIME_UPPER),
    }
    logarithmic = common.ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)
    decisions = [
        optional("Chance of being best", catalogue.P_BEST, "compare").unit("percentunit"),
        optional("Lift", catalogue.LIFT, "compare.control").unit("percentunit"),
        optional("Expected loss", catalogue.EXPECTED_LOSS, "compare"),
        optional("Verdict", catalogue.VERDICT, "threshold").min(-1).max(1).decimals(0),
        graph("Anytime-valid interval", "Valid however often one looks.", anytime).span(8),
        optional("Surprise", catalogue.SURPRISE, "surprise").scale_distribution(logarithmic),
    ]
    built = (
        board("Posteriors")
        .with_variable(variable("estimator", catalogue.KEYS.name, "estimator"))
        # There is no All: it would repeat the first panel for a thousand keys.
        .with_variable(keys.multi(True))
        .with_panel(band())
        .with_panel(graph("Interval width", "Upper end minus lower end.", {_BY_KEY: width}))
        .with_panel(probabilities.unit("percentunit").min(0).max(1).span(12))
        .with_panel(ranking())
        .with_row(dashboard.Row("Decisions"))
    )
    for panel in decisions:
        built.with_panel(panel)
    return built
