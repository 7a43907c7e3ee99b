"""The rows of a likelihood whose X is sparse."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.dataset import Dataset
from ..._data.sparse import coded_as_sparse
from ..._data.table import Table, frozen, spans
from ..._families import Family
from ..._kernels.gradient import add_sparse_gradient
from ..._kernels.sparse import add_column_sums
from ..._machine import map_tasks
from ..._typing import Array
from ..sparse_sums import Compressed, is_worthwhile, row_products
from .frames import Frame
from .rows import Rows

_TASK_ENTRIES = 2**18


class SparseRows(Rows):
    """`matrix` is X by rows, in the frame. The table holds the other columns."""

    is_sparse = True

    def __init__(
        self,
        data: Dataset,
        family: Family,
        m: int,
        frame: Frame,
        matrix: Compressed,
        unit: float | None = None,
    ) -> None:
        super().__init__(data, family, m, frame, unit)
        self.matrix = matrix
        self.entries = len(matrix.values) + self.n
        others = np.append(0, np.arange(self.d, self.table.width))
        self.table = self.table.take(others)
        if not self.table.is_direct:
            self.table = Table([self.table.read(0, self.n)[0].T], self.n)
        self.shift = self.shift[others]
        self.scale = self.scale[others]
        self._weight_column = 1

    @classmethod
    def of(
        cls,
        data: Dataset,
        family: Family,
        m: int,
        frame: Frame,
        matrix: Compressed,
        unit: float | None = None,
    ) -> SparseRows:
        """From a `matrix` that is not yet in the frame."""
        if frame.shift.any() or (frame.scale[1:] != 1).any():
            _, columns, values = matrix
            framed = values - frame.shift[1:][columns]
            framed *= frame.scale[1:][columns]
            matrix = matrix._replace(values=frozen(framed))
        return cls(data, family, m, frame, matrix, unit)

    def with_response(self, data: Dataset) -> Rows:
        return SparseRows(data, self.family, self.m, self.frame, self.matrix)

    def sample(self, count: int) -> None:
        return None

    def _pass(self, beta: Array) -> tuple[Any, Array, Any, int]:
        return add_sparse_gradient, beta, tuple(self.matrix), 0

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

    def matrix_of(self, rows: Array) -> Any:
        starts, columns, values = self._with_ones
        whole = values, columns.view(np.int32), starts.view(np.int64)
        return sparse.csr_array(whole, (self.n, self.d))[rows]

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

        row_spans = spans(self.n, -(-self.n // min(self._task_count(), 16)))
        products, squares = np.sum(map_tasks(task, row_spans, self.data.threads), axis=0).T
        products[0] = squares[0] = weights.sum() * self.frame.scale[0]
        return products * self.frame.scale[0], squares


def by_rows(data: Dataset) -> Compressed:
    X = data.X.sparse.tocsr() if data.is_sparse else coded_as_sparse(data.X)
    columns = np.ascontiguousarray(X.indices[: X.nnz], np.int32).view(np.uint32)
    values = np.ascontiguousarray(X.data[: X.nnz], np.float64)
    return Compressed(*map(frozen, (X.indptr.astype(np.uint64), columns, values)))
