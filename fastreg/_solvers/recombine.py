"""Sums for linear combinations of a design's columns, such as contrasts of its dummies."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from .._data.table import Table
from .products import cross_products
from .sums import Sums, whole_exponent


def combined(sums: Sums, matrix: Any) -> Sums:
    """For the design [1, X] @ matrix, a CSC matrix whose first column keeps the ones."""
    k = sums.n_targets
    d = matrix.shape[1]
    sizes = np.diff(matrix.indptr)
    if (sizes == 1).all() and (matrix.data == 1).all():
        return sums.take(matrix.indices, np.arange(k))
    mixed = np.append(sizes != 1, np.zeros(k, bool))
    whole = linalg.block_diag(matrix.toarray(), np.eye(k))
    # Only a column that is copied can keep its shift.
    mixed |= whole.sum(axis=0) != 1
    shift = np.where(whole[:, mixed].any(axis=1), 0.0, sums.shift)
    old = sums.reframed(shift, whole_exponent(sums.magnitude(shift)))
    exponent = np.where(whole != 0, old.exponent[:, None], old.exponent.min()).max(axis=0)
    scaled = np.ldexp(whole, old.exponent[:, None] - exponent)
    q = len(whole)
    products = np.zeros((2, q, q))
    products[:, : sums.d, : sums.d] = old.symmetric()
    products[:, sums.d :, : sums.d] = old.values[:, sums.d :, :-1]
    products[:, : sums.d, sums.d :] = products[:, sums.d :, : sums.d].swapaxes(1, 2)
    for _ in range(2):
        width = products.shape[2]
        products = cross_products(
            scaled, Table([products], q), None, np.zeros(width), np.ones(width), 1
        )
    values = np.zeros((2, d + k, d + 1))
    values[:, :, :d] = products[:, :, :d]
    values[:, d:, d] = old.values[:, sums.d :, -1]
    rounding = (sums.rounding[:, None] * (whole != 0)).max(axis=0)
    return replace(
        sums,
        values=values,
        shift=(shift[:, None] * whole).sum(axis=0),
        exponent=exponent,
        rounding=rounding,
    )
