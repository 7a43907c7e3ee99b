"""scikit-learn."""

from dataclasses import replace
from functools import partial

import numpy as np

from . import _estimators


def least_squares(data):
    from sklearn import linear_model

    yield _estimators.least_squares(linear_model, data, tol=1e-13)
    if data.X.shape[0] > data.X.shape[1] and not data.options.get("alpha"):
        # A Cholesky solve is its fastest way to least squares.
        model, weights = linear_model.Ridge(0.0), data.options["sample_weight"]
        yield lambda: model.fit(_estimators.double(data.X), data.y, weights)


def predict(data):
    from sklearn import linear_model

    yield _estimators.predict(linear_model, data)


def lasso(data):
    from sklearn.linear_model import Lasso, lasso_path

    n, p = data.X.shape
    # The Gram matrix pays on any tall path, and may pay for one fit.
    for gram in [False] if n < p else [True] if len(data.options["alphas"]) > 1 else [False, True]:
        yield _estimators.lasso(data, lasso_path, Lasso, precompute=gram, copy_X=False)


def lasso_cv(data):
    from sklearn import linear_model

    yield from (_estimators.lasso_cv(linear_model, data, n_jobs=jobs) for jobs in (1, -1))


def ridge_cv(data):
    from sklearn import linear_model

    yield _estimators.ridge_cv(linear_model, data)


def bayesian_ridge(data):
    from sklearn import linear_model

    yield lambda: linear_model.BayesianRidge().fit(data.X, data.y)


def logistic(data):
    from sklearn.linear_model import LogisticRegression

    if data.options.get("l1_ratio"):
        # liblinear penalises the intercept, unless its column is made large.
        model = partial(LogisticRegression, intercept_scaling=100)
        yield from _estimators.likelihood(model, data, ["liblinear"], (1e-2, 1e-3, 1e-4))
        return
    newton = "newton-cholesky" if data.X.shape[1] <= 1000 else "newton-cg"
    yield from _estimators.likelihood(LogisticRegression, data, ["lbfgs", newton])


def poisson(data):
    from sklearn.linear_model import PoissonRegressor

    yield from _estimators.likelihood(
        PoissonRegressor, data, ["lbfgs", "newton-cholesky"], (1e-3, 1e-4)
    )


def sgd(data):
    from sklearn import linear_model

    # The rows are in random order already, so shuffling them again is optional.
    rates = [
        {"learning_rate": "constant", "eta0": eta, "average": True} for eta in (2e-3, 1e-2, 1e-1)
    ]
    settings = [own | {"shuffle": False} for own in [{}, *rates]]
    threads = {} if data.y.dtype.kind == "f" else {"n_jobs": -1}
    epochs = (1, 2, 3) if isinstance(data.X, np.ndarray) else (2, 3, 5, 8, 15)
    yield from _estimators.sgd(linear_model, data, settings, epochs, **threads)


def batch(data):
    from joblib import Parallel, delayed
    from sklearn import linear_model

    def some(X, y):
        model = _estimators.batch_model(linear_model, data_options)
        return [model.fit(*problem).coef_.ravel() for problem in zip(X, y, strict=True)]

    def fit():
        chunks = zip(np.array_split(data.X, 8), np.array_split(data.y, 8), strict=True)
        return parallel(delayed(some)(*chunk) for chunk in chunks)[-1][-1]

    if "model" in data.options:
        data_options, parallel = replace(data, X=None, y=None), Parallel(n_jobs=-1)
        parallel(delayed(some)(data.X[:1], data.y[:1]) for _ in range(8))  # starts the workers
        yield fit


def polynomial(data):
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    def fit(order):
        features = PolynomialFeatures(3, include_bias=False, order=order)
        model = make_pipeline(features, Ridge(1e-9, copy_X=False))
        return model.fit(data.X, data.y).predict(data.X[:1000])

    yield from (partial(fit, order) for order in "FC")
