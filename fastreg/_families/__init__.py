"""Response families, one to a file. Nothing outside this folder asks which one it has."""

from .binomial import Binomial, Logistic
from .exponential import ExponentialFamily, OutOfRange
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian
from .huber import Huber, TiltedHuber
from .negative_binomial import NegativeBinomial
from .pinball import Pinball
from .poisson import Poisson
from .softmax import Softmax
from .squared_error import SquaredError
from .tweedie import Tweedie, tweedie

__all__ = [
    "Binomial",
    "ExponentialFamily",
    "Family",
    "Gamma",
    "Gaussian",
    "Huber",
    "Logistic",
    "NegativeBinomial",
    "OutOfRange",
    "Pinball",
    "Poisson",
    "Softmax",
    "SquaredError",
    "TiltedHuber",
    "Tweedie",
    "tweedie",
]
