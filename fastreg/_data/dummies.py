"""A term's dummies, contrasts and products, made a block of rows at a time."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._typing import Array
from .coded import Coded, cell_of, has_dummies
from .columns import Factor, term_width
from .table import Deferred
from .unseen import Unseen

_SAFE_SIZE = 2.0**100  # sums by level take the values as they are


def _factor_columns(factor: Factor, given: Array, rows: Any, columns: slice = slice(None)) -> Array:
    """(column, row), from a category's codes or else from the columns themselves."""
    if factor.levels is None:
        return given[columns, rows]
    codes = given[rows]
    if factor.coding is not None:
        return np.where(codes < 0, np.nan, factor.coding[codes.clip(0), columns].T)
    places = range(factor.first_dummy, factor.first_dummy + factor.width)[columns]
    ones = np.arange(places.start, places.stop, dtype=np.int32)[:, None] == codes
    return ones if codes.min(initial=0) >= 0 else np.where(codes < 0, np.nan, ones)


def _products(factors: Iterable[Array]) -> Array:
    """Of one column from each, the first varying fastest."""
    with np.errstate(all="ignore"):
        return functools.reduce(lambda a, b: (b[:, None] * a).reshape(-1, a.shape[1]), factors)


def _as_coded(term: list[Factor], inputs: list[Array]) -> Coded | None:
    levelled = [(own, len(x.levels)) for x, own in zip(term, inputs, strict=True) if x.levels]
    if not levelled or not len(levelled[0][0]) or any(x.levels == [] for x in term):
        return None
    numeric = [own for x, own in zip(term, inputs, strict=True) if x.levels is None]
    return Coded(
        term, cell_of(*zip(*levelled, strict=True)), _products(numeric) if numeric else None
    )


def _is_moderate(values: Array | None) -> bool:
    if values is None:
        return True
    peaks = np.fmax.reduce(np.abs(values), axis=1)
    return not ((peaks > _SAFE_SIZE) | ((peaks > 0) & (peaks < 1 / _SAFE_SIZE))).any()


def term_part(
    term: list[Factor], inputs: list[Array], unseen: Unseen | None
) -> tuple[Deferred, Coded | None]:
    """`inputs` holds each factor's codes or columns."""
    coded = _as_coded(term, inputs)
    if coded is not None and unseen is not None:
        coded = unseen.averaged(coded)

    def fetch(rows: Any, columns: slice) -> Array:
        if len(term) == 1:
            block = _factor_columns(term[0], inputs[0], rows, columns).T
        else:
            pairs = zip(term, inputs, strict=True)
            block = _products(_factor_columns(*pair, rows) for pair in pairs)[columns].T
        if coded is not None and coded.mixtures is not None:
            block = block.astype(np.float64)
            mixed, own = coded.mixed_columns(rows)
            block[mixed] = own[:, columns]
        return block

    by_level = coded if coded and has_dummies(term) and _is_moderate(coded.values) else None
    is_exact = by_level and len(term) == 1 and by_level.mixtures is None
    rounding = 0.0 if is_exact else 2.0**-53
    return Deferred(fetch, range(term_width(term)), rounding, scattered=True, coded=by_level), coded
