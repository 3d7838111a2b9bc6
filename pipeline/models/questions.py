"""Turns evidence into the answers of a snapshot."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, field, to_builtins

from pipeline.arrays import Floats, Tree
from pipeline.errors import ConfigError
from pipeline.models.distributions.base import Posterior, Unanswerable
from pipeline.models.distributions.counts import Count
from pipeline.models.model import Model
from pipeline.models.numerics.special import quietly
from pipeline.models.priors import Real
from pipeline.models.roles import LARGEST_COUNT
from pipeline.models.trees import by_category, in_slices
from pipeline.options import Section, convert, join, parse

# The most numbers that one working array may hold.
_ROOM = 2**20


class Prediction(Section, frozen=True):
    size: Annotated[float, Meta(gt=0, le=LARGEST_COUNT)] = 1.0
    pmf: tuple[Annotated[int, Meta(ge=0, le=LARGEST_COUNT)], ...] = ()


class Report(Section, frozen=True):
    hdi: bool = False
    anytime: bool = False
    bootstrap: bool = False
    probabilities: dict[Any, Any] = field(default_factory=dict)
    predictive: Any = False  # true, or a Prediction


class Questions:
    """What to say about each key. `threshold` asks for a verdict, and so implies `anytime`."""

    def __init__(
        self,
        model: Model,
        level: float,
        report: Mapping[str, Any],
        path: str = "",
        threshold: float | None = None,
    ) -> None:
        self.model, self.level = model, level
        self._threshold = threshold
        # A consumer needs these to rebuild the model from a snapshot.
        known = to_builtins(model.known) if model.known_type else {}
        stated = {name: value for name, value in known.items() if value is not None}
        self._known: dict[str, Tree] = {"known": stated} if stated else {}
        here = join(path, "report")
        asked = parse(Report, report, here)
        self._ranges = {
            str(name): self._read_range(ends, f"{here}.probabilities.{name}")
            for name, ends in asked.probabilities.items()
        }
        self._prediction = self._read_prediction(asked.predictive, f"{here}.predictive")
        if threshold is not None:
            self._check_possible(threshold, join(path, "threshold"))
        offered: list[tuple[str, object, Callable[[Floats, Posterior], dict[str, Tree]]]] = [
            (f"{here}.hdi", asked.hdi, self._hdi),
            (f"{here}.anytime", asked.anytime and threshold is None, self._anytime),
            (join(path, "threshold"), threshold is not None, self._anytime),
            (f"{here}.bootstrap", asked.bootstrap, self._bootstrap),
            (f"{here}.probabilities", self._ranges, self._probabilities),
            (f"{here}.predictive", asked.predictive is not False, self._predictive),
        ]
        self._reports = {option: answer for option, wanted, answer in offered if wanted}
        self.is_anytime = asked.anytime or threshold is not None
        self._refuse_the_meaningless(join(path, "prior"))

        width = model.shaped_prior.width if model.shaped_prior else len(model.statistics)
        if asked.bootstrap or asked.predictive is not False:
            width = max(width, 512 * max(len(model.categories), 1))
        self._keys_at_once = max(_ROOM // width, 1)

    @quietly
    def answer(self, evidence: Floats) -> dict[str, Tree]:
        """The snapshot's fields from `evidence` on. NaN and infinity stand for null."""
        size = evidence.shape[1]
        return in_slices(lambda keys: self._answer(evidence[:, keys]), size, self._keys_at_once)

    def _answer(self, evidence: Floats) -> dict[str, Tree]:
        return self.ask(evidence, self.model.posterior(evidence))

    @quietly
    def ask(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        """The same, of a posterior that is already at hand."""
        interval = {"level": self.level, **_ends(posterior.interval(self.level))}
        answers = {
            "evidence": self.model.describe(evidence),
            "posterior": posterior.describe(),
            "map": self._arranged(posterior.mode()),
            "mle": self._arranged(self.model.mle(evidence)),
            "mean": self._arranged(posterior.mean()),
            "sd": self._arranged(posterior.sd()),
            "interval": self._arranged(interval),
            **self._known,
            **self.model.extras(posterior, self.level),
        }
        for report in self._reports.values():
            answers |= report(evidence, posterior)
        return answers

    def _hdi(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        return {"hdi": self._arranged(_ends(posterior.hdi(self.level)))}

    def _anytime(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        lower, upper = ends = self.model.anytime(evidence, self.level)
        answers = {"anytime": self._arranged(_ends(ends))}
        if self._threshold is not None:
            decided = [lower > self._threshold, upper < self._threshold]
            answers["verdict"] = self._arranged(np.select(decided, ["above", "below"], "undecided"))
        return answers

    def _bootstrap(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        lower, upper = ends = self.model.resampled_mle(evidence).interval(self.level)
        return {"bootstrap": self._arranged({**_ends(ends), "degenerate": ~(lower < upper)})}

    def _probabilities(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        chances = {name: posterior.probability(*ends) for name, ends in self._ranges.items()}
        return {"probabilities": {name: self._arranged(p) for name, p in chances.items()}}

    def _predictive(self, evidence: Floats, posterior: Posterior) -> dict[str, Tree]:
        outcome = self.model.predictive(posterior, self._prediction.size)
        answers = {
            "mean": outcome.mean(),
            "sd": outcome.sd(),
            **_ends(outcome.interval(self.level)),
        }
        if self._prediction.pmf:
            if not isinstance(outcome, Count):
                raise Unanswerable("pmf is for counts, and its observations are continuous")
            answers["pmf"] = [outcome.density(float(count)) for count in self._prediction.pmf]
        return {"predictive": self._arranged(answers)}

    def _arranged(self, tree: Tree) -> Tree:
        return by_category(tree, self.model.categories)

    def _read_range(self, given: object, path: str) -> tuple[float, float]:
        low, high = convert(tuple[Real | None, Real | None], given, path)
        ends = -np.inf if low is None else low, np.inf if high is None else high
        if ends[0] > ends[1]:
            raise ConfigError(f"{path}: expected the lower end first, found {given}")
        return ends

    def _read_prediction(self, given: object, path: str) -> Prediction:
        prediction = parse(Prediction, {} if isinstance(given, bool | None) else given, path)
        size, unit = prediction.size, self.model.size_unit
        if unit is None and size != 1:
            raise ConfigError(f"{path}.size: {self.model.name} predicts one observation at a time")
        if unit == "trials" and size != int(size):
            raise ConfigError(f"{path}.size: expected a whole number of trials, found {size}")
        return prediction

    def _check_possible(self, value: float, path: str) -> None:
        low, high = (0, 1) if self.model.categories else self.model.domain or (-np.inf, np.inf)
        if not low < value < high:
            raise ConfigError(
                f"{path}: expected a number between {low:g} and {high:g}, found {value}"
            )

    @quietly
    def _refuse_the_meaningless(self, prior_path: str) -> None:
        """Ask everything once of a key with no data, so that no event can be the first to fail."""
        evidence = np.zeros((len(self.model.statistics), 1))
        with self.model.refusing(prior_path):
            posterior = self.model.posterior(evidence)
        for option, report in self._reports.items():
            with self.model.refusing(option):
                report(evidence, posterior)


def _ends(interval: tuple[Floats, Floats]) -> dict[str, Tree]:
    return {"lower": interval[0], "upper": interval[1]}
