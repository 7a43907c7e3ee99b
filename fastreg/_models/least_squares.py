"""`LinearRegression` and `Ridge`."""

from __future__ import annotations

import warnings
from typing import Any, Literal, Self

import numpy as np

from .._data.columns import listing
from .._data.dataset import Dataset, Schema, require_same_order
from .._inference.arguments import check_frequencies, observations, read_request
from .._inference.basis import Basis
from .._inference.sandwich import Sandwich, least_squares_sandwich
from .._records import public
from .._solvers.dependence import Rank
from .._solvers.least_squares import Problem, Solution, find_rank, singular_values, solve
from .._solvers.routes import fit_rows
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import RankDeficiencyWarning, caller_level
from .base import penalty_obstacle
from .inference import InferenceMixin
from .parameters import CovType, Missing, WeightType
from .partitioned import fits_partitions

Solver = Literal["auto", "cholesky", "svd"]

_CONSTRAINED = (
    "Classical errors and p-values do not hold under positive=True. Use fastreg.bootstrap, or "
    "set positive=False."
)
_ROWS_NEEDED = (
    "Robust and clustered errors need a second pass, so partial_fit and moments give only "
    "classical ones. Use fit or fit_stream, or classical errors."
)
_WIDE = (
    "X has more columns than rows, or is sparse with over 2,048 columns, so no errors are given. "
    "Use Ridge and fastreg.bootstrap."
)


class _LeastSquares(InferenceMixin):
    fit_intercept: bool
    positive: bool
    solver: Solver
    weight_type: WeightType
    _sums: Any  # after a wide fit, of columns that stand in for X; None after iterating
    _rank: Rank | None

    def _problem(self, n_targets: int) -> Problem:
        return Problem(self._has_intercept, positive=self.positive, svd=self.solver == "svd")

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit y, of shape (rows,) or (rows, targets), on X. Rows of weight zero do not count."""
        data = self._read(X, y, sample_weight)
        return self._finish(data.schema, data, *self._solve_rows(data))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, like: Schema | None = None, **changes: Any
    ) -> Dataset:
        data = super()._read(X, y, sample_weight, like, **changes)
        if self.weight_type == "frequency":
            check_frequencies(data.weights)
        return data

    def _solve_rows(self, data: Dataset) -> tuple[Sums | None, Solution, Problem, bool]:
        data.require_rows()
        problem = self._problem(data.y.width)
        solution, sums, extensible = fit_rows(data, problem)
        return sums and sums.tallied(data), solution, problem, extensible

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        problem = self._problem(sums.n_targets)
        return self._finish(schema, sums, sums, solve(sums, problem, threads), problem, True)

    def _finish(
        self, schema: Schema, rows: Dataset | Sums, sums: Sums | None, solution: Solution,
        problem: Problem, extensible: bool, robust: Sandwich | None = None,
    ) -> Self:  # fmt: skip
        frequencies = self.weight_type == "frequency"
        seen = observations(rows, frequencies), rows.dropped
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
            "_frequencies": frequencies,
            "_sandwich": robust,
            "_obstacle": _obstacle(problem, extensible),
        }
        self._store(schema, solution.predictor, seen, **results)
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


def _obstacle(problem: Problem, extensible: bool) -> str | None:
    """Why classical inference does not apply, if it does not."""
    if problem.alpha is not None:
        return penalty_obstacle()
    return _CONSTRAINED if problem.positive else None if extensible else _WIDE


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
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}, default="classical"
        The errors of `summary`, intervals and tests. For clustered errors pass `clusters` to `fit`.
    lags : int, optional
        For "HAC": the furthest lag that is correlated. The default grows slowly with the rows.
    weight_type : {"precision", "frequency"}, default="precision"
        Whether a weight is the inverse of its row's variance, or counts copies of the row. Only
        inference depends on it.
    formula : str, optional
        Such as "log(y) ~ x + group", for a data frame as X. It is code, and is evaluated.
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

    cov_type: str
    lags: int | None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: Solver = "auto",
        cov_type: CovType = "classical",
        lags: int | None = None,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Fit y, of shape (rows,) or (rows, targets), on X. Rows of weight zero do not count.

        `clusters` labels each row, in one column or two, and asks for clustered errors.
        """
        data = self._read(X, y, sample_weight)
        clustered = clusters is not None or data.cluster_ways
        if not clustered and self.cov_type == "classical" and self.lags is None:
            return self._finish(data.schema, data, *self._solve_rows(data))
        data.require_rows()
        require_same_order(X=X, y=y, clusters=clusters)
        data, request = read_request(self, clusters, data)
        if data.is_stale:
            return LinearRegression.fit(self, X, y, data.weights, clusters)
        if self._problem(data.y.width).alpha is not None:
            raise ValueError("Robust and clustered errors need alpha=0: no penalty.")
        if self.positive:
            raise ValueError(f"Robust and clustered errors need a free fit. {_CONSTRAINED}")
        sums, solution, problem, extensible = self._solve_rows(data)
        robust = None
        if sums and extensible:
            basis, n = Basis(sums, problem.fit_intercept), observations(sums, request.frequencies)
            if 0 < basis.rank < n:
                robust = least_squares_sandwich(data, basis, n, request)
        return self._finish(data.schema, data, sums, solution, problem, extensible, robust)

    def _repeats(self, clustered: bool) -> str | None:
        robust = clustered or self.cov_type != "classical"
        return "Robust and clustered errors take" if robust else None

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already fitted. The result is that of one `fit` on all of them."""
        if vars(self).get("_sandwich") is not None:
            raise ValueError(f"partial_fit cannot follow this fit. {_ROWS_NEEDED}")
        return super().partial_fit(X, y, sample_weight)

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        if self.cov_type != "classical":
            raise ValueError(f"cov_type is {self.cov_type!r}. {_ROWS_NEEDED}")
        return super()._fit_sums(schema, sums, threads)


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

    alpha: Any
    standardize: bool

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        solver: Solver = "auto",
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _problem(self, n_targets: int) -> Problem:
        alpha = np.array(self.alpha, np.float64, ndmin=1)
        if len(alpha) not in (1, n_targets):
            raise ValueError(
                f"alpha has {len(alpha)} values but y has {n_targets} targets. "
                "Give one value, or one for each target."
            )
        alphas = alpha.repeat(n_targets // len(alpha)) if alpha.any() else None
        return super()._problem(n_targets)._replace(alpha=alphas, standardize=self.standardize)
