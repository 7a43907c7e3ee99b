"""Least squares and ridge by hand."""

from functools import partial

import numpy as np

from .._estimators import double
from .._settings import Setting, ladder

BLOCK = 4096  # rows: few enough to stay in the cache between products


def blocks(n, size=BLOCK):
    return (slice(start, start + size) for start in range(0, n, size))


def _sums(X, y, weights):
    X = double(X)
    roots = np.ones(len(X)) if weights is None else np.sqrt(weights)
    if weights is not None:
        X, y = X * roots[:, None], y * roots[:, None]
    return roots @ roots, roots @ X, roots @ y, X.T @ X, X.T @ y


def moments(X, y, weights=None, block=None):
    """The means of X and y, and their centred products. X is not copied for centring."""
    y = y.reshape(len(y), -1)
    if block is None:
        sums = _sums(X, y, weights)
    else:
        sums = [0] * 5
        for rows in blocks(len(y), block):
            more = _sums(X[rows], y[rows], None if weights is None else weights[rows])
            sums = [so_far + part for so_far, part in zip(sums, more, strict=True)]
    total, x_sum, y_sum, gram, moment = sums
    x_mean, y_mean = x_sum / total, y_sum / total
    return x_mean, y_mean, gram - np.outer(x_sum, x_mean), moment - np.outer(x_sum, y_mean)


def normal_equations(X, y, weights=None, alpha=0.0, block=None, refinements=0):
    x_mean, y_mean, gram, moment = moments(X, y, weights, block)
    gram.flat[:: len(gram) + 1] += alpha
    coef = np.linalg.solve(gram, moment)
    for _ in range(refinements):  # each wins back digits that squaring the condition lost
        residuals = y.reshape(len(y), -1) - (y_mean - x_mean @ coef) - double(X) @ coef
        residuals *= 1 if weights is None else weights[:, None]
        moment = double(X).T @ residuals - np.outer(x_mean, residuals.sum(axis=0))
        coef += np.linalg.solve(gram, moment - alpha * coef)
    return np.vstack([y_mean - x_mean @ coef, coef])


def dual_equations(X, y, alpha=0.0):
    X, y, n = double(X), y.reshape(len(y), -1), len(y)
    kernel = X @ X.T
    means = kernel.mean(axis=0)
    # Adding a multiple of the ones removes the null direction that centring makes.
    kernel += means.mean() + kernel.trace() / n**2 - means - means[:, None]
    kernel.flat[:: n + 1] += alpha
    coef = X.T @ np.linalg.solve(kernel, y - y.mean(axis=0))
    return np.vstack([(y - X @ coef).mean(axis=0), coef])


def lstsq(X, y, weights=None):
    X, y = double(X), y.reshape(len(y), -1)
    x_mean, y_mean = np.average(X, 0, weights), np.average(y, 0, weights)
    X, y = X - x_mean, y - y_mean
    if weights is not None:
        X *= np.sqrt(weights)[:, None]
        y *= np.sqrt(weights)[:, None]
    coef = np.linalg.lstsq(X, y, rcond=1e-13)[0]
    return np.vstack([y_mean - x_mean @ coef, coef])


def least_squares(data):
    X, y = data.X, data.y
    weights, alpha = data.options["sample_weight"], data.options.get("alpha", 0.0)
    if X.shape[0] > X.shape[1]:
        whole = partial(normal_equations, X, y, weights, alpha)
        for name, fit in (("by blocks", partial(whole, block=BLOCK)), ("whole", whole)):
            yield from ladder(f"normal equations {name}", fit, "refinements", (0, 1, 2, 3))
    else:
        yield Setting("dual normal equations", partial(dual_equations, X, y, alpha))
    if not alpha:
        yield Setting("lstsq", partial(lstsq, X, y, weights))


def predict(data):
    terms = normal_equations(data.X, data.y)[:, 0]
    yield Setting("X @ coef", lambda: data.X @ terms[1:] + terms[0])


def ridge_cv(data):
    """One eigendecomposition gives every alpha's leave-one-out errors."""

    def fit():
        x_mean, y_mean, gram, moment = moments(data.X, data.y, block=BLOCK)
        values, vectors = np.linalg.eigh(gram)
        inverses = 1 / (values[:, None] + data.options["alphas"])
        coefs, n, total = inverses * (vectors.T @ moment), len(data.y), 0
        for rows in blocks(n):
            rotated = (data.X[rows] - x_mean) @ vectors
            residuals = data.y[rows, None] - y_mean - rotated @ coefs
            total += ((residuals / (1 - 1 / n - rotated**2 @ inverses)) ** 2).sum(axis=0)
        return total.min() / n

    yield Setting("eigendecomposition", fit)
