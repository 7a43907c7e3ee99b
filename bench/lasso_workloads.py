"""Data for the Lasso and cross-validation jobs."""

import numpy as np
from scipy import signal, sparse


def design(n, p, correlation, order="F"):
    """Neighbouring columns have the given correlation; with None, X is sparse at 0.1% density.

    Few columns matter, and the noise is a third of the signal. Coordinate-descent peers read
    columns, so X is laid out to suit them.
    """
    rng = np.random.default_rng(0)
    if correlation is None:
        count = n * p // 1000
        where = rng.integers(n, size=count), rng.integers(p, size=count)
        X = sparse.csc_matrix((rng.standard_normal(count), where), shape=(n, p))
    else:
        noise = rng.standard_normal((n, p))
        noise[:, 1:] *= np.sqrt(1 - correlation**2)
        X = np.asarray(signal.lfilter([1], [1, -correlation], noise), order=order)
    coef, active = np.zeros(p), 500 if correlation is None else 20
    coef[rng.choice(p, active, replace=False)] = rng.standard_normal(active)
    y = X @ coef
    return X, y + y.std() / 3 * rng.standard_normal(n)
