"""`python -m grafana.generate` writes the dashboards, and the tables of docs/metrics.md."""

import json
import re
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana import operations, posteriors
from pipeline.web import catalogue

ROOT = Path(__file__).parent.parent


def dashboard_json(builder: Dashboard) -> str:
    dashboard = json.loads(JSONEncoder().encode(builder.build()))
    for number, panel in enumerate(dashboard["panels"], 1):
        panel["id"] = number
    return json.dumps(dashboard, indent=1, sort_keys=True) + "\n"


def manual_with_tables(text: str) -> str:
    tables = iter([(*catalogue.ANSWERS, catalogue.KEY_INFO), catalogue.PIPELINE])

    def table(heading: re.Match[str]) -> str:
        return heading[1] + "".join(
            f"| `{metric.name}` | {metric.kind} | {', '.join(metric.labels)} | {metric.help} |\n"
            for metric in next(tables)
        )

    return re.sub(r"(\| Metric \|.*\n\|-.*\n)(?:\|.*\n)*", table, text)


def generated() -> dict[Path, str]:
    manual = ROOT / "docs/metrics.md"
    return {
        ROOT / "grafana/dashboards/posteriors.json": dashboard_json(posteriors.build()),
        ROOT / "grafana/dashboards/pipeline.json": dashboard_json(operations.build()),
        manual: manual_with_tables(manual.read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
