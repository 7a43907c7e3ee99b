"""From a frame's terms to columns. Dummies and products are made a block at a time."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array
from .columns import Columns, Factor, Learnt
from .factors import Categories, FrameColumns, categories, numbers, position_of, require_few
from .formulas.parsing import parse, refuse_arithmetic
from .formulas.syntax import variables
from .frames import frame_parts
from .recipe import Recipe, Refusal
from .series import LEVELLED, TIMES, seconds
from .table import Deferred, Part, Table
from .terms import Terms, closed, first_dummy, with_terms


class _FactorColumns(NamedTuple):
    """A factor's columns: `at(rows)` gives them as (column, row)."""

    width: int
    at: Callable[[Any], Array]
    codes: Array | None = None  # if they are plain dummies: the column of each row's one


class Encoder:
    """Evaluates each factor of one frame once: for a fit, or with what the fit `like` learnt."""

    def __init__(self, X: Any, recipe: Recipe, like: Columns | None = None) -> None:
        self.columns = FrameColumns(X)
        self.recipe = recipe
        self._fitted = like is not None
        self.state = dict(like.state or {}) if like else {}
        self._known: dict[str, Any] = {}

    def values(self, factor: Factor) -> Categories | dict[str, Array]:
        """Its categories, or its columns by the suffixes of their names."""
        return self._values(factor) or {"": numbers(self.columns[factor.expression])}

    def _values(self, factor: Factor) -> Any:
        """None for a column of numbers or times."""
        key = repr(factor[:2])
        if key not in self._known:
            found = None
            if factor.is_code:
                found = self._evaluated(factor)
            elif factor.levels is not None or self._kind(factor) in LEVELLED:
                found = categories(self.columns[factor.expression].series)
            if isinstance(found, Categories) and factor.levels:
                found = found.spelt_as([*factor.levels, *(factor.ignored or [])])
            self._known[key] = found
        return self._known[key]

    def _evaluated(self, factor: Factor) -> Any:
        from .formulas.evaluation import evaluate  # it needs pandas

        code = factor.expression
        n = len(self.columns)
        learnt = self.state.setdefault(code, Learnt())
        try:
            return evaluate(code, self.columns, learnt, self.recipe, self._fitted)
        except ValueError as error:
            read = (name for name in variables(code) if name in self.columns)
            if isinstance(error, Refusal) or not any(map(self._is_blank, read)):
                raise
        if factor.levels is not None:
            return Categories([], np.full(n, -1, np.int32))
        return dict.fromkeys(factor.labels or [""], np.full(n, np.nan))

    def require_reach(self, terms: Terms) -> None:
        """For made-up rows, on which nothing else that goes wrong means anything."""
        for factor in itertools.chain(*terms):
            try:
                self._values(factor)
            except Refusal:
                raise
            except ValueError:
                continue

    def _kind(self, factor: Factor) -> str:
        return self.columns.kind(factor.expression)

    def _is_blank(self, name: str) -> bool:
        series, kind = self.columns[name]
        return kind == "gaps" or series.null_count() == len(series)

    def _is_numeric(self, factor: Factor) -> bool:
        if factor.is_code:
            return not isinstance(self._values(factor), Categories)
        return factor.expression in self.columns and self._kind(factor) not in LEVELLED

    def _opened(self, factor: Factor) -> Factor:
        """With what this frame shows of it: its columns, or its levels in the rows that count."""
        found = self._values(factor)
        factor = Factor(*factor[:2])
        if not isinstance(found, Categories):
            return factor._replace(labels=found and list(found), temporal=self._temporal(factor))
        occurs = np.ones(len(found.levels), bool)
        if (counted := self.recipe.counted) is not None:
            occurs = np.bincount(found.codes[counted] + 1, minlength=len(occurs) + 1)[1:] > 0
        levels, ignored = (list(itertools.compress(found.levels, own)) for own in (occurs, ~occurs))
        return factor._replace(
            levels=levels,
            ignored=ignored,
            full=True,
            text=not factor.is_code and self._kind(factor) == "text",
            order=found.order,
            contrasts=found.contrasts,
        )

    def _block(self, factor: Factor) -> _FactorColumns:
        name = factor.expression
        values = self.values(factor)
        if factor.levels is None:
            if isinstance(values, Categories):
                raise ValueError(
                    f"X holds text or categories in {name!r}, where the fit had numbers."
                )
            if factor.labels not in (None, list(values)):
                raise ValueError(f"{name} gives other columns than it gave for the fit.")
            columns = np.array(list(values.values()))
            return _FactorColumns(len(columns), lambda rows: columns[:, rows])
        if not isinstance(values, Categories):
            raise ValueError(f"{name} gives numbers, where the fit had text or categories.")
        codes = values.recoded(factor.levels, factor.ignored or [], name)
        if factor.coding is not None:
            coding = np.vstack([factor.coding, np.full(factor.coding.shape[1], np.nan)]).T
            return _FactorColumns(len(coding), lambda rows: coding[:, codes[rows]])
        first = first_dummy(factor)
        places = np.arange(first, max(len(factor.levels), 1), dtype=np.int32)[:, None]

        def dummies(rows: Any, columns: slice = slice(None)) -> Array:
            own = codes[rows]
            ones = places[columns] == own
            return ones if own.min(initial=0) >= 0 else np.where(own < 0, np.nan, ones)

        return _FactorColumns(
            len(places), dummies, None if codes.min(initial=0) < 0 else codes - first
        )

    def _generated(self, term: list[Factor]) -> Part:
        if len(term) == 1 and term[0].temporal:
            return seconds(self.columns[term[0].expression].series)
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

    def _temporal(self, factor: Factor) -> str:
        plain = not factor.is_code and factor.levels is None
        return kind if plain and (kind := self._kind(factor)) in TIMES else ""

    def _is_plain(self, term: list[Factor]) -> bool:
        alone = len(term) == 1 and not term[0].is_code and term[0].levels is None
        return alone and not self._temporal(term[0])

    def table(self, terms: Terms) -> Table:
        for factor in itertools.chain(*terms):
            now = self._temporal(factor)
            then = factor.temporal
            agrees = now in then if now else not then
            if not (agrees or self._is_blank(factor.expression)):
                raise ValueError(
                    f"X holds {now or 'no dates or durations'} in column {factor.expression!r}, "
                    f"where the fit had {then or 'numbers'}."
                )
        parts: list[Part] = []
        for plain, run in itertools.groupby(terms, self._is_plain):
            if plain:  # these are read in place
                places = [position_of(term[0].expression, self.columns.positions) for term in run]
                parts += frame_parts(self.columns.frame, places, "X")
            else:
                parts += map(self._generated, run)
        return Table(parts, len(self.columns))

    def encode(self, source: Columns) -> tuple[Table, Columns]:
        """Read the frame for a fit. Levels that no counted row has get no dummy."""
        recipe = self.recipe
        terms = [list(map(self._opened, term)) for term in self._terms()]
        if not recipe.is_open:
            terms = closed(terms, recipe.intercept, len(self.columns))
        for factor in itertools.chain(*terms):
            require_few(len(factor.levels or []) * factor.text, factor.expression)
        return self.table(terms), with_terms(source, terms, self.state, recipe.formula)

    def _terms(self) -> Terms:
        recipe = self.recipe
        names = self.columns.names
        if recipe.terms or recipe.formula is None:
            return recipe.terms or [[Factor(name, False)] for name in names]
        formula = parse(recipe.formula, names)
        refuse_arithmetic(recipe.formula, self._is_numeric)
        if not (formula.terms or recipe.intercept):
            raise ValueError("The formula has neither terms nor an intercept on its right side.")
        for offset in formula.offsets:
            if not recipe.takes_offset:
                raise ValueError(
                    f"The formula has {offset.expression}, but this fit takes no offset. For "
                    "least squares, subtract it on the left side: I(y - z) ~ x. For counts, fit "
                    "y / exposure with the exposure as sample_weight."
                )
            self._values(offset)  # so that it learns
        return formula.terms
