"""What a skilled user would write in NumPy: no checks, and no threads but those of BLAS."""

from .inference import bayesian_ridge, bootstrap, summary
from .least_squares import least_squares, predict, ridge_cv
from .likelihood import logistic, poisson, sgd
from .many import batch, groups, rolling
from .tables import categories, polynomial

__all__ = [
    "batch",
    "bayesian_ridge",
    "bootstrap",
    "categories",
    "groups",
    "least_squares",
    "logistic",
    "poisson",
    "polynomial",
    "predict",
    "ridge_cv",
    "rolling",
    "sgd",
    "summary",
]
