"""`LinearRegression` and `Ridge`."""

from __future__ import annotations

import warnings
from typing import Any, Literal, Self

import numpy as np

from .._data.dataset import Schema
from .._data.inputs import listing
from .._solvers.dependence import Rank
from .._solvers.least_squares import Problem, Solution, find_rank, singular_values, solve
from .._solvers.routes import fit_rows
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import RankDeficiencyWarning, caller_level
from .storage import public
from .streaming import MomentRegressor

Solver = Literal["auto", "cholesky", "svd"]
Missing = Literal["raise", "drop"]


class _LeastSquares(MomentRegressor):
    fit_intercept: bool
    positive: bool
    solver: Solver
    _sums: Sums | None  # after a wide fit, of columns that stand in for X; none after iterating
    _centred: bool
    _rank: Rank | None

    def _problem(self, n_targets: int) -> Problem:
        return Problem(self.fit_intercept, positive=self.positive, svd=self.solver == "svd")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit y, of shape (rows,) or (rows, targets), on X. Rows of weight zero do not count."""
        data = self._read(X, y, sample_weight)
        data.require_rows()
        problem = self._problem(data.y.width)
        solution, sums, extensible = fit_rows(data, problem)
        return self._finish(data.schema, sums, solution, problem, extensible)

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        problem = self._problem(sums.n_targets)
        return self._finish(schema, sums, solve(sums, problem, threads), problem, True)

    def _finish(
        self, schema: Schema, sums: Sums | None, solution: Solution, problem: Problem,
        extensible: bool,
    ) -> Self:  # fmt: skip
        rank = solution.rank
        unpenalised = problem.alpha is None or not problem.alpha.all()
        if unpenalised and rank is not None and rank.aliased.any():
            names = listing([schema.x.label(j) for j in np.flatnonzero(rank.aliased).tolist()])
            choice = (
                "one non-negative solution" if problem.positive else "the minimum-norm solution"
            )
            size = f"rank {rank.rank}" if rank.rank >= 0 else "less than full rank"
            warnings.warn(
                f"X has {size} with {schema.x.width} columns, so the data do not "
                f"identify the coefficients of columns {names}. coef_ holds {choice}, and "
                "aliased_ marks them. Remove redundant or constant columns, or use Ridge.",
                RankDeficiencyWarning,
                stacklevel=caller_level(),
            )
        results = {
            "_sums": sums,
            "_rank": rank,
            "_extensible": extensible,
            "_centred": problem.fit_intercept,
        }
        self._store(schema, solution.predictor, **results)
        return self

    def _known_sums(self, wanted: str) -> Sums:
        self._require_fitted()
        if self._sums is None:
            raise AttributeError(
                f"{wanted} is not known: a sparse X this large is solved by iteration."
            )
        return self._sums

    def _known_rank(self, wanted: str) -> Rank:
        self._require_fitted()
        if self._rank is None:
            self._rank = find_rank(self._known_sums(wanted), self._centred)
        return self._rank

    @property
    def rank_(self) -> int:
        """The rank of X, after centring if there is an intercept. Units do not affect it."""
        self._known_sums("rank_")
        return self._known_rank("rank_").rank

    @property
    def aliased_(self) -> Array:
        """For each column, whether the data alone leave its coefficient open."""
        return self._known_rank("aliased_").aliased

    @property
    def singular_(self) -> Array:
        """The singular values of the weighted, centred X. Each use computes them afresh."""
        sums = self._known_sums("singular_")
        return singular_values(sums, self._centred, min(sums.count, self._schema.x.width))


@public
class LinearRegression(_LeastSquares):
    """Ordinary and weighted least squares.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit a constant term.
    positive : bool, default=False
        Whether to keep every coefficient at or above zero.
    solver : {"auto", "cholesky", "svd"}, default="auto"
        "auto" is "cholesky", which handles any rank and condition. "svd" always sums in extended
        precision and inverts the triangular factor through its singular values.
    missing : {"raise", "drop"}, default="raise"
        What to do about a row that holds a NaN, a null or a masked entry.
    n_jobs : int, optional
        Threads. The default is every core this process may use. Results do not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,) or (targets, columns)
        The minimum-norm solution if X lacks full rank.
    intercept_ : float or ndarray of shape (targets,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X was a frame with string column names.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: Solver = "auto",
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.missing = missing
        self.n_jobs = n_jobs


@public
class Ridge(_LeastSquares):
    """Least squares plus `alpha` times the squared norm of the coefficients.

    The intercept is not penalised. Other parameters and the attributes are as for
    `LinearRegression`.

    Parameters
    ----------
    alpha : float or array of shape (targets,), default=1.0
        The penalty, as in scikit-learn: it is added to the sum of squares, not to their mean.
    standardize : bool, default=False
        Whether to penalise each coefficient in its column's weighted standard deviations.
        `coef_` is in the original units either way.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        solver: Solver = "auto",
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.positive = positive
        self.solver = solver
        self.missing = missing
        self.n_jobs = n_jobs

    def _problem(self, n_targets: int) -> Problem:
        alpha = np.array(self.alpha, np.float64, ndmin=1)
        if len(alpha) not in (1, n_targets):
            raise ValueError(
                f"alpha has {len(alpha)} values but y has {n_targets} targets. "
                "Give one value, or one for each target."
            )
        alphas = alpha.repeat(n_targets // len(alpha)) if alpha.any() else None
        return super()._problem(n_targets)._replace(alpha=alphas, standardize=self.standardize)
