"""Many fits by hand, through stacked arrays. Coefficients only: no standard errors."""

from functools import partial

import numpy as np
from scipy import special

from .._settings import Setting, ladder
from .least_squares import BLOCK, blocks, normal_equations


def _stacked_moments(X, y):
    y, ones = y[:, :, None], np.ones(y.shape[1])
    sums, transposed = (ones @ X)[:, :, None], X.swapaxes(1, 2)
    gram = transposed @ X - sums * sums.swapaxes(1, 2) / len(ones)
    return gram, transposed @ y - sums * y.mean(axis=1, keepdims=True)


def stacked_least_squares(X, y):
    return np.linalg.solve(*_stacked_moments(X, y))[:, :, 0]


def _stacked_lasso(X, y, alpha, sweeps):
    """Coordinate descent, on all the problems in step."""
    gram, moment = (np.moveaxis(each, 0, -1).copy() for each in _stacked_moments(X, y))
    coef, threshold = np.zeros_like(moment[:, 0]), alpha * y.shape[1]
    for _ in range(sweeps):
        for j, row in enumerate(gram):
            coef[j] = 0
            free = moment[j, 0] - np.einsum("ik,ik->k", row, coef)
            coef[j] = (free - free.clip(-threshold, threshold)) / row[j]
    return coef.T


def _stacked_logistic(X, y, steps):
    """Newton's method at C=1, on a few hundred problems at a time."""
    fits, penalty = [], np.diag([0.0] + [1.0] * X.shape[2])
    for some in blocks(len(X), 256):
        Z = np.concatenate([np.ones_like(X[some, :, :1]), X[some]], axis=2)
        transposed, terms = Z.swapaxes(1, 2), np.zeros((len(Z), Z.shape[2], 1))
        for _ in range(steps):
            mean = special.expit(Z @ terms)
            gradient = transposed @ (mean - y[some, :, None]) + penalty @ terms
            terms -= np.linalg.solve(transposed @ (Z * (mean * (1 - mean))) + penalty, gradient)
        fits.append(terms[:, 1:, 0])
    return np.concatenate(fits)


def batch(data):
    def checked(method, **settings):
        return method(data.X, data.y, **settings)[data.options["checked"]]

    if data.options.get("model") == "Lasso":
        fit = partial(checked, _stacked_lasso, alpha=data.options["alpha"])
        yield from ladder("stacked coordinate descent", fit, "sweeps", (3, 4, 6, 10, 20))
    elif "model" in data.options:
        fit = partial(checked, _stacked_logistic)
        yield from ladder("stacked Newton", fit, "steps", (4, 5, 6, 8, 12))
    else:
        yield Setting("stacked normal equations", partial(checked, stacked_least_squares))


def _sorted(X, y, keys):
    if (keys[1:] >= keys[:-1]).all():
        return X, y, keys
    order = np.argsort(keys)
    return X.take(order, axis=0), y[order], keys[order]


def groups_stacked(X, y, keys):
    """Only for groups of one size."""
    X, y, keys = _sorted(X, y, keys)
    size = np.searchsorted(keys, keys[0], "right")
    return stacked_least_squares(X.reshape(-1, size, X.shape[1]), y.reshape(-1, size))


def groups_loop(X, y, keys):
    X, y, keys = _sorted(X, y, keys)
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    parts = zip(np.split(X, starts), np.split(y, starts), strict=True)
    return np.array([normal_equations(*part, block=4 * BLOCK)[1:, 0] for part in parts])


def groups_counted(X, y, keys):
    """A weighted count for each product of two columns, so nothing is sorted."""
    columns = [np.ones(len(y)), *X.T.copy(), y]
    sums = np.empty((keys.max() + 1, len(columns) - 1, len(columns)))
    for i, j in zip(*np.triu_indices(len(columns) - 1, m=len(columns)), strict=True):
        sums[:, i, j] = np.bincount(keys, columns[i] * columns[j] if i else columns[j])
        if j < len(columns) - 1:
            sums[:, j, i] = sums[:, i, j]
    return np.linalg.solve(sums[:, :, :-1], sums[:, :, -1:])[:, 1:, 0]


def groups(data):
    def checked(method):
        return method(data.X, data.y, data.options["groups"])[data.options["checked"]]

    yield Setting("stacked normal equations", partial(checked, groups_stacked))
    yield Setting("bincount", partial(checked, groups_counted))
    yield Setting("loop", partial(checked, groups_loop))


def rolling_sums(X, y, window):
    """Differences of cumulative sums. The first fit is that of the first full window."""
    Z, y = np.column_stack([np.ones(len(y)), X]), y.reshape(len(y), -1)
    fits = np.empty((len(y) - window + 1, Z.shape[1], y.shape[1]))

    def totals(first, second):
        sums = np.zeros((len(first) + 1, first.shape[1], second.shape[1]))
        np.cumsum(first[:, :, None] * second[:, None, :], axis=0, out=sums[1:])
        return sums[window:] - sums[:-window]

    for some in blocks(len(fits), max(BLOCK, 8 * window)):
        rows = slice(some.start, some.stop + window - 1)
        gram, moment = totals(Z[rows], Z[rows]), totals(Z[rows], y[rows])
        fits[some] = (
            np.linalg.inv(gram) @ moment if y.shape[1] > 1 else np.linalg.solve(gram, moment)
        )
    return fits


def rolling(data):
    window = data.options["window"]
    checked = data.options["checked"] - (window - 1)
    yield Setting("cumulative sums", lambda: rolling_sums(data.X, data.y, window)[checked, 1:, -1])
