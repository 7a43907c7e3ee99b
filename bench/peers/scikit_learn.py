"""scikit-learn."""

import multiprocessing
from functools import partial

import numpy as np
from scipy import sparse

from . import _estimators
from ._estimators import LASSO_TOLERANCES, LOOSE_TOLERANCES, likelihood, single
from ._settings import Setting, ladder, on_one_thread, on_one_thread_and_all


def _linear_model():
    from sklearn import linear_model

    _estimators.skip_checks()
    return linear_model


def least_squares(data):
    module, weights = _linear_model(), data.options["sample_weight"]
    if data.options.get("alpha"):
        yield Setting("cholesky", _estimators.least_squares(module, data))
        return
    if data.X.shape[0] > data.X.shape[1]:
        # A Cholesky solve is its fastest way to least squares.
        model = module.Ridge(0.0)
        yield Setting("Ridge(0)", lambda: model.fit(_estimators.double(data.X), data.y, weights))
    yield Setting("LinearRegression", _estimators.least_squares(module, data, tol=1e-13))


def predict(data):
    model = _linear_model().Ridge(0.0).fit(data.X, data.y)
    yield Setting("defaults", partial(model.predict, data.X))


def lasso(data):
    module, (n, p) = _linear_model(), data.X.shape

    def tolerances(name, **settings):
        fit = partial(_estimators.lasso, data, module.lasso_path, module.Lasso, copy_X=False)
        return ladder(name, partial(fit, **settings), "tol", LASSO_TOLERANCES)

    if n > p:
        yield from tolerances("Gram", precompute=True)
        yield from tolerances("Gram, float32", precompute=True, prepare=single)
    if n < p or len(data.options["alphas"]) == 1:  # the Gram matrix pays on any tall path
        yield from tolerances("float32", precompute=False, prepare=single)
        yield from tolerances("", precompute=False)
    if n > p and len(data.options["alphas"]) == 1:  # only long columns are shared among threads
        yield from on_one_thread(tolerances("", precompute=False))


def lasso_cv(data):
    fit = partial(_estimators.lasso_cv, _linear_model(), data)
    for name, settings in (
        ("float32, n_jobs=-1", {"prepare": single, "n_jobs": -1}),
        ("n_jobs=-1", {"n_jobs": -1}),
        ("", {}),
    ):
        yield from ladder(name, partial(fit, **settings), "tol", LASSO_TOLERANCES)


def ridge_cv(data):
    yield Setting("defaults", partial(_estimators.ridge_cv, _linear_model(), data))


def bayesian_ridge(data):
    yield Setting("defaults", partial(_linear_model().BayesianRidge().fit, data.X, data.y))


def _smooth(model, data, newton):
    yield from on_one_thread(likelihood(model, data, "lbfgs", single))
    yield from on_one_thread_and_all(likelihood(model, data, "lbfgs"))
    for solver in newton:
        yield from on_one_thread_and_all(likelihood(model, data, solver))


def logistic(data):
    model = _linear_model().LogisticRegression
    if data.options.get("l1_ratio"):
        # liblinear penalises the intercept, unless its column is made large.
        scaled = partial(model, intercept_scaling=100)
        yield from likelihood(scaled, data, "liblinear", tolerances=(1e-2, 1e-3, 1e-4, 1e-5))
        yield from likelihood(model, data, "saga", tolerances=(1e-1, 1e-2, 1e-3, 1e-4))
    elif sparse.issparse(data.X):  # a Hessian of 20k columns would take gigabytes
        yield from _smooth(model, data, ["newton-cg"])
    else:
        yield from _smooth(model, data, ["newton-cholesky", "newton-cg"])


def poisson(data):
    yield from _smooth(_linear_model().PoissonRegressor, data, ["newton-cholesky"])


def sgd(data):
    module, regresses = _linear_model(), data.y.dtype.kind == "f"
    fit = partial(_estimators.sgd, module, data, **({} if regresses else {"n_jobs": -1}))
    # The rows are in random order already, so shuffling them again is optional.
    epochs, counts = partial(fit, tol=None, shuffle=False), (1, 2, 3, 5, 8, 15)
    for rate in (1e-1, 1e-2, 2e-3) if sparse.issparse(data.X) else (2e-3, 1e-2):
        averaged = partial(epochs, learning_rate="constant", eta0=rate, average=True)
        yield from ladder(f"SGD averaged, eta0={rate:g}", averaged, "max_iter", counts)
    yield from ladder("SGD", epochs, "max_iter", counts)
    yield Setting("SGD, defaults", fit)
    exact = _estimators.as_exact(data)
    if regresses:
        yield Setting("Ridge", _estimators.least_squares(module, exact))
    else:
        model = module.LogisticRegression
        yield from on_one_thread(likelihood(model, exact, "lbfgs", single, LOOSE_TOLERANCES))


def _fit_some(part, settings):
    from sklearn import linear_model

    data = _shared["data"]
    model = _estimators.batch_model(linear_model, data, **settings)
    return [model.fit(data.X[k], data.y[k]).coef_.ravel() for k in part]


_shared = {}  # what the forked workers of `batch` inherit, so that no data are sent to them


def batch(data):
    """A loop over the problems, on every core."""

    def fit(**settings):
        _shared["data"] = data
        parts = np.array_split(np.arange(len(data.y)), 8)
        with multiprocessing.get_context("fork").Pool() as pool:
            fits = pool.starmap(_fit_some, [(part, settings) for part in parts])
        return np.concatenate(fits)[data.options["checked"]]

    _linear_model()
    if data.options.get("model") == "Lasso":
        yield from on_one_thread(ladder("loop", fit, "tol", LASSO_TOLERANCES))
    elif "model" in data.options:
        newton = partial(fit, solver="newton-cholesky")
        yield from on_one_thread(ladder("loop", newton, "tol", (1e-3, 1e-4, 1e-5)))
    else:
        yield from on_one_thread([Setting("loop", fit)])


def levels(data):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    name, names = data.options["model"], list(data.options["categories"])

    def fit(**settings):
        X = data.X
        if names:
            steps = ("passthrough", X.columns[:5]), (OneHotEncoder(), names)
            X = make_column_transformer(*steps, sparse_threshold=1).fit_transform(X)
        model = getattr(_linear_model(), name)(**data.options["settings"], **settings)
        return model.set_params(max_iter=10_000).fit(X, data.y)

    solvers = {"Ridge": ["sparse_cg", "lsqr"], "LogisticRegression": ["newton-cg", "lbfgs"]}
    for solver in solvers.get(name, []):
        tolerances = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
        yield from on_one_thread(ladder(solver, partial(fit, solver=solver), "tol", tolerances))
    if name == "Lasso":
        yield from ladder("", fit, "tol", (1e-1, *LASSO_TOLERANCES))


def polynomial(data):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    def fit(order):
        features = PolynomialFeatures(3, include_bias=False, order=order)
        model = make_pipeline(features, _linear_model().Ridge(1e-9, copy_X=False))
        return model.fit(data.X, data.y).predict(data.X[:1000])

    yield from (Setting(f"Ridge, {order} order", partial(fit, order)) for order in "FC")


def tweedie(data):
    model = _linear_model().TweedieRegressor
    newton = likelihood(model, data, "newton-cholesky", tolerances=(1e-1, *LOOSE_TOLERANCES))
    yield from on_one_thread_and_all(newton)
    yield from _smooth(model, data, [])


def huber(data):
    """Its tolerance is on the gradient of the sum over rows, not of the mean."""

    def fit(tol_per_row):
        model = module.HuberRegressor(max_iter=2000, tol=tol_per_row * len(data.y), **data.options)
        return model.fit(data.X, data.y)

    module = _linear_model()
    yield from on_one_thread_and_all(ladder("", fit, "tol_per_row", (1e-2, 3e-3, 1e-3, 3e-4, 1e-5)))


def quantile(data):
    for solver in ("highs-ipm", "highs"):
        model = _linear_model().QuantileRegressor(solver=solver, **data.options)
        yield Setting(solver, partial(model.fit, data.X, data.y))
