"""Working sets of a dense X whose whole Gram matrix is not worth having."""

from functools import cached_property

import numpy as np

from ..._data.dataset import Dataset, Schema
from ..._data.table import BLOCK_SIZE, Table, spans
from ..._machine import require_memory, run_tasks
from ..._typing import Array
from ..gather import gather_plainly
from ..predict import Predictor, predict
from ..products import cross_products, sum_products, weight_exponent
from .gram import GramDescent, GramDesign
from .scaling import ElasticNetSettings, Scaling
from .working_set import WorkingSet

_NEAR = 64  # a column's offset, in norms, up to which it need not be shifted first


class DenseDesign:
    """The columns of X, read when they are needed."""

    def __init__(self, data: Dataset, centred: bool) -> None:
        self.data = data
        p = data.X.width
        k = data.y.width
        try:  # with y as the design, one pass gives each column's moments and first correlations
            rows = data.replaced(X=data.y, y=data.X, schema=Schema(data.schema.y, data.schema.x))
            swapped = GramDesign(gather_plainly(rows), centred)
        except ValueError:
            data.require_finite()  # names the right argument
            raise
        own = swapped.scaling
        self.scaling = Scaling(
            p, *(np.roll(x, -k) for x in (own.shift, own.mean, own.norm, own.deviation))
        )
        self.first_correlations = swapped.products[k:].T
        self.inverse = self.scaling.inverse
        weights = np.ones(data.X.n_rows) if data.weights is None else data.weights
        weights = np.ldexp(weights, -2 * weight_exponent(weights))
        self.roots = np.sqrt(weights / weights.sum())
        self.near = (np.abs(self.scaling.shift) * self.inverse).max() < _NEAR
        part = data.X.parts[0]
        whole = self.near and len(data.X.parts) == 1
        self._transposed = Table([part.T], p) if whole and isinstance(part, np.ndarray) else None

    def read(self, table: Table, which: Array, out: Array) -> None:
        """Write the columns of `table`, which are `which` of [X, y], in the solver's units."""
        shift = self.scaling.shift[which]
        mean = self.scaling.mean[which]
        inverse = self.inverse[which]

        def task(span: tuple[int, int]) -> None:
            roots = self.roots[slice(*span)]
            if self.near:
                block = table.read(*span, shift + mean, inverse)[0]
            else:
                block = (table.read(*span, shift)[0] - mean[:, None]) * inverse[:, None]
            block[:, roots == 0] = 0.0
            np.multiply(block, roots, out=out[:, slice(*span)])

        run_tasks(task, table.row_spans(), self.data.threads)

    def correlations(self, residuals: Array) -> Array:
        """Every column's product with each of the `residuals`, in one pass over X."""
        data = self.data
        p = self.scaling.p
        weighted = residuals * self.roots
        shift = self.scaling.shift[:p]
        mean = self.scaling.mean[:p]
        inverse = self.inverse[:p]
        totals = weighted.sum(axis=1)[:, None]
        # Twice as fast where X has many columns, but it cannot shift them or skip rows.
        if self._transposed is not None and 10 * p > len(self.roots):
            products, finite = _multiply(self._transposed, weighted, data.threads)
            if finite:
                return (products - totals * (shift + mean)) * inverse
        scale = np.ldexp(1.0, np.frexp(inverse)[1])
        used = None if data.count == len(self.roots) else np.sign(self.roots)
        products = cross_products(weighted.T, data.X, used, shift, scale, data.threads, False)[0]
        return products.T * (inverse / scale) - totals * (mean * inverse)

    def descent(self, target: int, settings: ElasticNetSettings) -> DenseSet:
        return DenseSet(self, target, settings)


def _multiply(table: Table, coef: Array, threads: int) -> tuple[Array, bool]:
    """coef @ table.T, and whether it is finite."""
    zero = np.zeros(len(coef))
    products, finite = predict(table, Predictor(coef, zero, np.zeros(table.width), zero), threads)
    return products.T, finite


class DenseSet(WorkingSet):
    """Copies of the members' columns, and their Gram matrix."""

    inner: GramDescent
    batch = 6

    def __init__(self, design: DenseDesign, target: int, settings: ElasticNetSettings) -> None:
        super().__init__(design.first_correlations[target], design.data.count, settings)
        self.design = design
        self.target = target
        self.columns = np.empty((0, len(design.roots)))
        self.inner = GramDescent(np.empty((0, 0)), np.empty(0), settings)

    @cached_property
    def _y(self) -> Array:
        design = self.design
        out = np.empty((1, len(self.design.roots)))
        column = design.data.y.select((self.target, self.target + 1))
        design.read(column, np.array([design.scaling.p + self.target]), out)
        return out

    def _all_correlations(self, thetas: Array) -> Array:
        table = Table([self.columns[: len(self.members)].T], self.columns.shape[1])
        fitted = _multiply(table, thetas, self.design.data.threads)[0] if table.width else 0.0
        return self.design.correlations(
            np.broadcast_to(self._y - fitted, (len(thetas), table.n_rows))
        )

    def _include(self, new: Array, needed: Array) -> None:
        if not len(new):
            return
        if len(self.members) + len(new) > len(self.columns):
            self._make_room(needed, len(new))
        data = self.design.data
        gram = self.inner.gram
        Z = self.columns
        old = len(self.members)
        m = len(self.members) + len(new)
        self.design.read(data.X.take(new), new, Z[old:m])
        table = Table([Z[:m].T], Z.shape[1])
        frame = (np.zeros(m), np.ones(m))
        rows = sum_products(table, m, None, *frame, False, data.threads, first=old)[0, :, :m]

        def mirror(span: tuple[int, int]) -> None:
            own = slice(*span)
            gram[own, old:m] = rows[:, own].T

        def fill(span: tuple[int, int]) -> None:
            top, end = span
            own = gram[old + top : old + end]
            own[:, :m] = rows[top:end]
            above = np.arange(top, len(new)) > np.arange(top, end)[:, None]
            np.copyto(own[:, old + top : m], rows[top:, old + top : old + end].T, where=above)

        size = 1 + BLOCK_SIZE // len(gram)
        run_tasks(mirror, spans(old, size), data.threads)
        run_tasks(fill, spans(len(new), size), data.threads)
        self.inner.target[old:m] = self._first_correlation[new]
        self.members = np.concatenate([self.members, new])

    def _make_room(self, needed: Array, extra: int) -> None:
        """Move to larger arrays, leaving behind the columns that are far from entering."""
        old = self.inner
        n = self.columns.shape[1]
        kept = np.flatnonzero(needed | (old.ridge[: len(needed)] >= 0))
        room = min(2 * (len(kept) + extra), self.design.scaling.p) | 8  # an odd number of lines
        require_memory(8 * room * (room + n), f"A working set of {room:,} columns")
        threads = self.design.data.threads
        self.inner = GramDescent(np.empty((room, room)), np.empty(room), self.settings, threads)
        self.inner.target[: len(kept)] = old.target[kept]
        self.inner.take_over(old, kept)
        columns = np.empty((room, n))

        def move(span: tuple[int, int]) -> None:
            rows = kept[own := slice(*span)]
            self.inner.gram[own, : len(kept)] = old.gram.take(rows, axis=0).take(kept, axis=1)
            self.columns.take(rows, axis=0, out=columns[own], mode="clip")

        run_tasks(move, spans(len(kept), 1 + BLOCK_SIZE // (room + n)), threads)
        self.columns = columns
        self.members = self.members[kept]
