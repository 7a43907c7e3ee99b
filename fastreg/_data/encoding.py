"""From a frame's terms to columns. Dummies and products are made a block at a time."""

import itertools
from typing import Any

import numpy as np

from .._typing import Array
from .coded import GAP, UNSEEN, Coded, level_totals
from .columns import Columns, Factor, Learnt, Terms
from .dummies import term_part
from .factors import Categories, FrameColumns, categories, numbers, position_of
from .formulas.parsing import parse, refuse_arithmetic
from .formulas.syntax import variables
from .frames import frame_parts
from .recipe import Recipe, Refusal
from .series import LEVELLED, TIMES, seconds
from .table import Part, Table, entries_part
from .terms import closed, extended, with_terms
from .text import require_no_other_type
from .unseen import Unseen
lazy from .formulas.evaluation import evaluate  # it needs pandas


class Encoder:
    """Evaluates each factor of one frame once: for a fit, or with what the fit `like` learnt."""

    def __init__(self, X: Any, recipe: Recipe, like: Columns | None = None) -> None:
        self.columns = FrameColumns(X, recipe.reserved)
        self.recipe = recipe
        self._fitted = like is not None
        self.state = dict(like.state or {}) if like else {}
        self._known: dict[str, Any] = {}
        # Of the last table.
        self.codes: dict[str, Array] = {}  # for each category
        self.unseen: Unseen | None = None
        self.mixed: list[tuple[int, Coded]] = []  # the terms that have mixtures, and their starts
        self._terms: Terms = []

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
                ordered = not self._fitted or self.recipe.extends
                found = categories(
                    self.columns[factor.expression].series, ordered, self.recipe.threads
                )
            if isinstance(found, Categories) and factor.levels:
                found = found.spelt_as(factor)
            self._known[key] = found
        return self._known[key]

    def _evaluated(self, factor: Factor) -> Any:
        code = factor.expression
        n = len(self.columns)
        learnt = self.state.setdefault(code, Learnt())
        try:
            return evaluate(code, self.columns, learnt, self.recipe, self._fitted)
        except Refusal:
            raise
        except ValueError:
            read = [name for name in variables(code) if name in self.columns]
            for name in read:
                if self.columns.kind(name) == "text":
                    levels, codes, *_ = categories(self.columns[name].series)
                    require_no_other_type(levels, name, codes)
            if not any(map(self._is_blank, read)):
                raise
        if factor.levels is not None:
            return Categories([], np.full(n, GAP, np.int32))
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
        found.require_declared(factor.expression)
        text = not factor.is_code and self._kind(factor) == "text"
        if text and not (self.recipe.is_open or self._fitted):  # while the rows are at hand
            require_no_other_type(found.levels, factor.expression, found.codes)
        levels = found.levels
        ignored = []
        if (counted := self.recipe.counted) is not None:
            occurs = level_totals(found.codes[counted], len(levels), None, 1)[0] > 0
            levels, ignored = (list(itertools.compress(levels, own)) for own in (occurs, ~occurs))
        return factor._replace(
            levels=levels,
            ignored=ignored,
            full=True,
            text=text,
            order=found.order,
            contrasts=found.contrasts,
        )

    def _recoded(self, factor: Factor, like: Columns) -> Array:
        name = factor.expression
        found = self.values(factor)
        if not isinstance(found, Categories):
            raise ValueError(f"{name} gives numbers, where the fit had text or categories.")
        if found.levels is factor.levels:
            return found.codes
        places = like.places_of(name, found.levels, UNSEEN)
        if factor.ignored and self.recipe.unseen in (None, "raise"):
            ignored = set(factor.ignored)
            places[[level in ignored for level in found.levels]] = GAP
        return np.append(places, np.int32(GAP))[found.codes]

    def _numbers(self, factor: Factor) -> Array:
        """(columns, rows)."""
        name = factor.expression
        values = self.values(factor)
        if isinstance(values, Categories):
            require_no_other_type(values.levels, name, values.codes)
            raise ValueError(f"X holds text or categories in {name!r}, where the fit had numbers.")
        if factor.labels not in (None, list(values)):
            raise ValueError(f"{name} gives other columns than it gave for the fit.")
        return np.array(list(values.values()))

    def _generated(self, term: list[Factor], start: int) -> Part:
        if len(term) == 1 and term[0].temporal:
            return seconds(self.columns[term[0].expression].series)
        inputs = [self._numbers(x) if x.levels is None else self.codes[x.expression] for x in term]
        part, coded = term_part(term, inputs, self.unseen)
        if coded is not None and coded.mixtures is not None:
            self.mixed.append((start, coded))
        return part

    def _temporal(self, factor: Factor) -> str:
        plain = not factor.is_code and factor.levels is None
        return kind if plain and (kind := self._kind(factor)) in TIMES else ""

    def _is_plain(self, term: list[Factor]) -> bool:
        alone = len(term) == 1 and not term[0].is_code and term[0].levels is None
        return alone and not self._temporal(term[0])

    def table(self, like: Columns) -> Table:
        """The columns that `like` describes."""
        self._terms = terms = like.terms or []
        self.mixed = []
        for factor in itertools.chain(*terms):
            now = self._temporal(factor)
            then = factor.temporal
            agrees = now in then if now else not then
            if not (agrees or self._is_blank(factor.expression)):
                raise ValueError(
                    f"X holds {now or 'no dates or durations'} in column {factor.expression!r}, "
                    f"where the fit had {then or 'numbers'}."
                )
        self.codes = {name: self._recoded(x, like) for name, x in like.categories.items()}
        if self._fitted:
            self._find_unseen(like)
        parts: list[Part] = []
        placed = zip(terms, like.starts, strict=False)
        for plain, run in itertools.groupby(placed, lambda x: self._is_plain(x[0])):
            if plain:  # these are read in place
                places = [position_of(x[0].expression, self.columns.positions) for x, _ in run]
                parts += frame_parts(self.columns.frame, places, "X")
            else:
                parts += itertools.starmap(self._generated, run)
        return Table(parts, len(self.columns), self)

    def _find_unseen(self, like: Columns) -> None:
        recipe = self.recipe
        found = {name: self._values(factor) for name, factor in like.categories.items()}
        self.unseen = Unseen(like, found, self.codes, recipe.cells, recipe.fits) or None
        if self.unseen is None or (recipe.unseen != "raise" and recipe.cells is not None):
            return
        remedy = ' Correct them, or set unseen="average".'
        if recipe.cells is None:
            remedy = " This model was stored without the weights of its levels. Fit it again."
        raise ValueError(self.unseen.describe() + remedy * (recipe.unseen is not None))

    def factors(self) -> tuple[Table, Columns]:
        """The factors of the last table side by side, with one column for a category's gaps."""
        factors = {x.expression: x for x in itertools.chain(*self._terms)}
        parts: list[Part] = []
        names = []
        for name, factor in factors.items():
            if factor.levels is not None:
                own: list[Part] = [entries_part(Coded([factor], self.codes[name]))]
            elif self._is_plain([factor]):
                own = list(frame_parts(self.columns.frame, [self.columns.positions[name]], "X"))
            else:
                own = [self._numbers(factor).T]
            parts += own
            names += [name] * Table(own, 0).width
        return Table(parts, len(self.columns)), Columns(len(names), names)

    def encode(self, source: Columns) -> tuple[Table, Columns]:
        """Read the frame for a fit. Levels that no counted row has get no dummy."""
        recipe = self.recipe
        planned = self._planned()
        opened = {x[:2]: x for x in itertools.chain(*planned)}
        opened = {key: self._opened(factor) for key, factor in opened.items()}
        terms = [[opened[factor[:2]] for factor in term] for term in planned]
        if not recipe.is_open:
            terms = closed(terms, recipe, len(self.columns))
        columns = with_terms(source, terms, self.state, recipe.formula)
        return self.table(columns), columns

    def extend(self, like: Columns) -> Columns:
        """`like`, or if the rows that count have more levels, the columns for all of them."""
        opened = {name: self._opened(factor) for name, factor in like.encoded.categories.items()}
        return extended(like, opened, self.recipe.keeps_base)

    def _planned(self) -> Terms:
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
