"""Response families, one to a file. Nothing outside this folder asks which one it has."""

from .family import Family, PowerVariance
from .gamma import Gamma
from .huber import Huber
from .logistic import Logistic
from .poisson import Poisson
from .softmax import Softmax
from .squared_error import SquaredError

__all__ = [
    "Family",
    "Gamma",
    "Huber",
    "Logistic",
    "Poisson",
    "PowerVariance",
    "Softmax",
    "SquaredError",
]
