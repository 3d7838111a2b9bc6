"""Each event is a count over some exposure."""

from collections.abc import Iterator, Sequence

from pipeline.arrays import Fault, Floats
from pipeline.models.distributions import counts
from pipeline.models.distributions.base import Distribution, Quantiles
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.transformed import Mapped
from pipeline.models.families.rate import RateModel
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values, amount_faults, count_faults


class Poisson(RateModel):
    roles: tuple[Role, ...] = (Role("count"),)
    optional_roles = (Role("exposure"),)
    size_unit = "exposure"

    def faults(self, values: Values) -> Iterator[Fault]:
        yield from count_faults(values, "count")
        if "exposure" in values:
            yield from amount_faults(values, "exposure")
            impossible = (values["exposure"] == 0) & (values["count"] > 0)
            yield Fault(impossible, "exposure", "a number > 0 when the count is above 0")

    def terms(self, values: Values) -> Sequence[Numbers]:
        return values["count"], values.get("exposure", 1.0)

    def outcome(self, value: Floats, size: float) -> Distribution:
        return counts.Poisson(value * size)

    def predict(self, posterior: Gamma, size: float) -> Distribution:
        return counts.NegativeBinomial(posterior.shape, size / posterior.rate)

    def resampled_mle(self, evidence: Floats) -> Quantiles:
        count, exposure = self.totals(evidence)
        return Mapped(counts.Poisson(count), lambda again: again / exposure)
