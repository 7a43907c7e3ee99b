"""The rows of a likelihood whose X is sparse."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table, frozen, spans
from ..._kernels.gradient import add_sparse_gradient
from ..._kernels.sparse import add_column_sums
from ..._machine import map_tasks
from ..._typing import Array
from ..sparse_sums import Compressed, is_worthwhile, row_products
from .families import Family
from .frames import Frame, dense_frame, sparse_frame
from .rows import Rows

_TASK_ENTRIES = 2**18


class SparseRows(Rows):
    """`matrix` is X by rows, in the frame. The table holds the other columns."""

    def __init__(
        self, data: Dataset, family: Family, m: int, frame: Frame, matrix: Compressed
    ) -> None:
        super().__init__(data, family, m, frame)
        self.matrix, self.entries = matrix, len(matrix.values) + self.n
        others = np.append(0, np.arange(self.d, self.table.width))
        self.table = Table([self.table.take(others).read(0, self.n)[0].T], self.n)
        self.shift, self.scale = self.shift[others], self.scale[others]

    def with_response(self, data: Dataset) -> Rows:
        return SparseRows(data, self.family, self.m, self.frame, self.matrix)

    def _kernel(self) -> tuple[Any, Any]:
        return add_sparse_gradient, tuple(self.matrix)

    def _task_count(self) -> int:
        """Each task has a gradient of its own, which must cost less than its rows do."""
        return 1 << (self.entries // max(_TASK_ENTRIES, 16 * self.d)).bit_length()

    @cached_property
    def _with_ones(self) -> Compressed:
        starts, columns, values = self.matrix
        firsts = starts[:-1].astype(np.int64)
        values = np.where(np.isfinite(values), values, 0.0)  # in rows that have no weight
        return Compressed(
            starts + np.arange(len(starts), dtype=np.uint64),
            np.insert(columns + 1, firsts, 0),
            np.insert(values, firsts, self.frame.scale[0]),
        )

    def _products(self, weights: Array, d: int, exact: bool) -> Array:
        if not is_worthwhile(self.data, d):
            return super()._products(weights, d, exact)
        return row_products(self._with_ones, weights, self.d, d, self.data.threads)

    def column_sums(self, weights: Array) -> tuple[Array, Array]:
        starts, columns, values = self.matrix

        def task(span: tuple[int, int]) -> Array:
            out = np.zeros((self.d, 2))
            add_column_sums(starts[span[0] :], columns, values, weights[slice(*span)], out[1:])
            return out

        row_spans = spans(self.n, -(-self.n // min(self._task_count(), 8)))
        products, squares = np.sum(map_tasks(task, row_spans, self.data.threads), axis=0).T
        products[0] = squares[0] = weights.sum() * self.frame.scale[0]
        return products * self.frame.scale[0], squares


def read_rows(
    data: Dataset, family: Family, m: int, fit_intercept: bool, penalised: bool,
    unit: float = 1.0, plain: bool = False,
) -> Rows:  # fmt: skip
    """The rows of a dense or sparse X. `unit` is that of y; a `plain` frame leaves X as it is."""
    d, X = 1 + data.X.width, data.X.sparse
    frame = Frame(np.zeros(d), np.append(float(fit_intercept), np.ones(d - 1)))
    if X is None:
        frame = frame if plain else dense_frame(data, fit_intercept, penalised)
        return Rows(data, family, m, frame._replace(unit=unit))
    X = X.tocsr()
    columns = np.ascontiguousarray(X.indices[: X.nnz], np.int32).view(np.uint32)
    values = np.ascontiguousarray(X.data[: X.nnz], np.float64)
    matrix = Compressed(*map(frozen, (X.indptr.astype(np.uint64), columns, values)))
    frame = frame if plain else sparse_frame(matrix, d - 1, fit_intercept, penalised)
    if frame.shift.any() or (frame.scale[1:] != 1).any():
        framed = (values - frame.shift[1:][columns]) * frame.scale[1:][columns]
        matrix = matrix._replace(values=frozen(framed))
    return SparseRows(data, family, m, frame._replace(unit=unit), matrix)
