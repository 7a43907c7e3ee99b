"""Finding and naming the NaN and infinities in a table."""

import math
from collections import Counter

import numpy as np

from .._machine import map_tasks, run_tasks
from .._typing import Array
from .columns import Columns, listing, term_name
from .sparse import entries_where
from .table import Table, entries_part


def _by_column(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """With the same gaps, in the columns that a user knows, and without a dummy for each level."""
    if table.encoder is not None:
        return table.encoder.factors()
    if not table.is_coded:
        return table, columns
    dense, places, terms = table.split
    names = [(columns.all_names or [])[j] for j in places.tolist()]
    names += [term_name(coded.term) for _, coded in terms for _ in range(coded.n_slots)]
    parts = [*dense.parts, *(entries_part(coded) for _, coded in terms)]
    return Table(parts, table.n_rows), Columns(len(names), names)


def gap_counts(table: Table, argument: str, columns: Columns, rows: Array) -> Counter[str]:
    """How many of the marked `rows` each column lacks."""
    table, columns = _by_column(table, columns)
    counts = np.zeros(table.width, np.int64)
    if (matrix := table.sparse) is not None:
        at, own, _ = entries_where(matrix, np.isnan(matrix.data[: matrix.nnz]))
        counts = np.bincount(own[rows[at]], minlength=table.width)
    for span in table.row_spans() if matrix is None else []:
        counts += np.isnan(table.read(*span)[0][:, rows[slice(*span)]]).sum(axis=1)
    found = np.flatnonzero(counts).tolist()
    if columns.flat:
        return Counter({argument: int(counts[0])} if found else {})
    return Counter({f"column {columns.label(j)}": int(counts[j]) for j in found})


def complete_rows(table: Table, threads: int) -> Array:
    table = table if table.encoder is None else table.encoder.factors()[0]
    complete = np.ones(table.n_rows, bool)
    if (matrix := table.sparse) is not None:
        complete[entries_where(matrix, np.isnan(matrix.data[: matrix.nnz]))[0]] = False
        return complete

    def mark(span: tuple[int, int]) -> None:
        complete[slice(*span)] = ~np.isnan(table.read(*span)[0]).any(axis=0)

    run_tasks(mark, table.row_spans(), threads)
    return complete


def describe_fault(value: float) -> str:
    return "NaN (a missing value)" if math.isnan(value) else "infinity"


def require_finite(
    table: Table,
    argument: str,
    columns: Columns,
    threads: int,
    weights: Array | None = None,
    allow_missing: bool = False,
) -> None:
    """Raise an error that names the first NaN or infinity in a row that has weight."""
    ignored = [x for factor in columns.encoded.categories.values() for x in factor.ignored or []]
    views = [_by_column(table, columns)]
    if table.encoder is not None:  # products of finite factors may still overflow
        views.append(_by_column(Table(table.parts, table.n_rows), columns))
    for own, named in views:
        if fault := _first_fault(own, threads, weights, allow_missing):
            row, column, value = fault
            place = f"row {row}" if named.flat else f"column {named.label(column)}, row {row}"
            is_gap = math.isnan(value)
            remedy = 'Fill it in, or set missing="drop".' if is_gap else "Remove or replace it."
            if ignored:
                shown = listing(list(map(repr, ignored)))
                remedy += (
                    f" Levels that only rows without weight had may count as missing: {shown}."
                )
            raise ValueError(f"{argument} contains {describe_fault(value)} in {place}. {remedy}")


def _first_fault(
    table: Table, threads: int, weights: Array | None, allow_missing: bool
) -> tuple[int, int, float] | None:
    """Its row, column and value."""

    def first_fault(span: tuple[int, int]) -> tuple[int, int, float] | None:
        block = table.read(*span)[0]
        bad = np.isinf(block) if allow_missing else ~np.isfinite(block)
        if weights is not None:
            bad &= weights[slice(*span)] > 0
        if not bad.any():
            return None
        row = int(bad.any(axis=0).argmax())
        column = int(bad[:, row].argmax())
        return span[0] + row, column, block[column, row]

    row_spans = table.row_spans()
    if (matrix := table.sparse) is not None:  # read only the first row that can be at fault
        stored = matrix.data[: matrix.nnz]
        rows = entries_where(matrix, np.isinf(stored) if allow_missing else ~np.isfinite(stored))[0]
        rows = np.sort(rows if weights is None else rows[weights[rows] > 0])
        row_spans = [(row, row + 1) for row in rows[:1].tolist()]
    return next(filter(None, map_tasks(first_fault, row_spans, threads)), None)
