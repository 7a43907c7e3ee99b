"""The kernels of the elastic net, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg._kernels import face, penalty
from fastreg._solvers.elastic_net.sparse import SparseColumns
from fastreg._solvers.sparse_sums import Compressed


@pytest.mark.parametrize("place", [0, 4, 10])
def test_a_face_factor_follows_its_members(rng, place):
    X = rng.standard_normal((40, 15))
    gram, lower, members, ridge = X.T @ X, np.zeros((16, 16)), rng.permutation(15), rng.random(15)
    for block in (0, 5, 0, 5), (5, 9, 0, 5), (9, 11, 0, 5), (5, 11, 5, 11):
        face.extend(gram, lower, members, ridge, *block)
    kept = np.delete(members[:11], place)
    face.remove(lower, members, 11, place, np.empty(15), np.empty(15))
    expected = np.linalg.cholesky((gram + np.diag(ridge))[np.ix_(kept, kept)])
    assert members[:10].tolist() == kept.tolist()
    assert_allclose(np.tril(lower[:10, :10]), expected, atol=1e-11)


def test_the_gap_is_primal_less_dual(rng):
    X, y, theta = rng.standard_normal((30, 6)) / 5, rng.standard_normal(30) / 5, rng.random(6) / 9
    residual, l1 = y - X @ theta, np.full(6, 0.05)
    dual = residual * min(1, 0.05 / np.abs(X.T @ residual).max())
    expected = residual @ residual / 2 + l1 @ theta - (y @ dual - dual @ dual / 2)
    gap = penalty.duality_gap(theta, X.T @ residual, l1, 0 * l1, False, residual @ residual)
    assert_allclose(gap, expected)


@pytest.mark.parametrize("count", [1, 3, 6])
def test_compressed_columns_stand_for_centred_ones(rng, count):
    X = sparse.random_array((50, 20), density=0.2, rng=rng, format="csc")
    matrix = Compressed(X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data)
    scale, mean, roots, chosen = (
        rng.random(20),
        rng.random(20),
        rng.random(50),
        np.array([7, 2, 19]),
    )
    columns, Z = (
        SparseColumns(matrix, scale, mean, roots),
        X.toarray() * scale - np.outer(roots, mean),
    )
    residuals = rng.standard_normal((count, 50))
    assert_allclose(columns.correlations(residuals, 2), residuals @ Z)
    assert_allclose(columns.take(chosen).fitted(scale[:3]), Z[:, chosen] @ scale[:3])
