"""What each task's results are measured against.

Each function takes a problem's data, and returns its judge: a function from a contender's result
to its correct digits. None may start OpenMP's or polars' threads, since the race forks afterwards.
"""

from . import families, inference, lasso, least_squares, likelihood, many, tables

JUDGES = {
    "least_squares": least_squares.least_squares,
    "predict": least_squares.predict,
    "ridge_cv": least_squares.ridge_cv,
    "lasso": lasso.lasso,
    "lasso_cv": lasso.lasso_cv,
    "summary": inference.summary,
    "bootstrap": inference.bootstrap,
    "bayesian_ridge": inference.bayesian_ridge,
    "logistic": likelihood.logistic,
    "poisson": likelihood.poisson,
    "sgd": likelihood.sgd,
    "tweedie": families.tweedie,
    "probit": families.probit,
    "negative_binomial": families.negative_binomial,
    "huber": families.huber,
    "quantile": families.quantile,
    "poisson_cv": families.poisson_cv,
    "batch": many.batch,
    "groups": many.groups,
    "rolling": many.rolling,
    "levels": tables.levels,
    "categories": tables.categories,
    "polynomial": tables.polynomial,
}
