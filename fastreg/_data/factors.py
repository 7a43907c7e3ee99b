"""A frame's columns as factors of a design: numbers, times and categories."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.extended import two_sum
from .._typing import Array
from .columns import listing
from .frames import frame_parts, in_utc, is_temporal
from .labels import LabelColumns
from .table import Table

_MOST_LEVELS = 1000  # of a text column that nobody declared to be categories
_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s*(\d[\d,. _']*|\.\d+)([eE][-+]?\d+)?\s*[%)$€£]?\s*")
_REMEDY = "cast it to a categorical type"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Categories(NamedTuple):
    levels: list[Any]  # those that occur, in their declared order or else sorted
    codes: Array  # -1 for a gap
    contrasts: Any = None  # one of formulaic's
    order: list[Any] | None = None  # of all declared levels

    def recoded(self, levels: list[Any], ignored: list[Any], name: str) -> Array:
        """The codes among other `levels`. The `ignored` ones count as gaps."""
        places = dict.fromkeys(ignored, -1) | {level: place for place, level in enumerate(levels)}
        if unseen := [repr(level) for level in self.levels if level not in places]:
            raise ValueError(
                f"X holds {listing(unseen)} in column {name!r}, but the fit saw only the levels "
                f"{listing(list(map(repr, levels)))}."
            )
        if self.levels == levels:
            return self.codes
        return np.array([*(places[level] for level in self.levels), -1], np.int32)[self.codes]


def is_categorical(dtype: Any) -> bool:
    return dtype in (nw.String, nw.Categorical, nw.Enum)


def _declared_order(series: Any) -> list[Any] | None:
    if series.dtype == nw.String:
        return None
    if series.dtype == nw.Enum:
        return list(series.dtype.categories)
    if series.implementation.is_pandas_like() or nw.is_ordered_categorical(series):
        return list(series.cat.get_categories().to_list())
    return None


def plain_levels(levels: list[Any]) -> list[Any]:
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in levels)
    return [x if isinstance(x, int | float | str) else str(x) for x in whole]


def categories(series: Any) -> Categories:
    labels = LabelColumns(series, f"X's column {series.name!r}")
    kept = None if labels.missing is None else np.flatnonzero(~labels.missing)
    values, codes = labels.in_order(0, kept, f"X's column {series.name!r}")
    if kept is not None:
        codes, present = np.full(labels.n, -1, np.int32), codes
        codes[kept] = present
    found = Categories(plain_levels(values.tolist()), codes)
    if not is_categorical(series.dtype) or (declared := _declared_order(series)) is None:
        return found
    order = plain_levels(declared)
    places = {level: place for place, level in enumerate(order)}
    if not all(level in places for level in found.levels):  # dates, which print in several ways
        return found
    ordered = sorted(found.levels, key=places.__getitem__)
    return Categories(ordered, found.recoded(ordered, [], series.name), order=order)


def require_plausible(levels: list[Any], rows: int, name: str) -> None:
    """Text is taken for categories only if it looks like them."""
    numbers = [level for level in levels if _NUMBER.fullmatch(str(level))]
    if 2 * len(numbers) > len(levels):
        raise ValueError(
            f"X holds numbers as text in column {name!r}, such as {numbers[0]!r}. Convert it to "
            f"numbers, or if they are categories {_REMEDY}."
        )
    require_few(len(levels), name, rows)


def require_few(count: int, name: str, rows: int | None = None) -> None:
    if count > _MOST_LEVELS or (rows and (count > max(rows / 2, 20) or count == rows > 5)):
        among = f" among {rows:,} rows" if rows else ""
        raise ValueError(
            f"X has {count:,} different texts{among} in column {name!r}, which looks like an "
            f"identifier. Leave it out, or for one dummy each {_REMEDY}."
        )


def seconds(series: Any) -> Array:
    """Dates since 1970, or durations, as double-double numbers: (2, rows, 1)."""
    series = in_utc(series)
    values = series.to_numpy()
    if values.dtype == object:
        values = np.where(series.is_null().to_numpy(), np.array(None), values)
    if values.dtype == object or np.datetime_data(values.dtype)[0] not in _PER_SECOND:
        values = values.astype(
            "timedelta64[us]" if series.dtype == nw.Duration else "datetime64[us]"
        )
    per_second = _PER_SECOND[np.datetime_data(values.dtype)[0]]
    whole, rest = np.divmod(values.view(np.int64), per_second)
    return np.stack(two_sum(np.where(np.isnat(values), np.nan, whole), rest / per_second))[
        :, :, None
    ]


def numbers(frame: Any, position: int) -> Array:
    """A column as float64, with NaN for its gaps."""
    series = frame[:, position]
    if is_temporal(series):
        return seconds(series)[0, :, 0]
    return Table(list(frame_parts(frame, [position], "X")), len(frame)).read(0, len(frame))[0, 0]


def position_of(name: str, positions: dict[str, int]) -> int:
    if name not in positions:
        raise ValueError(
            f"X lacks the column {name!r}, which the model needs. "
            f"It has {listing(list(map(repr, positions)))}."
        )
    return positions[name]
