"""A design's terms apart from any frame: their names, and the levels of several chunks joined.

An *open* factor has a dummy for every level seen so far. Closing it settles its columns.
"""

import itertools
import operator
import re
from typing import Any

import numpy as np

from .._machine import require_memory
from ..exceptions import MemoryLimitError
from .columns import (
    Columns,
    Expansion,
    Factor,
    Learnt,
    Terms,
    listing,
    term_name,
    term_width,
    terms_of,
)
from .conversion import conversion, copied_from
from .polynomials import with_expansion
from .recipe import Recipe
from .series import TIMES
from .text import first_stray, require_categories

_MOST_COLUMNS = 2**30  # cells are numbered in 32 bits


def with_terms(
    source: Columns, terms: Terms, state: dict[str, Learnt] | None, formula: str | None
) -> Columns:
    width = sum(map(term_width, terms))
    if width > _MOST_COLUMNS:
        widest = term_name(max(terms, key=term_width))
        raise MemoryLimitError(
            f"The terms have {width:,} columns, and {_MOST_COLUMNS:,} is the most. Replace "
            f"{widest} by one category for the combinations that occur."
        )
    require_memory(24 * width, f"Keeping {width:,} coefficients")
    return Columns(width, source=source, terms=terms, state=state, formula=formula)


def _keeps_all(factor: Factor, recipe: Recipe) -> bool:
    return factor.levels is None or (recipe.all_levels and factor.contrasts is None)


def _codings(terms: Terms, recipe: Recipe) -> list[list[dict[str, bool]]]:
    """Parts of each term that add no column twice, by the method of patsy and formulaic.

    A part says which of the term's categories it has, and whether each keeps its first dummy.
    """
    spanned = {frozenset[str]()} if recipe.intercept else set()
    result = []
    for term in terms:
        whole = frozenset(x.expression for x in term if _keeps_all(x, recipe))
        levelled = [x.expression for x in term if not _keeps_all(x, recipe)]
        parts = []
        for size in range(len(levelled) + 1):
            for names in itertools.combinations(levelled, size):
                if (key := whole.union(names)) not in spanned:
                    spanned.add(key)
                    parts.append(dict.fromkeys(names, False))
        result.append(_merged(parts))
    return result


def _merged(parts: list[dict[str, bool]]) -> list[dict[str, bool]]:
    """A part and that part times a category's later dummies are that part times all of them."""
    for short, long in itertools.combinations(parts, 2):
        if len(long) == len(short) + 1 and short.items() <= long.items():
            long |= dict.fromkeys(long.keys() - short.keys(), True)
            return _merged([part for part in parts if part is not short])
    return parts


def closed(terms: Terms, recipe: Recipe, rows: int) -> Terms:
    """A category loses its first dummy wherever earlier terms make that redundant.

    Under a penalty that would favour the first level, so there it does not.
    """
    for factor in {x.expression: x for x in itertools.chain(*terms) if x.text}.values():
        levels = [*(factor.levels or []), *(factor.ignored or [])]
        require_categories(levels, factor.expression, rows)
    return [
        [
            _closed_factor(factor, part.get(factor.expression, True))
            for factor in term
            if factor.expression in part or _keeps_all(factor, recipe)
        ]
        for term, parts in zip(terms, _codings(terms, recipe), strict=True)
        for part in parts
    ]


def _closed_factor(factor: Factor, full: bool) -> Factor:
    if factor.levels is None:
        return factor
    contrasts = factor.contrasts
    factor = factor._replace(full=full, order=None, contrasts=None)
    if contrasts is None or full:
        return factor
    try:
        matrix = contrasts.get_coding_matrix(factor.levels, reduced_rank=True)
    except ValueError as error:
        raise ValueError(
            f"The contrasts of {factor.expression} do not suit its levels "
            f"{listing(list(map(repr, factor.levels or [])))}. "
            f"A matrix needs a row for each. {error}"
        ) from None
    labels = list(map(str, matrix.columns))
    return factor._replace(coding=np.array(matrix, np.float64), labels=labels)


def extended(like: Columns, seen: dict[str, Factor], keep_base: bool) -> Columns:
    """Closed columns that have the levels of some other categories too."""
    if like.expansion is not None:
        source = extended(like.encoded, seen, keep_base=True)
        return like if source is like.source else _with_powers_of(source, like)
    ours = like.categories
    news = {name: x for name, x in seen.items() if not _has_levels_of(like, x)}
    if not news:
        return like
    whole = {name: _with_more_levels(ours[name], x, keep_base) for name, x in news.items()}

    def widened(factor: Factor) -> Factor:
        if (own := whole.get(factor.expression)) is None:
            return factor
        if factor.coding is not None and own.contrasts is None:
            raise ValueError(
                f"{factor.expression} has contrasts, so its levels must stay the same."
            )
        return _closed_factor(own._replace(coding=None, labels=None), factor.full)

    terms = [list(map(widened, term)) for term in like.terms or []]
    return with_terms(like.source or like, terms, like.state, like.formula)


def _has_levels_of(columns: Columns, factor: Factor) -> bool:
    ignored = columns.categories[factor.expression].ignored or []
    places = columns.places_of(factor.expression, factor.levels or [])
    others = columns.places_of(factor.expression, factor.ignored or [])
    strays = itertools.compress(factor.ignored or [], others < 0)
    return bool(places.min(initial=0) >= 0) and set(strays) <= set(ignored)


def _with_more_levels(old: Factor, new: Factor, keep_base: bool) -> Factor:
    """A closed factor has no declared order, so it takes any that its levels agree with."""
    known = set(old.levels or [])
    agrees = [level for level in new.order or [] if level in known] == old.levels
    order = new.order if agrees else None
    whole = _joined_factor(
        old._replace(order=order), new if new.levels else old._replace(ignored=new.ignored)
    )
    if keep_base and old.levels and whole.levels:
        base = old.levels[0]
        whole = whole._replace(levels=[base, *(x for x in whole.levels if x != base)])
    return whole._replace(contrasts=new.contrasts)


def _with_powers_of(source: Columns, like: Columns) -> Columns:
    """A new dummy is not centred, so that its powers are zero in the earlier rows."""
    assert like.expansion is not None
    matrix = conversion(like.encoded, source)
    origins = copied_from(matrix)[1:] - 1
    if ((origins < 0) & (np.diff(matrix.indptr)[1:] > 0)).any():
        raise ValueError("Powers of contrasts cannot take new levels. Leave out the contrasts.")
    degree, interaction_only, *frame = like.expansion
    centre, scale, varies = (
        np.where(origins < 0, new, old[origins])
        for old, new in zip(frame, (0.0, 1.0, True), strict=True)
    )
    return with_expansion(source, Expansion(degree, interaction_only, centre, scale, varies))


def joined(a: Columns, b: Columns) -> Columns:
    """Open columns that hold both sets; `a` itself if it does."""
    _require_same_times(a.state or {}, b.state or {})
    if a.terms is None and b.terms is None:
        if a.names and b.names:
            a.positions_in(b, "X", "the model")
        if a.width != b.width:
            raise ValueError(f"X has {b.width:,} columns, where earlier rows had {a.width:,}.")
        return a
    ours = _by_name(a)
    theirs = _by_name(b)
    if odd := list(map(repr, ours.keys() ^ theirs.keys())):
        raise ValueError(f"The columns {listing(sorted(odd))} are in some rows but not in others.")
    terms = [list(map(_joined_factor, ours[name], theirs[name], strict=True)) for name in ours]
    if all(
        map(operator.is_, itertools.chain(*terms), itertools.chain(*ours.values()), strict=True)
    ):
        return a
    return with_terms(a.source or a, terms, a.state, a.formula)


def _require_same_times(ours: dict[str, Learnt], theirs: dict[str, Learnt]) -> None:
    for code in ours.keys() & theirs.keys():
        for name, now in theirs[code].types.items():
            then = ours[code].types.get(name, now)
            if then != now and (then[0].startswith(TIMES) or now[0].startswith(TIMES)):
                raise ValueError(
                    f"X holds {now} in {name!r}, where earlier rows had {then}. "
                    "Give the column one type when you read it."
                )


def _by_name(columns: Columns) -> dict[str, list[Factor]]:
    return {term_name(term): term for term in terms_of(columns)}


def _kind(factor: Factor) -> str:
    return "text or categories" if factor.levels else factor.temporal or "numbers"


def _date_spelling(levels: list[Any]) -> str | None:
    """Formats 1 and 2 had a space between the day and the time."""
    found = re.match(r"\d{4}-\d\d-\d\d([ T]|$)", str(levels[0])) if levels else None
    return found and (found[1] or "T")


def _joined_factor(a: Factor, b: Factor) -> Factor:
    if a.labels != b.labels and not (a.levels or b.levels):
        raise ValueError(f"{a.expression} gives other columns than it gave for earlier rows.")
    if _kind(b) not in _kind(a) and _kind(a) not in _kind(b):
        stray = first_stray(b.levels or a.levels or [])
        example = f"It has {stray[1]!r:.60}, which is no number. " if stray else ""
        raise ValueError(
            f"X holds {_kind(b)} in {a.expression!r}, where earlier rows had {_kind(a)}. "
            f"{example}Give the column one type when you read it."
        )
    if a.levels is None or b.levels is None:
        return a
    if (a.levels, a.ignored, a.order, a.text) == (b.levels, b.ignored, b.order, b.text):
        return a
    if not (a.text or b.text) and {_date_spelling(a.levels), _date_spelling(b.levels)} == {
        " ",
        "T",
    }:
        raise ValueError(
            f"The dates that are the levels of {a.expression!r} were stored in two formats. Call "
            "update on the older moments instead of adding newer ones."
        )
    found = dict.fromkeys([*a.levels, *b.levels])  # two runs, which sort quickly
    order = a.order if a.order == b.order else None
    try:
        levels = sorted(found) if order is None else [x for x in order if x in found]
    except TypeError:
        raise TypeError(
            f"{a.expression!r} has numbers for levels in some rows and text in others. "
            "Give the column one type when you read it."
        ) from None
    ignored = [x for x in dict.fromkeys([*(a.ignored or []), *(b.ignored or [])]) if x not in found]
    return a._replace(levels=levels, ignored=ignored, order=order, text=a.text or b.text)
