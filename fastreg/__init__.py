"""Fast, exact regression for large data."""

from . import plot
from ._inference.diagnostics import Diagnostics
from ._inference.results import BootstrapSummary, GLMSummary, Interval, Summary, WaldTest
from ._models.batch import fit_batch, fit_groups, fit_rolling
from ._models.bayesian import BayesianRidge
from ._models.bootstrap import bootstrap
from ._models.elastic_net import ElasticNet, Lasso, enet_path, lasso_path
from ._models.elastic_net_cv import ElasticNetCV, LassoCV
from ._models.evaluation import ClassifierEvaluation, Evaluation
from ._models.features import PolynomialFeatures
from ._models.fits import Fits
from ._models.glm import GammaRegressor, PoissonRegressor
from ._models.least_squares import LinearRegression, Ridge
from ._models.logistic import LogisticRegression
from ._models.logistic_cv import LogisticRegressionCV
from ._models.moments import Moments
from ._models.polynomial import PolynomialRegression
from ._models.precompile import precompile
from ._models.resamples import Bootstrap
from ._models.ridge_cv import RidgeCV
from ._models.sgd import SGDClassifier, SGDRegressor
from ._records import Status
from .exceptions import GridEdgeWarning, MemoryLimitError, RankDeficiencyWarning, SeparationWarning

__version__ = "0.3.0"

__all__ = [
    "BayesianRidge",
    "Bootstrap",
    "BootstrapSummary",
    "ClassifierEvaluation",
    "Diagnostics",
    "ElasticNet",
    "ElasticNetCV",
    "Evaluation",
    "Fits",
    "GLMSummary",
    "GammaRegressor",
    "GridEdgeWarning",
    "Interval",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MemoryLimitError",
    "Moments",
    "PoissonRegressor",
    "PolynomialFeatures",
    "PolynomialRegression",
    "RankDeficiencyWarning",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
    "SeparationWarning",
    "Status",
    "Summary",
    "WaldTest",
    "bootstrap",
    "enet_path",
    "fit_batch",
    "fit_groups",
    "fit_rolling",
    "lasso_path",
    "plot",
    "precompile",
]
