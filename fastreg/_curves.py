"""Rows that vary in one column only, for drawing a fitted curve."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ._data.factors import FrameColumns, numbers
from ._data.formulas.parsing import columns_read, parse
from ._data.inputs import read_input
from ._data.series import LEVELLED
from ._typing import Array

_GRID = 200


def _typical(values: Array) -> float:
    """A median that is one of the values, since they may be a category's codes."""
    return float(np.nanquantile(values, 0.5, method="lower"))


def sweep_array(X: Any, column: int) -> tuple[Array, Array, Any, str]:
    """A column, a grid over it, rows on that grid with typical other values, and its name."""
    table = read_input(X, "X")[0]
    column = range(table.width)[column]
    sample = table.sample(10_000)[0]
    x = table.column(column)
    rows = np.tile(list(map(_typical, sample.read(0, sample.n_rows)[0])), (_GRID, 1))
    rows[:, column] = np.linspace(np.nanmin(x), np.nanmax(x), _GRID)
    return x, rows[:, column], rows, f"x{column}"


def sweep_frame(model: Any, frame: Any, column: Any) -> tuple[Array, Array, Any, str]:
    """As `sweep_array`. Dates and integers have the grid's nearest observed values."""
    columns = FrameColumns(frame)
    fitted = model._schema.x.encoded
    factors = [factor for term in fitted.terms or [] for factor in term]
    factors += parse(fitted.formula).offsets if fitted.formula else []
    used = [name for name in columns_read(factors) or columns.names if name in columns]
    if column is None:
        column = next((name for name in used if columns[name].kind not in LEVELLED), used[0])
    name = column if isinstance(column, str) else columns.names[column]
    x = numbers(columns[name])
    series = columns.as_given(name)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), _GRID)
    if series.dtype.is_float():
        swept = nw.new_series(series.name, grid, backend=frame.implementation)
    else:
        order = np.argsort(x)
        nearest = order[np.searchsorted(x[order], grid)]
        swept = series[nearest]
        grid = x[nearest]
    held = {}
    for other in used:
        own = columns.as_given(other)
        if columns[other].kind == "numbers":
            usual = (values := numbers(columns[other])) == _typical(values)
        else:
            usual = ~own.is_null().to_numpy()
        held[own.name] = own[[int(usual.argmax())] * _GRID]
    held[series.name] = swept
    rows = nw.concat(
        [nw.maybe_reset_index(own.to_frame()) for own in held.values()], how="horizontal"
    )
    if columns[name].kind == "dates":
        x = x / 86_400  # matplotlib's dates
        grid = grid / 86_400
    return x, grid, rows.to_native(), str(series.name)
