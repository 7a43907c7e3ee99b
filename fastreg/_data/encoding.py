"""From a frame's terms to columns. Dummies and products are made a block at a time."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._machine import require_memory
from .._typing import Array
from .columns import Columns, Factor
from .expressions import evaluate
from .factors import (
    Categories,
    categories,
    is_categorical,
    numbers,
    position_of,
    require_plausible,
    seconds,
)
from .formulas import column_positions, parse
from .frames import frame_parts, is_temporal
from .table import Deferred, Part, Table


class Recipe(NamedTuple):
    """How a model wants a frame read for the first time."""

    formula: str | None = None
    intercept: bool = True
    state: dict[str, Any] | None = None  # of the formula's transforms


class _Block(NamedTuple):
    """A factor's columns: `at(rows)` gives them as (column, row)."""

    names: list[str]
    at: Callable[[Any], Array]
    codes: Array | None = None  # if they are plain dummies: the column of each row's one


class Encoder:
    """Evaluates each factor of one frame once."""

    def __init__(self, frame: Any, state: dict[str, Any]) -> None:
        self.frame, self.state, self._positions = frame, state, column_positions(frame)
        self._dtypes = frame.schema.dtypes()
        self._known: dict[tuple[str, bool], Any] = {}

    def _values(self, factor: Factor) -> Any:
        key = name, is_code = factor[:2]
        if key not in self._known:
            if is_code:
                self._known[key] = evaluate(name, self.frame, self._positions, self.state)
            elif factor.levels is not None or is_categorical(self._dtypes[self._position(factor)]):
                self._known[key] = categories(self.frame[:, self._position(factor)])
            else:
                self._known[key] = None
        return self._known[key]

    def _position(self, factor: Factor) -> int:
        return position_of(factor.expression, self._positions)

    def learn(
        self, terms: list[list[Factor]], intercept: bool, kept: Array | None
    ) -> list[list[Factor]]:
        """Note each factor's levels in the `kept` rows, and whether it needs a dummy for all.

        As in R, the first is left out if the term without that factor is in the model.
        """
        present, learnt = {frozenset[str]()} if intercept else set(), []
        for term in terms:
            names, factors = frozenset(factor.expression for factor in term), []
            for factor in term:
                if isinstance(found := self._values(factor), Categories):
                    rest = names - {factor.expression}
                    factor = self._with_levels(factor, found, rest not in present, kept)
                    present.add(rest)
                factors.append(factor._replace(temporal=self._is_temporal(factor)))
            present.add(names)
            learnt.append(factors)
        return learnt

    def _with_levels(
        self, factor: Factor, found: Categories, full: bool, kept: Array | None
    ) -> Factor:
        if not factor.is_code and self._dtypes[self._position(factor)] == nw.String:
            require_plausible(found, factor.expression)
        occurs = np.ones(len(found.levels), bool)
        if kept is not None:
            occurs = np.bincount(found.codes[kept] + 1, minlength=len(occurs) + 1)[1:] > 0
        levels, ignored = (list(itertools.compress(found.levels, own)) for own in (occurs, ~occurs))
        factor = factor._replace(levels=levels, ignored=ignored, full=full)
        if found.contrasts is None or full:
            return factor
        matrix = found.contrasts.get_coding_matrix(levels, reduced_rank=True)
        return factor._replace(
            coding=np.array(matrix, np.float64), labels=list(map(str, matrix.columns))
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
            return _Block([name + suffix for suffix in values], lambda rows: columns[:, rows])
        codes = values.recoded(factor.levels, factor.ignored or [], name)
        if factor.coding is not None:
            coding = np.vstack([factor.coding, np.full(factor.coding.shape[1], np.nan)]).T
            return _Block(
                [f"{name}[{x}]" for x in factor.labels or []], lambda rows: coding[:, codes[rows]]
            )
        # A lone level keeps its dummy, which is then reported as aliased.
        first = int(not factor.full and len(factor.levels) > 1)
        places = np.arange(first, max(len(factor.levels), 1), dtype=np.int32)[:, None]

        def dummies(rows: Any, columns: slice = slice(None)) -> Array:
            own = codes[rows]
            ones = places[columns] == own
            return ones if own.min(initial=0) >= 0 else np.where(own < 0, np.nan, ones)

        labels = [f"{name}[{level}]" for level in factor.levels[first:]] or [name]
        return _Block(labels, dummies, None if codes.min(initial=0) < 0 else codes - first)

    def _generated(self, term: list[Factor]) -> tuple[Part, list[str]]:
        blocks = list(map(self._block, term))
        require_memory(
            200 * int(np.prod([float(len(x.names)) for x in blocks])), "Naming the terms"
        )
        names = [":".join(own[::-1]) for own in itertools.product(*(x.names for x in blocks[::-1]))]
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
        return Deferred(
            fetch, range(len(names)), 0.0 if plain else 2.0**-53, scattered=True, codes=codes
        ), names

    def _is_temporal(self, factor: Factor) -> bool:
        if factor.is_code or factor.levels is not None:
            return False
        position = self._position(factor)
        return not self._dtypes[position].is_numeric() and is_temporal(self.frame[:, position])

    def _is_plain(self, term: list[Factor]) -> bool:
        alone = len(term) == 1 and not term[0].is_code and term[0].levels is None
        return alone and not term[0].temporal

    def table(self, terms: list[list[Factor]]) -> tuple[Table, list[str]]:
        for factor in itertools.chain(*terms):
            if factor.temporal != self._is_temporal(factor):
                now, then = ("no ", "") if factor.temporal else ("", " none")
                raise ValueError(
                    f"X holds {now}dates or durations in column {factor.expression!r}, where the "
                    f"fit had{then or ' them'}."
                )
        parts: list[Part] = []
        names: list[str] = []
        for plain, run in itertools.groupby(terms, self._is_plain):
            if plain:  # these are read in place
                factors = [term[0] for term in run]
                parts += frame_parts(self.frame, list(map(self._position, factors)), "X")
                names += [factor.expression for factor in factors]
                continue
            for term in run:
                if len(term) == 1 and not term[0].is_code and term[0].levels is None:
                    part, own = (
                        seconds(self.frame[:, self._position(term[0])]),
                        [term[0].expression],
                    )
                else:
                    part, own = self._generated(term)  # type: ignore[assignment]
                parts, names = [*parts, part], names + own
        return Table(parts, len(self.frame)), names


def encode(
    frame: Any, source: Columns, recipe: Recipe, kept: Array | None = None
) -> tuple[Table, Columns]:
    """Read a frame for a fit. Levels that no `kept` row has get no dummy."""
    state, names = {} if recipe.state is None else recipe.state, tuple(column_positions(frame))
    terms = [[Factor(name, False)] for name in names]
    if recipe.formula is not None and not (terms := parse(recipe.formula, names)[1]):
        raise ValueError("The formula has no terms on its right side.")
    encoder = Encoder(frame, state)
    terms = encoder.learn(terms, recipe.intercept, kept)
    table, labels = encoder.table(terms)
    return table, Columns(table.width, labels, source=source, terms=terms, state=state)


def encode_like(frame: Any, like: Columns) -> Table:
    assert like.terms is not None
    return Encoder(frame, copy.deepcopy(like.state or {})).table(like.terms)[0]
