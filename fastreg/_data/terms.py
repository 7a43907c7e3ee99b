"""A design's terms apart from any frame: their names, and the levels of several chunks joined.

An *open* factor has a dummy for every level seen so far. Closing it settles its columns.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._machine import require_memory
from .._typing import Array
from .columns import Columns, Factor, Learnt, listing
from .factors import require_few, require_plausible
from .series import TIMES

Terms = list[list[Factor]]


def first_dummy(factor: Factor) -> int:
    """A lone level keeps its dummy, which is then reported as aliased."""
    return int(not factor.full and len(factor.levels or []) > 1)


def _factor_names(factor: Factor) -> list[str]:
    name = factor.expression
    if factor.levels is None:
        return [name + suffix for suffix in factor.labels or [""]]
    shown = factor.levels[first_dummy(factor) :] if factor.coding is None else factor.labels
    return [f"{name}[{label}]" for label in shown or []] or [name]


def with_terms(
    source: Columns, terms: Terms, state: dict[str, Learnt] | None, formula: str | None
) -> Columns:
    """Within a term, the first factor varies fastest."""
    names = []
    for term in terms:
        own = [_factor_names(factor) for factor in term[::-1]]
        require_memory(200 * math.prod(map(len, own)), "Naming the terms")
        names += [":".join(labels[::-1]) for labels in itertools.product(*own)]
    return Columns(len(names), names, source=source, terms=terms, state=state, formula=formula)


def _codings(terms: Terms, intercept: bool) -> list[list[dict[str, bool]]]:
    """Parts of each term that add no column twice, by the method of patsy and formulaic.

    A part says which of the term's categories it has, and whether each keeps its first dummy.
    """
    spanned = {frozenset[str]()} if intercept else set()
    result = []
    for term in terms:
        numeric = frozenset(factor.expression for factor in term if factor.levels is None)
        levelled = [factor.expression for factor in term if factor.levels is not None]
        parts = []
        for size in range(len(levelled) + 1):
            for names in itertools.combinations(levelled, size):
                if (key := numeric.union(names)) not in spanned:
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


def _closed_parts(terms: Terms, intercept: bool) -> Iterator[tuple[int, list[Factor | None]]]:
    """Each part's term, and that term's factors as closed, or None for those it leaves out."""
    for at, (term, parts) in enumerate(zip(terms, _codings(terms, intercept), strict=True)):
        for part in parts:
            yield at, [_closed_factor(factor, part.get(factor.expression)) for factor in term]


def closed(terms: Terms, intercept: bool, rows: int) -> Terms:
    """A category loses its first dummy wherever earlier terms make that redundant."""
    for factor in itertools.chain(*terms):
        if factor.text:
            levels = [*(factor.levels or []), *(factor.ignored or [])]
            require_plausible(levels, rows, factor.expression)
    return [list(filter(None, factors)) for _, factors in _closed_parts(terms, intercept)]


def _closed_factor(factor: Factor, full: bool | None) -> Factor | None:
    if factor.levels is None:
        return factor
    if full is None:
        return None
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


def closing_matrix(terms: Terms, intercept: bool) -> sparse.csc_array:
    """The ones and each closed column, as combinations of the ones and the open `terms`."""

    def of_factor(opened: Factor, factor: Factor | None) -> Array:
        size = len(_factor_names(opened))
        if factor is None:
            return np.ones((size, 1))
        if factor.coding is not None:
            return factor.coding
        return sparse.eye_array(size, format="csc")[:, first_dummy(factor) :]

    blocks = [[np.empty((_width(term), 0))] for term in terms]
    for at, factors in _closed_parts(terms, intercept):
        blocks[at].append(
            functools.reduce(sparse.kron, map(of_factor, terms[at][::-1], factors[::-1]))
        )
    by_term = [sparse.hstack(list(map(sparse.coo_array, own))) for own in blocks]
    matrix = sparse.csc_array(sparse.block_diag([np.ones((1, 1)), *by_term]))
    matrix.eliminate_zeros()
    return matrix


def _width(term: list[Factor]) -> int:
    return math.prod(len(_factor_names(factor)) for factor in term)


def joined(a: Columns, b: Columns) -> tuple[Columns, Array, Array]:
    """Open columns that hold both sets, and where the columns of each stand among them."""
    _require_same_times(a.state or {}, b.state or {})
    if a.names == b.names and a.width == b.width and repr(a.terms) == repr(b.terms):
        return a, np.arange(a.width), np.arange(a.width)
    if a.terms is None and b.terms is None:
        places = a.positions_in(b, "X", "the model") if a.names and b.names else None
        if a.width != b.width:
            raise ValueError(f"X has {b.width:,} columns, where earlier rows had {a.width:,}.")
        own = np.arange(a.width)
        return a, own, np.argsort(places or own)
    ours = _by_name(a)
    theirs = _by_name(b)
    if odd := [repr(":".join(key)) for key in ours.keys() ^ theirs.keys()]:
        raise ValueError(f"The columns {listing(sorted(odd))} are in some rows but not in others.")
    terms = {key: list(map(_joined_factor, ours[key], theirs[key])) for key in ours}
    whole = with_terms(a.source or a, list(terms.values()), a.state, a.formula)
    sizes = map(_width, terms.values())
    starts = dict(zip(terms, itertools.accumulate(sizes, initial=0), strict=False))
    first, second = (
        np.concatenate([starts[key] + _places(term, terms[key]) for key, term in own.items()])
        for own in (ours, theirs)
    )
    return whole, first, second


def _require_same_times(ours: dict[str, Learnt], theirs: dict[str, Learnt]) -> None:
    for code in ours.keys() & theirs.keys():
        for name, now in theirs[code].types.items():
            then = ours[code].types.get(name, now)
            if then != now and (then[0].startswith(TIMES) or now[0].startswith(TIMES)):
                raise ValueError(
                    f"X holds {now} in {name!r}, where earlier rows had {then}. "
                    "Give the column one type when you read it."
                )


def _by_name(columns: Columns) -> dict[tuple[str, ...], list[Factor]]:
    names = columns.names or map(str, range(columns.width))
    terms = columns.terms or [[Factor(name, False)] for name in names]
    return {tuple(factor.expression for factor in term): term for term in terms}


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
        raise ValueError(
            f"X holds {_kind(b)} in {a.expression!r}, where earlier rows had {_kind(a)}. "
            "Give the column one type when you read it."
        )
    if a.levels is None or b.levels is None:
        return a
    if not (a.text or b.text) and {_date_spelling(a.levels), _date_spelling(b.levels)} == {
        " ",
        "T",
    }:
        raise ValueError(
            f"The dates that are the levels of {a.expression!r} were stored in two formats. Call "
            "update on the older moments instead of adding newer ones."
        )
    found = {*a.levels, *b.levels}
    order = a.order if a.order == b.order else None
    try:
        levels = sorted(found) if order is None else [x for x in order if x in found]
    except TypeError:
        raise TypeError(
            f"{a.expression!r} has numbers for levels in some rows and text in others. "
            "Give the column one type when you read it."
        ) from None
    ignored = [x for x in dict.fromkeys([*(a.ignored or []), *(b.ignored or [])]) if x not in found]
    if a.text or b.text:
        require_few(len(levels), a.expression)
    return a._replace(levels=levels, ignored=ignored, order=order, text=a.text or b.text)


def _places(term: list[Factor], whole: list[Factor]) -> Array:
    places = np.zeros(1, np.int64)
    for factor, full in zip(term[::-1], whole[::-1], strict=True):
        size = len(_factor_names(full))
        among = {level: place for place, level in enumerate(full.levels or [])}
        own = np.array([among[x] for x in factor.levels]) if factor.levels else np.arange(size)
        places = (places[:, None] * size + own).ravel()
    return places
