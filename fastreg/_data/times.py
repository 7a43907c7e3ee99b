"""Times and lengths of time, as numbers in one unit."""

import datetime
import numbers
import re
from typing import Any

import numpy as np

from .._typing import Array
from .frames import as_frame
from .labels import as_numpy_time
from .series import TIMES, decoded, numpy_times, typed

_UNITS = {"ns": "ns", "us": "us", "ms": "ms", "s": "s", "m": "m", "min": "m", "h": "h"}
_UNITS |= {"d": "D", "D": "D", "w": "W", "W": "W"}


def read_times(times: Any, n: int) -> tuple[Array, np.timedelta64 | None]:
    """The times as int64 or float64, and their unit if they are dates."""
    framed = None if isinstance(times, np.ndarray) else as_frame(times, "times")
    if framed is not None and framed[1]:
        series, kind = typed(decoded(typed(framed[0][:, 0]).series))
        times = numpy_times(series, keep_days=True) if kind in TIMES else series.to_numpy()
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
    values = values.view(np.int64) if dated and values.dtype.isnative else values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False), unit


def _parsed(text: str, argument: str) -> np.timedelta64:
    pieces = re.findall(r"(\d+) ?([a-zA-Z]+)", text)
    if not re.fullmatch(r"(\d{1,15} ?[a-zA-Z]+ ?)+", text) or {x for _, x in pieces} - set(_UNITS):
        raise ValueError(
            f'{argument} must be a length such as "250d" or "1h30m", in w, d, h, m, s, ms, us or '
            f"ns. Months and years have no fixed length. Got {text!r}."
        )
    lengths = [np.timedelta64(int(count), _UNITS[unit]) for count, unit in pieces]  # type: ignore[call-overload]
    return sum(lengths[1:], lengths[0])


def read_length(value: Any, argument: str, unit: np.timedelta64 | None) -> Any:
    """A positive length in the `unit` of dates, or else as the plain number that it is."""
    if value is None:
        return None
    if isinstance(value, str) and unit is not None:
        value = _parsed(value, argument)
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
        kind = "a number" if unit is None else 'a timedelta of fixed length, or text such as "30d"'
        dates = "Without" if unit is None else "With"
        raise TypeError(f"{dates} dates as times, {argument} must be {kind}. Got {value!r}.")
    if not length > 0:
        raise ValueError(f"{argument} must be above zero. Got {value!r}.")
    return length
