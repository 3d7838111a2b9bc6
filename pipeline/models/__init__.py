"""Evidence, posteriors and answers, on arrays. Nothing here knows of events, clocks or I/O."""

from pipeline.arrays import Fault
from pipeline.models.catalogue import BUILT_IN, make_model
from pipeline.models.distributions.base import Distribution, Posterior
from pipeline.models.distributions.beta import Beta
from pipeline.models.distributions.gamma import Gamma
from pipeline.models.distributions.normal import Normal
from pipeline.models.model import Model
from pipeline.models.priors import BetaPrior, GammaPrior, Prior
from pipeline.models.questions import Questions
from pipeline.models.roles import Role

__all__ = [
    "BUILT_IN",
    "Beta",
    "BetaPrior",
    "Distribution",
    "Fault",
    "Gamma",
    "GammaPrior",
    "Model",
    "Normal",
    "Posterior",
    "Prior",
    "Questions",
    "Role",
    "make_model",
]
