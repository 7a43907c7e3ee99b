"""Fast, exact regression for large data."""

from ._models.evaluation import Evaluation
from ._models.least_squares import LinearRegression, Ridge
from ._models.moments import Moments
from .exceptions import MemoryLimitError, RankDeficiencyWarning

__version__ = "0.1.0"

__all__ = [
    "Evaluation",
    "LinearRegression",
    "MemoryLimitError",
    "Moments",
    "RankDeficiencyWarning",
    "Ridge",
]
