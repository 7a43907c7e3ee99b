"""Fast, exact regression for large data."""

from . import plot
from ._drivers.batch import fit_batch
from ._drivers.bootstrap import bootstrap
from ._drivers.fits import Fits, SingleFit
from ._drivers.groups import fit_groups
from ._drivers.precompile import precompile
from ._drivers.resamples import Bootstrap
from ._drivers.rolling import fit_rolling
from ._drivers.scan import fit_scan
from ._drivers.summaries import FitsSummary
from ._estimators.bayesian import BayesianRidge
from ._estimators.elastic_net import ElasticNet, Lasso, enet_path, lasso_path
from ._estimators.elastic_net_cv import ElasticNetCV, LassoCV
from ._estimators.evaluation import ClassifierEvaluation, Evaluation
from ._estimators.features import PolynomialFeatures
from ._estimators.glm import GLM, GLMCV
from ._estimators.least_squares import LinearRegression, Ridge
from ._estimators.logistic import LogisticRegression
from ._estimators.logistic_cv import LogisticRegressionCV
from ._estimators.moments import Moments
from ._estimators.polynomial import PolynomialRegression
from ._estimators.presets import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._estimators.ridge_cv import RidgeCV
from ._estimators.robust import HuberRegressor, QuantileRegressor
from ._estimators.sgd import SGDClassifier, SGDRegressor
from ._inference.diagnostics import Diagnostics
from ._inference.glm_diagnostics import GLMDiagnostics
from ._inference.results import BootstrapSummary, GLMSummary, Interval, Summary, WaldTest
from ._records import Status
from .exceptions import (
    DataQualityWarning,
    GridEdgeWarning,
    MemoryLimitError,
    RankDeficiencyWarning,
    SeparationWarning,
    UnseenLevelWarning,
)

__version__ = "0.5.0"

__all__ = [
    "GLM",
    "GLMCV",
    "BayesianRidge",
    "Bootstrap",
    "BootstrapSummary",
    "ClassifierEvaluation",
    "DataQualityWarning",
    "Diagnostics",
    "ElasticNet",
    "ElasticNetCV",
    "Evaluation",
    "Fits",
    "FitsSummary",
    "GLMDiagnostics",
    "GLMSummary",
    "GammaRegressor",
    "GridEdgeWarning",
    "HuberRegressor",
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
    "QuantileRegressor",
    "RankDeficiencyWarning",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
    "SeparationWarning",
    "SingleFit",
    "Status",
    "Summary",
    "TweedieRegressor",
    "UnseenLevelWarning",
    "WaldTest",
    "bootstrap",
    "enet_path",
    "fit_batch",
    "fit_groups",
    "fit_rolling",
    "fit_scan",
    "lasso_path",
    "plot",
    "precompile",
]
