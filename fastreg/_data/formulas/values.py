"""The values that a formula's code works on: pandas series, whose truths may be unknown."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..._typing import Array
from ..factors import Categories, categories, numbers
from ..series import LEVELLED, TIMES, Column, numpy_times, seconds, typed

_TYPES_OF_GAPS = {
    "numbers": float,
    "booleans": "boolean",
    "text": object,
    "dates": "datetime64[us]",
    "dates with a time zone": "datetime64[us, UTC]",
    "durations": "timedelta64[us]",
}
_ARRAYS = (pd.Series, pd.DataFrame, pd.Index, np.ndarray, pd.api.extensions.ExtensionArray)


def variable(column: Column) -> pd.Series:
    """Integers become floats, which cannot overflow."""
    series, kind = column
    if kind in LEVELLED:
        found = categories(series)
        ordered = kind == "categories" and nw.is_ordered_categorical(series)
        values = pd.Series(pd.Categorical.from_codes(found.codes, found.levels, ordered))
        values = values.cat.set_categories(found.order or found.levels)
        return values.astype(object) if kind == "text" else values
    if kind in TIMES and series.implementation.is_pandas():
        return series.to_native().reset_index(drop=True)
    if kind in TIMES:
        times = pd.Series(numpy_times(series))
        zone = getattr(series.dtype, "time_zone", None)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    values = numbers(column)
    if kind == "booleans":
        return truths(values != 0, np.isnan(values))
    if series.dtype.is_integer() and np.abs(np.nan_to_num(values)).max(initial=0) > 2**53:
        whole = series.fill_null(0).to_numpy().astype(np.longdouble)
        return pd.Series(np.where(np.isnan(values), np.nan, whole))
    return pd.Series(values)


def type_of(variable: pd.Series) -> list[Any] | None:
    """Its kind, and any zone or levels, as plain values. Gaps alone have none."""
    if variable.iloc[:1].isna().all() and variable.isna().all():
        return None
    dtype = variable.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return ["ordered categories" if dtype.ordered else "categories", dtype.categories.tolist()]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ["dates with a time zone", str(dtype.tz)]
    return [
        {"M": "dates", "m": "durations", "O": "text", "b": "booleans"}.get(dtype.kind, "numbers")
    ]


def as_fitted(variable: pd.Series, fitted: list[Any], name: str) -> pd.Series:
    """With the type, levels and zone that the fit had, so that code means what it meant there."""
    kind, *details = fitted
    if (now := type_of(variable)) == fitted:
        return variable
    if now is not None and is_time(now) + is_time(fitted) and now[0] != kind:
        raise TypeError(f"X holds {now[0]} in column {name!r}, where the fit had {kind}.")
    if kind.endswith("categories") and (now is None or now[0] != "numbers"):
        labels = variable.astype(object)
        known = set(details[0])
        new = [label for label in labels.dropna().unique() if label not in known]
        if new and kind.startswith("ordered"):
            raise TypeError(
                f"X holds {new[0]!r} in column {name!r}, whose order in the fit lacks it."
            )
        return labels.astype(pd.CategoricalDtype(details[0] + new, kind.startswith("ordered")))
    if now is None:
        variable = pd.Series(None, variable.index, _TYPES_OF_GAPS[kind])
    if kind == "dates with a time zone":
        return variable.dt.tz_convert(details[0])
    return variable.astype(object) if kind == "text" and now and now[0] != "numbers" else variable


def is_time(described: list[Any]) -> bool:
    return described[0].startswith(TIMES)


def truths(values: Any, gaps: Array) -> pd.Series:
    return pd.Series(pd.arrays.BooleanArray(np.asarray(values, bool), gaps))


def is_truth(value: Any) -> bool:
    return isinstance(value, pd.Series) and isinstance(value.dtype, pd.BooleanDtype)


def dtype_kind(value: Any) -> str:
    """NumPy's letter for a one-dimensional array or series, or nothing."""
    dtype = getattr(value, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) and np.ndim(value) == 1 else ""


def as_number(value: Any) -> Any:
    """For arithmetic, in which truths would be or-ed and small integers would overflow."""
    if is_truth(value):
        return pd.Series(value.to_numpy(np.float64, na_value=np.nan), value.index)
    if dtype_kind(value) in ("b", "i", "u"):
        large = np.abs(np.asarray(value, np.float64)).max(initial=0) > 2**53
        return value.astype(np.longdouble if large else np.float64)
    return value


def as_truth(value: Any) -> Any:
    if dtype_kind(value) in ("", "b"):
        return value
    if not (np.isin(value, (0, 1)) | pd.isna(value)).all():
        raise ValueError("&, | and ~ take conditions, each in brackets: (a > 0) & (b > 0).")
    return truths(value == 1, np.asarray(pd.isna(value)))


def with_gaps(value: Any, gaps: Array) -> Any:
    """A column with gaps in more rows. Booleans become truths."""
    if dtype_kind(value) == "b":
        return truths(value, gaps)
    return as_rows(value).mask(pd.Series(gaps), axis=0) if gaps.any() else value


def has_rows(value: Any, n: int) -> bool:
    """Whether it has an entry for each of n rows."""
    if not isinstance(value, _ARRAYS) or value.shape[:1] != (n,):
        return False
    index = value.index if isinstance(value, pd.Series | pd.DataFrame) else None
    return index is None or index.get_level_values(-1).sort_values().equals(pd.RangeIndex(n))


def holds_rows(value: Any, n: int) -> bool:
    """Whether n rows may lie in it in some other way: in a list, or along another axis."""
    if isinstance(value, list | tuple):
        return len(value) == n or any(holds_rows(x, n) for x in value[:64])
    return has_rows(value, n) or (isinstance(value, np.ndarray) and n in value.shape)


def is_summary(value: Any) -> bool:
    """Whether it is data that a model can store, and not something like a rolling window."""
    containers = (*_ARRAYS, list, tuple, set, dict)
    plain = isinstance(value, containers) or pd.api.types.is_scalar(value)
    return plain and not isinstance(value, pd.DataFrame)


def as_rows(value: Any) -> Any:
    """A series or frame in the order of the rows. As in pandas, its index tells that."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return pd.DataFrame(value) if np.ndim(value) == 2 else pd.Series(value)
    if value.index.equals(pd.RangeIndex(len(value))):
        return value
    return value.set_axis(value.index.get_level_values(-1)).sort_index()


def as_column(value: Any) -> Column:
    return typed(nw.from_native(as_rows(value), series_only=True))


def columns_of(value: Any) -> dict[Any, Array] | None:
    """A result's columns by their keys, with None for a lone one; or None if it is not numeric."""
    names = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, Categories):
        return None
    if isinstance(value, dict):
        columns = {key: x for key, x in value.items() if not str(key).startswith("__")}
    elif np.ndim(value) == 2:
        frame = as_rows(value)
        columns = dict(zip(names or frame.columns, (x for _, x in frame.items()), strict=True))
    elif pd.api.types.is_numeric_dtype(rows := as_rows(value)):
        columns = {None: rows}
    elif (column := as_column(rows)).kind in TIMES:
        columns = {None: seconds(column.series)[0, :, 0]}
    elif column.kind in ("numbers", "booleans"):
        columns = {None: numbers(column)}
    else:
        return None
    return {key: np.asarray(as_number(x), np.float64) for key, x in columns.items()}
