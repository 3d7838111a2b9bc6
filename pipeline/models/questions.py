"""Turns evidence into the answers of a snapshot."""

from collections.abc import Mapping
from typing import Any

from pipeline.arrays import Floats, Tree
from pipeline.models.model import Model
from pipeline.models.numerics.special import quietly
from pipeline.options import Section, join, parse


class Report(Section, frozen=True):
    pass


class Questions:
    def __init__(
        self, model: Model, level: float, report: Mapping[str, Any], path: str = ""
    ) -> None:
        self.model = model
        self.level = level
        self.report = parse(Report, report, join(path, "report"))

    @quietly
    def answer(self, evidence: Floats) -> dict[str, Tree]:
        posterior = self.model.posterior(evidence)
        lower, upper = posterior.interval(self.level)
        return {
            "evidence": self.model.describe(evidence),
            "posterior": posterior.describe(),
            "map": posterior.mode(),
            "mle": self.model.mle(evidence),
            "mean": posterior.mean(),
            "sd": posterior.sd(),
            "interval": {"level": self.level, "lower": lower, "upper": upper},
        }
