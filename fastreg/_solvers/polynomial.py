"""Fits on powers of centred columns, and their translation into raw powers."""

from dataclasses import replace

import numpy as np

from .._data.columns import Expansion
from .._data.dataset import Dataset, Schema
from .._data.polynomials import binomial_terms, monomials, products, term_count
from .._data.table import Table
from .._kernels.extended import add_block
from .._kernels.powers import add_constants, to_raw
from .._typing import Array
from .gather import gather_columns
from .least_squares import LeastSquaresSettings, Solution, solve_system, to_predictor
from .predict import Predictor
from .products import sum_products
from .sums import Sums, whole_exponent


def choose_frame(data: Dataset, centred: bool) -> tuple[Array, Array, Array]:
    """Each column's centre, a power of two that makes it about one, and whether it varies."""
    sums = gather_columns(data)
    own = slice(1, 1 + data.X.width)
    centre = (sums.shift + sums.mean_about(sums.shift)) * centred
    magnitude = sums.magnitude(centre)
    varies = sums.deviations()[own] > 0
    exponent = np.where(varies | (not centred), whole_exponent(magnitude[own] - magnitude[0]), 0)
    return centre[own], np.ldexp(1.0, -exponent.clip(-1000, 1000)), varies


def _in_raw_powers(coef: Array, expansion: Expansion) -> Array:
    """Double-double rows of coefficients, from those of the centred powers. Both cancel heavily."""
    degree, interaction_only, centre, scale, varies = expansion
    parents = monomials(len(centre), degree, interaction_only)[1]
    # A constant column's terms are zero once centred, and must lend nothing to the others.
    offsets = np.where(varies, -centre * scale, 0.0)
    powers = products(Table([offsets[None]], 1), slice(0, 1), parents, (), exact=True)[:, :, 0]
    out = np.zeros(coef.shape)
    own = np.frexp(scale)[1].tolist()
    splits, counts = binomial_terms(len(centre), degree, interaction_only)
    to_raw(splits, counts, np.hstack([[[1.0], [0.0]], powers]), coef, out)
    exponents = [0]
    for parent, j in parents.tolist():
        exponents.append(exponents[1 + parent] + own[j] - 1)
    with np.errstate(over="ignore"):
        out = np.ldexp(out, exponents)
    if not np.isfinite(out).all():
        raise ValueError("The coefficients of the raw powers are too large for float64. Rescale X.")
    return out


def _parts(expansion: Expansion) -> Array:
    """How much of each raw monomial, the first index, each centred one holds."""
    size = 1 + term_count(len(expansion.centre), *expansion[:2])
    return _in_raw_powers(np.stack([np.eye(size), np.zeros((size, size))]), expansion).swapaxes(
        1, 2
    )


def raw_matrix(schema: Schema, fit_intercept: bool) -> Array | None:
    """From the terms of centred powers to those of the raw ones, if X is such powers."""
    if schema.x.expansion is None:
        return None
    first = 1 - fit_intercept
    return _parts(schema.x.expansion)[0, first:, first:]


def _system(sums: Sums, expansion: Expansion, centred: bool, alpha: float) -> Sums:
    """A penalty on the raw coefficients is one more row for each, without the intercept's one."""
    system = sums if centred else sums.through_origin()
    if not alpha:
        return system
    rows = _parts(expansion)[:, 1:]
    d = system.d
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
    """For the centred powers, and for the raw ones."""
    system = _system(sums, expansion, centred, alpha)
    beta, rank = solve_system(system, LeastSquaresSettings(), threads)
    if alpha and rank.aliased.any():
        raise ValueError(
            "X lies too far from zero, beside its spread, for a penalty on raw powers of this "
            "degree to be solved accurately. Centre X first, or lower the degree."
        )
    solution = Solution(to_predictor(system, beta), None if alpha else rank)
    d = system.d
    coef = np.ldexp(beta, system.exponent[d:, None] - system.exponent[:d])
    add_constants(system.shift, coef)
    raw = _in_raw_powers(coef, expansion)[0]
    intercept = raw[:, 0].copy()
    return solution._replace(
        raw=Predictor(raw[:, 1:].copy(), intercept, np.zeros(d - 1), intercept)
    )
