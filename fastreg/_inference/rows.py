"""The rows of a data set in a `Basis`, a block at a time. Rows of weight zero are left out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table, block_size, spans
from .._kernels import whiten
from .._kernels.pack import LINE
from .._kernels.whiten import SATURATED
from .._machine import aligned, run_tasks
from .._typing import Array
from .basis import Basis

COMPONENTS = -1  # in place of a power of 1 - leverage: leave the components as they are
_PLAIN_GROWTH = 1e4  # of rounding errors in a plain product: 12 digits survive


class RowBlocks:
    """Quantities for each row that has weight: `rank` components or scores, and leverage last."""

    unit: Array  # of each target's residuals

    def __init__(self, data: Dataset, rank: int, height: int) -> None:
        self.rank = rank
        self.count = data.count
        self.threads = data.threads
        self.kept = data.kept
        self.height = height + LINE  # of a block: whole vectors of components can be read
        size = block_size(data.count * height)
        self.block_rows = max(1, size // (2 * height * whiten.DEPTH)) * whiten.DEPTH

    def spans(self) -> list[tuple[int, int]]:
        return spans(self.count, self.block_rows)

    def block(self, start: int, stop: int, power: int = COMPONENTS) -> Array:
        """(quantity, row): the components or scores, then the residuals; leverage is last.

        Scores are as in `whiten.whiten`. Both axes are padded with arbitrary numbers.
        """
        if self.kept is None:
            return self._read(start, stop, power)
        kept = self.kept[start:stop]
        out = self._room(stop - start)
        done = 0
        while done < len(kept):
            end = int(kept.searchsorted(kept[done] + 2 * self.block_rows))
            raw = self._read(int(kept[done]), int(kept[end - 1]) + 1, power)
            out[:, done:end] = raw.take(kept[done:end] - kept[done], axis=1)
            done = end
        return out

    def _room(self, rows: int) -> Array:
        # An odd number of cache lines spreads the runs over the cache's sets.
        return aligned((self.height, ((rows + whiten.DEPTH) // LINE + 1 | 1) * LINE))

    def _read(self, start: int, stop: int, power: int) -> Array:
        """`block` for a span of all rows."""
        raise NotImplementedError


class WhiteRows(RowBlocks):
    """Each row's components along a basis and its residuals, times the root of its weight.

    The residuals are those of `beta`, in the system's units, over their `norm`. If the weights are
    `frequencies`, leverage and scores are those that each copy of a row would have.
    """

    def __init__(
        self,
        data: Dataset,
        basis: Basis,
        beta: Array,
        norm: Array,
        targets: Array,
        frequencies: bool = False,
    ) -> None:
        system = basis.system
        rank = basis.rank
        k = len(targets)
        used = np.append(np.arange(system.d), system.d + targets)
        self._data = data
        self._targets = targets
        self._weights = data.weights
        self._frequencies = frequencies
        self._unit = 2.0 ** -int(system.exponent[0])
        self._scale = np.ldexp(1.0, (system.exponent[0] - system.exponent[used]).clip(-1022, 1022))
        self._shift = system.shift[used] * self._scale

        order = basis.factor.order
        self._columns = np.concatenate([order, system.d + np.arange(k)])
        height = -(-(rank + k) // whiten.HEIGHT) * whiten.HEIGHT
        matrix = np.zeros((2, height, rank + k))
        matrix[:, :rank, :rank] = basis.inverse[:, :, order]
        matrix[:, rank : rank + k, :rank] = -beta[:, targets][:, :, order]
        matrix[0, rank : rank + k, rank:] = np.eye(k)
        # A factor that is not a power of two would round the double-double coefficients.
        fraction, power = np.frexp(norm[targets])
        matrix[:, rank : rank + k] *= np.ldexp(1.0 * (fraction > 0), -power)[:, None]
        self.unit = np.ldexp(1.0, power + system.exponent[system.d + targets])  # of the residuals
        growth = (matrix[0] ** 2 * system.squares[used[self._columns]]).sum(axis=1).max()
        self._matrix = matrix if growth > _PLAIN_GROWTH**2 else matrix[:1]
        self._extents = np.arange(whiten.HEIGHT, height + 1, whiten.HEIGHT).clip(max=rank + k)
        super().__init__(data, rank, height)

    @cached_property
    def _table(self) -> Table:
        """Not before rows are read: those in chunks have none."""
        data = self._data
        return data.with_columns(data.X, data.y.take(self._targets)).table()

    @classmethod
    def of_fit(
        cls, data: Dataset, basis: Basis, targets: Array, frequencies: bool = False
    ) -> WhiteRows:
        """With the residuals of least squares."""
        return cls(data, basis, basis.beta, basis.residual_roots, targets, frequencies)

    def _read(self, start: int, stop: int, power: int) -> Array:
        rows = stop - start
        out = self._room(stop - start)
        roots, shares = factors = np.ones((2, rows + whiten.DEPTH))
        if self._weights is not None:
            weights = self._weights[start:stop]
            np.sqrt(weights, out=roots[:rows])
            if self._frequencies:
                np.divide(1.0, weights, out=shares[:rows], where=weights > 0)
        roots *= self._unit
        work = np.zeros(whiten.work_size(self._table.width))
        for first, count, layout in self._table.blocks(start, stop):
            whiten.whiten(
                layout,
                count,
                self._shift,
                self._scale,
                self._matrix,
                self._columns,
                self._extents,
                self.rank,
                power,
                factors[0],
                factors[1],
                work,
                out,
                first - start,
            )
        return out

    def residuals_and_leverage(self) -> tuple[Array, Array]:
        """Of shapes (targets, rows), in `unit`s, and (rows,)."""
        residuals = np.empty((len(self.unit), self.count))
        leverage = np.empty(self.count)

        def task(span: tuple[int, int]) -> None:
            block = self.block(*span)[:, : span[1] - span[0]]
            residuals[:, slice(*span)] = block[self.rank : self.rank + len(self.unit)]
            leverage[slice(*span)] = block[-1]

        run_tasks(task, self.spans(), self.threads)
        return residuals, leverage


class ScoreRows(RowBlocks):
    """Each row's `slopes`, (runs, rows), times the basis: `size` numbers in all."""

    def __init__(
        self,
        data: Dataset,
        functions: Callable[[int, int], Array],
        size: int,
        curvature: Array,
        slopes: Array,
        copies: Array | None,
    ) -> None:
        super().__init__(data, size, size)
        self.unit = np.ones(1)
        self._functions = functions
        self._curvature = curvature
        self._slopes = slopes
        self._copies = copies

    @np.errstate(invalid="ignore", over="ignore")  # in rows without weight
    def _read(self, start: int, stop: int, power: int) -> Array:
        own = slice(start, stop)
        out = self._room(stop - start)
        single = len(self._slopes) == 1
        functions = self._functions(start, stop)
        curvature = self._curvature[own]
        share = 1.0 if self._copies is None else 1 / np.maximum(self._copies[own], 1.0)
        leverage = np.einsum("ji,ji->i", functions, functions) * curvature * share * single
        if power < 0:
            factors = np.sqrt(curvature)[None]
        else:
            rest = np.where(1 - leverage > SATURATED, 1 - leverage, np.inf)
            factors = self._slopes[:, own] * np.sqrt(share / rest**power)
        out[: self.rank, : stop - start] = (factors[:, None] * functions).reshape(self.rank, -1)
        out[-1, : stop - start] = leverage
        return out
