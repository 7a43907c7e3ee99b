"""scipy.sparse matrices as parts of a table."""

import functools
from typing import Any

import numpy as np

from .._typing import Array
from .arrays import array_part, readable
from .table import Deferred, unit_roundoff


def sparse_part(matrix: Any, argument: str) -> Deferred:
    """Solvers that know sparse data use its `matrix`; any other reads dense blocks of rows."""
    array_part(np.empty((0, 0), matrix.dtype), argument, str)  # refuses complex numbers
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


def row_span(matrix: Any, start: int, stop: int) -> Any:
    """Rows of a CSR matrix that share its entries, which slicing would copy."""
    rows, starts = type(matrix)((stop - start, matrix.shape[1]), dtype=matrix.dtype), matrix.indptr
    own = slice(starts[start], starts[stop])
    rows.data, rows.indices = matrix.data[own], matrix.indices[own]
    rows.indptr = starts[start : stop + 1] - own.start
    return rows


def entries_where(matrix: Any, chosen: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the stored entries that `chosen` marks."""
    at = np.flatnonzero(chosen)
    major, minor = np.searchsorted(matrix.indptr, at, side="right") - 1, matrix.indices[at]
    return *((major, minor) if matrix.format == "csr" else (minor, major)), matrix.data[at]
