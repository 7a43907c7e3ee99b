"""Fast, exact regression for large data."""

from ._models.elastic_net import ElasticNet, Lasso, enet_path, lasso_path
from ._models.elastic_net_cv import ElasticNetCV, LassoCV
from ._models.evaluation import Evaluation
from ._models.least_squares import LinearRegression, Ridge
from ._models.moments import Moments
from ._models.ridge_cv import RidgeCV
from .exceptions import GridEdgeWarning, MemoryLimitError, RankDeficiencyWarning

__version__ = "0.1.0"

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Evaluation",
    "GridEdgeWarning",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "MemoryLimitError",
    "Moments",
    "RankDeficiencyWarning",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
]
