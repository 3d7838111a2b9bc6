"""Each event is a wait. A censored one was still going on when it was measured."""

from collections.abc import Iterator, Sequence

from pipeline.arrays import Fault, Floats
from pipeline.models.distributions.base import Distribution
from pipeline.models.distributions.compound import Lomax
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.families.rate import RateModel
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values, amount_faults


class Exponential(RateModel):
    roles = (Role("duration"),)
    optional_roles = (Role("censored", "flag"),)

    def faults(self, values: Values) -> Iterator[Fault]:
        return amount_faults(values, "duration")

    def terms(self, values: Values) -> Sequence[Numbers]:
        return 1 - values.get("censored", 0.0), values["duration"]

    def outcome(self, value: Floats, size: float) -> Distribution:
        return Gamma(1.0, value)

    def predict(self, posterior: Gamma, size: float) -> Distribution:
        return Lomax(posterior)
