"""Evidence, posteriors and answers, on arrays. Nothing here knows of events, clocks or I/O."""

from pipeline.models.catalogue import BUILT_IN, make_model
from pipeline.models.model import Model
from pipeline.models.questions import Questions
from pipeline.models.roles import Role

__all__ = ["BUILT_IN", "Model", "Questions", "Role", "make_model"]
