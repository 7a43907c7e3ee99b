"""Least squares and ridge from sums."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from .._data.table import Table
from .._kernels import moments
from .._kernels.extended import two_sum
from .._machine import quiet_blas
from .._typing import Array
from .cholesky import ExtendedFactor, Factor, choose_factor
from .dependence import Dependence, Rank
from .predict import Predictor
from .products import cross_products
from .sums import Sums, whole_exponent

# A penalty this far below a column's square keeps only 12 digits when added to its sums.
_FAINT_PENALTY = 1e-18


class LeastSquaresSettings(NamedTuple):
    """Minimise the weighted residual sum of squares plus alpha * |coef|^2, for each target."""

    fit_intercept: bool = True
    alpha: Array | None = None  # one for each target; None if all are zero
    standardize: bool = False
    positive: bool = False
    solver: str = "auto"
    units: tuple[Array, Array] | None = None  # in place of `penalty_units`


class Solution(NamedTuple):
    predictor: Predictor
    rank: Rank | None  # None if solving did not reveal it
    raw: Predictor | None = None  # for a polynomial: the same function of the raw powers
    trouble: str = ""  # why an iteration fell short, if it did


def solve(
    sums: Sums, settings: LeastSquaresSettings, threads: int, factor: Factor | None = None
) -> Solution:
    """Solve `settings`. A `factor` of `sums`, if there is one already, saves work."""
    system = sums if settings.fit_intercept else sums.through_origin()
    rank: Rank | None = None
    if settings.alpha is None:
        reusable = factor if system is sums else None
        beta, rank = solve_system(system, settings, threads, reusable)
        return Solution(to_predictor(system, beta), rank)

    variance, exponent = settings.units or penalty_units(sums, sums.d - 1, settings.standardize)
    # Make room for a penalty that dwarfs a tiny column.
    magnitude = exponent + (np.log2(settings.alpha.max()) + np.log2(variance)) / 2
    if (magnitude > system.exponent[1 : sums.d] + 250).any():
        roomy = system.exponent.copy()
        roomy[1 : sums.d] = np.maximum(roomy[1 : sums.d], whole_exponent(magnitude) - 250)
        system = system.reframed(system.shift, roomy)
    beta = np.empty((2, sums.n_targets, sums.d))
    for alpha in set(settings.alpha.tolist()):
        targets = np.flatnonzero(settings.alpha == alpha)
        own = system if len(targets) == sums.n_targets else system.take(np.arange(sums.d), targets)
        if alpha:
            size, power = np.frexp(alpha)
            power = power + 2 * (exponent - system.exponent[1 : sums.d])
            penalty = np.ldexp(size * variance, power)
            log_units = exponent + np.log2(variance) / 2
            beta[:, targets] = _solve_ridge(own, penalty, log_units, settings, threads)
        else:
            beta[:, targets], rank = solve_system(own, settings, threads)
    return Solution(to_predictor(system, beta), rank)


def _solve_ridge(
    sums: Sums, penalty: Array, log_units: Array, settings: LeastSquaresSettings, threads: int
) -> Array:
    """`penalty` is in the units of `sums`, and `log_units` is as for `minimise_norm`.

    Only the penalty shares a fit among dependent columns, and a faint one is lost in their sums.
    So fit independent columns, penalised as the shortest solution with that fit would be.
    """
    if not settings.positive and (penalty < _FAINT_PENALTY * sums.squares[1 : sums.d]).any():
        factor = choose_factor(sums.unrounded())
        kept = np.union1d(0, factor.order)
        if len(kept) < sums.d:
            dependence = Dependence(factor)
            log_units = np.append(0.0, log_units)
            shares = np.zeros((2, len(kept) - 1, sums.d))
            shares[0, np.arange(len(kept) - 1), kept[1:]] = 1.0
            dependence.minimise_norm(shares, log_units)
            root = shares[0, :, 1:] * np.sqrt(penalty)
            with quiet_blas(sums.d):
                reduced = penalised(sums.take(kept, np.arange(sums.n_targets)), root @ root.T)
            beta = np.zeros((2, sums.n_targets, sums.d))
            beta[:, :, kept] = solve_system(reduced, settings, threads)[0]
            dependence.minimise_norm(beta, log_units)
            return beta
    return solve_system(penalised(sums, penalty), settings, threads)[0]


def penalty_units(sums: Sums, p: int, standardize: bool) -> tuple[Array, Array]:
    """(v, e) such that each of p squared coefficients is penalised by alpha * v * 4 ** e.

    That is its column's variance if `standardize`, and one for a constant column.
    """
    if not standardize:
        return np.ones(p), np.zeros(p, np.int64)
    own = slice(1, 1 + p)
    varies = sums.centred_squares[own] > sums.floor[own]
    variance = np.where(varies, sums.centred_squares[own] / sums.squares[0], 1.0)
    return variance, np.where(varies, sums.exponent[own] - sums.exponent[0], 0)


def penalised(sums: Sums, penalty: Array) -> Sums:
    """With a `penalty` added for each column of X, or a symmetric matrix of them."""
    values = sums.values.copy()
    i = j = np.arange(1, sums.d)
    if penalty.ndim == 2:
        i, j = np.add(np.tril_indices(len(penalty)), 1)
        penalty = penalty[i - 1, j - 1]
    values[0, i, j], lost = two_sum(values[0, i, j], penalty)
    values[1, i, j] += lost
    # The penalty settles what rounding in the input would leave open.
    return replace(sums.unrounded(), values=values, count=sums.d)


def solve_system(
    sums: Sums, settings: LeastSquaresSettings, threads: int, factor: Factor | None = None
) -> tuple[Array, Rank]:
    if settings.positive:
        extended = ExtendedFactor.of(sums)
        return _solve_positive(extended, threads), Dependence(extended).rank
    if settings.solver == "svd":
        factor = ExtendedFactor.of(sums)
        beta = _solve_by_svd(factor, threads)
    else:
        factor = choose_factor(sums, factor)
        beta = factor.coefficients(threads)
    dependence = Dependence(factor)
    dependence.minimise_norm(beta)
    return beta, dependence.rank


def _solve_by_svd(factor: ExtendedFactor, threads: int) -> Array:
    """Invert the triangular factor through its SVD, and refine against its low parts."""
    sums = factor.sums
    order = factor.order
    beta = np.zeros((2, sums.n_targets, sums.d))
    rank = len(order)
    if rank == 0:
        return beta
    triangle = factor.lower[:, order, :rank]
    wanted = factor.lower[:, sums.d :, :rank]
    norms = np.sqrt(sums.squares[order])
    unit = np.ldexp(1.0, -np.frexp(norms)[1])
    table = Table([triangle * unit[:, None]], rank)
    frame = (np.zeros(rank), np.ones(rank))
    solved = np.zeros(wanted.shape)
    residual = wanted[0]
    with quiet_blas(rank):
        left, singular, right = linalg.svd(triangle[0] * unit[:, None])
        for _ in range(int(np.ceil(-20 / np.log10(min(singular[0] / singular[-1] * 1e-16, 0.1))))):
            solved[:] = two_sum(solved[0], solved[1] + residual @ right.T / singular @ left.T)
            fitted = cross_products(solved.swapaxes(1, 2), table, None, *frame, threads)
            residual = (wanted - fitted.swapaxes(1, 2)).sum(axis=0)
    beta[:, :, order] = solved * unit
    return beta


def _solve_positive(factor: ExtendedFactor, threads: int) -> Array:
    """Find each target's support by NNLS on the triangular factor, then solve on it exactly."""
    sums = factor.sums
    triangle = factor.centred_triangle()
    norms = np.sqrt(np.maximum(sums.centred_squares[1:], 0.0))
    usable = np.flatnonzero(sums.centred_squares[1 : sums.d] > sums.floor[1 : sums.d])
    design = triangle[:, usable] / norms[usable]
    beta = np.zeros((2, sums.n_targets, sums.d))
    for target, column in enumerate(range(sums.d - 1, len(norms))):
        support = np.zeros(1, np.int64)
        if design.size and norms[column]:
            with quiet_blas(sums.d):
                weights, _ = optimize.nnls(
                    design, triangle[:, column] / norms[column], maxiter=30 * len(usable)
                )
            support = np.concatenate([support, 1 + usable[weights > 0]])
        while True:
            own = choose_factor(sums.take(support, np.array([target]))).coefficients(threads)[:, 0]
            keep = (own[0] > 0) | (support == 0)
            if keep.all():
                break
            support = support[keep]
        beta[:, target, support] = own
    return beta


def to_predictor(sums: Sums, beta: Array) -> Predictor:
    k = sums.n_targets
    p = sums.d - 1
    predictor = Predictor(np.empty((k, p)), np.empty(k), np.empty(p), np.empty(k))
    if not moments.to_user_units(beta, sums.squares, sums.shift, sums.exponent, *predictor):
        raise ValueError("The coefficients are too large for float64. Rescale X or y.")
    return predictor


def find_rank(sums: Sums, fit_intercept: bool) -> Rank:
    return Dependence(choose_factor(sums if fit_intercept else sums.through_origin())).rank


def singular_values(sums: Sums, fit_intercept: bool, count: int) -> Array:
    """The `count` largest singular values of the weighted X, centred if there is an intercept."""
    system = sums if fit_intercept else sums.through_origin()
    triangle = ExtendedFactor.of(system).centred_triangle()[:, : sums.d - 1]
    result = np.zeros(count)
    if triangle.size:
        columns = np.ldexp(triangle, system.exponent[1 : sums.d])
        # Largest columns first, so that small singular values keep their digits.
        columns = columns[:, np.argsort(-np.abs(columns).max(axis=0))]
        with quiet_blas(sums.d):
            found = linalg.svdvals(columns)[:count]
        result[: len(found)] = found
    return result
