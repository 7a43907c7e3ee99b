"""fastreg, under default settings."""

import numpy as np

from . import _estimators


def least_squares(data):
    import fastreg

    yield _estimators.least_squares(fastreg, data, prepare=lambda X: X)


def predict(data):
    import fastreg

    yield _estimators.predict(fastreg, data)


def lasso(data):
    import fastreg

    yield _estimators.lasso(data, fastreg.lasso_path, fastreg.Lasso)


def lasso_cv(data):
    import fastreg

    yield _estimators.lasso_cv(fastreg, data)


def ridge_cv(data):
    import fastreg

    yield _estimators.ridge_cv(fastreg, data)


def summary(data):
    import fastreg

    model = fastreg.LinearRegression(
        cov_type=data.options["cov_type"].replace("cluster", "classical")
    )
    yield lambda: model.fit(data.X, data.y, clusters=data.options.get("clusters")).summary().stderr


def bootstrap(data):
    import fastreg

    def run():
        model, size = fastreg.LinearRegression(), data.options["resamples"]
        result = fastreg.bootstrap(model, data.X, data.y, n_resamples=size, random_state=0)
        return result.counts(-1), np.append(result.intercept[-1], result.coef[-1])

    yield run


def bayesian_ridge(data):
    import fastreg

    yield lambda: fastreg.BayesianRidge().fit(data.X, data.y)


def logistic(data):
    import fastreg

    yield lambda: fastreg.LogisticRegression(**data.options).fit(data.X, data.y)


def poisson(data):
    import fastreg

    yield lambda: fastreg.PoissonRegressor(**data.options).fit(data.X, data.y)


def sgd(data):
    import fastreg

    yield from _estimators.sgd(fastreg, data, [{}], (1, 2, 3, 5, 8))


def batch(data):
    import fastreg

    yield lambda: fastreg.fit_batch(_estimators.batch_model(fastreg, data), data.X, data.y).coef[-1]


def groups(data):
    import fastreg

    model, (frame, xs, _) = fastreg.LinearRegression(), _estimators.polars_frame(data)
    yield lambda: fastreg.fit_groups(model, frame.select(xs), frame["y0"], frame["key"]).coef[-1]


def rolling(data):
    import fastreg

    model, (frame, xs, ys) = fastreg.LinearRegression(), _estimators.polars_frame(data)
    X, y, window = frame.select(xs), frame.select(ys), data.options["window"]
    yield lambda: fastreg.fit_rolling(model, X, y, window).coef[-1, -1]


def categories(data):
    import fastreg

    yield lambda: fastreg.LinearRegression().fit(data.X, data.y).summary().stderr[1:11]


def polynomial(data):
    import fastreg

    yield lambda: fastreg.PolynomialRegression(3).fit(data.X, data.y).predict(data.X[:1000])
