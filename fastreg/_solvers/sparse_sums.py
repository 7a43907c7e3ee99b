"""From sparse rows to sums, at the cost of their stored entries."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.dataset import Dataset
from .._data.table import spans
from .._kernels import sparse as kernels
from .._kernels.extended import add_block
from .._machine import run_tasks
from .._typing import Array
from .products import weight_exponent
from .sums import Sums

_PAIR_COST = 100  # one scattered double-double product, in dense multiply-adds
_TASK_PAIRS = 2**22
_TASK_ENTRIES = 2**17


class Compressed(NamedTuple):
    """A matrix by its columns. Indices are unsigned, so that kernels need not check them."""

    starts: Array
    rows: Array
    values: Array

    def transposed(self, height: int) -> Compressed:
        signed = self.values, self.rows.view(np.int32), self.starts.view(np.int64)
        other = sparse.csc_array(signed, (height, len(self.starts) - 1)).tocsr()
        return Compressed(
            other.indptr.astype(np.uint64), other.indices.astype(np.uint32), other.data
        )

    def products(self, vectors: Array, threads: int) -> Array:
        """Each of the `vectors` times each column."""
        count, height = vectors.shape
        width = len(self.starts) - 1
        if count == 1:
            beside = vectors.reshape(height, 1)
        else:
            beside = np.zeros((height, -(-count // kernels.SIDES) * kernels.SIDES))
            beside[:, :count] = vectors.T
        out = np.empty((width, beside.shape[1]))

        def task(span: tuple[int, int]) -> None:
            starts = self.starts[span[0] :]
            kernels.multiply_columns(starts, self.rows, self.values, beside, out[slice(*span)])

        run_tasks(task, spans(width, 1 + width * _TASK_ENTRIES // (1 + len(self.values))), threads)
        return out.T[:count]


class FramedColumns(NamedTuple):
    """(value - shift) / 2 ** exponent for [1, X, y], on the rows that have weight."""

    matrix: Compressed  # its values are ours to change
    shift: Array
    exponent: Array
    weights: Array  # divided by 4 ** weight_exponent


def frame_columns(data: Dataset) -> FramedColumns:
    X = data.X.sparse
    y = data.y.read(0, data.y.n_rows)[0]
    weights = data.weights
    if weights is None:
        weights = np.ones(data.count)
    else:
        if data.count < len(weights):
            X = X[weights > 0]
            y = y[:, weights > 0]
        weights = np.ldexp(weights[weights > 0], -2 * weight_exponent(weights))
    X = X.tocsc()
    n = data.count
    rows = np.arange(n, dtype=np.uint32)
    starts = np.concatenate(
        [[0], n + X.indptr.astype(np.int64), n + X.nnz + n * np.arange(1, 1 + len(y))]
    )
    pieces = [rows, X.indices[: X.nnz], *[rows] * len(y)]
    indices = np.concatenate(pieces, dtype=np.uint32, casting="unsafe")
    values = np.concatenate([np.ones(n), X.data[: X.nnz], *y], dtype=np.float64)
    shift = np.zeros(len(starts) - 1)
    exponent = np.zeros(len(starts) - 1, np.int64)
    if not kernels.frame_columns(starts[1:], values, n, shift[1:], exponent[1:]):
        data.require_finite()
    return FramedColumns(
        Compressed(starts.view(np.uint64), indices, values), shift, exponent, weights
    )


def is_worthwhile(data: Dataset, d: int) -> bool:
    """Whether X is sparse enough to beat the dense kernel on blocks of its rows."""
    X = data.X.sparse
    if X is None:
        return False
    return d == 1 or _PAIR_COST * (2 + X.nnz / X.shape[0]) ** 2 < d * (d + 64)


def row_products(rows: Compressed, weights: Array, q: int, d: int, threads: int) -> Array:
    """The `values` of `Sums` for a matrix of q columns, given its transpose."""
    values = np.zeros((2, q, d + 1))

    def task(span: tuple[int, int]) -> Array:
        out = np.zeros(values.shape)
        kernels.add_row_products(rows.starts[span[0] :], *rows[1:], weights[slice(*span)], out)
        return out

    lengths = np.diff(rows.starts).astype(np.float64)
    size = max(1, int(max(_TASK_PAIRS, 8 * q * d) / (lengths * np.minimum(lengths, d)).mean()))
    run_tasks(
        task, spans(len(weights), size), threads, lambda _, out: add_block(values, 0, 0, out, q, d)
    )
    return values


def sparse_sums(data: Dataset, d: int) -> Sums:
    """The sums of [1, X, y] with its first `d` columns as the design, in double-double."""
    framed = frame_columns(data)
    rows = framed.matrix.transposed(data.count)
    values = row_products(rows, framed.weights, len(framed.shift), d, data.threads)
    exponent = framed.exponent + weight_exponent(data.weights)
    return Sums(values, framed.shift, exponent, data.table().rounding(), data.count)
