"""The jobs of the Lasso and of cross-validation."""

from functools import partial

import numpy as np
from scipy import signal, sparse

from .base import Data, Job, shrink


def _design(shape, correlation, rng, small, order="F"):
    """Neighbouring columns have the given correlation; with None, X is sparse at 0.1% density.

    Few columns matter, and the noise is a third of the signal. Coordinate-descent peers read
    columns, so X is laid out to suit them.
    """
    n, p = shrink(*shape, small)
    if correlation is None:
        count = 20 * p
        where = rng.integers(n, size=count), rng.integers(p, size=count)
        X = sparse.csc_matrix((rng.standard_normal(count), where), shape=(n, p))
    else:
        noise = rng.standard_normal((n, p))
        noise[:, 1:] *= np.sqrt(1 - correlation**2)
        X = np.asarray(signal.lfilter([1], [1, -correlation], noise), order=order)
    coef, active = np.zeros(p), 5 if small else 500 if correlation is None else 20
    coef[rng.choice(p, active, replace=False)] = rng.standard_normal(active)
    y = X @ coef
    return X, y + y.std() / 3 * rng.standard_normal(n)


def _lasso(shape, correlation, path, rng, small):
    X, y = _design(shape, correlation, rng, small)
    largest = np.abs(X.T @ y).max() / len(y)
    # As glmnet does, stop a wide path before it interpolates.
    fractions = np.geomspace(1, 1e-2 if X.shape[1] > len(y) else 1e-3, 100) if path else [1 / 20]
    return Data(X, y, {"alphas": largest * np.array(fractions)})


def _validation(rng, small, **options):
    return Data(*_design((500_000, 50), 0.5, rng, small, order="C"), options)


def jobs():
    shapes = [
        ("tall", "100k × 200", (100_000, 200), 2),
        ("wide", "500 × 20k", (500, 20_000), 2),
        ("square", "5000 × 2000", (5000, 2000), 3),
        ("sparse", "sparse 20k × 50k", (20_000, 50_000), 2),
    ]
    for path, kind, title in ((True, "path", "Lasso path"), (False, "lasso", "Lasso")):
        for name, size, shape, target in shapes:
            for correlation in (None,) if name == "sparse" else (0.5, 0.95):
                suffix = f"-{round(100 * correlation)}" if correlation else ""
                yield Job(
                    f"{kind}-{name}{suffix}",
                    f"{title} {size}" + (f", correlation {correlation}" if correlation else ""),
                    "lasso",
                    partial(_lasso, shape, correlation, path),
                    target if path else 2,
                    digits=3,
                )
    yield Job("lasso-cv", "LassoCV 500k × 50, 5 folds", "lasso_cv", _validation, 20, digits=3)
    ridge = partial(_validation, alphas=np.geomspace(0.01, 1e5, 20))
    yield Job("ridge-cv", "RidgeCV 500k × 50, 20 values", "ridge_cv", ridge, 15)
