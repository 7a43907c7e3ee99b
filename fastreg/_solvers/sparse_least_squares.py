"""Least squares and ridge by LSQR, for a sparse X with too many rows and columns to factor."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from .._data.dataset import Dataset
from .._machine import quiet_blas
from .._typing import Array
from .dependence import Rank
from .elastic_net.scaling import ElasticNetSettings, Penalty, Scaling, reciprocal
from .elastic_net.sparse import SparseDescent, SparseDesign
from .gather import gather_columns
from .least_squares import LeastSquaresSettings, Solution
from .predict import stacked
from .search import require_squarable

_TOLERANCE = 1e-15
_MOST_STEPS = 20_000
_FAINT_DAMPING = 1e-4  # its square leaves 7 of the tolerance's digits
# A column this much larger than another is as good as unpenalised beside it, to 10 digits.
_WIDEST_GAP = 1e5
_UNFINISHED = (
    f"The fit on sparse X had not converged after {_MOST_STEPS:,} steps, because some columns are "
    "nearly dependent. Use Ridge, or a larger alpha."
)
_NOT_SHORTEST = (
    "The fitted values are right, but coef_ is not the shortest solution that gives them: the "
    "dependent columns of sparse X differ too widely in size. Rescale them."
)


def _root_penalty(scaling: Scaling, standardize: bool) -> Array:
    """The root of each coordinate's penalty in the solver's units, for alpha over total weight."""
    return np.minimum(scaling.penalty_units(standardize), 1e150)


def rough_grid(data: Dataset, settings: LeastSquaresSettings, count: int | None) -> Array:
    """Alphas around the columns' sums of squares."""
    scaling = Scaling.of_sums(gather_columns(data), data.X.width, settings.fit_intercept)
    sizes = reciprocal(_root_penalty(scaling, settings.standardize))[scaling.norm[: scaling.p] > 0]
    if not len(sizes):
        return np.ones(1)
    require_squarable(sizes, "X")
    top = 100 * data.total_weight * (sizes**2).sum() / data.count
    # A rare column is small for want of entries, but one far below the median is in other units.
    bottom = data.total_weight * min(np.median(sizes), 100 * sizes.min()) ** 2 / 100
    bottom = max(bottom, 1e-290)
    decades = np.log10(top) - np.log10(bottom)
    return np.geomspace(top, bottom, count or int(np.clip(2 * decades, 20, 100)))


def solve_sparse(data: Dataset, settings: LeastSquaresSettings) -> Solution:
    """The rank stays unknown: `Rank.rank` is -1."""
    design = SparseDesign(data, settings.fit_intercept)
    scaling = design.scaling
    fits = []
    root = _root_penalty(scaling, settings.standardize)
    rank = None
    trouble = ""
    if settings.alpha is None or not settings.alpha.all():
        rank = Rank(-1, _aliased(design, np.ones(scaling.p, bool)))
    for target in range(data.y.width):
        alpha = 0.0 if settings.alpha is None else settings.alpha[target] / data.total_weight
        y = design.targets[target]
        damping = alpha**0.5 * root
        if settings.positive:
            theta = np.zeros(scaling.p)
            bounded = ElasticNetSettings(positive=True, tol=1e-14, max_iter=_MOST_STEPS)
            descent = SparseDescent(design.columns, y, bounded)
            gap, _ = descent.solve(theta, Penalty(0 * root, root**2), alpha)
            converged = gap <= bounded.tol
            shortest = True
            # A gap gives only half the digits, so solve again on the support that it found.
            scale = (theta > 0) / np.hypot(1, damping)
            exact, settled = _least_squares(design, y, scale, damping)
            theta = exact if settled and exact.min() >= 0 else theta
        elif rank is not None and not alpha:
            theta, converged = _least_squares(design, y, np.ones(scaling.p))
            theta, shortest = _shortest(design, theta, rank.aliased, scaling.norm[: scaling.p])
        else:
            theta, converged = _least_squares(design, y, 1 / np.hypot(1, damping), damping)
            # LSQR does not feel a faint penalty, which still decides among dependent columns.
            aliased = _aliased(design, damping < _FAINT_DAMPING)
            theta, shortest = _shortest(design, theta, aliased, reciprocal(root))
        if not (converged and shortest):
            trouble = _NOT_SHORTEST if converged else _UNFINISHED
        fits.append(scaling.to_user(theta[None], target))
    return Solution(stacked(fits), rank, trouble=trouble)


def _aliased(design: SparseDesign, members: Array) -> Array:
    """Which `members` depend on others: a fit does not recover their random coefficients."""
    if not members.any():
        return members
    hidden = np.random.default_rng(0).uniform(1, 2, len(members)) * members
    found = _least_squares(design, design.columns.fitted(hidden), members.astype(np.float64))[0]
    return ~(np.abs(found - hidden) < 1e-7)


def _shortest(
    design: SparseDesign, theta: Array, aliased: Array, sizes: Array
) -> tuple[Array, bool]:
    """The least norm of theta / sizes that gives its fitted values, and whether it was found."""
    aliased = aliased & (design.columns.scale > 0)
    if not aliased.any() or np.ptp(sizes[aliased]) == 0:  # LSQR's own solution is the shortest
        return theta, True
    scale = np.zeros(len(theta))
    scale[aliased] = _narrowed(sizes[aliased])
    wanted = design.columns.fitted(theta * aliased)
    shortest, settled = _least_squares(design, wanted, scale)
    # In these units LSQR neglects small columns. Give back what that took from the fit.
    missing = wanted - design.columns.fitted(shortest)
    shortest += _least_squares(design, missing, aliased.astype(np.float64))[0]
    return np.where(aliased, shortest, theta), settled


def _narrowed(sizes: Array) -> Array:
    """Sizes up to one, with no step between neighbours above `_WIDEST_GAP`."""
    levels, places = np.unique(np.log(sizes), return_inverse=True)
    steps = np.minimum(np.diff(levels), np.log(_WIDEST_GAP))
    return np.exp(np.append(0.0, steps.cumsum()) - steps.sum())[places]


def _least_squares(
    design: SparseDesign, y: Array, scale: Array, damping: Array | None = None
) -> tuple[Array, bool]:
    """LSQR on theta / scale for |Z theta - y|^2 + |damping * theta|^2, and whether it converged."""
    n = len(y)
    p = len(scale)
    extra = np.empty(0) if damping is None else damping * scale

    def forward(x: Array) -> Array:
        return np.concatenate([design.columns.fitted(x * scale), extra * x[: len(extra)]])

    def backward(r: Array) -> Array:
        correlations = design.columns.correlations(r[None, :n], design.threads)[0]
        return correlations * scale + (extra * r[n:] if len(extra) else 0.0)

    operator = LinearOperator((n + len(extra), p), forward, backward, dtype=np.float64)
    with quiet_blas(0):
        x, reason, *_ = lsqr(
            operator, np.append(y, 0 * extra), 0, _TOLERANCE, _TOLERANCE, 0, _MOST_STEPS
        )
    return x * scale, reason < 6
