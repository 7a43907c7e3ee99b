"""Calls shared by the contenders that have scikit-learn's interface."""

import itertools
from functools import partial

import numpy as np


def double(X):
    """Peers compute in their input's precision, so float32 must be widened to match our digits."""
    return np.asarray(X, np.float64)


def least_squares(module, data, prepare=double, **settings):
    alpha, weights = data.options.get("alpha"), data.options["sample_weight"]

    def fit():
        model = module.Ridge(alpha) if alpha else module.LinearRegression(**settings)
        return model.fit(prepare(data.X), data.y, sample_weight=weights)

    return fit


def predict(module, data):
    model = module.LinearRegression().fit(data.X, data.y)
    return lambda: model.predict(data.X)


def lasso(data, path, model, **settings):
    """A path through the function `path`, or one alpha through the estimator `model`."""
    X, y, alphas = data.X, data.y, data.options["alphas"]
    if len(alphas) > 1:
        return lambda: path(X, y, alphas=alphas, **settings)[1]
    return lambda: model(alphas[0], fit_intercept=False, **settings).fit(X, y).coef_[:, None]


def lasso_cv(module, data, **settings):
    def fit():
        model = module.LassoCV(cv=5, **settings).fit(data.X, data.y)
        return model.alpha_, model.coef_

    return fit


def ridge_cv(module, data):
    return lambda: -module.RidgeCV(data.options["alphas"]).fit(data.X, data.y).best_score_


def likelihood(model, data, solvers, tolerances=(1e-3, 1e-4, 1e-5)):
    """The loosest accurate tolerance will count. BLAS's threads often fight with OpenMP's."""
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")

    def fit(threads, solver, tol):
        with blas.limit(limits=threads):
            return model(max_iter=2000, solver=solver, tol=tol, **data.options).fit(data.X, data.y)

    return (partial(fit, *each) for each in itertools.product((1, None), solvers, tolerances))


def sgd(module, data, settings, epochs, **always):
    """Under defaults, or for each of the `settings` with ever more `epochs`."""
    classifier = partial(module.SGDClassifier, "log_loss")
    model = partial(
        module.SGDRegressor if data.y.dtype.kind == "f" else classifier, random_state=0, **always
    )
    if data.options.get("defaults"):
        yield lambda: model().fit(data.X, data.y)
        return
    for count, own in itertools.product(epochs, settings):
        yield partial(model(max_iter=count, tol=None, **own).fit, data.X, data.y)


def batch_model(module, data):
    name = data.options.get("model", "LinearRegression")
    return getattr(module, name)(**{"alpha": 0.1} if name == "Lasso" else {})


def polars_frame(data):
    """The job as a polars frame, with the names of its X and y columns."""
    import polars as pl

    xs = {f"x{j}": column for j, column in enumerate(data.X.T.copy())}
    ys = {f"y{j}": column for j, column in enumerate(data.y.reshape(len(data.y), -1).T.copy())}
    keys = {"key": data.options["groups"]} if "groups" in data.options else {}
    return pl.DataFrame(xs | ys | keys), list(xs), list(ys)
