"""The acceleration of BCa intervals: the skewness of each row's or cluster's influence."""

from dataclasses import replace

import numpy as np

from .._inference.basis import Basis, product
from .._inference.covariance import directions
from .._inference.outcomes import Outcomes
from .._inference.rows import WhiteRows
from .._inference.sandwich import cluster_totals
from .._machine import map_tasks, quiet_blas
from .._solvers.polynomial import raw_matrix
from .._typing import Array
from .resampler import Resampler
from .restore import Restorer

_FEWEST_GROUPS = 8
_MOST_GROUPS = 100


def _sensitivity(resampler: Resampler, basis: Basis) -> Array:
    """How each term answers to each component of its target, up to a factor: (k, terms, rank)."""
    d = basis.system.d
    first = 1 - resampler.problem.fit_intercept
    to_raw = raw_matrix(resampler.data.schema, resampler.problem.fit_intercept)

    def of_terms(loadings: Array) -> Array:
        return directions(loadings if to_raw is None else product(to_raw, loadings))

    if resampler.problem.is_projection:
        return np.array([of_terms(basis.root.T)] * basis.system.n_targets)
    # Differences over about one standard error, which also smooths a Lasso's kinks.
    step = np.sqrt(basis.squares_about(basis.fitted(resampler.full.predictor)) / basis.system.count)
    changes = []
    restorer = Restorer(basis)
    for axis in np.eye(basis.rank):
        ends = (basis.components[d:] + sign * step[:, None] * axis for sign in (1, -1))
        fits = (resampler.fit_moments(restorer.of_targets(y)).predictor for y in ends)
        changes.append(np.subtract(*(basis.terms_of(predictor) for predictor in fits)))
    return np.array([of_terms(own[first:]) for own in np.dstack(changes)])


def _power_sums(influence: Array, copies: Array | None) -> Array:
    """Sums of the first three powers along rows that are sqrt(copies) times one copy's."""
    squares = influence * influence
    if copies is None:
        cubes = np.einsum("ij,ij->i", squares, influence)
        return np.array([influence.sum(axis=1), squares.sum(axis=1), cubes])
    roots = np.sqrt(copies)
    return np.array([influence @ roots, squares.sum(axis=1), (squares * influence) @ (1 / roots)])


def acceleration(resampler: Resampler, outcomes: Outcomes | None) -> Array | None:
    """For each target and term, or None.

    For rows under least squares this is the exact jackknife, and otherwise the infinitesimal one.
    """
    basis = resampler.basis
    draws = resampler.draws
    data = resampler.data
    if basis is None:
        return _by_groups(resampler, outcomes)
    if not basis.rank:
        return None
    power = 2 if resampler.problem.is_projection and draws.clusters is None else 0
    copies = draws.copies
    sensitivity = _sensitivity(resampler, basis)
    moments = []
    for target in range(data.y.width):
        rows = resampler.rows_about_fit(basis, np.array([target]), copies is not None)[0]

        def scores(start: int, stop: int, rows: WhiteRows = rows) -> Array:
            return rows.block(start, stop, power)

        def task(span: tuple[int, int], matrix: Array = sensitivity[target]) -> Array:
            block = scores(*span)[: basis.rank, : span[1] - span[0]]
            return _power_sums(matrix @ block, None if copies is None else copies[slice(*span)])

        if draws.clusters is None:
            with quiet_blas(0):  # the tasks are the threads
                moments.append(sum(map_tasks(task, rows.spans(), data.threads)))
        else:
            totals = cluster_totals(rows, scores, draws.clusters)
            moments.append(
                sum(_power_sums(product(sensitivity[target], x.T), None) for x in totals)
            )
    n = draws.clusters.size if draws.clusters else draws.count if copies is None else copies.sum()
    return _skew(np.stack(moments, axis=1), n)


def _by_groups(resampler: Resampler, outcomes: Outcomes | None) -> Array | None:
    """For a fit that kept no sums: refit it without each of a few groups of rows or clusters."""
    data = resampler.data
    draws = resampler.draws
    fit_intercept = resampler.problem.fit_intercept
    to_raw = raw_matrix(data.schema, fit_intercept)
    units = np.arange(draws.count) if draws.clusters is None else draws.clusters.codes
    count = min(units.max() + 1, _MOST_GROUPS, resampler.size // 4)
    if count < _FEWEST_GROUPS or draws.copies is not None:
        return None
    groups = np.random.default_rng(0).permutation(units.max() + 1)[units] % count
    rows = np.arange(draws.count) if data.kept is None else data.kept

    def terms(group: int) -> Array:
        refit = resampler.fit_rows(replace(data.without(rows[groups == group]), threads=1))
        own = np.column_stack([refit.predictor.intercept, refit.predictor.coef])
        own = own if outcomes is None else outcomes.of_scores(own)
        own = own[:, 1 - fit_intercept :]
        own = own if to_raw is None else product(own, to_raw.T)
        return np.where(refit.identified, own, np.nan)  # type: ignore[arg-type]

    fits = np.stack(map_tasks(terms, range(count), data.threads), axis=2)
    influence = (fits.mean(axis=2, keepdims=True) - fits).reshape(-1, count)
    return _skew(_power_sums(directions(influence), None), float(count)).reshape(fits.shape[:2])


def _skew(power_sums: Array, n: float) -> Array:
    first, second, third = power_sums
    mean = first / n
    spread = second - first * mean
    with np.errstate(all="ignore"):
        skew = (third - 3 * mean * second + 2 * n * mean**3) / spread**1.5
    return np.where(np.isfinite(skew), skew / 6, 0.0)
