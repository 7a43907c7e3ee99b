"""A frame's columns as factors of a design: numbers, times and categories."""

import contextlib
import decimal
import itertools
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from .._typing import Array
from .coded import GAP, level_totals
from .columns import Factor, listing
from .frames import as_frame, column_parts, dtype_of, index_columns, native_dtypes
from .labels import LabelColumns, plain_labels
from .series import TIMES, Column, declared_codes, decoded, label_array, seconds, typed
from .table import Table


class FrameColumns:
    """The columns of X by name, each typed once. The `reserved` ones have another role."""

    def __init__(self, X: Any, reserved: Collection[str] = ()) -> None:
        framed = None if isinstance(X, np.ndarray) else as_frame(X, "X", with_index=True)
        if framed is None or framed[1]:
            raise TypeError("This model reads columns by name, so X must be a data frame.")
        self.frame = framed[0]
        self.positions = {str(name): at for at, name in enumerate(self.frame.columns)}
        self._reserved = reserved
        self._typed: dict[str, Column] = {}

    @property
    def names(self) -> tuple[str, ...]:
        """Those that a dot in a formula stands for."""
        others = {*index_columns(self.frame), *self._reserved}
        return tuple(name for name in self.positions if name not in others)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def as_given(self, name: str) -> Any:
        return self.frame[:, position_of(name, self.positions)]

    def kind(self, name: str) -> str:
        """Without a look at a column of numbers, of which a frame may have very many."""
        if name in self._typed:
            return self._typed[name].kind
        at = position_of(name, self.positions)
        is_numeric = dtype_of(self.frame, at, self._native_dtypes[at]).is_numeric()
        return "numbers" if is_numeric else self[name].kind

    @cached_property
    def _native_dtypes(self) -> list[Any]:
        return native_dtypes(self.frame)

    def __getitem__(self, name: str) -> Column:
        if name not in self._typed:
            self._typed[name] = typed(self.as_given(name))
        return self._typed[name]


class Categories(NamedTuple):
    levels: list[Any]  # those that occur, in their declared order or else sorted
    codes: Array  # of any signed type
    contrasts: Any = None  # one of formulaic's
    order: list[Any] | None = None  # of all declared levels
    source: Any = None  # the narwhals series that they were found in

    def in_order(self, order: list[Any]) -> Categories:
        """With any levels that the `order` lacks at the end."""
        places = {level: place for place, level in enumerate(order)}
        ranks = np.argsort([places.get(level, len(order)) for level in self.levels], kind="stable")
        codes = np.append(ranks.argsort(), GAP).astype(np.int32)[self.codes]
        return self._replace(levels=[self.levels[at] for at in ranks], codes=codes, order=order)

    def require_declared(self, name: str) -> None:
        if self.order is not None and self.levels and self.levels[-1] not in self.order:
            strays = listing([repr(level) for level in self.levels if level not in self.order])
            raise ValueError(f"X holds {strays} in {name}, which its list of levels lacks.")

    def spelt_as(self, factor: Factor) -> Categories:
        """As a fit has them: formats 1 and 2 stored times and decimals as any text, or as ticks."""
        if self.source is None:
            return self
        kind = typed(decoded(self.source.drop_nulls().head(1))).kind
        if kind not in (*TIMES, "numbers", "objects") or (
            all(type(x) is int for x in self.levels) and kind not in TIMES
        ):
            return self
        levels = [*(factor.levels or []), *(factor.ignored or [])]
        if set(self.levels) <= set(levels):
            return self
        read: Any = decimal.Decimal
        if kind in TIMES:
            read = pd.Timestamp if kind == "dates" else pd.Timedelta
        spellings = {}
        for level in levels:
            with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                spellings[plain_labels([read(level)])[0]] = level
        return self._replace(levels=[spellings.get(level, level) for level in self.levels])


def categories(series: Any, ordered: bool = True, threads: int = 1) -> Categories:
    """Unless they are to be `ordered`, the levels come in any order."""
    if (declared := declared_codes(series)) is not None:
        return _declared_categories(series, *declared, ordered)
    argument = f"X's column {series.name!r}"
    labels = LabelColumns(series, argument, None, threads)
    kept = None if labels.missing is None else np.flatnonzero(~labels.missing)
    values, codes = labels.in_order(0, kept, argument) if ordered else labels.distinct(0, kept)
    if kept is not None:
        codes, present = np.full(labels.n, GAP, np.int32), codes
        codes[kept] = present
    return Categories(plain_labels(values), codes, source=series)


def _declared_categories(series: Any, codes: Array, declared: Any, ordered: bool) -> Categories:
    """The column's own codes, if all of its levels occur."""
    occurs = level_totals(codes, len(declared), None, 1)[0] > 0
    if not occurs.all():
        codes = np.append(occurs.cumsum() - 1, GAP).astype(codes.dtype)[codes]
    if not ordered:
        own = declared if occurs.all() else declared[np.flatnonzero(occurs)]
        return Categories(plain_labels(label_array(own)), codes, source=series)
    order = plain_labels(label_array(declared))
    levels = order if occurs.all() else list(itertools.compress(order, occurs.tolist()))
    return Categories(levels, codes, None, order, series)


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
