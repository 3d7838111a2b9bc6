"""The Pipeline dashboard: how the workers are doing."""

from grafana_foundation_sdk.builders import dashboard, timeseries

from grafana.panels import board, graph, variable
from pipeline.web import catalogue
from pipeline.web.catalogue import Metric

_JOB = '{job="$job"}'


def rate(metric: Metric, part: str = "") -> str:
    return f"rate({metric.name}{part}{_JOB}[$__rate_interval])"


def summed(title: str, metric: Metric, unit: str = "short") -> timeseries.Panel:
    """Workers hold and count different things, so their figures add up."""
    each = rate(metric) if metric.kind == "counter" else metric.name + _JOB
    labels = metric.labels or ("instance",)
    legend = " ".join("{{" + label + "}}" for label in labels)
    query = f"sum by ({', '.join(labels)}) ({each})"
    return graph(title, metric.help, {legend: query}).unit(unit).min(0).span(8)


def by_worker(title: str, description: str, query: str, unit: str) -> timeseries.Panel:
    return graph(title, description, {"{{instance}}": query}).unit(unit).min(0).span(8)


def build() -> dashboard.Dashboard:
    commits, restores = catalogue.COMMITS, catalogue.RESTORES
    commit_time = f"{rate(commits, '_sum')} / {rate(commits, '_count')}"
    restore_count = f"{restores.name}_count{_JOB}"
    restore_time = f"{restores.name}_sum{_JOB} / {restore_count}"
    memory = f"process_resident_memory_bytes{_JOB}"
    panels = [
        summed("Throughput", catalogue.EVENTS, "cps"),
        summed("Lag", catalogue.LAG),
        summed("Rejections", catalogue.REJECTED, "cps"),
        by_worker("Commits", "Commits a second.", rate(commits, "_count"), "cps"),
        by_worker("Commit time", "The mean time of a commit.", commit_time, "s"),
        summed("Stalled", catalogue.STALLED).max(1).decimals(0),
        by_worker("Restores", "Restores since the worker started.", restore_count, "short"),
        by_worker("Restore time", "The mean time of those restores.", restore_time, "s"),
        summed("Shards", catalogue.SHARDS),
        summed("Keys", catalogue.KEYS),
        summed("Keys without series", catalogue.KEYS_LEFT_OUT),
        by_worker("Memory", "Resident memory, on Linux.", memory, "bytes"),
    ]
    built = board("Pipeline").with_variable(variable("job", catalogue.READY.name, "job"))
    for panel in panels:
        built.with_panel(panel)
    return built
