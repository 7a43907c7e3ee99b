"""fastreg, under default settings, but for the epochs of gradient descent to a set accuracy."""

from functools import partial

import numpy as np

import fastreg

from . import _estimators
from ._settings import Setting, ladder


def _defaults(call, *arguments):
    return Setting("defaults", partial(call, *arguments))


def least_squares(data):
    yield _defaults(_estimators.least_squares(fastreg, data, _estimators.unchanged))


def predict(data):
    yield _defaults(_estimators.predict(fastreg, data))


def lasso(data):
    yield _defaults(_estimators.lasso, data, fastreg.lasso_path, fastreg.Lasso)


def lasso_cv(data):
    yield _defaults(_estimators.lasso_cv, fastreg, data)


def ridge_cv(data):
    yield _defaults(_estimators.ridge_cv, fastreg, data)


def summary(data):
    kind, clusters = data.options["cov_type"], data.options.get("clusters")
    model = fastreg.LinearRegression(cov_type=kind.replace("cluster", "classical"))
    yield _defaults(lambda: model.fit(data.X, data.y, clusters=clusters).summary().stderr)


def bootstrap(data):
    def run():
        model, size = fastreg.LinearRegression(), data.options["resamples"]
        result = fastreg.bootstrap(model, data.X, data.y, n_resamples=size, random_state=0)
        return result.counts(-1), np.append(result.intercept[-1], result.coef[-1])

    yield _defaults(run)


def bayesian_ridge(data):
    yield _defaults(lambda: fastreg.BayesianRidge().fit(data.X, data.y))


def logistic(data):
    yield _defaults(lambda: fastreg.LogisticRegression(**data.options).fit(data.X, data.y))


def poisson(data):
    yield _defaults(lambda: fastreg.PoissonRegressor(**data.options).fit(data.X, data.y))


def sgd(data):
    if data.options.get("defaults"):
        yield _defaults(_estimators.sgd, fastreg, data)
    else:
        fit = partial(_estimators.sgd, fastreg, data, tol=None)
        yield from ladder("", fit, "max_iter", (1, 2, 3, 5, 8, 15, 50))


def batch(data):
    model, checked = _estimators.batch_model(fastreg, data), data.options["checked"]
    yield _defaults(lambda: fastreg.fit_batch(model, data.X, data.y).coef[checked])


def groups(data):
    model, (frame, xs, _) = fastreg.LinearRegression(), _estimators.polars_frame(data)
    X, checked = frame.select(xs), data.options["checked"]
    yield _defaults(lambda: fastreg.fit_groups(model, X, frame["y0"], frame["key"]).coef[checked])


def rolling(data):
    model, (frame, xs, ys) = fastreg.LinearRegression(), _estimators.polars_frame(data)
    X, y = frame.select(xs), frame.select(ys)
    window, checked = data.options["window"], data.options["checked"]
    yield _defaults(lambda: fastreg.fit_rolling(model, X, y, window).coef[checked, -1])


def levels(data):
    model = getattr(fastreg, data.options["model"])(**data.options["settings"])
    yield _defaults(model.fit, data.X, data.y)


def categories(data):
    yield _defaults(lambda: fastreg.LinearRegression().fit(data.X, data.y).summary().stderr[1:11])


def polynomial(data):
    model = fastreg.PolynomialRegression(3)
    yield _defaults(lambda: model.fit(data.X, data.y).predict(data.X[:1000]))


def tweedie(data):
    yield _defaults(fastreg.GLM("tweedie", **data.options).fit, data.X, data.y)


def probit(data):
    yield _defaults(fastreg.GLM("binomial", link="probit").fit, data.X, data.y)


def negative_binomial(data):
    yield _defaults(fastreg.GLM("negative_binomial").fit, data.X, data.y)


def huber(data):
    yield _defaults(fastreg.HuberRegressor(**data.options).fit, data.X, data.y)


def quantile(data):
    yield _defaults(fastreg.QuantileRegressor(**data.options).fit, data.X, data.y)


def poisson_cv(data):
    yield _defaults(_estimators.tuned, fastreg.GLMCV("poisson", **data.options), data)
