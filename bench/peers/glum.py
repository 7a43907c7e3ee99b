"""glum."""

from functools import partial

import numpy as np
from scipy import sparse

from ..references.families import best_theta
from ..references.likelihood import terms_of
from . import _estimators
from ._settings import Setting, ladder, on_one_thread, on_one_thread_and_all


def _model(**settings):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(**settings)


def _tolerances(data, solver, tolerances=_estimators.TOLERANCES["newton"], **settings):
    def fit(gradient_tol):
        model = _model(solver=solver, gradient_tol=gradient_tol, max_iter=2000, **settings)
        return model.fit(data.X, data.y)

    return ladder(solver, fit, "gradient_tol", tolerances)


def _binomial(data):
    alpha = 1 / data.options.get("C", 1) / len(data.y)
    return {"family": "binomial", "alpha": alpha, "l1_ratio": data.options.get("l1_ratio", 0)}


def _smooth(data, **settings):
    if not sparse.issparse(data.X):  # a Hessian of 20k columns would take gigabytes
        yield from on_one_thread_and_all(_tolerances(data, "irls-ls", **settings))
    yield from on_one_thread(_tolerances(data, "lbfgs", **settings))


def logistic(data):
    if data.options.get("l1_ratio"):
        yield from on_one_thread_and_all(_tolerances(data, "irls-cd", **_binomial(data)))
    elif data.y.max() == 1:  # it has no softmax
        yield from _smooth(data, **_binomial(data))


def poisson(data):
    yield from _smooth(data, family="poisson", l1_ratio=0, **data.options)


def sgd(data):
    """It has no gradient descent, but an exact solver can be stopped at the same accuracy."""
    if data.y.dtype.kind != "f" and data.y.max() == 1:
        settings = _binomial(_estimators.as_exact(data))
        yield from on_one_thread(
            _tolerances(data, "lbfgs", _estimators.LOOSE_TOLERANCES, **settings)
        )


def lasso(data):
    alphas = data.options["alphas"]

    def fit(gradient_tol):
        penalty = (
            {"alpha_search": True, "alpha": list(alphas)}
            if alphas[1:].size
            else {"alpha": alphas[0]}
        )
        model = _model(l1_ratio=1, fit_intercept=False, gradient_tol=gradient_tol, **penalty)
        model.fit(data.X, data.y)
        return model.coef_path_.T if alphas[1:].size else model.coef_[:, None]

    if data.X.shape[0] > data.X.shape[1]:  # it builds the Hessian of all the columns
        yield from ladder("", fit, "gradient_tol", _estimators.LASSO_TOLERANCES)


def levels(data):
    name = data.options["model"]
    settings = {
        "family": "binomial" if name == "LogisticRegression" else "normal",
        "alpha": data.options["settings"].get("alpha", 1 / len(data.y)),
        "l1_ratio": int(name == "Lasso"),
    }
    tolerances = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
    if data.options["levels"] < 20_000:  # it builds the Hessian of all the levels
        solver = "irls-cd" if name == "Lasso" else "irls-ls"
        yield from _tolerances(data, solver, tolerances, **settings)
    if name != "Lasso":
        yield from on_one_thread(_tolerances(data, "lbfgs", tolerances, **settings))


def categories(data):
    def fit():
        model = _model(family="normal", alpha=0, drop_first=True, robust=False)
        return model.fit(data.X, data.y).std_errors(data.X, data.y)[1:11]

    yield Setting("defaults", fit)


def tweedie(data):
    settings = {"family": f"tweedie ({data.options['power']})", "link": "log", "alpha": 0}
    yield from _smooth(data, tolerances=(1e-1, *_estimators.LOOSE_TOLERANCES), **settings)


def negative_binomial(data):
    """It takes theta as given, so fits take turns with Newton's method for theta in NumPy."""
    from glum import NegativeBinomialDistribution

    def fit(solver, rounds, gradient_tol):
        X, y, start = data.X, data.y, None
        theta = y.mean() ** 2 / (y.var() - y.mean())
        for _ in range(rounds):
            family = NegativeBinomialDistribution(1 / theta)
            settings = {"solver": solver, "gradient_tol": gradient_tol, "start_params": start}
            model = _model(family=family, alpha=0, **settings).fit(X, y)
            start = terms_of(model).ravel()
            theta = best_theta(y, np.exp(start[0] + X @ start[1:]), theta, tol=1e-2)
        return model

    for solver, rounds in (("irls-ls", 1), ("lbfgs", 1), ("irls-ls", 2)):
        name, call = f"{solver}, rounds={rounds}", partial(fit, solver, rounds)
        yield from on_one_thread(ladder(name, call, "gradient_tol", (3e-2, 1e-2, 1e-3, 1e-4)))


def poisson_cv(data):
    from glum import GeneralizedLinearRegressorCV

    def fit(**settings):
        model = GeneralizedLinearRegressorCV(family="poisson", **data.options, **settings)
        return _estimators.tuned(model, data)

    for solver, n_jobs in (("irls-ls", -1), ("lbfgs", -1), ("irls-ls", 1)):
        name, call = f"{solver}, n_jobs={n_jobs}", partial(fit, solver=solver, n_jobs=n_jobs)
        yield from on_one_thread(ladder(name, call, "gradient_tol", (3e-4, 1e-4, 1e-5)))
