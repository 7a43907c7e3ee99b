"""Fits on powers of centred columns, and their exact translation into raw powers."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from .._data.columns import Expansion
from .._data.dataset import Dataset
from .._data.polynomials import raw_terms
from .._data.table import Table
from .._kernels.extended import add_block
from .._typing import Array
from . import least_squares
from .dependence import Dependence
from .gather import gather_columns
from .least_squares import Problem, Solution, factor_of
from .predict import Predictor
from .products import sum_products
from .sums import Sums, whole_exponent

_TOO_LARGE = "The coefficients of the raw powers are too large for float64. Rescale X."


def choose_frame(data: Dataset, centred: bool) -> tuple[Array, Array, Array]:
    """Each column's centre, a power of two that makes it about one, and whether it varies."""
    sums, own = gather_columns(data), slice(1, 1 + data.X.width)
    centre = (sums.shift + sums.mean_about(sums.shift)) * centred
    magnitude, varies = sums.magnitude(centre), sums.deviations()[own] > 0
    exponent = np.where(varies | (not centred), whole_exponent(magnitude[own] - magnitude[0]), 0)
    return centre[own], np.ldexp(1.0, -exponent.clip(-1000, 1000)), varies


def _parts(expansion: Expansion) -> Array:
    """`raw_terms` as a double-double matrix."""
    entries = raw_terms(expansion)
    size = 1 + max(column for _, column in entries)
    matrix = np.zeros((2, size, size))
    try:
        for place, value in entries.items():
            matrix[(0, *place)] = high = float(value)
            matrix[(1, *place)] = value - Fraction(high)
    except OverflowError:
        raise ValueError(_TOO_LARGE) from None
    return matrix


def raw_matrix(expansion: Expansion) -> Array:
    """From the intercept and coefficients of the centred powers to those of the raw ones."""
    return _parts(expansion)[0]


def _system(sums: Sums, expansion: Expansion, centred: bool, alpha: float) -> Sums:
    """A penalty on the raw coefficients is one more row for each, without the intercept's one."""
    system = sums if centred else sums.through_origin()
    if not alpha:
        return system
    rows, d = _parts(expansion)[:, 1:], system.d
    # Make room for a penalty that dwarfs the data.
    with np.errstate(divide="ignore"):
        sizes = whole_exponent(np.log2(np.abs(rows[0]).max(axis=0)) + np.log2(alpha) / 2)
    exponent = system.exponent.copy()
    exponent[1:d] = np.maximum(exponent[1:d], sizes[1:])
    system = system.reframed(system.shift, exponent)
    fraction, power = np.frexp(alpha)
    scale = np.ldexp(1.0, power // 2 - exponent[:d])
    weights = np.full(d - 1, np.ldexp(fraction, power % 2))
    values = system.values.copy()
    add_block(
        values,
        0,
        0,
        sum_products(Table([rows], d - 1), d, weights, np.zeros(d), scale, True, 1),
        d,
        d,
    )
    return replace(system, values=values, rounding=np.zeros(len(exponent)), count=d)


def solve(sums: Sums, expansion: Expansion, centred: bool, alpha: float, threads: int) -> Solution:
    """For the centred powers."""
    solution = least_squares.solve(_system(sums, expansion, centred, alpha), Problem(), threads)
    return solution._replace(rank=None) if alpha else solution


def raw_coefficients(sums: Sums, expansion: Expansion, centred: bool, alpha: float) -> Predictor:
    """In exact arithmetic from the double-double solution, since its terms cancel heavily."""
    system = _system(sums, expansion, centred, alpha)
    factor, d, entries = factor_of(system), system.d, raw_terms(expansion)
    beta = factor.coefficients(1)
    Dependence(factor).minimise_norm(beta)
    shift, exponent = list(map(Fraction, system.shift.tolist())), system.exponent.tolist()
    result = np.empty((system.n_targets, d))
    for t, (high, low) in enumerate(zip(*beta.tolist(), strict=True)):
        own = [
            (Fraction(high[j]) + Fraction(low[j])) * Fraction(2) ** (exponent[d + t] - exponent[j])
            for j in range(d)
        ]
        own[0] += shift[d + t] - sum(x * origin for x, origin in zip(own, shift, strict=False))
        raw = [Fraction(0)] * d
        for (row, column), value in entries.items():
            raw[row] += value * own[column]
        try:
            result[t] = list(map(float, raw))
        except OverflowError:
            raise ValueError(_TOO_LARGE) from None
    return Predictor(
        result[:, 1:].copy(), result[:, 0].copy(), np.zeros(d - 1), result[:, 0].copy()
    )
