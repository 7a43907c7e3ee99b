"""The jobs of many fits: batches, groups and rolling windows.

Every contender makes all the fits, and returns those at the positions `checked`.
"""

from functools import partial

import numpy as np

from .base import Data, Job


def _spread(first, stop):
    return np.linspace(first, stop - 1, 10).astype(int)


def _rows(shape, p, rng, targets=()):
    X = rng.standard_normal((*shape, p)) + rng.standard_normal(p)
    signal = X @ rng.standard_normal((p, *targets))
    return X, signal - signal.mean() + rng.logistic(size=signal.shape)


def _batch(count, n, p, rng, small, **options):
    count, n = (10, min(n, 100)) if small else (count, n)
    X, y = _rows((count, n), p, rng)
    y = (y > 0) * 1 if options.get("model") == "LogisticRegression" else y
    return Data(X, y, options | {"checked": _spread(0, count)})


def _groups(count, n, p, rng, small, shuffled=False):
    data = _batch(count, n, p, rng, small)
    order = rng.permutation(data.y.size) if shuffled else slice(None)
    groups = np.arange(len(data.y)).repeat(data.y.shape[1])[order]
    options = data.options | {"groups": groups}
    return Data(data.X.reshape(-1, p)[order], data.y.ravel()[order], options)


def _rolling(n, p, window, rng, small, targets=()):
    if small:
        n, window, targets = 200, 50, (3,) * len(targets)
    X, y = _rows((n,), p, rng, targets)
    return Data(X, y, {"window": window, "checked": _spread(window - 1, n)})


def jobs():
    batch, groups = partial(_batch, 20_000, 100, 8), partial(_groups, 20_000, 100, 8)
    yield Job("batch", "20k fits of 100 × 8", "batch", batch, 2, digits=8)
    for name, title, generate, target in (
        ("sorted", "20k groups of 100 × 8, sorted", groups, 10),
        ("shuffled", "20k groups of 100 × 8, shuffled", partial(groups, shuffled=True), 5),
        ("tiny", "1M groups of 10 × 3", partial(_groups, 10**6, 10, 3), None),
        ("huge", "10 groups of 1M × 8", partial(_groups, 10, 10**6, 8), None),
    ):
        yield Job(f"groups-{name}", title, "groups", generate, target, digits=8)
    many_targets = partial(_rolling, 5000, 3, 250, targets=(500,))
    for name, title, generate, target in (
        ("rolling", "Rolling 1M × 5, window 250", partial(_rolling, 10**6, 5, 250), 8),
        ("rolling-long", "Rolling 1M × 5, window 25k", partial(_rolling, 10**6, 5, 25_000), None),
        ("rolling-targets", "Rolling 5000 × 3, 500 targets", many_targets, None),
    ):
        yield Job(name, title, "rolling", generate, target, digits=8)
    lasso = partial(batch, model="Lasso", alpha=0.1)
    yield Job("batch-lasso", "20k Lasso fits of 100 × 8", "batch", lasso, 30, digits=3)
    logistic = partial(batch, model="LogisticRegression")
    yield Job("batch-logistic", "20k logistic fits of 100 × 8", "batch", logistic, 30, digits=3)
