"""Descent on sparse columns, keeping the residual up to date."""

from __future__ import annotations

import numpy as np

from ..._data.dataset import Dataset
from ..._kernels import sparse as kernels
from ..._kernels.penalty import PULL_NOISE, duality_gap
from ..._typing import Array
from ..sparse_sums import frame_columns, index_arrays
from .scaling import Penalty, Scaling, Settings, reciprocal

_MEMORY = 6  # sweeps that an Anderson step combines
RELAX = 1.0
ANDERSON = True
_NEAR = 0.9
_AIM = 0.35  # of the tolerance, whose half the gap must reach
_MOST_SWEEPS = 200  # between two looks at all columns


class SparseDesign:
    """Column j of [X, y] stands for scale[j] * matrix[:, j] - mean[j] * roots."""

    def __init__(self, data: Dataset, centred: bool) -> None:
        framed, p = frame_columns(data), data.X.width
        matrix, shift, exponent = framed.matrix, framed.shift[1:], framed.exponent[1:]
        self.roots = np.sqrt(framed.weights / framed.weights.sum())
        starts, self.rows = index_arrays(matrix)
        self.starts, self.values = starts[1:], matrix.data
        mean, variance = np.empty((2, len(shift)))
        kernels.weigh_columns(self.starts, self.rows, self.values, self.roots, mean, variance)
        moments = np.ldexp(mean, exponent), np.ldexp(np.sqrt(variance), exponent)
        self.scaling = Scaling.of(p, shift, *moments, centred)
        if not centred:
            for j in np.flatnonzero(shift):  # such a column is full
                self.column(j)[:] += np.ldexp(shift[j], -exponent[j]) * self.roots
        self.scale = reciprocal(np.ldexp(self.scaling.norm, -exponent))
        self.mean = mean * self.scale * centred
        # Columns of like length run together, so that their loops' ends are predicted.
        lengths = np.minimum(np.diff(self.starts[: p + 1]), 2**16 - 1).astype(np.uint16)
        order = np.argsort(lengths, kind="stable")
        self.order = order[self.scale[order] > 0].astype(np.uint64)
        self._matrix = matrix

    def column(self, j: int) -> Array:
        return self.values[self.starts[j] : self.starts[j + 1]]

    def times(self, theta: Array) -> Array:
        """Z @ theta, in the form of the kernel's residual."""
        scaled = np.zeros(self._matrix.shape[1])
        scaled[1 : 1 + len(theta)] = theta * self.scale[: len(theta)]
        product = self._matrix @ scaled
        return np.append(product, -(theta * self.mean[: len(theta)]).sum())

    def fitted(self, theta: Array) -> Array:
        product = self.times(theta)
        return product[:-1] + product[-1] * self.roots

    def pulls(self, residual: Array) -> Array:
        own = slice(self.scaling.p)
        products = (self._matrix.T @ residual)[1:][own]
        return products * self.scale[own] - self.mean[own] * np.einsum("i,i", self.roots, residual)

    def target(self, target: int) -> Array:
        j = self.scaling.p + target
        return self.column(j) * self.scale[j] - self.mean[j] * self.roots

    def descent(self, target: int, settings: Settings) -> SparseDescent:
        return SparseDescent(self, np.append(self.target(target), 0.0), settings)


class SparseDescent:
    """Sweeps over the columns at or near their thresholds, with Anderson extrapolation."""

    def __init__(self, design: SparseDesign, y: Array, settings: Settings) -> None:
        self.design, self.y, self.settings = design, y, settings
        self._pull = np.zeros(design.scaling.p)
        self._gap_for_movement = 1.0  # as last seen; it says when a check is worth its cost

    def _sweep(
        self, order: Array, theta: Array, penalty: Penalty, residual: Array, relaxation: float
    ) -> float:
        d = self.design
        return kernels.sweep(
            d.starts, d.rows, d.values, d.scale, d.mean, order, theta, *penalty,
            self.settings.positive, PULL_NOISE, relaxation, residual, self._pull,
        )  # fmt: skip

    def pull(self, theta: Array) -> Array:
        return self.design.pulls(self.y[:-1] - self.design.fitted(theta))

    def _squares(self, residual: Array) -> float:
        return float(np.einsum("i,i", residual[:-1], residual[:-1]) - residual[-1] ** 2)

    def solve(self, theta: Array, penalty: Penalty) -> tuple[float, int]:
        """Improve `theta` in place. Returns its gap and the sweeps made."""
        settings, order = self.settings, self.design.order
        residual, steps = self.y - self.design.times(theta), 1
        movement = self._sweep(order, theta, penalty, residual, 1.0) ** 0.5
        while True:
            near = (theta != 0) | (np.abs(self._pull) > _NEAR * penalty.l1)
            goal = min(0.5 * movement, _AIM * settings.tol / self._gap_for_movement)
            most = min(_MOST_SWEEPS, settings.max_iter - steps)
            movement, taken = self._iterate(
                order[near[order]], theta, penalty, residual, goal, most
            )
            steps += taken
            self._sweep(order, theta, penalty, residual, 0.0)
            gap = duality_gap(
                theta, self._pull, *penalty, settings.positive, self._squares(residual)
            )
            if movement and gap and not (np.abs(self._pull) > penalty.l1)[~near].any():
                self._gap_for_movement = gap / movement
            if gap <= settings.tol / 2 or steps >= settings.max_iter:
                return gap, steps

    def _iterate(
        self, order: Array, theta: Array, penalty: Penalty, residual: Array, goal: float, most: int
    ) -> tuple[float, int]:
        """Sweep until the movement is within `goal`. Returns the last movement and the count."""
        at = order.view(np.int64)
        own = penalty.take(at)

        def objective(values: Array, rest: Array) -> float:
            return self._squares(rest) + np.einsum(
                "i,i", np.abs(values), 2 * own.l1 + own.l2 * np.abs(values)
            )

        history, residuals = np.empty((_MEMORY + 1, len(at))), np.empty((_MEMORY, len(residual)))
        movement, taken = 0.0, 0
        while taken < most:
            history[0] = theta[at]
            for k in range(_MEMORY):
                movement, taken = (
                    self._sweep(order, theta, penalty, residual, RELAX) ** 0.5,
                    taken + 1,
                )
                if movement <= goal or taken == most:
                    return movement, taken
                history[k + 1], residuals[k] = theta[at], residual
            moves = np.diff(history, axis=0)
            products = np.einsum("ik,jk", moves, moves)
            mix = np.linalg.solve(
                products + 1e-12 * products.trace() * np.eye(_MEMORY), np.ones(_MEMORY)
            )
            values, rest = (np.einsum("i,ij", mix / mix.sum(), x) for x in (history[1:], residuals))
            allowed = not self.settings.positive or values.min() >= 0
            if ANDERSON and allowed and objective(values, rest) < objective(history[-1], residual):
                theta[at], residual[:] = values, rest
        return movement, taken
