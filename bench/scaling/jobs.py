"""A job for every model and driver."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

import fastreg as fr


def _fit(kind, *data, **named):
    return lambda n_jobs: kind(n_jobs=n_jobs).fit(*data, **named)


def _driven(driver, *data, kind=fr.LinearRegression, **named):
    return lambda n_jobs: driver(kind(n_jobs=n_jobs), *data, verbose=False, **named)


def jobs(share=1.0):
    """Each is a name, a target for 16 cores, and what makes its call, which takes `n_jobs`.

    `share` is that of the full sizes.
    """
    rng = np.random.default_rng(0)
    n = int(4_000_000 * share)
    X = rng.standard_normal((n, 50))
    y = X @ rng.standard_normal(50) / 4 + rng.standard_normal(n)
    signs = y > 0
    counts = rng.poisson(np.exp(y / 4))
    groups = rng.integers(n // 100, size=n)
    few = X[:, :8].copy()
    plain = fr.LinearRegression
    quiet = {"random_state": 0, "verbose": False}

    def tall(kind, target=y, **named):
        return lambda: _fit(kind, X, target, **named)

    yield "least squares", 13, tall(plain)
    yield "weighted", 13, tall(plain, sample_weight=rng.random(n))
    yield "clustered", 12, tall(plain, clusters=groups)
    yield "HC3", 12, tall(partial(plain, cov_type="HC3"))
    yield "LassoCV", 12, tall(fr.LassoCV)
    yield "RidgeCV", 12, tall(fr.RidgeCV)
    yield "BayesianRidge", 12, tall(fr.BayesianRidge)
    yield "polynomial", 12, lambda: _fit(fr.PolynomialRegression, few, y)
    yield "logistic", 12, tall(fr.LogisticRegression, signs)
    yield "Poisson", 12, tall(partial(fr.PoissonRegressor, alpha=0), counts)
    yield "Tweedie", 12, tall(partial(fr.GLM, "tweedie"), counts)
    yield "probit", 12, tall(partial(fr.GLM, "binomial", link="probit"), signs)
    yield "negative binomial", 12, tall(partial(fr.GLM, "negative_binomial"), counts**2)
    yield "Huber", 12, tall(partial(fr.HuberRegressor, alpha=0))
    yield "quantile", 12, tall(partial(fr.QuantileRegressor, quantile=0.9, alpha=0))
    yield "softmax", 12, tall(fr.LogisticRegression, y.argsort().argsort() * 10 // n)
    yield "LogisticRegressionCV", 12, lambda: _fit(fr.LogisticRegressionCV, few[::4], signs[::4])
    yield "SGD", 12, tall(partial(fr.SGDRegressor, **quiet))
    yield "SGD, classes", 12, tall(partial(fr.SGDClassifier, **quiet), signs)
    fitted = cache(lambda n_jobs: plain(n_jobs=n_jobs).fit(X[:999], y[:999]))
    yield "predict", 12, lambda: lambda n_jobs: fitted(n_jobs).predict(X)

    def driven(*arguments, **named):
        return lambda: _driven(*arguments, **named)

    stacked = few.reshape(-1, 100, 8)
    m = n // 80
    yield "bootstrap", 13, driven(fr.bootstrap, X[:m, :20], y[:m], n_resamples=1000)
    yield "batch", 13, driven(fr.fit_batch, stacked, y.reshape(-1, 100))
    yield "groups", 12, driven(fr.fit_groups, few, y, groups)
    for name, kind, target in (
        ("HC3", partial(plain, cov_type="HC3"), y),
        ("Poisson", partial(fr.PoissonRegressor, alpha=0), counts),
        ("RidgeCV", fr.RidgeCV, y),
    ):
        yield f"groups, {name}", 12, driven(fr.fit_groups, few, target, groups, kind=kind)
    some = stacked[: m // 10], y.reshape(-1, 100)[: m // 10]
    yield "batch, LassoCV", 12, driven(fr.fit_batch, *some, kind=fr.LassoCV)

    def text(codes):
        return pd.Series(codes).map("g{}".format)

    yield "groups, text keys", 8, lambda: _driven(fr.fit_groups, few, y, text(groups))
    yield "rolling", 13, driven(fr.fit_rolling, few[:, :5], y, 250)
    yield "rolling in groups", 12, driven(fr.fit_rolling, few[:, :5], y, 50, groups=groups)

    def scan(kind, target, count):
        G = rng.integers(3, size=(count, 5000), dtype=np.int8).T
        return _driven(fr.fit_scan, G, target[:5000], X[:5000, :10], kind=kind)

    yield "scan", 12, partial(scan, plain, y, n // 40)
    free = partial(fr.LogisticRegression, C=np.inf)
    yield "scan, logistic", 12, partial(scan, free, signs, n // 800)

    def frame():
        return pd.DataFrame(few).add_prefix("x").assign(c=text(groups % 100))

    yield "categories", 8, lambda: _fit(plain, frame(), y)

    def noisy(A):
        return A, A[:, :40].sum(axis=1) + 3 * rng.standard_normal(len(A))

    def path(A):
        data = noisy(A)
        return lambda n_jobs: fr.lasso_path(*data, n_jobs=n_jobs)

    square = X.reshape(-1, 2000)[: n // 200]
    yield "Lasso path, wide", 6, partial(path, X.reshape(-1)[: 25 * n].reshape(1000, -1))
    yield "Lasso path, square", 6, partial(path, square)
    yield "least squares, square", 6, lambda: _fit(plain, *noisy(square))

    def clicks():
        S = sparse.random_array((n // 4, 50_000), density=4e-4, format="csr", rng=rng)
        return S, S @ rng.standard_normal(50_000) + rng.logistic(size=n // 4) > 0

    yield "logistic, sparse", 8, lambda: _fit(fr.LogisticRegression, *clicks())
