"""Every way into fastreg, as a function from rows to a result, and what each promises."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

import fastreg as fr


class Entry(NamedTuple):
    model: Any
    target: str = "real"
    call: Callable = lambda model, X, y, w: model.fit(X, y, sample_weight=w)
    # Numbers that the units of X do not change.
    values: Callable = lambda result, X: getattr(result, "decision_function", result.predict)(X)
    tolerance: float = 1e-9
    by_position: bool = False  # whether a row's place decides its fold, group or draws
    unit_free: bool = True
    square: bool = True  # whether it needs a matrix of columns by columns

    def run(self, X, y, weights=None, **settings):
        return self.call(clone(self.model).set_params(**settings), X, y, weights)


def _stream(model, X, y, w):
    half = len(y) // 2
    parts = (slice(half), slice(half, None))
    return model.fit_stream([(X[own], y[own], w if w is None else w[own]) for own in parts])


def _dask(model, X, y, w):
    import dask.array as da

    X = da.from_array(np.asarray(X), (len(X) // 2 + 1, -1), name=False)
    return model.fit(X, y, sample_weight=w)


def _moments(model, X, y, w):
    return model.fit_moments(fr.Moments(n_jobs=model.n_jobs).update(X, y, w))


def _partial(model, X, y, w):
    return clone(model).partial_fit(X, y, w)


def _path(model, X, y, w):
    options = {"fit_intercept": True, "standardize": True, "tol": 1e-12, "n_jobs": model.n_jobs}
    return fr.lasso_path(X, y, alphas=5, sample_weight=w, **options)


def _bootstrap(model, X, y, w):
    return fr.bootstrap(model, X, y, sample_weight=w, n_resamples=32, random_state=0, verbose=False)


def _batch(model, X, y, w):
    return fr.fit_batch(model, [X], [y], w if w is None else [w])


def _groups(model, X, y, w):
    return fr.fit_groups(model, X, y, np.arange(np.shape(X)[0]) // 100, w)


def _rolling(model, X, y, w):
    return fr.fit_rolling(model, X, y, 100, min_rows=30, sample_weight=w)


def _scan(model, X, y, w):
    G = np.arange(np.shape(X)[0])[:, None] % [3, 7]
    return fr.fit_scan(model, G, y, X, sample_weight=w)


def _tests(model, X):
    return model.summary().statistic[1:]


def _r2(fits, X):
    return fits.r2


_PLAIN, _SCALED = fr.LinearRegression(), {"standardize": True}
_ITERATIVE, _FOLDS = {"tolerance": 1e-5, "square": False}, {"by_position": True}
_DESCENT = {"penalty": None, "random_state": 0, "verbose": False}
_COUNTS = {"weight_type": "frequency"}

ENTRIES = {
    "LinearRegression": Entry(_PLAIN),
    "Ridge": Entry(fr.Ridge(**_SCALED)),
    "Lasso": Entry(fr.Lasso(0.05, **_SCALED), **_ITERATIVE),
    "ElasticNet": Entry(fr.ElasticNet(0.05, **_SCALED), **_ITERATIVE),
    "RidgeCV": Entry(fr.RidgeCV(**_SCALED), **_FOLDS),
    "LassoCV": Entry(fr.LassoCV(**_SCALED), **_ITERATIVE, **_FOLDS),
    "ElasticNetCV": Entry(fr.ElasticNetCV(**_SCALED), **_ITERATIVE, **_FOLDS),
    "BayesianRidge": Entry(fr.BayesianRidge(), tolerance=1e-7, unit_free=False),
    "PolynomialRegression": Entry(fr.PolynomialRegression()),
    "LogisticRegression": Entry(fr.LogisticRegression(**_SCALED), "binary", **_ITERATIVE),
    "L1 logistic": Entry(fr.LogisticRegression(l1_ratio=1, **_SCALED), "binary", **_ITERATIVE),
    "softmax": Entry(fr.LogisticRegression(**_SCALED), "classes", **_ITERATIVE),
    "LogisticRegressionCV": Entry(
        fr.LogisticRegressionCV(**_SCALED), "binary", **_ITERATIVE, **_FOLDS
    ),
    "PoissonRegressor": Entry(fr.PoissonRegressor(alpha=0), "count", **_ITERATIVE),
    "GammaRegressor": Entry(fr.GammaRegressor(alpha=0), "amount", **_ITERATIVE),
    "TweedieRegressor": Entry(fr.TweedieRegressor(power=1.5, alpha=0), "count", **_ITERATIVE),
    "GLM": Entry(fr.GLM("binomial", link="probit"), "binary", **_ITERATIVE),
    "negative binomial": Entry(fr.GLM("negative_binomial"), "spread count", **_ITERATIVE),
    "Firth": Entry(fr.GLM("binomial", firth=True, cov_type="HC0"), "binary", **_ITERATIVE),
    "GLMCV": Entry(fr.GLMCV("poisson", alphas=10, **_SCALED), "count", **_ITERATIVE, **_FOLDS),
    "HuberRegressor": Entry(fr.HuberRegressor(alpha=0), **_ITERATIVE),
    "QuantileRegressor": Entry(fr.QuantileRegressor(quantile=0.3, alpha=0)),
    "SGDRegressor": Entry(fr.SGDRegressor(**_DESCENT), tolerance=0.1, square=False),
    "SGDClassifier": Entry(fr.SGDClassifier(**_DESCENT), "binary", tolerance=0.1, square=False),
    "HC3 summary": Entry(fr.LinearRegression(cov_type="HC3", **_COUNTS), values=_tests),
    "logistic summary": Entry(
        fr.LogisticRegression(C=np.inf, **_COUNTS), "binary", values=_tests, **_ITERATIVE
    ),
    "partial_fit": Entry(_PLAIN, call=_partial),
    "Moments": Entry(_PLAIN, call=_moments),
    "fit_stream": Entry(_PLAIN, call=_stream),
    "Dask": Entry(_PLAIN, call=_dask),
    "lasso_path": Entry(_PLAIN, call=_path, values=lambda path, X: path[0], square=False),
    "bootstrap": Entry(
        _PLAIN, call=_bootstrap, values=lambda b, X: b.predict_interval(X[:9]).upper, **_FOLDS
    ),
    "fit_batch": Entry(_PLAIN, call=_batch, values=_r2),
    "fit_groups": Entry(_PLAIN, call=_groups, values=_r2, square=False, **_FOLDS),
    "fit_rolling": Entry(_PLAIN, call=_rolling, values=_r2, square=False, **_FOLDS),
    "fit_scan": Entry(_PLAIN, call=_scan, values=_r2, square=False, **_FOLDS),
}


def rows_for(entry, n=400, p=4):
    """Small whole numbers, which every dtype and every shift by a whole number keeps exactly."""
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(n, p)).astype(float)
    score = (X - 10) @ np.linspace(-0.3, 0.4, p) / p**0.5
    noisy = score + rng.logistic(size=n)
    targets = {
        "real": lambda: noisy,
        "binary": lambda: (noisy > 0) * 1,
        "classes": lambda: np.digitize(noisy, [-1, 1]),
        "count": lambda: rng.poisson(np.exp(score / 3)),
        "spread count": lambda: rng.poisson(rng.gamma(3, np.exp(score / 3))),
        "amount": lambda: rng.gamma(3, np.exp(score / 3)),
    }
    return X, targets[entry.target]()
