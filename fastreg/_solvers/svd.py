"""A singular value decomposition that columns in very different units do not spoil."""

import numpy as np
from scipy import linalg

from .._typing import Array
from .lapack import checked


def left_vectors(matrix: Array) -> tuple[Array, Array]:
    """Left singular vectors and values, by the quickest method that keeps the small ones."""
    if not matrix.size:
        return np.empty((0, 0)), np.empty(0)
    sizes = np.abs(matrix).max(axis=0)
    unit = sizes.max()
    if unit > 1e4 * sizes[sizes > 0].min():  # one-sided Jacobi is not troubled by units
        values, _, vectors, work, _ = checked("dgejsv", matrix.T, joba=2, jobu=3, jobr=0, jobp=1)
        return vectors, values * (work[0] / work[1])
    squares, vectors = linalg.eigh((matrix / unit) @ (matrix / unit).T, driver="evd")
    if squares[0] > 1e-6 * squares[-1]:
        return vectors, np.sqrt(squares) * unit
    return linalg.svd(matrix, full_matrices=False)[:2]
