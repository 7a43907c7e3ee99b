"""A frame's columns as factors of a design: numbers, times and categories."""

from __future__ import annotations

import contextlib
import decimal
import re
from typing import Any, NamedTuple

import numpy as np

from .._machine import cached
from .._typing import Array
from .columns import listing
from .frames import as_frame, column_parts, dtype_of, index_columns, native_dtypes
from .labels import LabelColumns, plain_labels
from .series import TIMES, Column, declared_levels, decoded, seconds, typed
from .table import Table

_MOST_LEVELS = 1000  # of a text column that nobody declared to be categories
_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s*(\d[\d,. _']*|\.\d+)([eE][-+]?\d+)?\s*[%)$€£]?\s*")
_REMEDY = "cast it to a categorical type"


class FrameColumns:
    """The columns of X by name, each typed once."""

    def __init__(self, X: Any) -> None:
        framed = None if isinstance(X, np.ndarray) else as_frame(X, "X", with_index=True)
        if framed is None or framed[1]:
            raise TypeError("This model reads columns by name, so X must be a data frame.")
        self.frame = framed[0]
        self.positions = {str(name): at for at, name in enumerate(self.frame.columns)}
        self._typed: dict[str, Column] = {}

    @property
    def names(self) -> tuple[str, ...]:
        """Those that a dot in a formula stands for."""
        index = index_columns(self.frame)
        return tuple(name for name in self.positions if name not in index)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def as_given(self, name: str) -> Any:
        return self.frame[:, position_of(name, self.positions)]

    def kind(self, name: str) -> str:
        """Without a look at a column of numbers, of which a frame may have very many."""
        at = position_of(name, self.positions)
        is_numeric = dtype_of(self.frame, at, self._native_dtypes[at]).is_numeric()
        return "numbers" if is_numeric else self[name].kind

    @cached
    def _native_dtypes(self) -> list[Any]:
        return native_dtypes(self.frame)

    def __getitem__(self, name: str) -> Column:
        if name not in self._typed:
            self._typed[name] = typed(self.as_given(name))
        return self._typed[name]


class Categories(NamedTuple):
    levels: list[Any]  # those that occur, in their declared order or else sorted
    codes: Array  # -1 for a gap
    contrasts: Any = None  # one of formulaic's
    order: list[Any] | None = None  # of all declared levels
    source: Any = None  # the narwhals series that they were found in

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

    def spelt_as(self, levels: list[Any]) -> Categories:
        """As in `levels`: formats 1 and 2 stored times and decimals as any text, or as ticks."""
        if self.source is None or set(self.levels) <= set(levels):
            return self
        kind = typed(decoded(self.source.drop_nulls().head(1))).kind
        if kind not in (*TIMES, "numbers", "objects"):
            return self
        read: Any = decimal.Decimal
        if kind in TIMES:
            import pandas as pd

            read = pd.Timestamp if kind == "dates" else pd.Timedelta
        spellings = {}
        for level in levels:
            with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                spellings[plain_labels([read(level)])[0]] = level
        return self._replace(levels=[spellings.get(level, level) for level in self.levels])


def categories(series: Any) -> Categories:
    argument = f"X's column {series.name!r}"
    labels = LabelColumns(series, argument)
    kept = None if labels.missing is None else np.flatnonzero(~labels.missing)
    values, codes = labels.in_order(0, kept, argument)
    if kept is not None:
        codes, present = np.full(labels.n, -1, np.int32), codes
        codes[kept] = present
    found = Categories(plain_labels(values), codes, source=series)
    if (declared := declared_levels(series)) is None:
        return found
    order = plain_labels(declared)
    occurring = set(found.levels)
    levels = [level for level in order if level in occurring]
    return Categories(levels, found.recoded(levels, [], series.name), None, order, series)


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


def numbers(column: Column) -> Array:
    """As float64, with NaN for the gaps."""
    if column.kind in TIMES:
        return seconds(column.series)[0, :, 0]
    n = len(column.series)
    return Table(list(column_parts(column, "X")), n).read(0, n)[0, 0] if n else np.empty(0)


def position_of(name: str, positions: dict[str, int]) -> int:
    if name not in positions:
        hint = f" For code write I({name})." * (name.partition(".")[0] in positions)
        for dotted in [other for other in positions if other.startswith(f"{name}.")][:1]:
            hint = f" In code, such a name needs backticks: `{dotted}`."
        raise ValueError(
            f"X lacks the column {name!r}, which the model needs. "
            f"It has {listing(list(map(repr, positions)))}.{hint}"
        )
    return positions[name]
