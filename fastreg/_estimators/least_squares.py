"""`LinearRegression` and `Ridge`."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Schema
from .._data.frames import index_of
from .._data.reading import noise_scale
from .._docstrings import documented
from .._inference.arguments import check_choice
from .._inference.diagnostics import Diagnostics, diagnose
from .._inference.results import Interval
from .._problems.least_squares import CONSTRAINED, LeastSquares
from .._records import public
from .._solvers.dependence import Rank
from .._solvers.least_squares import find_rank, singular_values
from .._solvers.sums import Sums
from .._typing import Array, LabelsLike, Matrix, Target
from .incremental import MomentModel
from .inference import InferenceModel
from .parameters import CovType, Missing, UnseenLevels, WeightType
from .regressor import LinearRegressor

Solver = Literal["auto", "cholesky", "svd"]

_ROWS_NEEDED = (
    "Robust and clustered errors need a second pass, so partial_fit and moments give only "
    "classical ones. Use fit or fit_stream, or classical errors."
)
_WIDE = (
    "X has more columns than rows, or is sparse with over 2,048 columns, so no errors are given. "
    "Use Ridge and fastreg.bootstrap."
)


@documented()
class LeastSquaresModel(LinearRegressor, MomentModel, InferenceModel):
    def _repeats(self, clustered: bool) -> str | None:
        return "Robust and clustered errors take" if clustered or self._errors.is_robust else None

    def _begin_partial_fit(self) -> Schema | None:
        if self.__sklearn_is_fitted__() and self._fit.sandwich is not None:
            raise ValueError(f"partial_fit cannot follow this fit. {_ROWS_NEEDED}")
        return super()._begin_partial_fit()

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        if self._errors.is_robust:
            raise ValueError(f"cov_type is {self._errors.cov_type!r}. {_ROWS_NEEDED}")
        return super()._fit_sums(schema, sums, threads)

    def _why_no_errors(self) -> str:
        if self._fit.shrunk:
            return super()._why_no_errors()
        return CONSTRAINED if self._fit.constrained else _WIDE

    def predict_interval(
        self,
        X: Matrix,
        level: float = 0.95,
        kind: str = "prediction",
        sample_weight: ArrayLike | None = None,
    ) -> Interval:
        """Intervals for a new observation at each row, or for its mean.

        Parameters
        ----------
        kind : {"prediction", "mean"}
            Which of the two.
        sample_weight : array of shape (rows,), optional
            The precision of the new observations, which is otherwise 1.
        """
        (covariance,) = self._covariances("predict_interval")
        check_choice(kind, "kind", "prediction", "mean")
        result = self._mean_interval([covariance], X, level, None)
        if kind == "mean":
            return result
        mean = result.mean
        noise = covariance.sigma * noise_scale(X, sample_weight, len(mean))
        stderr = np.hypot(result.stderr.reshape(len(mean), len(covariance.sigma)), noise)
        stderr = stderr.reshape(mean.shape)
        half = covariance.multiplier(result.level) * stderr
        return replace(result, stderr=stderr, lower=mean - half, upper=mean + half, kind=kind)

    def diagnostics(  # type: ignore[override]
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Diagnostics:
        """Residuals, influence, collinearity and residual tests, given the fitted rows again."""
        (covariance,) = self._covariances("diagnostics")
        data = self._read(Arguments(X, y, sample_weight), self._schema)
        data.require_rows()
        return replace(diagnose(covariance, data), index=index_of(X))

    def _known_sums(self, wanted: str) -> Sums:
        self._require_fitted()
        sums = self._fit.sums or self._fit.stand_in
        if sums is None:
            raise AttributeError(
                f"{wanted} is not known: an X with so many sparse columns or levels is solved by "
                "iteration."
            )
        return sums

    def _known_rank(self, wanted: str) -> Rank:
        self._require_fitted()
        rank = self._fit.rank or find_rank(self._known_sums(wanted), self._fit.fit_intercept)
        self._fit = self._fit._replace(rank=rank)
        return rank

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
        return singular_values(sums, self._fit.fit_intercept, min(sums.count, self._schema.x.width))


@documented()
@public
class LinearRegression(LeastSquaresModel):
    """Ordinary and weighted least squares.

    If X lacks full rank, `coef_` is the minimum-norm solution.

    Parameters
    ----------
    solver : {"auto", "cholesky", "svd"}
        "auto" is "cholesky", which handles any rank and condition. "svd" always sums in extended
        precision and inverts the triangular factor through its singular values.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> model = fr.LinearRegression().fit(X, y)
    >>> model.predict([[4]]).round(2)
    array([8.95])
    >>> model.summary().stderr.round(3)
    array([0.079, 0.042])
    """

    positive: bool
    solver: Solver
    _has_penalty = False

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
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
    ) -> Self:
        """Fit y on X."""
        return self._fit_to(Arguments(X, y, sample_weight, clusters=clusters))

    def _problem(self, schema: Schema) -> LeastSquares:
        return LeastSquares(
            fit_intercept=self._has_intercept, positive=self.positive, solver=self.solver
        )


@documented(like=LinearRegression)
@public
class Ridge(LeastSquaresModel):
    """Least squares plus `alpha` times the squared norm of the coefficients.

    Parameters
    ----------
    alpha : float or array of shape (targets,)
        The penalty, as in scikit-learn: it is added to the sum of squares, not to their mean.
    solver : {"auto", "cholesky", "svd"}
        As for `LinearRegression`, but "auto" takes conjugate gradients for over 512 sparse columns
        or dummies. They keep no moments, which `partial_fit` and `rank_` need.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> fr.Ridge(alpha=1.0).fit(X, y).coef_.round(2)
    array([1.65])
    """

    alpha: Any
    standardize: bool
    positive: bool
    solver: Solver

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        solver: Solver = "auto",
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _problem(self, schema: Schema) -> LeastSquares:
        n_targets = schema.y.width
        alpha = np.array(self.alpha, np.float64, ndmin=1)
        if len(alpha) not in (1, n_targets):
            raise ValueError(
                f"alpha has {len(alpha)} values but y has {n_targets} targets. "
                "Give one value, or one for each target."
            )
        return LeastSquares(
            fit_intercept=self._has_intercept,
            alpha=alpha.repeat(n_targets // len(alpha)) if alpha.any() else None,
            standardize=self.standardize,
            positive=self.positive,
            solver=self.solver,
        )
