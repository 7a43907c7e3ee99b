"""pandas, polars and Arrow frames as parts of a table."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .arrays import array_part, readable
from .table import BLOCK_SIZE, Deferred, Part, unit_roundoff

# Below this many rows in a chunk, finding each column's address costs more than copying a block.
_LONG_CHUNK = 4096


def as_frame(data: Any, argument: str) -> tuple[Any, bool] | None:
    """`data` as a narwhals frame and whether it was a lone series, or None if it is neither."""
    if nw.dependencies.is_narwhals_dataframe(data) or nw.dependencies.is_narwhals_series(data):
        data = data.to_native()
    arrow = nw.dependencies.get_pyarrow()
    if arrow is not None and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    elif arrow is not None and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    try:
        wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} repeats column names; rename them. {error}") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Collect it first.")
    if isinstance(wrapped, nw.Series):
        return wrapped.alias(argument).to_frame(), True
    return (wrapped, False) if isinstance(wrapped, nw.DataFrame) else None


def frame_parts(frame: Any, positions: Sequence[int], argument: str) -> Iterator[Part]:
    """The columns at `positions`, taken in runs of neighbours that share a dtype."""
    dtypes = frame.schema.dtypes()
    runs = itertools.groupby(enumerate(positions), lambda at: (at[1] - at[0], dtypes[at[1]]))
    for (_, dtype), members in runs:
        run = [position for _, position in members]
        columns = frame if len(run) == len(dtypes) else frame[:, run[0] : run[-1] + 1]
        if dtype.is_numeric() or dtype == nw.Boolean:
            yield from _numeric_parts(columns, dtype)
        elif dtype in (nw.Object, nw.Unknown):
            for series in columns.iter_columns():
                name = repr(series.name)
                values = np.asarray(series.to_native())[:, None]
                yield array_part(values, argument, lambda _, name=name: name)  # type: ignore[misc]
        else:
            kind = "text" if dtype in (nw.String, nw.Categorical, nw.Enum) else f"{dtype} values"
            raise ValueError(
                f"{argument} holds {kind} in column {columns.columns[0]!r}. "
                "Convert the column to numbers, encode it, or leave it out."
            )


def _numeric_parts(frame: Any, dtype: Any) -> Iterator[Part]:
    rows, width = frame.shape
    if rows * width <= BLOCK_SIZE and dtype.is_float() and dtype != nw.Float16:
        yield _to_block(frame, dtype)
    elif (whole := _whole_view(frame)) is not None:
        yield array_part(whole, "", str)
    elif all(chunks := [_views(series, dtype) for series in _long_columns(frame)]) and chunks:
        yield from map(_chunked_part, chunks)
    else:
        rounding = 2.0**-53 if dtype.is_decimal() else 0.0
        if dtype.is_float():
            rounding = unit_roundoff(np.dtype(str(dtype).lower()))
        yield Deferred(
            lambda rows, columns: _to_block(frame[rows, columns], dtype), range(width), rounding
        )


def _long_columns(frame: Any) -> Iterator[Any]:
    return frame.iter_columns() if len(frame) >= _LONG_CHUNK else iter(())


def _whole_view(frame: Any) -> Array | None:
    """A pandas frame's values, if they are one array already."""
    native = frame.to_native()
    if frame.implementation.is_pandas() and isinstance(native.dtypes.iloc[0], np.dtype):
        head = native.iloc[:1]
        if np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()):
            return np.asarray(native)
    return None


def _views(series: Any, dtype: Any) -> list[Array]:
    """A column's chunks as arrays, or nothing unless they are long and need no copy."""
    native = series.to_native()
    if series.implementation.is_pandas() and isinstance(native.dtype, np.dtype):
        chunks = [native]
    elif dtype in (nw.Boolean, nw.Decimal, nw.Int128, nw.UInt128) or series.null_count():
        return []
    elif series.implementation.is_polars():
        chunks = native.get_chunks()
    elif series.implementation.is_pyarrow():
        chunks = native.chunks
    elif hasattr(native.array, "__arrow_array__") and hasattr(native.dtype, "pyarrow_dtype"):
        chunks = native.array.__arrow_array__().chunks
    else:
        chunks = [native]
    if dtype == nw.Float16 or len(chunks) * _LONG_CHUNK > len(series):
        return []
    return [chunk.to_numpy()[:, None] for chunk in chunks if len(chunk)]


def _chunked_part(chunks: list[Array]) -> Part:
    if len(chunks) == 1:
        return array_part(chunks[0], "", str)
    breaks = [0, *itertools.accumulate(map(len, chunks))]

    def fetch(rows: slice, columns: slice) -> Array:
        index = bisect.bisect_right(breaks, rows.start) - 1
        return chunks[index][rows.start - breaks[index] :]

    return Deferred(fetch, range(1), unit_roundoff(chunks[0].dtype), breaks)


def _to_block(frame: Any, dtype: Any) -> Array:
    """Copy a small frame of one dtype, with NaN for nulls."""
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        frame = frame.select(nw.all().cast(nw.Float64))
    block = frame.to_numpy()
    if block.dtype.kind in "iub" or (block.dtype.kind == "f" and dtype.is_float()):
        return readable(block)
    if dtype in (nw.Int64, nw.UInt64):  # nulls made the library round them to float64
        columns = list(frame.iter_columns())
        values = np.column_stack([series.fill_null(0).to_numpy() for series in columns])
        missing = np.column_stack([series.is_null().to_numpy() for series in columns])
        return readable(values, missing)
    return np.column_stack([series.cast(nw.Float64).to_numpy() for series in frame.iter_columns()])
