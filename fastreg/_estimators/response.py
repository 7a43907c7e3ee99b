"""What the regressors on one y share that take an offset."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._data.reading import require_offsets
from .._data.table import Table
from .._docstrings import documented
from .._families import Family
from .._inference.outcomes import Outcomes
from .._solvers.predict import ErrorSums, Predictor, error_sums
from .._typing import Array, LabelsLike, Matrix, Target
from .base import LinearModel
from .evaluation import Evaluation
from .partitioned import by_partition, lazily
from .regressor import r2_score


@documented()
class ResponseRegressor(RegressorMixin, LinearModel):
    _unpenalised = "alpha=0"
    _takes_offset = True
    _takes_one_target = True

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
    ) -> Self:
        """Fit y on X. `offset` is added to the scores: under the log link, log(exposure)."""
        return self._fit_to(Arguments(X, y, sample_weight, offset, clusters))

    def _check(self, data: Dataset) -> None:
        data.require_rows()
        require_offsets(data.n_offsets, 1)
        if np.ndim(getattr(self, "alpha", 0.0)):
            raise ValueError("alpha must be one number.")

    def _repeats(self, clustered: bool) -> str | None:
        return f"{type(self).__name__} takes"

    @property
    def _fitted_family(self) -> Family:
        self._require_fitted()
        assert self._fit.family is not None
        return self._fit.family

    def _outcomes(self) -> Outcomes:
        return Outcomes.of_family(self._fitted_family, self._schema)

    @lazily
    def predict(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """Predict y. After a fit with an `offset` pass one; under the log link, 0 gives rates."""
        scores = self._scores(X, offset)
        return self._fitted_family.link.inverse(scores[:, 0] if self._schema.y.flat else scores)

    def _deviance(self, data: Dataset, scores: Array) -> Array | None:
        """For each target, from the scores of the rows that count."""
        kept = slice(None) if data.kept is None else data.kept
        terms = self._fitted_family.unit_deviance(data.y.column(0)[kept, None], scores)
        return (
            terms.sum(axis=0)
            if data.weights is None
            else np.einsum("i,ij", data.weights[kept], terms)
        )

    def _measures(self, data: Dataset) -> tuple[ErrorSums, int, Any]:
        scores = self._kept_scores(data)
        k = scores.shape[1]
        means = np.zeros((data.X.n_rows, k))
        means[slice(None) if data.kept is None else data.kept] = self._fitted_family.link.inverse(
            scores
        )
        zero = np.zeros(k)
        sums = error_sums(
            data.with_columns(Table([means], len(means))), Predictor(np.eye(k), zero, zero, zero)
        )
        return sums, data.count, self._deviance(data, scores)

    def evaluate(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Evaluation:
        """Measure the errors of the predictions on these rows, and any deviance."""
        parts = by_partition(self, type(self)._measures, Arguments(X, y, sample_weight, offset))
        deviance = None if parts[0][2] is None else np.sum([own[2] for own in parts], axis=0)
        return Evaluation._of([own[:2] for own in parts], self._schema, deviance)

    def score(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """R². A constant y scores 1 if it is matched exactly, else 0."""
        return r2_score(self.evaluate(X, y, sample_weight, offset))
