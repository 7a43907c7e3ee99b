"""scipy.sparse matrices as parts of a table."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from .._machine import require_memory
from .._typing import Array
from .arrays import array_part, readable
from .coded import GAP
from .table import Deferred, Table, unit_roundoff


def sparse_part(matrix: Any, argument: str) -> Deferred:
    """Solvers that know sparse data use its `matrix`; any other reads dense blocks of rows."""
    array_part(np.empty((0, 0), matrix.dtype), argument, str)  # refuses complex numbers
    require_sound(matrix, argument)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    stored_as = functools.cache(matrix.asformat)
    n, p = matrix.shape

    def fetch(rows: slice, columns: slice) -> Array:
        # A slice costs all that is stored in the rows of a CSR matrix, or the columns of a CSC.
        narrow = (columns.stop - columns.start) * n < (rows.stop - rows.start) * p
        if not narrow and columns.stop - columns.start == p:
            return readable(row_span(stored_as("csr"), rows.start, rows.stop).toarray())
        return readable(stored_as("csc" if narrow else "csr")[rows, columns].toarray())

    return Deferred(fetch, range(p), unit_roundoff(matrix.dtype), matrix=matrix)


def require_sound(matrix: Any, argument: str) -> None:
    """SciPy builds a matrix from any indices, and its routines and ours then trust them."""
    if matrix.format == "coo":
        indices = matrix.coords
        sizes = matrix.shape
        sound = all(len(own) == len(matrix.data) for own in indices)
    elif matrix.format in ("csr", "csc", "bsr"):
        blocks = np.floor_divide(matrix.shape, getattr(matrix, "blocksize", 1))
        major, minor = blocks[::-1] if matrix.format == "csc" else blocks
        starts = matrix.indptr
        stored = min(len(matrix.indices), len(matrix.data))
        sound = len(starts) == major + 1 and starts[0] == 0 and starts[-1] <= stored
        sound = sound and not (starts[1:] < starts[:-1]).any()
        indices = [matrix.indices[: starts[-1] if sound else 0]]
        sizes = [minor]
    else:
        return
    if not sound:
        raise ValueError(f"{argument} is a sparse matrix whose index arrays do not fit its data.")
    for own, size in zip(indices, sizes, strict=True):
        if len(own) and own.view(f"u{own.itemsize}").max() >= size:  # unsigned, -1 is large
            raise ValueError(
                f"{argument} is a sparse matrix of shape {matrix.shape} with indices from "
                f"{own.min():,} to {own.max():,}. They must start from 0 and stay below {size:,}."
            )


def row_span(matrix: Any, start: int, stop: int) -> Any:
    """Rows of a CSR matrix that share its entries, which slicing would copy."""
    rows = type(matrix)((stop - start, matrix.shape[1]), dtype=matrix.dtype)
    starts = matrix.indptr
    own = slice(starts[start], starts[stop])
    rows.data = matrix.data[own]
    rows.indices = matrix.indices[own]
    rows.indptr = starts[start : stop + 1] - own.start
    return rows


def entries_where(matrix: Any, chosen: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the stored entries that `chosen` marks."""
    at = np.flatnonzero(chosen)
    major = np.searchsorted(matrix.indptr, at, side="right") - 1
    minor = matrix.indices[at]
    return *((major, minor) if matrix.format == "csr" else (minor, major)), matrix.data[at]


def coded_as_sparse(X: Table) -> Any:
    """A CSR matrix in which every row has as many entries. A base level stores a zero."""
    dense, places, _ = split = X.split
    slots = split.slots
    n = X.n_rows
    width = dense.width + len(slots)
    require_memory(12 * n * width, "Storing the dummies as a sparse matrix")
    columns = np.empty((n, width), np.int32)
    values = np.empty((n, width))
    columns[:, : dense.width] = places
    for span in dense.row_spans():
        values[slice(*span), : dense.width] = dense.read(*span)[0].T
    for at, slot in enumerate(slots, dense.width):
        own = np.append(slot.columns, GAP)
        columns[:, at] = np.where(own < 0, own.max(), own)[slot.cells]
        values[:, at] = np.where(own < 0, np.where(own == GAP, np.nan, 0.0), 1.0)[slot.cells]
        values[:, at] *= 1.0 if slot.values is None else slot.values
    starts = np.arange(0, n * width + 1, width, dtype=np.int32 if n * width < 2**31 else np.int64)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (n, X.width))
