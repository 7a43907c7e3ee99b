"""pandas, polars and Arrow frames as parts of a table."""

import bisect
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .._versions import require_version
from .arrays import array_part, readable
from .series import Column, plain_storage, safely_named, typed
from .table import BLOCK_SIZE, Deferred, Part, spans, unit_roundoff
from .text import first_stray

# Below this many rows in a chunk, finding each column's address costs more than copying a block.
_LONG_CHUNK = 4096
_MOST_COPIED = 2**23  # numbers in such short columns that are copied at once
_UNNAMED_INDEX = [f"__index_level_{level}__" for level in range(4)]
_PACKED = ("Boolean", "Float16")
_WIDE_NUMBERS = (nw.Decimal, nw.Int128, nw.UInt128)


class NotNumeric(ValueError):
    """A frame has a column that needs encoding."""


def as_frame(data: Any, argument: str, with_index: bool = False) -> tuple[Any, bool] | None:
    """`data` as a narwhals frame and whether it was a lone series, or None if it is neither."""
    if nw.dependencies.is_narwhals_dataframe(data) or nw.dependencies.is_narwhals_series(data):
        data = data.to_native()
    if nw.dependencies.is_dask_dataframe(data):
        raise TypeError(f"{argument} is a Dask frame, which this call does not take. Compute it.")
    try:
        wrapped = nw.from_native(_as_table_or_series(data), allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} repeats column names; rename them. {error}") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Collect it first; only fit_stream reads one.")
    if not isinstance(wrapped, nw.Series | nw.DataFrame):
        return None
    require_version(wrapped.implementation.value)
    if isinstance(wrapped, nw.Series):
        return wrapped.alias(argument).to_frame(), True
    # An index that has a name may be what a user picked to label the rows with.
    stored = index_columns if argument in ("X", "y") else lambda frame: stored_index(frame.columns)
    if not with_index and (index := stored(wrapped)):
        wrapped = wrapped[:, [at for at, name in enumerate(wrapped.columns) if name not in index]]
    return wrapped, False


def _as_table_or_series(data: Any) -> Any:
    """narwhals takes neither an index nor a bare array."""
    arrow = nw.dependencies.get_pyarrow()
    pandas = nw.dependencies.get_pandas()
    if arrow is not None and isinstance(data, arrow.RecordBatch):
        return arrow.Table.from_batches([data])
    if arrow is not None and isinstance(data, arrow.Array):
        return arrow.chunked_array([data])
    if pandas is not None and isinstance(data, pandas.MultiIndex):
        return data.to_frame(index=False)
    if pandas is not None and isinstance(data, pandas.Index | pandas.api.extensions.ExtensionArray):
        return pandas.Series(data, copy=False)
    return data


def index_columns(frame: Any) -> list[str]:
    """The columns that only hold the index of the pandas frame that this one was made from."""
    schema = frame.to_native().schema if frame.implementation.is_pyarrow() else None
    return stored_index(frame.columns, schema)


def without_index_note(frame: Any) -> Any:
    if not frame.implementation.is_pyarrow():
        return frame
    return nw.from_native(frame.to_native().replace_schema_metadata())


def stored_index(names: Sequence[Any], arrow_schema: Any = None) -> list[str]:
    """Only Arrow's schema tells an index that has a name from a column."""
    note = (getattr(arrow_schema, "metadata", None) or {}).get(b"pandas")
    candidates = dict.fromkeys([*_noted_index(note), *_UNNAMED_INDEX] if note else _UNNAMED_INDEX)
    present = set(names)
    found = [name for name in candidates if name in present]
    return found if len(found) < len(names) else []


@functools.lru_cache(maxsize=8)
def _noted_index(note: bytes) -> list[str]:
    return [name for name in json.loads(note).get("index_columns", []) if isinstance(name, str)]


def native_dtypes(frame: Any) -> list[Any]:
    """Equal only for columns of one type. What a pandas column of objects holds is not known."""
    native = frame.to_native()
    if frame.implementation.is_pandas():
        return [
            kind
            if isinstance(kind, np.dtype) and kind.kind in "fiub"
            else (str(kind), at * (kind == "O"))
            for at, kind in enumerate(native.dtypes.tolist())
        ]
    if frame.implementation.is_polars():
        return list(map(type, native.dtypes))
    return [kind.id for kind in native.schema.types]


_NUMERIC: dict[tuple[type, Any], Any] = {}  # narwhals' dtype for each native one seen so far


def dtype_of(frame: Any, position: int, native: Any) -> Any:
    if (dtype := _NUMERIC.get(key := (type(native), native))) is None:
        dtype = frame[:, position].dtype
        if dtype.is_numeric():
            _NUMERIC[key] = dtype
    return dtype


def frame_parts(frame: Any, positions: Sequence[int], argument: str) -> Iterator[Part]:
    """The columns at `positions`, taken in runs of neighbours that share a dtype."""
    if len(frame) == 0:
        yield np.empty((0, len(positions)))
        return
    # narwhals takes microseconds for each column's dtype, so it is asked once for each run.
    kinds = native_dtypes(frame)
    runs: list[Sequence[int]] = [positions]
    if not (isinstance(positions, range) and kinds.count(kinds[0]) == len(kinds)):
        groups = itertools.groupby(enumerate(positions), lambda x: (x[1] - x[0], kinds[x[1]]))
        runs = [[position for _, position in members] for _, members in groups]
    for run in runs:
        columns = frame if len(run) == len(kinds) else frame[:, run[0] : run[-1] + 1]
        dtype = dtype_of(frame, run[0], kinds[run[0]])
        if dtype.is_numeric() or dtype == nw.Boolean:
            yield from _numeric_parts(columns, dtype, kinds[run[0]])
        else:
            for series in columns.iter_columns():
                yield from column_parts(typed(series), argument)


def column_parts(column: Column, argument: str) -> Iterator[Part]:
    series, kind = column
    if kind in ("numbers", "booleans"):
        frame = series.to_frame()
        yield from _numeric_parts(frame, series.dtype, native_dtypes(frame)[0])
    elif kind == "gaps":
        yield np.broadcast_to(np.nan, (len(series), 1))
    elif kind == "objects" and series.dtype in (nw.Object, nw.Unknown, nw.String):
        values = np.asarray(series.to_native())[:, None]
        yield array_part(values, argument, lambda _: repr(series.name))
    else:
        held = f"{series.dtype} values" if kind == "objects" else kind
        blocks = (series[slice(*span)].to_list() for span in spans(len(series), _LONG_CHUNK))
        stray = first_stray(itertools.chain.from_iterable(blocks)) if kind == "text" else None
        example = ", such as {1!r:.60} in row {0}".format(*stray) if stray else ""
        raise NotNumeric(
            f"{argument} holds {held} in column {series.name!r}{example}. "
            "Convert it to numbers, or leave it out."
        )


def _numeric_parts(frame: Any, dtype: Any, kind: Any = None) -> Iterator[Part]:
    rows, width = frame.shape
    native = frame.to_native()
    if dtype in _WIDE_NUMBERS:
        yield from (_wide_numbers(plain_storage(series)) for series in frame.iter_columns())
        return
    if frame.implementation.is_pandas():
        yield from _pandas_parts(native, dtype, isinstance(kind, np.dtype))
        return
    polars = frame.implementation.is_polars()
    exact = dtype in (nw.Float32, nw.Float64)
    if _is_short(rows, width) and exact:  # nulls become NaN
        yield native.to_numpy() if polars else _arrow_matrix(native)
        return
    columns = native.get_columns() if polars else native.columns
    plain = str(dtype) not in _PACKED
    if plain and not _is_short(rows, width) and all(chunks := [_views(x, polars) for x in columns]):
        yield from map(_chunked_part, chunks)
    else:
        yield _copied(lambda r, c: _columnar_block(columns[c], r, polars), rows, width, dtype)


def _is_short(rows: int, width: int) -> bool:
    return rows < _LONG_CHUNK and rows * width <= _MOST_COPIED


def _arrow_matrix(table: Any) -> Array:
    batch = table.combine_chunks().to_batches()[0]
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def _copied(fetch: Any, rows: int, width: int, dtype: Any) -> Part:
    """Columns that are converted a block at a time, or at once if they are few or short."""
    rounding = unit_roundoff(np.dtype(str(dtype).lower())) if dtype.is_float() else 0.0
    if rows * width <= BLOCK_SIZE or _is_short(rows, width):
        block = fetch(slice(0, rows), slice(0, width))
        if unit_roundoff(block.dtype) == rounding:
            return block
    return Deferred(fetch, range(width), rounding)


def _pandas_parts(frame: Any, dtype: Any, in_numpy: bool) -> Iterator[Part]:
    rows, width = frame.shape
    if in_numpy:
        if (
            width == 1
            or rows * width <= BLOCK_SIZE
            or _is_short(rows, width)
            or _is_one_array(frame)
        ):
            yield array_part(frame.to_numpy(), "", str)
        else:
            yield from (array_part(x.to_numpy()[:, None], "", str) for _, x in frame.items())
        return
    arrays = [series.array for _, series in frame.items()]
    if hasattr(arrays[0].dtype, "pyarrow_dtype"):
        arrow = nw.dependencies.get_pyarrow()
        table = arrow.table(list(map(arrow.array, arrays)), names=list(map(str, range(width))))
        yield from _numeric_parts(nw.from_native(table), dtype)
        return
    plain = np.dtype("bool" if dtype == nw.Boolean else str(dtype).lower())

    def fetch(rows: slice, columns: slice) -> Array:
        pieces = [array[rows] for array in arrays[columns]]
        values = np.array([piece.to_numpy(plain, na_value=plain.type(0)) for piece in pieces])
        return readable(values.T, np.array([piece.isna() for piece in pieces]).T)

    yield _copied(fetch, rows, width, dtype)


def _is_one_array(frame: Any) -> bool:
    head = frame.iloc[:1]
    return np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy())


def _views(column: Any, polars: bool) -> list[Array]:
    """A column's chunks as arrays, or nothing unless they are long and need no copy."""
    nulls, count = (
        (column.null_count(), column.n_chunks())
        if polars
        else (column.null_count, column.num_chunks)
    )
    if nulls or count > max(1, len(column) // _LONG_CHUNK):
        return []
    chunks = column.chunks if not polars else column.get_chunks() if count > 1 else [column]
    return [chunk.to_numpy()[:, None] for chunk in chunks if len(chunk)]


def _chunked_part(chunks: list[Array]) -> Part:
    if len(chunks) == 1:
        return chunks[0]
    breaks = [0, *itertools.accumulate(map(len, chunks))]

    def fetch(rows: slice, columns: slice) -> Array:
        index = bisect.bisect_right(breaks, rows.start) - 1
        return chunks[index][rows.start - breaks[index] :]

    return Deferred(fetch, range(1), unit_roundoff(chunks[0].dtype), breaks)


def _columnar_block(columns: list[Any], rows: slice, polars: bool) -> Array:
    """Copy some rows of polars or Arrow columns that share a dtype."""
    values = []
    missing = None
    for j, column in enumerate(columns):
        if rows.stop - rows.start < len(column):
            column = column.slice(rows.start, rows.stop - rows.start)
        if column.null_count() if polars else column.null_count:
            if missing is None:
                missing = np.zeros((len(columns), len(column)), bool)
            column = safely_named(column) if polars else column
            missing[j] = column.is_null().to_numpy()
            # Left to the library, nulls would round integers to float64.
            present = (column.drop_nulls() if polars else column.drop_null()).to_numpy()
            values.append(np.zeros(len(column), present.dtype))
            values[-1][~missing[j]] = present
        else:
            values.append(column.to_numpy())
    return readable(np.array(values).T, None if missing is None else missing.T)


def _wide_numbers(series: Any) -> Part:
    """Decimals and 128-bit integers, which are rounded to float64."""

    def fetch(rows: slice, columns: slice) -> Array:
        return series[rows].cast(nw.Float64).to_numpy()[:, None]

    return Deferred(fetch, range(1), 2.0**-53)


def index_of(X: Any) -> Any:
    """The labels of the rows, if X comes from pandas."""
    is_indexed = nw.dependencies.is_pandas_dataframe(X) or nw.dependencies.is_pandas_series(X)
    return X.index if is_indexed else None
