"""Each event is a number of successes, out of trials or beside failures."""

from collections.abc import Iterator, Sequence

from pipeline.arrays import Fault
from pipeline.models.families.probability import TrialsModel
from pipeline.models.model import Setup
from pipeline.models.numerics.special import Numbers
from pipeline.models.roles import Role, Values, count_faults


class Binomial(TrialsModel):
    roles: tuple[Role, ...] = (Role("successes"),)
    optional_roles = (Role("trials"), Role("failures"))

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if {"trials", "failures"} <= set(setup.fields):
            raise setup.error("fields", "expected trials or failures, found both")
        self.roles = (
            Role("successes"),
            Role("failures" if "failures" in setup.fields else "trials"),
        )

    def faults(self, values: Values) -> Iterator[Fault]:
        for role in self.roles:
            yield from count_faults(values, role.name)
        if "trials" in values:
            yield Fault(values["successes"] > values["trials"], "successes", "no more than trials")

    def terms(self, values: Values) -> Sequence[Numbers]:
        successes = values["successes"]
        return successes, values["trials"] - successes if "trials" in values else values["failures"]
