"""From a frame's terms to columns. Dummies and products are made a block at a time."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .columns import Columns, Factor
from .expressions import evaluate, variables
from .factors import (
    Categories,
    categories,
    is_categorical,
    numbers,
    position_of,
    require_few,
    seconds,
)
from .formulas import column_positions, parse
from .frames import frame_parts, is_blank, is_temporal
from .table import Deferred, Part, Table
from .terms import Terms, closed, first_dummy, with_terms


class Recipe(NamedTuple):
    """How a model wants a frame read for the first time."""

    formula: str | None = None
    intercept: bool = True
    state: dict[str, Any] | None = None  # of the formula's transforms
    is_open: bool = False  # whether other chunks may bring more levels; see `terms`
    terms: Terms | None = None  # in place of a formula or of all columns


class _Block(NamedTuple):
    """A factor's columns: `at(rows)` gives them as (column, row)."""

    width: int
    at: Callable[[Any], Array]
    codes: Array | None = None  # if they are plain dummies: the column of each row's one


class Encoder:
    """Evaluates each factor of one frame once."""

    def __init__(self, frame: Any, state: dict[str, Any]) -> None:
        self.frame, self.state, self._positions = frame, state, column_positions(frame)
        self._dtypes = frame.schema.dtypes()
        self._known: dict[tuple[str, bool], Any] = {}

    def _values(self, factor: Factor) -> Any:
        key = factor[:2]
        if key not in self._known:
            if factor.is_code:
                self._known[key] = self._evaluated(factor)
            elif factor.levels is not None or self._holds_categories(factor):
                self._known[key] = categories(self.frame[:, self._position(factor)])
            else:
                self._known[key] = None
        return self._known[key]

    def _evaluated(self, factor: Factor) -> Any:
        try:
            return evaluate(factor.expression, self.frame, self._positions, self.state)
        except ValueError:
            read = (x for x in variables(factor.expression) if x in self._positions)
            if not any(self._is_blank(Factor(name, False)) for name in read):
                raise
        if factor.levels is not None:
            return Categories([], np.full(len(self.frame), -1, np.int32))
        return dict.fromkeys(factor.labels or [""], np.full(len(self.frame), np.nan))

    def _holds_categories(self, factor: Factor) -> bool:
        return is_categorical(self._dtypes[self._position(factor)]) and not self._is_blank(factor)

    def _is_blank(self, factor: Factor) -> bool:
        return is_blank(self.frame[:, self._position(factor)])

    def _position(self, factor: Factor) -> int:
        return position_of(factor.expression, self._positions)

    def opened(self, factor: Factor, kept: Array | None) -> Factor:
        """With what this frame shows of it: its columns, or its levels in the `kept` rows."""
        found = self._values(factor)
        if not isinstance(found, Categories):
            return factor._replace(labels=found and list(found), temporal=self._is_temporal(factor))
        occurs = np.ones(len(found.levels), bool)
        if kept is not None:
            occurs = np.bincount(found.codes[kept] + 1, minlength=len(occurs) + 1)[1:] > 0
        levels, ignored = (list(itertools.compress(found.levels, own)) for own in (occurs, ~occurs))
        return factor._replace(
            levels=levels,
            ignored=ignored,
            full=True,
            text=not factor.is_code and self._dtypes[self._position(factor)] == nw.String,
            order=found.order,
            contrasts=found.contrasts,
        )

    def _block(self, factor: Factor) -> _Block:
        name, values = factor.expression, self._values(factor)
        if factor.levels is None:
            if isinstance(values, Categories):
                raise ValueError(
                    f"X holds text or categories in {name!r}, where the fit had numbers."
                )
            values = values or {"": numbers(self.frame, self._position(factor))}
            columns = np.array(list(values.values()))
            return _Block(len(columns), lambda rows: columns[:, rows])
        codes = values.recoded(factor.levels, factor.ignored or [], name)
        if factor.coding is not None:
            coding = np.vstack([factor.coding, np.full(factor.coding.shape[1], np.nan)]).T
            return _Block(len(coding), lambda rows: coding[:, codes[rows]])
        first = first_dummy(factor)
        places = np.arange(first, max(len(factor.levels), 1), dtype=np.int32)[:, None]

        def dummies(rows: Any, columns: slice = slice(None)) -> Array:
            own = codes[rows]
            ones = places[columns] == own
            return ones if own.min(initial=0) >= 0 else np.where(own < 0, np.nan, ones)

        return _Block(len(places), dummies, None if codes.min(initial=0) < 0 else codes - first)

    def _generated(self, term: list[Factor]) -> Part:
        if len(term) == 1 and term[0].temporal:
            return seconds(self.frame[:, self._position(term[0])])
        blocks = list(map(self._block, term))
        plain = len(term) == 1 and term[0].levels is not None and term[0].coding is None

        def fetch(rows: Any, columns: slice) -> Array:
            if plain:
                return blocks[0].at(rows, columns).T  # type: ignore[call-arg]
            pieces = (block.at(rows) for block in blocks)
            with np.errstate(all="ignore"):
                whole = functools.reduce(
                    lambda a, b: (b[:, None] * a).reshape(-1, a.shape[1]), pieces
                )
            return whole[columns].T

        codes = blocks[0].codes if plain else None
        columns = range(math.prod(block.width for block in blocks))
        return Deferred(fetch, columns, 0.0 if plain else 2.0**-53, scattered=True, codes=codes)

    def _is_temporal(self, factor: Factor) -> bool:
        if factor.is_code or factor.levels is not None:
            return False
        position = self._position(factor)
        return not self._dtypes[position].is_numeric() and is_temporal(self.frame[:, position])

    def _is_plain(self, term: list[Factor]) -> bool:
        alone = len(term) == 1 and not term[0].is_code and term[0].levels is None
        return alone and (not term[0].temporal or self._is_blank(term[0]))

    def table(self, terms: Terms) -> Table:
        for factor in itertools.chain(*terms):
            if factor.temporal != self._is_temporal(factor) and not self._is_blank(factor):
                now, then = ("no ", "") if factor.temporal else ("", " none")
                raise ValueError(
                    f"X holds {now}dates or durations in column {factor.expression!r}, where the "
                    f"fit had{then or ' them'}."
                )
        parts: list[Part] = []
        for plain, run in itertools.groupby(terms, self._is_plain):
            if plain:  # these are read in place
                parts += frame_parts(self.frame, [self._position(term[0]) for term in run], "X")
            else:
                parts += map(self._generated, run)
        return Table(parts, len(self.frame))


def encode(
    frame: Any, source: Columns, recipe: Recipe, kept: Array | None = None
) -> tuple[Table, Columns]:
    """Read a frame for a fit. Levels that no `kept` row has get no dummy."""
    state, names = {} if recipe.state is None else recipe.state, tuple(column_positions(frame))
    terms = recipe.terms or [[Factor(name, False)] for name in names]
    if recipe.formula is not None and not (terms := parse(recipe.formula, names)[1]):
        raise ValueError("The formula has no terms on its right side.")
    encoder = Encoder(frame, state)
    terms = [[encoder.opened(Factor(*factor[:2]), kept) for factor in term] for term in terms]
    if not recipe.is_open:
        terms = closed(terms, recipe.intercept, len(frame))
    for factor in itertools.chain(*terms):
        require_few(len(factor.levels or []) * factor.text, factor.expression)
    columns = with_terms(source, terms, state)
    return encoder.table(terms), columns


def encode_like(frame: Any, like: Columns) -> Table:
    assert like.terms is not None
    return Encoder(frame, copy.deepcopy(like.state or {})).table(like.terms)
