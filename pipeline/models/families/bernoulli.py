"""Each event is one trial."""

from collections.abc import Sequence

from pipeline.models.families.probability import TrialsModel
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values


class Bernoulli(TrialsModel):
    roles = (Role("success", "flag"),)

    def terms(self, values: Values) -> Sequence[Numbers]:
        return values["success"], 1 - values["success"]
