"""Bare NumPy normal equations: no checks, and no copy of X for centring."""

from functools import partial

import numpy as np

from ._estimators import double


def least_squares(data):
    (n, p), weights = data.X.shape, data.options["sample_weight"]
    alpha = data.options.get("alpha", 0.0)

    def primal(stacked):
        X, y, ones = double(data.X), data.y.reshape(n, -1), np.ones(n)
        if weights is not None:
            ones = np.sqrt(weights)
            X, y = X * ones[:, None], y * ones[:, None]
        if stacked:  # one pass over X for both, which is not always quicker
            both = np.vstack([ones, y.T]) @ X
            x_sum, moment = both[0], both[1:].T
        else:
            x_sum, moment = ones @ X, X.T @ y
        x_mean, y_mean = x_sum / (ones @ ones), ones @ y / (ones @ ones)
        gram = X.T @ X - np.outer(x_sum, x_mean)
        gram.flat[:: p + 1] += alpha
        coef = np.linalg.solve(gram, moment - np.outer(x_sum, y_mean))
        return np.vstack([y_mean - x_mean @ coef, coef])

    def dual():
        X, y = double(data.X), data.y.reshape(n, -1)
        kernel = X @ X.T
        means = kernel.mean(axis=0)
        # Adding a multiple of the ones removes the null direction that centring makes.
        kernel += means.mean() + kernel.trace() / n**2 - means - means[:, None]
        kernel.flat[:: n + 1] += alpha
        coef = X.T @ np.linalg.solve(kernel, y - y.mean(axis=0))
        return np.vstack([(y - X @ coef).mean(axis=0), coef])

    yield from [partial(primal, False), partial(primal, True)] if n > p else [dual]


def bootstrap(data):
    n, size = len(data.y), data.options["resamples"]

    def loop(distinct):
        rng, Z = np.random.default_rng(0), np.column_stack([np.ones(n), data.X, data.y])
        fits = np.empty((size, Z.shape[1] - 1))
        for fit in fits:
            rows = rng.integers(n, size=n)
            if distinct:  # each drawn row once and in order, weighted by its count
                counts = np.bincount(rows)
                drawn = np.flatnonzero(counts)
                sample = Z.take(drawn, axis=0)
                sample *= np.sqrt(counts[drawn])[:, None]
            else:
                sample = Z.take(rows, axis=0)
            gram = sample.T @ sample
            fit[:] = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        return np.bincount(rows, minlength=n), fits[-1]

    yield from (partial(loop, distinct) for distinct in (False, True))


def batch(data):
    """Coefficients only: no standard errors."""

    def fit():
        X, y, ones = data.X, data.y[:, :, None], np.ones(data.y.shape[1])
        sums, Xt = (ones @ X)[:, :, None], X.swapaxes(1, 2)
        means = sums.swapaxes(1, 2) / len(ones)
        moment = Xt @ y - sums * y.mean(axis=1, keepdims=True)
        return np.linalg.solve(Xt @ X - sums * means, moment)[-1, :, 0]

    if "model" not in data.options:
        yield fit
