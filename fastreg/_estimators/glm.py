"""`PoissonRegressor` and `GammaRegressor`."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._data.arguments import Arguments
from .._data.dataset import Dataset, Schema
from .._data.reading import require_offsets
from .._data.table import Table
from .._docstrings import documented
from .._families import Gamma, Poisson, PowerVariance
from .._inference.outcomes import Outcomes
from .._machine import by_pieces
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._records import public
from .._solvers.predict import ErrorSums, Predictor, error_sums
from .._typing import Array, LabelsLike, Matrix, Target
from .evaluation import Evaluation
from .inference import InferenceModel
from .parameters import CovType, Missing, UnseenLevels, WeightType
from .partitioned import by_partition, lazily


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
    _takes_one_target = True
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
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
    ) -> Self:
        """Fit the log of the mean of y. `offset` is added to it: pass the log of an exposure."""
        return self._fit_to(Arguments(X, y, sample_weight, offset, clusters))

    def _read(self, given: Arguments, like: Schema | None = None, **changes: Any) -> Dataset:
        data = super()._read(given, like, **changes)
        if self._reads_chunks and data.count:  # a first pass finds a fault before any step
            _checked_range(data, self._family, type(self).__name__)
        return data

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        data.require_rows()
        require_offsets(data.n_offsets, 1)
        if not self._has_events(data) and self._has_intercept:
            raise ValueError("y is zero in every row, so the log of its mean has no estimate.")
        if np.ndim(self.alpha) or np.ndim(self.l1_ratio):
            raise ValueError("alpha and l1_ratio must each be one number.")
        return data, Likelihood(
            fit_intercept=self._has_intercept,
            responses=Responses(self._family),
            alpha=float(self.alpha),
            l1_ratio=float(self.l1_ratio),
            standardize=bool(self.standardize),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )

    def _repeats(self, clustered: bool) -> str | None:
        return f"{type(self).__name__} takes"

    def _outcomes(self) -> Outcomes:
        return Outcomes.of("single", np.empty(0), None, False)

    def _has_events(self, data: Dataset) -> bool:
        model = self._family, type(self).__name__

        def count(part: Dataset) -> int:
            return int(_checked_range(part, *model).any())

        return bool(data.first(count) or data.fold(count))

    @lazily
    def predict(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """The mean of y. After a fit with an `offset` pass one; 0 gives rates."""
        return self._family.link.inverse(self._scores(X, offset)[:, 0])

    def _means(self, data: Dataset) -> Array:
        return self._family.link.inverse(self._kept_scores(data)[:, 0])

    def _error_sums(self, data: Dataset) -> tuple[ErrorSums, int]:
        column = np.zeros((data.X.n_rows, 1))
        zero = np.zeros(1)
        column[slice(None) if data.kept is None else data.kept, 0] = self._means(data)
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
        given = Arguments(X, y, sample_weight, offset)
        return Evaluation._of(by_partition(self, type(self)._error_sums, given), self._schema)

    def _deviances(self, data: Dataset) -> _Deviances:
        mean = self._means(data)
        _checked_range(data, self._family, type(self).__name__)
        kept = data.kept
        y = data.y.column(0)[... if kept is None else kept]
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
        given = Arguments(X, y, sample_weight, offset)
        parts = _Deviances(*np.transpose(by_partition(self, type(self)._deviances, given)))
        share = parts.weight / np.sum(parts.weight)
        rate: Any = np.average(parts.rate, weights=share * parts.precision)
        # Deviances split as squares do: within the parts, and between their rates.
        null = share @ (parts.null + parts.precision * self._family.unit_deviance(parts.rate, rate))
        return float(1 - share @ parts.own / null) if null > 0 else np.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _checked_range(data: Dataset, family: PowerVariance, owner: str) -> Array:
    """The least and the largest, among the rows that have weight."""

    def of_rows(own: slice) -> tuple[float, float]:
        y = data.y.read(own.start, own.stop)[0, 0]
        y = y if data.weights is None else y[data.weights[own] > 0]
        return y.min(initial=np.inf), y.max(initial=-np.inf)

    least, most = np.transpose(by_pieces(of_rows, data.y.n_rows, data.threads))
    extremes = np.array([least.min(), most.max()])
    if not np.isfinite(extremes[1]):
        data.require_finite()
    if not family.allows(extremes).all():
        kept = data.kept
        y = data.y.column(0)[... if kept is None else kept]
        row = int(family.allows(y).argmin())
        raise ValueError(
            f"y is {y[row]:g} in row {row if kept is None else kept[row]}, but the values for "
            f"{owner} must be {family.support}."
        )
    return extremes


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
