"""A design's terms apart from any frame: their names, and the levels of several chunks joined.

An *open* factor has a dummy for every level seen so far. Closing it settles its columns.
"""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np
from scipy import sparse

from .._machine import require_memory
from .._typing import Array
from .columns import Columns, Factor, listing
from .factors import require_few, require_plausible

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


def with_terms(source: Columns, terms: Terms, state: dict[str, object] | None) -> Columns:
    """Within a term, the first factor varies fastest."""
    names = []
    for term in terms:
        own = [_factor_names(factor) for factor in term[::-1]]
        require_memory(200 * math.prod(map(len, own)), "Naming the terms")
        names += [":".join(labels[::-1]) for labels in itertools.product(*own)]
    return Columns(len(names), names, source=source, terms=terms, state=state)


def closed(terms: Terms, intercept: bool, rows: int) -> Terms:
    """As in R, a factor loses its first dummy if the term without it is in the model."""
    present, result = {frozenset[str]()} if intercept else set(), []
    for term in terms:
        names, factors = frozenset(factor.expression for factor in term), []
        for factor in term:
            if factor.levels is not None:
                rest = names - {factor.expression}
                factor = _closed_factor(factor, rest not in present, rows)
                present.add(rest)
            factors.append(factor)
        present.add(names)
        result.append(factors)
    return result


def _closed_factor(factor: Factor, full: bool, rows: int) -> Factor:
    if factor.text:
        require_plausible([*(factor.levels or []), *(factor.ignored or [])], rows, factor[0])
    contrasts, factor = factor.contrasts, factor._replace(full=full, order=None, contrasts=None)
    if contrasts is None or full:
        return factor
    matrix = contrasts.get_coding_matrix(factor.levels, reduced_rank=True)
    labels = list(map(str, matrix.columns))
    return factor._replace(coding=np.array(matrix, np.float64), labels=labels)


def closing_matrix(terms: Terms) -> sparse.csc_array:
    """Each column of the closed `terms` as a combination of their open columns."""

    def of_factor(factor: Factor) -> Array:
        if factor.coding is not None:
            return factor.coding
        size = len(factor.levels or factor.labels or [""])
        return sparse.eye_array(size, format="csc")[:, first_dummy(factor) :]

    blocks = [functools.reduce(sparse.kron, map(of_factor, term[::-1])) for term in terms]
    matrix = sparse.csc_array(sparse.block_diag(list(map(sparse.coo_array, blocks))))
    matrix.eliminate_zeros()
    return matrix


def joined(a: Columns, b: Columns) -> tuple[Columns, Array, Array]:
    """Open columns that hold both sets, and where the columns of each stand among them."""
    if a.names == b.names and a.width == b.width and repr(a.terms) == repr(b.terms):
        return a, np.arange(a.width), np.arange(a.width)
    if a.terms is None and b.terms is None:
        places = a.positions_in(b, "X", "the model") if a.names and b.names else None
        if a.width != b.width:
            raise ValueError(f"X has {b.width:,} columns, where earlier rows had {a.width:,}.")
        own = np.arange(a.width)
        return a, own, np.argsort(places or own)
    ours, theirs = _by_name(a), _by_name(b)
    if odd := [repr(":".join(key)) for key in ours.keys() ^ theirs.keys()]:
        raise ValueError(f"The columns {listing(sorted(odd))} are in some rows but not in others.")
    terms = {key: list(map(_joined_factor, ours[key], theirs[key])) for key in ours}
    whole = with_terms(a.source or a, list(terms.values()), a.state)
    sizes = [math.prod(len(_factor_names(factor)) for factor in term) for term in terms.values()]
    starts = dict(zip(terms, itertools.accumulate(sizes, initial=0), strict=False))
    first, second = (
        np.concatenate([starts[key] + _places(term, terms[key]) for key, term in own.items()])
        for own in (ours, theirs)
    )
    return whole, first, second


def _by_name(columns: Columns) -> dict[tuple[str, ...], list[Factor]]:
    names = columns.names or map(str, range(columns.width))
    terms = columns.terms or [[Factor(name, False)] for name in names]
    return {tuple(factor.expression for factor in term): term for term in terms}


def _kind(factor: Factor) -> str:
    return "text or categories" if factor.levels else "dates" if factor.temporal else "numbers"


def _joined_factor(a: Factor, b: Factor) -> Factor:
    if a.labels != b.labels and not (a.levels or b.levels):
        raise ValueError(f"{a.expression} gives other columns than it gave for earlier rows.")
    if _kind(a) != _kind(b):
        raise ValueError(
            f"X holds {_kind(b)} in {a.expression!r}, where earlier rows had {_kind(a)}. "
            "Give the column one type when you read it."
        )
    if a.levels is None or b.levels is None:
        return a
    found, order = {*a.levels, *b.levels}, a.order if a.order == b.order else None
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
