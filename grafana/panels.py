"""The parts that both dashboards are made of."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

SOURCE = DataSourceRef("prometheus", "${source}")


def board(title: str) -> dashboard.Dashboard:
    source = (
        dashboard.DatasourceVariable("source")
        .label("Data source")
        .type("prometheus")
        .current(VariableOption(text="Prometheus", value="bayestream-prometheus"))
    )
    return (
        dashboard.Dashboard(title)
        .uid(f"bayestream-{title.lower()}")
        .tags(["bayestream"])
        .time("now-15m", "now")
        .refresh("5s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(source)
    )


def variable(name: str, selector: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def graph(title: str, description: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` are by legend."""
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(LegendDisplayMode.LIST)
        .placement(LegendPlacement.BOTTOM)
    )
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .span(12)
        .height(8)
        .legend(legend)
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
        .show_points(VisibilityMode.NEVER)
    )
    for reference, (name, query) in zip("ABCDEFGH", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(reference).expr(query).legend_format(name))
    return panel
