"""Labels and what formulas learn, as plain values: pandas pickles its own under private names."""

import datetime
import zoneinfo
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
lazy import pandas

from .._data.labels import as_numpy_time
from .._typing import Array

Parts = tuple[str, dict[str, Any]]  # the name of a builder, and its arguments


def taken_apart(value: Any) -> Parts | None:
    """None for a value that is plain already, or that is the user's own, such as a splitter."""
    if type(value) is dict:
        return "dict", {"keys": list(value), "values": list(value.values())}
    if type(value) is set:
        return "set", {"items": list(value)}
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return _array_parts(value)
    if type(value) is datetime.datetime and value.tzinfo is not None:
        return "zoned time", {"utc": as_numpy_time(value), "zone": _zone(value)}
    return _pandas_parts(value) if type(value).__module__.startswith("pandas") else None


def _array_parts(array: Array) -> Parts | None:
    if array.dtype.names:
        names = list(array.dtype.names)
        return "records", {"names": names, "columns": [np.asarray(array[x]) for x in names]}
    kinds = set(map(type, array.flat))
    if kinds <= {str, int, float, bool, type(None)}:
        return None
    if array.ndim == 1 and len(kinds) == 1 and kinds.pop().__module__.startswith("pandas"):
        index = nw.dependencies.get_pandas().Index(list(array))
        if index.dtype != object:  # which is far quicker, and smaller, than one by one
            return "objects", {"items": index, "shape": array.shape}
    return "objects", {"items": list(array.flat), "shape": array.shape}


def _pandas_parts(value: Any) -> Parts | None:
    pd = nw.dependencies.get_pandas()
    if value is pd.NA or value is pd.NaT:
        return "gap", {}
    if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval):
        return "label", {"index": pd.Index([value])}
    if isinstance(value, pd.Series):
        return "series", {"values": pd.Index(value), "index": value.index}
    if isinstance(value, pd.MultiIndex):
        levels = [value.get_level_values(level) for level in range(value.nlevels)]
        return "levels", {"levels": levels}
    if not isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return None
    index = pd.Index(value)
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        first = index[index.notna()][:1].to_pydatetime()
        zone = _zone(first[0]) if len(first) else 0.0
        return "zoned index", {"utc": index.tz_convert(None).to_numpy(), "zone": zone}
    if isinstance(index, pd.PeriodIndex):
        return "periods", {"ordinals": index.asi8, "dtype": str(index.dtype)}
    if isinstance(index, pd.IntervalIndex):
        return "intervals", {"left": index.left, "right": index.right, "closed": index.closed}
    return "index", {"values": np.asarray(index)}


def _zone(time: datetime.datetime) -> str | float:
    """Its name, or else its seconds ahead of UTC."""
    name = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    return name or (time.utcoffset() or datetime.timedelta()).total_seconds()


def _tzinfo(zone: str | float) -> datetime.tzinfo:
    if isinstance(zone, str):
        return zoneinfo.ZoneInfo(zone)
    return datetime.timezone(datetime.timedelta(seconds=zone))


def _pandas() -> Any:
    return pandas


def _objects(items: Any, shape: tuple[int, ...]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _zoned_time(utc: np.datetime64, zone: str | float) -> datetime.datetime:
    return utc.item().replace(tzinfo=datetime.UTC).astimezone(_tzinfo(zone))


def _periods(ordinals: Array, dtype: str) -> Any:
    pd = _pandas()
    return pd.Index(pd.arrays.PeriodArray(ordinals, dtype=pd.api.types.pandas_dtype(dtype)))


BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "gap": lambda: np.nan,
    "index": lambda values: _pandas().Index(values),
    "intervals": lambda **sides: _pandas().IntervalIndex.from_arrays(**sides),
    "label": lambda index: index[0],
    "levels": lambda levels: _pandas().MultiIndex.from_arrays(levels),
    "objects": _objects,
    "periods": _periods,
    "records": lambda names, columns: np.rec.fromarrays(columns, names=names),
    "series": lambda values, index: _pandas().Series(values.array, index),
    "set": lambda items: set(items),
    "zoned index": lambda utc, zone: (
        _pandas().DatetimeIndex(utc, tz="UTC").tz_convert(_tzinfo(zone))
    ),
    "zoned time": _zoned_time,
}
