"""Sums for linear combinations of a design's columns, such as contrasts of its dummies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from .._data.columns import Columns
from .._data.conversion import conversion, copied_from
from .._data.table import Table
from .products import cross_products
from .sums import Sums, whole_exponent


def moved(folds: Sequence[Sums | None], old: Columns, new: Columns) -> Sequence[Sums | None]:
    """The same rows' sums for columns in another order, or with other levels or contrasts."""
    if old is new or not any(folds):
        return folds
    if (
        new.source is None
        and old.source is None
        and (old.names == new.names or new.positions_in(old, "X", "the model") is None)
    ):
        return folds
    matrix = conversion(old, new)
    return [sums and combined(sums, matrix) for sums in folds]


def combined(sums: Sums, matrix: Any) -> Sums:
    """For the design [1, X] @ matrix, a CSC matrix whose first column keeps the ones."""
    k = sums.n_targets
    d = matrix.shape[1]
    sizes = np.diff(matrix.indptr)
    origins = copied_from(matrix)
    if np.array_equal(origins, np.arange(sums.d)):
        return sums
    if ((origins >= 0) | (sizes == 0)).all():
        return sums.with_zeros(in_design=True).take(
            np.where(origins < 0, sums.d, origins), np.arange(k)
        )
    mixed = np.append(origins < 0, np.zeros(k, bool))
    whole = linalg.block_diag(matrix.toarray(), np.eye(k))
    # Only a column that is copied can keep its shift.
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
