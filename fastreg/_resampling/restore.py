"""From a resample's sums in the full data's basis back to `Sums`, for any model's solver."""

from dataclasses import replace

import numpy as np

from .._data.table import Table
from .._inference.basis import Basis
from .._solvers.cholesky import ExtendedFactor
from .._solvers.products import cross_products, sum_products
from .._solvers.sums import Sums
from .._typing import Array


class Restorer:
    """Makes rank + 1 rows that have a resample's sums, and sums their products exactly.

    Only the well-conditioned factor in the basis is rounded, so ill conditioning costs no digits.
    """

    def __init__(self, basis: Basis) -> None:
        system = basis.system
        rank = basis.rank
        k = basis.system.n_targets
        self._basis = basis
        self._frame = (np.zeros(system.d + k), np.ones(system.d + k))
        # Each column as a combination of the basis and of the targets' residuals.
        axes = np.zeros((2, rank + k, system.d + k))
        axes[0, :rank] = basis.components.T
        axes[0, rank:, system.d :] = np.eye(k)
        if isinstance(basis.factor, ExtendedFactor):
            axes[1, :rank] = basis.factor.lower[1, :, :rank].T
        self._axes = Table([axes], rank + k)
        self._filled = np.tri(rank + k, rank + 1, dtype=bool)

    def _of_root(self, root: Array) -> Sums:
        """`root` holds the basis and the residuals as rank + 1 rows, (rank + targets, rank + 1)."""
        system = self._basis.system
        rows = cross_products(root, self._axes, None, *self._frame, 1)
        table = Table([rows.swapaxes(1, 2)], root.shape[1])
        return replace(system, values=sum_products(table, system.d, None, *self._frame, True, 1))

    def of_factor(self, factor: Array, unit: Array) -> Sums:
        """From a factor packed as `solve_tiles` leaves it, whose residuals are in `unit`s."""
        root = np.zeros(self._filled.shape)
        root[self._filled] = factor[: np.count_nonzero(self._filled)]
        root[self._basis.rank :] *= unit[:, None]
        return self._of_root(root)

    def of_targets(self, components: Array) -> Sums:
        """The full design, with targets that have other components and the same residual sums."""
        basis = self._basis
        root = np.eye(*self._filled.shape)
        root[basis.rank :, :-1] = components - basis.components[basis.system.d :]
        root[basis.rank :, -1] = np.sqrt(basis.residual_squares)
        return self._of_root(root)
