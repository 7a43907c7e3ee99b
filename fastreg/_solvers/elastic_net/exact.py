"""An active-set method in double-double, for columns that a float64 Gram matrix cannot tell apart.

It is feature-sign search: solve with the signs held, stop where a coefficient meets zero, and
otherwise let in the column that most exceeds its threshold.
"""

import numpy as np

from ..._data.table import Table
from ..._kernels.extended import two_sum
from ..._typing import Array
from ..cholesky import ExtendedFactor
from ..least_squares import penalised
from ..products import cross_products
from ..sums import Sums
from .scaling import Penalty, reciprocal

_MOST_STEPS = 100
_CORRELATION_NOISE = 1e-26  # as `CORRELATION_NOISE`, for compensated sums


class ExactDescent:
    """For one target. Coordinates and penalties are the solver's, where columns have unit norm."""

    def __init__(self, sums: Sums, centred: bool, target: int, varies: Array) -> None:
        sums = sums.take(np.arange(sums.d), np.array([target]))
        self.sums = sums if centred else sums.through_origin()
        self.norms = np.sqrt(np.maximum(self.sums.centred_squares[1:-1], 0.0)) * varies
        self.target_norm = np.sqrt(self.sums.centred_squares[-1])

    def solve(self, theta: Array, penalty: Penalty, positive: bool) -> Array | None:
        """The minimum, from a start near it. None if active columns are exactly dependent."""
        signs = np.sign(theta)
        for _ in range(_MOST_STEPS):
            if (beta := self._on_face(signs, penalty)) is None:
                return None
            new = beta[0, 1:] * self.norms / self.target_norm
            crossing = np.flatnonzero((new * signs < 0) & (positive | (penalty.l1 > 0)))
            if len(crossing):
                shares = theta[crossing] / (theta - new)[crossing]
                theta = theta + shares.min() * (new - theta)
                blocker = crossing[shares.argmin()]
                theta[blocker] = signs[blocker] = 0.0
                continue
            theta = new
            correlation = self._correlation(beta) * (signs == 0)
            excess = (correlation if positive else np.abs(correlation)) - penalty.l1 * (1 + 1e-9)
            entering = excess.argmax()
            if excess[entering] <= _CORRELATION_NOISE * (1 + np.abs(theta).sum()):
                return theta
            signs[entering] = np.sign(correlation[entering])
        return None

    def _on_face(self, signs: Array, penalty: Penalty) -> Array | None:
        """The minimum with these signs held, as (2, d) coefficients in the units of the sums."""
        active = np.flatnonzero(signs)
        columns = np.append(0, 1 + active)
        norms = self.norms[active]
        face = penalised(self.sums.take(columns, np.array([0])), penalty.l2[active] * norms**2)
        products = face.values[:, face.d, 1 : face.d]
        thresholds = (penalty.l1 * signs)[active] * norms * self.target_norm
        products[0], lost = two_sum(products[0], -thresholds)
        products[1] += lost
        factor = ExtendedFactor.of(face)
        if np.count_nonzero(factor.order) < len(active):
            return None
        beta = np.zeros((2, self.sums.d))
        beta[:, columns] = factor.coefficients(1)[:, 0]
        return beta

    def _correlation(self, beta: Array) -> Array:
        """Each column's product with the residual."""
        d = self.sums.d
        matrix = Table([self.sums.symmetric()], d)
        fitted = cross_products(beta[:, :, None], matrix, None, np.zeros(d), np.ones(d), 1)
        products = (self.sums.values[:, d, :d] - fitted[:, :, 0]).sum(axis=0)
        return products[1:] * reciprocal(self.norms) / self.target_norm
