"""Categories and polynomials by hand."""

import math

import numpy as np

from .._settings import Setting
from .least_squares import BLOCK, blocks


def categories(data):
    """The Gram matrix of the dummies is counted, so they are never made."""

    def fit():
        frame = data.X.select_dtypes("category")
        codes = [frame[name].cat.codes.to_numpy().astype(np.intp) for name in frame]
        sizes = [len(frame[name].cat.categories) for name in frame]
        dense = np.vstack(
            [data.y, data.X.select_dtypes("number").to_numpy().T, np.ones(len(frame))]
        )
        mixed = np.hstack([[np.bincount(own, column)[1:] for column in dense] for own in codes])

        def crossed(i, j):
            counts = np.bincount(codes[i] * sizes[j] + codes[j], minlength=sizes[i] * sizes[j])
            return counts.reshape(sizes[i], sizes[j])[1:, 1:]

        counted = np.block([[crossed(i, j) for j in range(len(codes))] for i in range(len(codes))])
        gram = np.block([[dense @ dense.T, mixed], [mixed.T, counted]])
        bread = np.linalg.inv(gram[1:, 1:])
        variance = (gram[0, 0] - gram[0, 1:] @ bread @ gram[0, 1:]) / (len(frame) - len(bread))
        return np.sqrt(variance * bread.diagonal()[:10])

    yield Setting("bincount", fit)


def _monomials(X, degree):
    """A row for each. Those of one degree that start at column j are column j times a run."""
    columns, (n, p) = X.T.copy(), X.shape
    count = math.comb(p + degree, degree)
    Z, starts, stop = np.empty((count, n)), [0] * p, 1
    Z[0] = 1
    for _ in range(degree):
        end = stop
        for j in range(p):
            run, starts[j] = Z[starts[j] : end], stop
            np.multiply(run, columns[j], out=Z[stop : stop + len(run)])
            stop += len(run)
    return Z


def polynomial(data):
    def fit():
        mean, gram, moment = data.X[:BLOCK].mean(axis=0), 0, 0
        for rows in blocks(len(data.y)):
            Z = _monomials(data.X[rows] - mean, 3)
            gram, moment = gram + Z @ Z.T, moment + Z @ data.y[rows]
        return np.linalg.solve(gram, moment) @ _monomials(data.X[:1000] - mean, 3)

    yield Setting("normal equations by blocks", fit)
