"""Each event is one arrival. The exposure is elapsed time, which the caller fills in."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.arrays import Fault, Floats
from pipeline.models.anytime import rate_sequence
from pipeline.models.families.poisson import Poisson
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values


class Arrivals(Poisson):
    """With a `count` field, each event is that many arrivals."""

    roles = ()
    optional_roles = (Role("count"),)

    def faults(self, values: Values) -> Iterator[Fault]:
        return super().faults(values) if values else iter(())

    def terms(self, values: Values) -> Sequence[Numbers]:
        return values.get("count", 1.0), 0.0

    def anytime(self, evidence: Floats, level: float) -> tuple[Floats, Floats]:
        """The first arrival started the clock, so it says nothing of the rate."""
        return rate_sequence(np.maximum(evidence[0] - 1, 0), evidence[1], level)
