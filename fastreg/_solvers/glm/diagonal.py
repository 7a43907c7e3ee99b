"""The cheapest preconditioner: the diagonal of the centred columns' Hessian."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..._data.columns import term_width
from ..._machine import quiet_blas
from ..._typing import Array
from ..elastic_net.scaling import reciprocal
from ..lapack import checked
from .rows import Rows

_LARGEST_HEAD = 1024
_DAMPING = 1e-12


class Diagonal:
    """`weigh` gives the rows' curvature. Where dummies come as codes, it knows two things more.

    The other columns, the *head*, get their exact block. And a term whose dummies add up to the
    ones can trade a constant with the intercept, which only the penalty resists: that direction is
    solved on its own, as in balancing (Mandel 1993).
    """

    def __init__(self, rows: Rows, weigh: Callable[[Rows], Array], l2: Array) -> None:
        X = rows.data.X
        has_head = X.is_coded and X.split.dense.width <= _LARGEST_HEAD
        head = np.append(0, 1 + X.split.columns) if has_head else np.zeros(1, np.int64)

        def sums(part: Rows) -> tuple[Array, ...]:
            weights = weigh(part)
            return *part.column_sums(weights), *([part.gram(weights, head)] if has_head else [])

        products, squares, *gram = rows.fold(sums)
        self._mean = products / (products[0] or 1.0)
        self._mean[0] = 0.0
        spread = np.maximum(squares - self._mean * products, 1e-12 * squares) + l2
        self._inverse = np.divide(1.0, spread, out=np.zeros(len(spread)), where=spread > 1e-300)
        self._head = head
        self._factor: tuple[Array, Array] | None = None
        tail = np.delete([l2, squares], head, axis=1).sum(axis=1)
        # Roughly, the least curvature in any direction beside the one that it assumes there.
        self.margin = float(tail[0] / tail.sum()) if tail.any() else 1.0
        if has_head:
            self._factorise(np.tril(gram[0]) + np.diag(l2[head]))
        terms = X.split.terms if X.is_coded and rows.frame.scale[0] else []
        spans = (slice(1 + at, 1 + at + term_width(x.term)) for at, x in terms if x.is_partition)
        self._partitions = [
            (own, l2[own] / l2[own].sum(), l2[own].sum()) for own in spans if l2[own].all()
        ]

    def _factorise(self, lower: Array) -> None:
        scale = reciprocal(np.sqrt(lower.diagonal()))
        lower *= scale * scale[:, None]
        np.fill_diagonal(lower, 1 + _DAMPING)
        with quiet_blas(0):
            factor, failed = lapack.dpotrf(lower, lower=True)
        self.margin = 0.0 if failed else min(self.margin, 100 * factor.diagonal().min() ** 2)
        if not failed and np.isfinite(factor).all():
            self._factor = factor, scale
            self._inverse[self._head] = 0.0

    def solve(self, gradient: Array) -> Array:
        gradient = gradient.copy() if self._partitions else gradient
        trades = []
        for own, shares, _ in self._partitions:
            trades.append(gradient[:, own].sum(axis=1, keepdims=True) - gradient[:, :1])
            gradient[:, own] -= trades[-1] * shares
        step = (gradient - gradient[:, :1] * self._mean) * self._inverse
        step[:, 0] -= np.einsum("ij,j", step, self._mean)
        if self._factor is not None:
            factor, scale = self._factor
            with quiet_blas(0):
                own = checked("dpotrs", factor, (gradient[:, self._head] * scale).T, lower=True)[0]
            step[:, self._head] += own.T * scale
        for (own, shares, total), trade in zip(self._partitions, trades, strict=True):
            constant = trade / total - np.einsum("ij,j", step[:, own], shares)[:, None]
            step[:, own] += constant
            step[:, :1] -= constant
        return step
