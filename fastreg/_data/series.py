"""What a frame's column holds, whichever library and storage type it comes in."""

import contextlib
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from .._kernels.extended import two_sum
from .._typing import Array

Kind = Literal["numbers", "booleans", "text", "categories", "dates", "durations", "gaps", "objects"]

TIMES = ("dates", "durations")
LEVELLED = ("text", "categories")
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_KINDS: dict[type, Kind] = {
    nw.Boolean: "booleans",
    nw.String: "text",
    nw.Categorical: "categories",
    nw.Enum: "categories",
    nw.Datetime: "dates",
    nw.Date: "dates",
    nw.Duration: "durations",
}
# For pandas' word on a column of Python objects, the type that holds them.
_OBJECT_TYPES = {
    "boolean": "boolean",
    "integer": "Int64",
    "floating": "Float64",
    "mixed-integer-float": "Float64",
    "date": "datetime64[us]",
}


class Column(NamedTuple):
    series: Any  # narwhals', of a type that suits the kind
    kind: Kind


def typed(series: Any) -> Column:
    """A column that holds only gaps has whatever type its reader guessed, so it has no kind."""
    series, native = plain_storage(series), series.to_native()
    if series.implementation.is_pandas() and native.dtype == object:
        return _typed_objects(native)
    if series.dtype.is_numeric():
        return Column(series, "numbers")
    if series.head(1).null_count() and series.null_count() == len(series):
        return Column(series, "gaps")
    return Column(series, _KINDS.get(type(series.dtype), "objects"))


def _typed_objects(native: Any) -> Column:
    """narwhals judges such a column by its first hundred values, so all are looked at here."""
    pandas = nw.dependencies.get_pandas()
    held = pandas.api.types.infer_dtype(native, skipna=True)
    if held == "string":
        return Column(_wrapped(native), "text")
    if (gaps := native.isna()).all():
        return Column(_wrapped(native), "gaps")
    if gaps.any():  # NaT among numbers, or NaN among dates, would count as a second type
        native = native.where(~gaps, None)
        held = pandas.api.types.infer_dtype(native[~gaps])
    if held in _OBJECT_TYPES:
        with contextlib.suppress(OverflowError, TypeError, ValueError):  # too large for it
            native = native.astype(_OBJECT_TYPES[held])
    elif held.startswith(("datetime", "timedelta")):
        native = native.infer_objects()
        if native.dtype == object and held == "datetime":  # several zones
            native = pandas.to_datetime(native, utc=True)
    if native.dtype != object:
        return typed(_wrapped(native))
    return Column(_wrapped(native), "text" if held == "string" else "objects")


def _wrapped(native: Any) -> Any:
    return nw.from_native(native, series_only=True)


def plain_storage(series: Any) -> Any:
    """Without the layouts that only some of a library's functions take."""
    native = series.to_native()
    if series.implementation.is_polars():
        own = safely_named(native)
        if series.dtype == nw.Int128:  # which NumPy lacks
            narrow = own.cast(nw.dependencies.get_polars().Int64, strict=False)
            own = narrow if narrow.null_count() == own.null_count() else own
        return series if own is native else _wrapped(own)
    if isinstance(getattr(native, "dtype", None), np.dtype) and not native.dtype.isnative:
        return _wrapped(native.astype(native.dtype.newbyteorder("=")))
    if series.implementation.is_pandas() and hasattr(native.dtype, "pyarrow_dtype"):
        native = native.array.__arrow_array__()
    elif not series.implementation.is_pyarrow():
        return series
    return _wrapped(_plain_arrow(native)).alias(series.name)


def safely_named(polars_series: Any) -> Any:
    """Its methods select it by name, and polars reads some names as patterns."""
    name = polars_series.name
    return polars_series.alias(f" {name}") if name[:1] in ("^", "*") else polars_series


def _plain_arrow(values: Any) -> Any:
    if pa.types.is_run_end_encoded(values.type):
        return _plain_arrow(pc.run_end_decode(values))
    if pa.types.is_dictionary(values.type):
        chunks = values.chunks or [values.combine_chunks()]
        return pa.chunked_array(map(_with_distinct_values, chunks)).unify_dictionaries()
    plain = {
        pa.string_view(): pa.large_string(),
        pa.binary_view(): pa.large_binary(),
        pa.date64(): pa.timestamp("ms"),
    }
    return next((values.cast(new) for old, new in plain.items() if old == values.type), values)


def _with_distinct_values(chunk: Any) -> Any:
    """Arrow lets a dictionary repeat a value, or hold a gap."""
    values = _plain_arrow(chunk.dictionary)
    distinct = values.filter(pc.invert(values.is_null(nan_is_null=True))).unique()
    indices = pc.index_in(values, distinct).take(chunk.indices)
    return pa.DictionaryArray.from_arrays(indices, distinct, ordered=chunk.type.ordered)


def declared_codes(series: Any) -> tuple[Array, Any] | None:
    """For a categorical column that orders its levels: codes, with -1 for a gap, and the levels."""
    series = plain_storage(series)
    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == "category":
        levels = nw.dependencies.get_pandas().Series(native.array.categories, copy=False)
        return native.array.codes, _wrapped(levels)
    if series.dtype == nw.Enum:
        codes = native.to_physical().cast(nw.dependencies.get_polars().Int32).fill_null(-1)
        return codes.to_numpy(), _wrapped(native.dtype.categories)
    if series.implementation.is_pyarrow() and getattr(native.type, "ordered", False):
        whole = native.combine_chunks()
        levels = nw.dependencies.get_pyarrow().chunked_array([whole.dictionary])
        return whole.indices.cast("int32").fill_null(-1).to_numpy(), _wrapped(levels)
    return None


def decoded(series: Any) -> Any:
    """A categorical column as its values."""
    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == "category":
        values = native.cat.categories.array.take(native.cat.codes.to_numpy(), allow_fill=True)
        return _wrapped(nw.dependencies.get_pandas().Series(values, name=series.name))
    if series.implementation.is_pyarrow() and series.dtype == nw.Categorical:
        return _wrapped(native.cast(native.type.value_type)).alias(series.name)
    return series


def label_array(series: Any) -> Array:
    """The values of a column without gaps. NumPy has no time zones, so such times are objects."""
    series = decoded(series)
    if getattr(series.dtype, "time_zone", None):
        return np.array(series.to_list(), object)
    return np.asarray(series.to_numpy())


def numpy_times(series: Any, keep_days: bool = False) -> Array:
    """Durations, or dates in UTC, with NaT for the gaps. The unit is seconds or finer."""
    if series.implementation.is_pandas() and getattr(series.dtype, "time_zone", None):
        return series.to_native().dt.tz_convert(None).to_numpy()
    native = series.to_native()
    values = np.asarray(native.to_numpy())
    if not (keep_days or np.datetime_data(values.dtype)[0] in _PER_SECOND):
        return values.astype("datetime64[s]")
    return values


def seconds(series: Any) -> Array:
    """Dates since 1970, or durations, as double-double numbers: (2, rows, 1)."""
    values = numpy_times(series)
    per_second = _PER_SECOND[np.datetime_data(values.dtype)[0]]
    whole, rest = np.divmod(values.view(np.int64), per_second)
    parts = two_sum(np.where(np.isnat(values), np.nan, whole), rest / per_second)
    return np.stack(parts)[:, :, None]
