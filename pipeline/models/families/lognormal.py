"""Each event is a positive measurement, such as a latency, whose logarithm is normal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.arrays import Fault, Floats, Tree
from pipeline.models.distributions.base import Distribution, Posterior, Quantiles
from pipeline.models.distributions.transformed import LogStudent, Mapped
from pipeline.models.families.normal import Normal
from pipeline.models.numerics.special import Numbers, quietly
from pipeline.models.roles import Values

_PERCENTILES = (50, 90, 95, 99)


class Lognormal(Normal):
    def faults(self, values: Values) -> Iterator[Fault]:
        yield Fault(values["value"] <= 0, "value", "a number > 0")

    def terms(self, values: Values) -> Sequence[Numbers]:
        return super().terms({"value": np.log(values["value"])})

    def update(self, evidence: Floats) -> Posterior:
        return LogStudent(self.joint(evidence))

    @quietly
    def mle(self, evidence: Floats) -> Floats:
        return np.exp(super().mle(evidence))

    def predict(self, posterior: Any, size: float) -> Distribution:
        return LogStudent(posterior.logarithm.next_value())

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        return Mapped(super().resampled_mle(evidence), np.exp)

    def extras(self, posterior: LogStudent, level: float) -> dict[str, Tree]:
        cuts = self.predict(posterior, 1).quantile(np.array(_PERCENTILES)[:, None] / 100)
        percentiles = {f"p{rank}": cut for rank, cut in zip(_PERCENTILES, cuts, strict=True)}
        return {"median": posterior.mode(), "percentiles": percentiles}
