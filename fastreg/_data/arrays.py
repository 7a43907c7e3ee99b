"""NumPy arrays, memory maps, masked arrays and lists as parts of a table."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.extended import two_sum
from .._typing import Array
from .table import Deferred, Part, unit_roundoff


def readable(values: Array, missing: Array | None = None) -> Array:
    """A block of numbers in a form that the readers take, with NaN where it is `missing`."""
    kind = values.dtype.kind
    size = values.dtype.itemsize
    if missing is not None and missing.any():
        if kind in "iu" and size == 8:  # float64 alone would round them
            lower = values & 0xFFFFFFFF
            upper = np.where(missing, np.nan, values - lower)
            return np.stack(two_sum(upper, lower.astype(np.float64)))
        return readable(np.where(missing, np.nan, values))
    if kind == "f" and size > 8:
        with np.errstate(over="ignore", invalid="ignore"):
            high = values.astype(np.float64)
            return np.stack(
                [high, np.where(np.isfinite(high), values - high, 0).astype(np.float64)]
            )
    if kind == "f" and size == 2:
        return values.astype(np.float32)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def array_part(array: Array, argument: str, label: Callable[[int], str]) -> Part:
    """A two-dimensional array as a part, in place if the readers can take it."""
    mask: Any = getattr(array, "mask", np.ma.nomask)
    values = np.asarray(array)
    if values.dtype.kind not in "fiub":
        values = _numbers(values, argument, label)
    dtype = values.dtype
    direct = dtype.isnative and (dtype.kind != "f" or dtype.itemsize in (4, 8))
    if direct and mask is np.ma.nomask:
        return values

    def fetch(rows: slice, columns: slice) -> Array:
        missing = None if mask is np.ma.nomask else mask[rows, columns]
        return readable(values[rows, columns], missing)

    return Deferred(fetch, range(values.shape[1]), unit_roundoff(dtype))


def _numbers(values: Array, argument: str, label: Callable[[int], str]) -> Array:
    """Python objects as numbers, with None as missing. Anything else is refused by name."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: {argument} holds complex numbers in column {label(0)}. "
            "Pass their real and imaginary parts as separate columns."
        )
    if kind in "mMV":
        raise TypeError(f"{argument} has dtype {values.dtype}. Convert it to plain numbers.")
    kinds = set(map(type, values.flat)) if kind == "O" else {str}
    if any(issubclass(kind, np.timedelta64 | np.datetime64) for kind in kinds):
        raise TypeError(f"{argument} holds dates or durations. Convert them to plain numbers.")
    if all(issubclass(kind, numbers.Integral) for kind in kinds):
        try:
            return values.astype(np.int64)
        except OverflowError:
            pass
    if not any(issubclass(kind, str | bytes | complex | np.complexfloating) for kind in kinds):
        try:
            return values.astype(np.float64)
        except TypeError, ValueError, OverflowError:
            pass
    if kind != "O" and values.size:
        # NumPy turns a list that holds any text into text throughout: find the likely cause.
        cells = ((place, cell) for place, cell in np.ndenumerate(values) if not _parses(cell))
        (row, column), cell = next(cells, ((0, 0), values[0, 0]))
        raise _refusal(str(cell), argument, row, label(column))
    result = np.empty(values.shape)
    for (row, column), cell in np.ndenumerate(values):
        if cell is None or type(cell).__name__ == "NAType":
            result[row, column] = np.nan
        elif isinstance(cell, str | bytes | complex | np.complexfloating) or not _parses(cell):
            raise _refusal(cell, argument, row, label(column))
        else:
            result[row, column] = cell
    return result


def _parses(cell: Any) -> bool:
    try:
        float(cell)
    except TypeError, ValueError, OverflowError:
        return False
    return True


def _refusal(cell: Any, argument: str, row: int, column: str) -> Exception:
    place = f"{argument} holds {cell!r:.40} in column {column}, row {row}"
    if isinstance(cell, str | bytes):
        return ValueError(f"{place}, which is text. Convert it to a number or encode it.")
    if isinstance(cell, complex | np.complexfloating):
        return ValueError(f"Complex data not supported: {place}.")
    return TypeError(
        f"{place}. An argument must be made of real numbers: "
        "no string or other object is read as a number."
    )
