"""Standard errors, the bootstrap and Bayesian ridge by hand."""

from functools import partial

import numpy as np
from scipy import sparse

from .._estimators import double
from .._settings import Setting, on_one_thread_and_all
from .least_squares import BLOCK, blocks, moments


def standard_errors(X, y, cov_type, clusters=None):
    """The intercept's first. A summary's other columns cost nothing that grows with the rows."""
    (n, p), (x_mean, y_mean, gram, moment) = X.shape, moments(X, y, block=BLOCK)
    inverse = np.linalg.inv(gram)
    coef = inverse @ moment[:, 0]
    intercept, shift = y_mean[0] - x_mean @ coef, inverse @ x_mean
    bread = np.block([[1 / n + x_mean @ shift, -shift], [-shift[:, None], inverse]])
    if cov_type == "classical":
        squares = y @ y - n * y_mean[0] ** 2 - coef @ moment[:, 0]
        return np.sqrt(bread.diagonal() * squares / (n - p - 1))
    if cov_type == "HC3":
        variances = 0
        for rows in blocks(n):
            block = double(X[rows])
            influence = block @ bread[1:] + bread[0]
            leverage = influence[:, 0] + np.einsum("ij,ij->i", influence[:, 1:], block)
            variances += ((y[rows] - intercept - block @ coef) / (1 - leverage)) ** 2 @ influence**2
        return np.sqrt(variances)
    members = sparse.csc_array((y - intercept - X @ coef, clusters, np.arange(n + 1)))
    influence, count = np.column_stack([members.sum(axis=1), members @ X]) @ bread, members.shape[0]
    return np.sqrt((influence**2).sum(axis=0) * count / (count - 1) * (n - 1) / (n - p - 1))


def summary(data):
    kind, clusters = data.options["cov_type"], data.options.get("clusters")
    fit = partial(standard_errors, data.X, data.y, kind, clusters)
    yield from on_one_thread_and_all([Setting("normal equations by blocks", fit)])


def bootstrap_loop(X, y, resamples):
    """The last resample's counts, and every fit. A drawn row is taken once, with a weight."""
    n, rng = len(y), np.random.default_rng(0)
    Z = np.column_stack([np.ones(n), double(X), y])
    fits = np.empty((resamples, Z.shape[1] - 1))
    for fit in fits:
        rows = rng.integers(n, size=n)
        if n > 1000:  # below that, the extra calls cost more than the third of the rows they save
            counts = np.bincount(rows)
            drawn = np.flatnonzero(counts)
            sample = Z.take(drawn, axis=0)
            sample *= np.sqrt(counts[drawn])[:, None]
        else:
            sample = Z.take(rows, axis=0)
        gram = sample.T @ sample
        fit[:] = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
    return np.bincount(rows, minlength=n), fits


def bootstrap_batched(X, y, resamples):
    """As the loop, but the counts times each row's products give all the Gram matrices."""
    n, rng = len(y), np.random.default_rng(0)
    Z = np.vstack([np.ones(n), double(X).T, y])
    counts = np.empty((resamples, n), np.uint8)
    for some in blocks(resamples, max(1, 2**16 // n)):
        size = len(counts[some])
        drawn = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        counts[some] = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n)
    (first, second), sums = np.triu_indices(len(Z)), 0
    for rows in blocks(n, 1024):
        block = Z[:, rows]
        sums += counts[:, rows].astype(float) @ (block[first] * block[second]).T
    grams = np.empty((resamples, len(Z), len(Z)))
    grams[:, first, second] = grams[:, second, first] = sums
    return counts[-1], np.linalg.solve(grams[:, :-1, :-1], grams[:, :-1, -1:])[:, :, 0]


def bootstrap(data):
    def last(method):
        counts, fits = method(data.X, data.y, data.options["resamples"])
        return counts, fits[-1]

    yield Setting("batched", partial(last, bootstrap_batched))
    yield Setting("loop", partial(last, bootstrap_loop))


def bayesian_ridge(data):
    """MacKay's updates, on the eigenvalues of the Gram matrix."""

    def fit():
        (x_mean, y_mean, gram, moment), n = moments(data.X, data.y, block=BLOCK), len(data.y)
        values, vectors = np.linalg.eigh(gram)
        rotated, total, penalty = moment[:, 0] @ vectors, n * data.y.var(), 0.0
        for _ in range(10):
            coef, effective = rotated / (values + penalty), (values / (values + penalty)).sum()
            noise = (n - effective + 2e-6) / (total - coef @ (2 * rotated - values * coef) + 2e-6)
            penalty = (effective + 2e-6) / (coef @ coef + 2e-6) / noise
        coef = vectors @ coef
        return np.append(y_mean - x_mean @ coef, coef)

    yield Setting("normal equations by blocks", fit)
