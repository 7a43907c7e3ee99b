"""`PoissonRegressor` and `GammaRegressor`."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._data.chunks.chunked import Piece
from .._data.chunks.sources import Chunk
from .._data.dataset import Dataset, Schema
from .._data.reading import with_offset
from .._data.table import Table
from .._docstrings import documented
from .._families import Gamma, Poisson, PowerVariance
from .._inference.outcomes import Outcomes
from .._inference.sandwich import Request
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._records import public
from .._solvers.predict import ErrorSums, Predictor, error_sums
from .._typing import Array, LabelsLike, Matrix, Target
from .base import one_target
from .evaluation import Evaluation
from .inference import InferenceModel
from .parameters import CovType, Missing, WeightType
from .partitioned import by_partition, fits_partitions, lazily


class _Deviances(NamedTuple):
    """Of some rows, as weighted means."""

    weight: Any
    own: Any
    null: Any
    rate: Any  # the null model's mean at an offset of zero
    precision: Any  # of that rate


@documented()
class _LogLinkRegressor(RegressorMixin, InferenceModel):
    _unpenalised = "alpha=0"
    alpha: float
    l1_ratio: float
    standardize: bool
    tol: float
    max_iter: int
    _takes_offset = True
    _family: PowerVariance

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        cov_type: CovType = "classical",
        lags: int | None = None,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @fits_partitions
    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
    ) -> Self:
        """Fit the log of the mean of y. `offset` is added to it: pass the log of an exposure."""
        data, problem, errors = self._read_likelihood(X, y, sample_weight, offset, clusters)
        problem.check(errors, self._unpenalised)
        fit = problem.solve(data, self._warm_start(1, data.X.width), errors)
        return self._hold(data.schema, fit, data)

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None
    ) -> tuple[Dataset, Problem]:
        return self._read_likelihood(X, y, sample_weight, offset, None)[:2]

    def _read_many(
        self, X: Any, y: Any, sample_weight: Any, **changes: Any
    ) -> tuple[Dataset, Problem]:
        data, problem, errors = self._read_likelihood(X, y, sample_weight, None, None, **changes)
        problem.check(errors, self._unpenalised)
        return data, problem

    def _read_likelihood(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, clusters: Any, **changes: Any
    ) -> tuple[Dataset, Likelihood, Request]:
        data = self._read(X, y, sample_weight, **changes)
        data = data.replaced(schema=one_target(data.schema, type(self).__name__))
        data = with_offset(data, X, offset, 1, self.missing)
        data, errors = self._read_errors(data, clusters, X=X, y=y, offset=offset)
        if data.is_stale:
            return self._read_likelihood(X, y, data.weights, offset, clusters, **changes)
        if not self._has_events(data) and self._has_intercept:
            raise ValueError("y is zero in every row, so the log of its mean has no estimate.")
        if np.ndim(self.alpha) or np.ndim(self.l1_ratio):
            raise ValueError("alpha and l1_ratio must each be one number.")
        problem = Likelihood(
            fit_intercept=self._has_intercept,
            responses=Responses(self._family),
            alpha=float(self.alpha),
            l1_ratio=float(self.l1_ratio),
            standardize=bool(self.standardize),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )
        return data, problem, errors

    def _repeats(self, clustered: bool) -> str | None:
        return f"{type(self).__name__} takes"

    def _outcomes(self) -> Outcomes:
        return Outcomes.of("single", np.empty(0), None, False)

    def _has_events(self, data: Dataset) -> bool:
        model = self._family, type(self).__name__

        def count(part: Dataset) -> int:
            return int(_checked_y(part, *model).any())

        return bool(data.first(count) or data.fold(count))

    def _read_rows(self, chunk: Chunk, like: Schema | None) -> Piece:
        part = super()._read_rows(chunk, like)
        if part.count:
            _checked_y(part, self._family, type(self).__name__)
        return part

    @lazily
    def predict(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """The mean of y. After a fit with an `offset` pass one; 0 gives rates."""
        return self._family.link.inverse(self._scores(X, offset)[:, 0])

    def _means(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Dataset, Array]:
        data, scores = self._scored_rows(self._read(X, y, sample_weight, self._schema), X, offset)
        return data, self._family.link.inverse(scores[:, 0])

    def _error_sums(self, **arguments: Any) -> tuple[ErrorSums, int]:
        data, mean = self._means(**arguments)
        column = np.zeros((data.X.n_rows, 1))
        zero = np.zeros(1)
        column[slice(None) if data.kept is None else data.kept, 0] = mean
        means = data.with_columns(Table([column], len(column)))
        return error_sums(means, Predictor(np.ones((1, 1)), zero, zero, zero)), data.count

    def evaluate(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Evaluation:
        """Measure the errors of the predicted means on these rows."""
        arguments = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
        return Evaluation._of(by_partition(self, type(self)._error_sums, **arguments), self._schema)

    def _deviances(self, **arguments: Any) -> _Deviances:
        data, mean = self._means(**arguments)
        y = _checked_y(data, self._family, type(self).__name__)
        kept = data.kept
        rows = slice(None) if kept is None else kept
        weights = (
            np.ones(len(y)) if data.weights is None else data.weights[rows] / data.total_weight
        )
        weights /= weights.sum()
        # The null model is one rate for all exposures, so it is a weighted mean of their rates.
        exposure = self._family.link.inverse(data.kept_offsets()[:, 0]) if data.n_offsets else 1.0
        rates = y / exposure
        precisions = weights * exposure ** (2 - self._family.variance_power)
        rate: Any = np.average(rates, weights=precisions)
        return _Deviances(
            weight=data.total_weight,
            own=(weights * self._family.unit_deviance(y, mean)).sum(),
            null=(precisions * self._family.unit_deviance(rates, rate)).sum(),
            rate=rate,
            precision=precisions.sum(),
        )

    def score(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """D²: the share that the model removes of the deviance of an intercept and the offset."""
        arguments = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
        parts = _Deviances(*np.transpose(by_partition(self, type(self)._deviances, **arguments)))
        share = parts.weight / np.sum(parts.weight)
        rate: Any = np.average(parts.rate, weights=share * parts.precision)
        # Deviances split as squares do: within the parts, and between their rates.
        null = share @ (parts.null + parts.precision * self._family.unit_deviance(parts.rate, rate))
        return float(1 - share @ parts.own / null) if null > 0 else np.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _checked_y(data: Dataset, family: PowerVariance, owner: str) -> Array:
    """For the rows that have weight."""
    y = data.y.column(0)
    kept = data.kept
    y = y if kept is None else y[kept]
    extremes = np.array([y.min(), y.max()])
    if not np.isfinite(extremes[1]):
        data.require_finite()
    if not family.allows(extremes).all():
        row = int(family.allows(y).argmin())
        raise ValueError(
            f"y is {y[row]:g} in row {row if kept is None else kept[row]}, but the values for "
            f"{owner} must be {family.support}."
        )
    return y


@documented()
@public
class PoissonRegressor(_LogLinkRegressor):
    """A model for counts and rates, with the log link.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty. `summary` gives errors if it is 0.
    tol : float
        The last step changes the vector of all rows' scores by at most about this length.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    n_iter_ : int
        The Newton steps.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.summary().ratio.round(2)
    array([2., 3.])
    """

    _family = Poisson()


@documented(like=PoissonRegressor)
@public
class GammaRegressor(_LogLinkRegressor):
    """A model for amounts whose spread grows with their mean, with the log link.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.predict([[1]]).round(2)
    array([6.])
    """

    _family = Gamma()
