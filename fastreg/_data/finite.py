"""Finding and naming the NaN and infinities in a table."""

from __future__ import annotations

import math

import numpy as np

from .._machine import map_tasks, run_tasks
from .._typing import Array
from .columns import Columns
from .sparse import entries_where
from .table import Table


def complete_rows(table: Table, threads: int) -> Array:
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
    for row, column, value in filter(None, map_tasks(first_fault, row_spans, threads)):
        place = f"row {row}" if columns.flat else f"column {columns.label(column)}, row {row}"
        remedy = (
            'Fill it in, or set missing="drop".' if math.isnan(value) else "Remove or replace it."
        )
        if ignored := [x for term in columns.terms or [] for f in term for x in f.ignored or []]:
            remedy += f" Levels that only rows without weight had count as missing: {ignored}."
        raise ValueError(f"{argument} contains {describe_fault(value)} in {place}. {remedy}")
