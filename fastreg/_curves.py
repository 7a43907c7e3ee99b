"""Rows that vary in one column only, for drawing a fitted curve."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ._data.expressions import variables
from ._data.factors import is_categorical, numbers, position_of
from ._data.formulas import column_positions
from ._data.inputs import read_input
from ._typing import Array

_GRID = 200


def _typical(values: Array) -> float:
    """A median that is one of the values, since they may be a category's codes."""
    return float(np.nanquantile(values, 0.5, method="lower"))


def sweep_array(X: Any, column: int) -> tuple[Array, Array, Any, str]:
    """A column, a grid over it, rows on that grid with typical other values, and its name."""
    table = read_input(X, "X")[0]
    column, sample = range(table.width)[column], table.sample(10_000)[0]
    x = table.column(column)
    rows = np.tile(list(map(_typical, sample.read(0, sample.n_rows)[0])), (_GRID, 1))
    rows[:, column] = np.linspace(np.nanmin(x), np.nanmax(x), _GRID)
    return x, rows[:, column], rows, f"x{column}"


def sweep_frame(model: Any, frame: Any, column: Any) -> tuple[Array, Array, Any, str]:
    """As `sweep_array`. Dates and integers have the grid's nearest observed values."""
    positions, columns = column_positions(frame), model._schema.x
    factors = [
        f for term in (columns.terms or (columns.source or columns).terms or []) for f in term
    ]
    used = [x for f in factors for x in (variables(f.expression) if f.is_code else [f.expression])]
    used = [name for name in dict.fromkeys(used or positions) if name in positions]
    if column is None:
        column = next(
            (x for x in used if not is_categorical(frame[:, positions[x]].dtype)), used[0]
        )
    at = (
        position_of(column, positions) if isinstance(column, str) else range(len(positions))[column]
    )
    x, series = numbers(frame, at), frame[:, at]
    grid = np.linspace(np.nanmin(x), np.nanmax(x), _GRID)
    if series.dtype.is_float():
        swept = nw.new_series(series.name, grid, backend=frame.implementation)
    else:
        order = np.argsort(x)
        nearest = order[np.searchsorted(x[order], grid)]
        swept, grid = series[nearest], x[nearest]
    held = {}
    for own in (frame[:, positions[name]] for name in used):
        values = (
            numbers(frame, positions[str(own.name)])
            if own.dtype.is_numeric()
            else own.is_null().to_numpy()
        )
        row = int((values == (_typical(values) if own.dtype.is_numeric() else False)).argmax())
        held[own.name] = own[[row] * _GRID]
    held[series.name] = swept
    rows = nw.concat(
        [nw.maybe_reset_index(own.to_frame()) for own in held.values()], how="horizontal"
    )
    if series.dtype in (nw.Datetime, nw.Date):
        x, grid = x / 86_400, grid / 86_400  # matplotlib's dates
    return x, grid, rows.to_native(), str(series.name)
