"""Least squares and ridge by iteration, for a sparse X with too many rows and columns to factor."""

from __future__ import annotations

import warnings

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset
from .._machine import quiet_blas
from .._typing import Array
from ..exceptions import caller_level
from .dependence import Rank
from .elastic_net.scaling import Penalty, Scaling, Settings, reciprocal
from .elastic_net.sparse import SparseDescent, SparseDesign
from .gather import gather_columns
from .least_squares import Problem, Solution
from .predict import stacked

_TOLERANCE = 1e-15
_MOST_STEPS = 20_000


def _root_penalty(scaling: Scaling, standardize: bool) -> Array:
    """The root of each coordinate's penalty in the solver's units, for alpha over total weight."""
    return np.sqrt(scaling.penalties(Settings(0.0, standardize=standardize), 0).l2)


def rough_grid(data: Dataset, problem: Problem, count: int | None) -> Array:
    """Alphas around the columns' sums of squares."""
    scaling = Scaling.of_sums(gather_columns(data), data.X.width, problem.fit_intercept)
    sizes = reciprocal(_root_penalty(scaling, problem.standardize))[scaling.norm[: scaling.p] > 0]
    if not len(sizes):
        return np.ones(1)
    total = data.total_weight
    return np.geomspace(
        100 * total * (sizes**2).sum() / data.count,
        total * np.median(sizes) ** 2 / 100,
        count or 20,
    )


def solve_sparse(data: Dataset, problem: Problem) -> Solution:
    """The rank stays unknown: `Rank.rank` is -1."""
    design = SparseDesign(data, problem.fit_intercept)
    scaling, fits = design.scaling, []
    root = _root_penalty(scaling, problem.standardize)
    for target in range(data.y.width):
        alpha = 0.0 if problem.alpha is None else problem.alpha[target] / data.total_weight
        if problem.positive:
            theta = np.zeros(scaling.p)
            settings = Settings(positive=True, tol=1e-14, max_iter=_MOST_STEPS)
            descent = SparseDescent(design.columns, design.targets[target], settings)
            gap, _ = descent.solve(theta, Penalty(0 * root, root**2), alpha)
            _warn_unless(gap <= settings.tol)
            # A gap gives only half the digits, so solve again on the support that it found.
            damping = alpha**0.5 * root
            scale = (theta > 0) / np.hypot(1, damping)
            exact, settled = _least_squares(design, design.targets[target], scale, damping)
            theta = exact if settled and exact.min() >= 0 else theta
        else:
            theta = _solve(design, design.targets[target], root, alpha)
        fits.append(scaling.to_user(theta[None], target))
    if problem.alpha is not None and problem.alpha.all():
        return Solution(stacked(fits), None)
    # A coefficient is identified if the fit recovers it from a target made with random ones.
    hidden = np.random.default_rng(0).uniform(1, 2, scaling.p)
    found = _least_squares(design, design.columns.fitted(hidden), np.ones(scaling.p))[0]
    return Solution(stacked(fits), Rank(-1, ~(np.abs(found - hidden) < 1e-7)))


def _solve(design: SparseDesign, y: Array, root: Array, alpha: float) -> Array:
    if alpha:
        scale = 1 / np.hypot(1, alpha**0.5 * root)
        theta, converged = _least_squares(design, y, scale, alpha**0.5 * root)
    else:
        theta, converged = _least_squares(design, y, np.ones(len(root)))
        # That is the shortest solution in the solver's units. Find the one in the user's.
        norm = design.scaling.norm[: len(root)]
        fitted = design.columns.fitted(theta)
        shortest, settled = _least_squares(design, fitted, norm / (norm.max() or 1.0))
        theta, converged = shortest if settled else theta, converged
    _warn_unless(converged)
    return theta


def _least_squares(
    design: SparseDesign, y: Array, scale: Array, damping: Array | None = None
) -> tuple[Array, bool]:
    """LSQR on theta / scale for |Z theta - y|^2 + |damping * theta|^2, and whether it converged."""
    n, p = len(y), len(scale)
    extra = np.empty(0) if damping is None else damping * scale

    def forward(x: Array) -> Array:
        return np.concatenate([design.columns.fitted(x * scale), extra * x[: len(extra)]])

    def backward(r: Array) -> Array:
        pulls = design.columns.pulls(r[None, :n], design.threads)[0]
        return pulls * scale + (extra * r[n:] if len(extra) else 0.0)

    operator = LinearOperator((n + len(extra), p), forward, backward, dtype=np.float64)
    with quiet_blas(0):
        x, reason, *_ = lsqr(
            operator, np.append(y, 0 * extra), 0, _TOLERANCE, _TOLERANCE, 0, _MOST_STEPS
        )
    return x * scale, reason < 6


def _warn_unless(converged: bool) -> None:
    if not converged:
        warnings.warn(
            f"The fit on sparse X had not converged after {_MOST_STEPS:,} steps, because some "
            "columns are nearly dependent. Use Ridge, or a larger alpha.",
            ConvergenceWarning,
            stacklevel=caller_level(),
        )
