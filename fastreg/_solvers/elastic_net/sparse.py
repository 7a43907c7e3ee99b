"""Coordinate descent on sparse columns, keeping the residual up to date."""

from dataclasses import dataclass

import numpy as np

from ..._data.dataset import Dataset
from ..._kernels import sparse as kernels
from ..._kernels.penalty import CORRELATION_NOISE, duality_gap
from ..._typing import Array
from ..sparse_sums import Compressed, frame_columns
from .scaling import ElasticNetSettings, Penalty, Scaling, reciprocal
from .working_set import WorkingSet

_MEMORY = 6  # sweeps that an Anderson step combines
_NEAR = 0.9  # a zero's correlation, over its threshold, above which it is swept with the others
_AIM = 0.35  # of the tolerance, whose half the gap must reach
_MOST_SWEEPS = 200  # between two looks at all members


@dataclass(frozen=True)
class SparseColumns:
    """Compressed columns, where column j stands for scale[j] * values - mean[j] * roots."""

    matrix: Compressed
    scale: Array
    mean: Array
    roots: Array

    def times(self, theta: Array) -> Array:
        """Z @ theta as x[:-1] + x[-1] * roots, which is the form of the kernel's residual."""
        out = np.zeros(len(self.roots) + 1)
        kernels.add_columns(*self.matrix, theta * self.scale, out)
        out[-1] = -np.einsum("i,i", theta, self.mean)
        return out

    def fitted(self, theta: Array) -> Array:
        product = self.times(theta)
        return product[:-1] + product[-1] * self.roots

    def correlations(self, residuals: Array, threads: int) -> Array:
        """Each column's product with each of the `residuals`."""
        result = np.multiply(self.matrix.products(residuals, threads), self.scale, order="C")
        if self.mean.any():
            result -= np.einsum("ij,j", residuals, self.roots)[:, None] * self.mean
        return result

    def take(self, columns: Array) -> SparseColumns:
        old = self.matrix.starts
        starts = np.zeros(len(columns) + 1, np.uint64)
        np.cumsum(old[columns + 1] - old[columns], out=starts[1:])
        new = Compressed(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]))
        kernels.copy_columns(*self.matrix, columns, new.rows, new.values)
        return SparseColumns(new, self.scale[columns], self.mean[columns], self.roots)


class SparseDesign:
    def __init__(self, data: Dataset, centred: bool) -> None:
        framed = frame_columns(data)
        p = data.X.width
        self.threads = data.threads
        starts, rows, values = framed.matrix._replace(starts=framed.matrix.starts[1:])
        shift = framed.shift[1:]
        exponent = framed.exponent[1:]
        roots = np.sqrt(framed.weights / framed.weights.sum())
        mean, variance = np.empty((2, len(shift)))
        kernels.weigh_columns(starts, rows, values, roots, mean, variance)
        moments = np.ldexp(mean, exponent), np.ldexp(np.sqrt(variance), exponent)
        self.scaling = Scaling.of(p, shift, *moments, centred)
        if not centred:
            for j in np.flatnonzero(shift):  # such a column is full
                values[starts[j] : starts[j + 1]] += np.ldexp(shift[j], -exponent[j]) * roots
        scale = reciprocal(np.ldexp(self.scaling.norm, -exponent))
        mean *= scale * centred
        self.columns = SparseColumns(
            Compressed(starts[: p + 1], rows, values), scale[:p], mean[:p], roots
        )
        self.targets = values[starts[p] :].reshape(-1, len(roots)) * scale[p:, None]
        self.targets -= mean[p:, None] * roots

    def descent(self, target: int, settings: ElasticNetSettings) -> SparseSet:
        return SparseSet(self, self.targets[target], settings)


class SparseSet(WorkingSet):
    inner: SparseDescent

    def __init__(self, design: SparseDesign, y: Array, settings: ElasticNetSettings) -> None:
        super().__init__(design.columns.correlations(y[None], design.threads)[0], len(y), settings)
        self.design = design
        self.y = y
        self.inner = SparseDescent(design.columns.take(self.members), y, settings)

    def _include(self, new: Array, needed: Array) -> None:
        members = np.concatenate([self.members[needed], new])
        starts = self.design.columns.matrix.starts
        # Columns of like length run together, so that their loops' ends are predicted.
        lengths = np.minimum(starts[members + 1] - starts[members], 255).astype(np.uint8)
        self.members = members[np.argsort(lengths, kind="stable")]
        self.inner.columns = self.design.columns.take(self.members)

    def _all_correlations(self, thetas: Array) -> Array:
        residuals = self.y - [self.inner.columns.fitted(theta) for theta in thetas]
        return self.design.columns.correlations(residuals, self.design.threads)


class SparseDescent:
    """Sweeps over the columns at or near their thresholds, with Anderson extrapolation."""

    def __init__(self, columns: SparseColumns, y: Array, settings: ElasticNetSettings) -> None:
        self.columns = columns
        self.y = np.append(y, 0.0)
        self.settings = settings
        self._gap_for_movement = 1.0  # as last seen; it says when a check is worth its cost

    def correlation(self, theta: Array) -> Array:
        return self.columns.correlations((self.y[:-1] - self.columns.fitted(theta))[None], 1)[0]

    def solve(self, theta: Array, units: Penalty, alpha: float) -> tuple[float, int]:
        settings = self.settings
        z = self.columns
        penalty = units.times(alpha)
        residual = self.y - z.times(theta)
        correlation = np.zeros(len(theta))
        everything = np.flatnonzero(z.scale)
        steps = 1

        def sweep(order: Array, move: bool = True) -> float:
            return kernels.sweep(
                *z.matrix,
                z.scale,
                z.mean,
                order.view(np.uint64),
                theta,
                *penalty,
                settings.positive,
                CORRELATION_NOISE,
                move,
                residual,
                correlation,
            )

        movement = sweep(everything)
        while True:
            near = (theta != 0) | (np.abs(correlation) > _NEAR * penalty.l1)
            order = np.flatnonzero(near)
            goal = min(0.5 * movement, _AIM * settings.tol / self._gap_for_movement)
            history = []
            for _ in range(min(_MOST_SWEEPS, settings.max_iter - steps)):
                movement = sweep(order)
                steps = steps + 1
                if movement <= goal:
                    break
                history.append((theta[order], residual.copy()))
                if len(history) > _MEMORY:
                    theta[order], residual[:] = self._extrapolated(history, penalty.take(order))
                    history = []
            sweep(everything, move=False)
            gap = duality_gap(theta, correlation, *penalty, settings.positive, _squares(residual))
            if movement and gap and not (np.abs(correlation) > penalty.l1)[~near].any():
                self._gap_for_movement = gap / movement
            if gap <= settings.tol / 2 or steps >= settings.max_iter:
                return gap, steps

    def _extrapolated(
        self, history: list[tuple[Array, Array]], own: Penalty
    ) -> tuple[Array, Array]:
        """The mix of recent (theta, residual) pairs that moves least, if it beats the last."""

        def objective(pair: tuple[Array, Array]) -> float:
            size = np.abs(pair[0])
            return _squares(pair[1]) + np.einsum("i,i", size, 2 * own.l1 + own.l2 * size)

        thetas, residuals = map(np.array, zip(*history, strict=True))
        moves = np.diff(thetas, axis=0)
        products = np.einsum("ik,jk", moves, moves)
        products.flat[:: _MEMORY + 1] += 1e-12 * products.trace() + 1e-300
        mix = np.linalg.solve(products, np.ones(_MEMORY))
        theta, residual = (np.einsum("i,ij", mix / mix.sum(), x[1:]) for x in (thetas, residuals))
        if self.settings.positive and theta.min() < 0:
            return history[-1]
        return min(history[-1], (theta, residual), key=objective)


def _squares(residual: Array) -> float:
    return float(np.einsum("i,i", residual[:-1], residual[:-1]) - residual[-1] ** 2)
