"""Dependent columns: which coefficients they leave open, and the minimum-norm choice."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._machine import quiet_blas
from .._typing import Array
from .cholesky import ExtendedFactor, Factor

_LARGEST_RELATION = 4.0


class Rank(NamedTuple):
    """What the data identify, the intercept aside."""

    rank: int
    aliased: Array


class Dependence:
    """How each dependent design column is made from the independent ones."""

    def __init__(self, factor: Factor) -> None:
        sums = factor.sums
        self._sums = sums
        aliased = np.zeros(sums.d - 1, bool)
        self.rank = Rank(len(factor.order) - int(sums.squares[0] > 0), aliased)
        self._dependent = factor.order[:0]
        if self.rank.rank == len(aliased):
            return
        aliased[:] = True
        aliased[factor.order[factor.order > 0] - 1] = False
        if isinstance(factor, ExtendedFactor):  # the other kind leaves out only columns of zeros
            dependent = 1 + np.flatnonzero(aliased)
            # Columns that span all rows make the others exactly, whatever their rounding.
            spanning = len(factor.order) == sums.count
            noise = np.sqrt((sums.unrounded() if spanning else sums).floor[dependent])
            relations = factor.combine(factor.lower[:, dependent], noise)[0]
            related = relations[:, 1:].any(axis=1)  # the others are constant, and stay at zero
            self._dependent = dependent[related]
            self._relations = relations[related]
            aliased |= relations[:, 1:].any(axis=0)

    def minimise_norm(self, beta: Array, log_units: Array | float = 0.0) -> None:
        """Move `beta` to the solution with the same fit and the least norm.

        The norm is that of the user's coefficients times 2 ** `log_units`.
        """
        if not len(self._dependent):
            return
        basis = 1 + np.flatnonzero(self._relations[:, 1:].any(axis=0))
        columns = np.concatenate([basis, self._dependent])
        exponent = (self._sums.exponent[: self._sums.d] - log_units)[columns]
        unit = np.exp2(np.maximum(exponent - exponent.max(), -500))
        relations = self._relations[:, basis].T * unit[len(basis) :] / unit[: len(basis), None]
        with quiet_blas(len(basis)):
            spread = _least_norm(relations, beta[0][:, basis] / unit[: len(basis)]) * unit
            beta[0][:, columns] = spread
            beta[1][:, columns] = 0.0
            beta[0][:, 0] -= spread[:, len(basis) :] @ self._relations[:, 0]


def _least_norm(relations: Array, loads: Array) -> Array:
    """The shortest x, for each row of `loads`, with [I, relations] @ x = load.

    Columns are first exchanged with the basis until no relation is large. That makes the last
    solve well conditioned, however the columns' units differ.
    """
    r, m = relations.shape
    tableau = np.hstack([relations, loads.T])
    columns = np.arange(r + m)
    relations = tableau[:, :m]
    while True:
        i, j = np.unravel_index(np.abs(relations).argmax(), relations.shape)
        pivot = relations[i, j]
        if not abs(pivot) > _LARGEST_RELATION:
            break
        entering = tableau[:, j].copy()
        tableau[:, j] = 0.0
        tableau[i, j] = 1.0
        row = tableau[i] / pivot
        change = np.outer(entering, row)
        tableau -= change
        relations[np.abs(relations) < 1e-14 * np.abs(change[:, :m])] = 0.0  # rounding, not a link
        tableau[i] = row
        columns[[i, r + j]] = columns[[r + j, i]]
    kept = linalg.cho_solve(
        linalg.cho_factor(np.eye(r) + relations @ relations.T), tableau[:, m:], check_finite=False
    )
    result = np.empty((len(loads), r + m))
    result[:, columns] = np.vstack([kept, relations.T @ kept]).T
    return result
