"""Calls shared by the contenders that have scikit-learn's interface."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

from ..references.likelihood import SGD_ALPHA, terms_of
from ._settings import ladder

# From too loose to tight enough, for 5 digits of the objective and then for 2 or 3.
TOLERANCES = {
    "lbfgs": (1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 1e-7),
    "newton": (3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7),
}
LOOSE_TOLERANCES = (3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5)
LASSO_TOLERANCES = (1e-2, 1e-3, 1e-4, 3e-5, 1e-5, 1e-6)
THREAD_COUNTS = sorted({1, os.cpu_count()}, reverse=True)


def double(X):
    """Peers compute in their input's precision, so float32 must be widened to reach 9 digits."""
    return np.asarray(X, np.float64)


def single(X):
    """Float32 can reach a few digits of an objective. Making the copy is part of the time."""
    return X.astype(np.float32)


def unchanged(X):
    return X


def skip_checks():
    """scikit-learn's own advice for speed. It holds for the rest of this forked process."""
    import sklearn

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


def least_squares(module, data, prepare=double, **settings):
    alpha, weights = data.options.get("alpha"), data.options["sample_weight"]

    def fit():
        model = module.Ridge(alpha) if alpha else module.LinearRegression(**settings)
        return model.fit(prepare(data.X), data.y, sample_weight=weights)

    return fit


def predict(module, data):
    """Fitted on every row, since it is the predictions of that fit that are judged."""
    model = module.LinearRegression().fit(data.X, data.y)
    return lambda: model.predict(data.X)


def lasso(data, path, model, prepare=unchanged, **settings):
    """A path through the function `path`, or one alpha through the estimator `model`."""
    X, y, alphas = map(prepare, (data.X, data.y, data.options["alphas"]))
    if len(alphas) > 1:
        return path(X, y, alphas=alphas, **settings)[1]
    return model(float(alphas[0]), fit_intercept=False, **settings).fit(X, y).coef_[:, None]


def lasso_cv(module, data, prepare=unchanged, **settings):
    model = module.LassoCV(cv=5, **settings).fit(prepare(data.X), prepare(data.y))
    return model.alpha_, model.coef_


def ridge_cv(module, data, **settings):
    return -module.RidgeCV(data.options["alphas"], **settings).fit(data.X, data.y).best_score_


def likelihood(model, data, solver, prepare=unchanged, tolerances=None):
    def fit(tol):
        estimator = model(max_iter=2000, solver=solver, tol=tol, **data.options)
        return estimator.fit(prepare(data.X), data.y)

    name = solver + ", float32" * (prepare is single)
    return ladder(name, fit, "tol", tolerances or TOLERANCES[solver.split("-")[0]])


def tuned(model, data):
    model.fit(data.X, data.y)
    return float(model.alpha_), terms_of(model)


def sgd(module, data, **settings):
    regresses = data.y.dtype.kind == "f"
    model = module.SGDRegressor if regresses else partial(module.SGDClassifier, "log_loss")
    return model(random_state=0, **settings).fit(data.X, data.y)


def as_exact(data):
    """A problem of gradient descent as ridge or logistic regression, with the same objective."""
    alpha = SGD_ALPHA * len(data.y)
    regresses = data.y.dtype.kind == "f"
    options = {"alpha": alpha, "sample_weight": None} if regresses else {"C": 1 / alpha}
    return replace(data, options=options)


def batch_model(module, data, **settings):
    name = data.options.get("model", "LinearRegression")
    penalty = {"alpha": data.options["alpha"]} if name == "Lasso" else {}
    return getattr(module, name)(**penalty, **settings)


def polars_frame(data):
    """The problem as a polars frame, with the names of its X and y columns."""
    import polars as pl

    xs = {f"x{j}": column for j, column in enumerate(data.X.T.copy())}
    ys = {f"y{j}": column for j, column in enumerate(data.y.reshape(len(data.y), -1).T.copy())}
    keys = {"key": data.options["groups"]} if "groups" in data.options else {}
    return pl.DataFrame(xs | ys | keys), list(xs), list(ys)


def checked_groups(frame, fit, data):
    """Fit every group of a polars frame, and pick out those that are checked."""
    import polars as pl

    fits = frame.group_by("key").agg(fit.alias("fit"))
    return fits.filter(pl.col("key").is_in(data.options["checked"].tolist())).sort("key")["fit"]
