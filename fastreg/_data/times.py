"""Times and lengths of time, as numbers in one unit."""

import datetime
import numbers
from typing import Any

import numpy as np

from .._typing import Array
from .frames import as_frame
from .labels import as_numpy_time
from .series import TIMES, decoded, numpy_times, typed


def read_times(times: Any, n: int) -> tuple[Array, np.timedelta64 | None]:
    """The times as int64 or float64, and their unit if they are dates."""
    framed = None if isinstance(times, np.ndarray) else as_frame(times, "times")
    if framed is not None and framed[1]:
        series, kind = typed(decoded(typed(framed[0][:, 0]).series))
        times = numpy_times(series) if kind in TIMES else series.to_numpy()
    values = np.asarray(times)
    if values.shape != (n,):
        raise ValueError(f"X has {n:,} rows but times has shape {values.shape}.")
    if values.dtype == object:
        clock = datetime.date | datetime.timedelta
        values = np.array([as_numpy_time(x) if isinstance(x, clock) else x for x in values])
    if values.dtype.kind not in "mMiuf":
        raise TypeError(
            f"times must hold dates or numbers, not values such as {values[:1].tolist()}. "
            "Parse text, and convert periods or "
            "decimals."
        )
    dated = values.dtype.kind in "mM"
    absent = np.isnat(values) if dated else ~np.isfinite(values)
    if (absent := absent | np.ma.getmask(times)).any():
        raise ValueError(f"times is missing or infinite in row {int(absent.argmax())}.")
    if dated and np.datetime_data(values.dtype)[0] in "YM":  # their lengths vary
        values = values.astype("datetime64[D]")
    unit = np.timedelta64(*np.datetime_data(values.dtype)[::-1]) if dated else None  # type: ignore[call-overload]
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64), unit


def read_length(value: Any, argument: str, unit: np.timedelta64 | None) -> Any:
    """A positive length in the `unit` of dates, or else as the plain number that it is."""
    if value is None:
        return None
    if isinstance(value, datetime.timedelta):
        value = as_numpy_time(value)
    if (
        unit is not None
        and isinstance(value, np.timedelta64)
        and np.datetime_data(value.dtype)[0] not in "YM"
    ):
        length = int(value // unit) if not value % unit else float(value / unit)
    elif (
        unit is None
        and isinstance(value, numbers.Real)
        and not isinstance(value, np.timedelta64 | bool)
    ):
        length = int(value) if isinstance(value, numbers.Integral) else float(value)
    else:
        kind = (
            "a number"
            if unit is None
            else "a timedelta of fixed length, such as np.timedelta64(30, 'D')"
        )
        dates = "Without" if unit is None else "With"
        raise TypeError(f"{dates} dates as times, {argument} must be {kind}. Got {value!r}.")
    if not length > 0:
        raise ValueError(f"{argument} must be above zero. Got {value!r}.")
    return length
