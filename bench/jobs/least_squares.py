"""The jobs of least squares, ridge and prediction."""

from functools import partial

import numpy as np

from .base import Data, Job, shrink


def linear(n, p, rng, small, *, targets=None, condition=None, weighted=False, kind="C", **options):
    """Gaussian columns with means of order one, and noise of a fifth of the signal."""
    n, p = shrink(n, p, small)
    if kind == "float32":
        X = rng.standard_normal((n, p), np.float32)
    else:
        X = rng.standard_normal((n, p)) if kind == "C" else rng.standard_normal((p, n)).T
    if condition:
        rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
        X = X @ (np.geomspace(1, 1 / condition, p)[:, None] * rotation)
    X += rng.standard_normal(p) * X[:1000].std(axis=0)
    signal = X @ rng.standard_normal((p, targets) if targets else p).astype(X.dtype)
    y = 3 + signal + 0.2 * signal.std() * rng.standard_normal(signal.shape)
    options["sample_weight"] = rng.uniform(0.1, 2, n) if weighted else None
    return Data(X, y, options, kind if kind in ("pandas", "polars", "arrow") else None)


def _job(name, title, n, p, target=None, digits=9.0, **settings):
    return Job(name, title, "least_squares", partial(linear, n, p, **settings), target, digits)


def jobs():
    tall, wide = (1_000_000, 100), (500, 20_000)
    yield _job("ols-tall", "OLS 1M × 100", *tall, target=3)
    yield _job("ols-thin", "OLS 2M × 20", 2_000_000, 20, target=3)
    yield _job("ols-300", "OLS 200k × 300", 200_000, 300, target=1.5)
    yield _job("ols-1000", "OLS 50k × 1000", 50_000, 1000, target=1)
    yield _job("ols-wide", "OLS 500 × 20k", *wide, target=1)
    yield Job("ols-small", "OLS 1000 × 10", "least_squares", partial(linear, 1000, 10), tiny=True)
    for kind in ("F", "float32", "pandas", "polars", "arrow"):
        title = {"F": "F order", "arrow": "Arrow"}.get(kind, kind)
        yield _job(f"ols-{kind.lower()}", f"OLS 1M × 100, {title}", *tall, kind=kind)
    yield _job("ols-weighted", "OLS 1M × 100, weights", *tall, weighted=True)
    yield _job("ols-targets", "OLS 100k × 50, 200 targets", 100_000, 50, targets=200)
    yield _job("ols-ill", "OLS 1M × 100, condition 1e6", *tall, digits=8, condition=1e6)
    yield _job("ridge-tall", "Ridge 1M × 100", *tall, target=3, alpha=1.0)
    yield _job("ridge-wide", "Ridge 500 × 20k", *wide, target=1, alpha=1.0)
    yield Job("predict-tall", "Predict 1M × 100", "predict", partial(linear, *tall))
