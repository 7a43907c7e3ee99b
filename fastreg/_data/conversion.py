"""The columns of some terms as linear combinations of those of others, in another coding."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array
from .coded import coding_of
from .columns import Columns, Factor, term_name, term_width, terms_of
from .polynomials import monomials


class _Piece(NamedTuple):
    """One factor of a target term: its columns as functions of the source's levels."""

    matrix: Any  # sparse; for a numeric factor the identity, and for a constant one row
    stride: int  # from one of its columns to the next, within the term
    is_constant: bool = False


def conversion(source: Columns, target: Columns) -> sparse.csc_array:
    """M such that [1, target] = [1, source] @ M in any row that has levels of the source.

    Both come from the same formula. A level that the target lacks has zeros in its columns.
    """
    if target.expansion is not None:
        return _of_powers(source, target)
    parts = defaultdict(list)
    by_name = {}
    for start, term in _placed(source):
        parts[_numeric(term)].append((start, term))
        by_name[term_name(term)] = start, term
    entries = [(np.zeros(1, int), np.zeros(1, int), np.ones(1))]
    for start, term in _placed(target):
        first, own = by_name.get(term_name(term), (0, []))
        if (places := _copies(own, term, target)) is not None:
            kept = np.flatnonzero(places >= 0)
            entries.append((first + kept, start + places[kept], np.ones(len(kept))))
            continue
        pieces = {
            factor.expression: _Piece(_on_levels(factor, source, target), stride)
            for factor, stride in zip(term, _strides(term), strict=False)
        }
        found = _expressed(pieces, parts[_numeric(term)])
        entries += [(rows, start + columns, values) for rows, columns, values in found]
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    matrix = sparse.csc_array((values, (rows, columns)), (1 + source.width, 1 + target.width))
    matrix.eliminate_zeros()
    return matrix


def _copies(source: list[Factor], term: list[Factor], target: Columns) -> Array | None:
    """The quick case: for one factor with all its dummies, where each goes in the target's term."""
    if len(source) != 1 or source[0].first_dummy or term[0].coding is not None:
        return None
    if source[0].levels is None:
        return np.arange(source[0].width)
    return target.places_of(term[0].expression, source[0].levels) - term[0].first_dummy


def _of_powers(source: Columns, target: Columns) -> sparse.csc_array:
    """Each of the target's columns is a copy of one of the source's, or zero."""
    assert target.expansion is not None
    origins = (copied_from(conversion(source.encoded, target.encoded))[1:] - 1).tolist()
    old, new = (monomials(x.encoded.width, *target.expansion[:2])[0] for x in (source, target))
    places = {term: place for place, term in enumerate([(), *old])}
    rows = np.array([places.get(tuple(sorted(origins[j] for j in x)), -1) for x in [(), *new]])
    kept = np.flatnonzero(rows >= 0)
    return sparse.csc_array((np.ones(len(kept)), (rows[kept], kept)), (len(places), len(rows)))


def copied_from(matrix: sparse.csc_array) -> Array:
    """For each column of a conversion, the one that it is a copy of, or else -1."""
    firsts = matrix.indptr[:-1].clip(max=matrix.nnz - 1)
    is_copy = (np.diff(matrix.indptr) == 1) & (matrix.data[firsts] == 1)
    return np.where(is_copy, matrix.indices[firsts], -1)


def _placed(columns: Columns) -> Iterator[tuple[int, list[Factor]]]:
    """Each term, after its first column's number. The ones are column 0."""
    terms = terms_of(columns)
    return zip(itertools.accumulate(map(term_width, terms), initial=1), terms, strict=False)


def _strides(term: list[Factor]) -> Iterator[int]:
    return itertools.accumulate((factor.width for factor in term), operator.mul, initial=1)


def _numeric(term: list[Factor]) -> frozenset[str]:
    return frozenset(factor.expression for factor in term if factor.levels is None)


def _on_levels(factor: Factor, source: Columns, target: Columns) -> Any:
    if factor.levels is None:
        return sparse.eye_array(factor.width, format="csr")
    places = target.places_of(factor.expression, source.categories[factor.expression].levels or [])
    return sparse.vstack([coding_of(factor), sparse.csr_array((1, factor.width))], "csr")[places]


def _expressed(
    pieces: dict[str, _Piece], parts: list[tuple[int, list[Factor]]]
) -> Iterator[tuple[Array, Array, Array]]:
    """The entries of a product of `pieces`, from the source's parts with its numeric factors.

    A function of a category that lacks a dummy is a constant plus some of its columns. The product
    of the latter lies in one part, and what the constants leave has a category less.
    """
    present = {name for name, piece in pieces.items() if not piece.is_constant}
    start, part = min(
        (
            (start, part)
            for start, part in parts
            if present <= {x.expression for x in part}
            and all(x.full or x.expression in present for x in part)
        ),
        key=lambda found: len(found[1]),
        default=(0, []),  # the ones
    )
    factors = [(piece.matrix, 0, piece.stride) for piece in pieces.values() if piece.is_constant]
    for factor, stride in zip(part, _strides(part), strict=False):
        name = factor.expression
        if name not in present:
            factors.append((np.ones((factor.width, 1)), stride, 0))
            continue
        piece = pieces[name]
        constant, slopes = _split(piece.matrix, factor)
        factors.append((slopes, stride, piece.stride))
        if constant.nnz:
            yield from _expressed(pieces | {name: _Piece(constant, piece.stride, True)}, parts)
            pieces = pieces | {name: piece._replace(matrix=coding_of(factor) @ slopes)}
    rows, columns, values = np.array([start]), np.zeros(1, int), np.ones(1)
    for matrix, down, across in factors:
        own = sparse.coo_array(matrix)
        rows = np.add.outer(rows, own.row.astype(int) * down).ravel()
        columns = np.add.outer(columns, own.col.astype(int) * across).ravel()
        values = np.outer(values, own.data).ravel()
    yield rows, columns, values


def _split(matrix: Any, factor: Factor) -> tuple[Any, Any]:
    """Functions of a category's levels as a constant, and multiples of its own columns."""
    nothing = sparse.csr_array((1, matrix.shape[1]))
    if factor.coding is None and not factor.first_dummy:
        return nothing, matrix
    coding = coding_of(factor)
    if coding.shape == matrix.shape and not (coding != matrix).nnz:
        return nothing, sparse.eye_array(factor.width, format="csr")
    if factor.coding is None:
        return matrix[:1], matrix[1:] - sparse.kron(np.ones((factor.width, 1)), matrix[:1], "csr")
    basis = np.column_stack([np.ones(len(factor.coding)), factor.coding])
    solved = np.linalg.lstsq(basis, matrix.toarray())[0]
    solved[np.abs(solved) < 1e-14 * np.abs(solved).max()] = 0.0
    return sparse.csr_array(solved[:1]), sparse.csr_array(solved[1:])
