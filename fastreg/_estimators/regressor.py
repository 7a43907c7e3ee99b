"""What the models that predict y itself share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._data.dataset import Dataset
from .._docstrings import documented
from .._solvers.predict import ErrorSums, error_sums
from .._typing import Array, Matrix, Target
from .base import LinearModel
from .evaluation import Evaluation
from .partitioned import by_partition, lazily


def read_regression(model: LinearModel, X: Any, y: Any, sample_weight: Any, offset: Any) -> Dataset:
    if offset is not None:
        raise ValueError(f"{type(model).__name__} takes no offset. Subtract it from y.")
    data = model._read(X, y, sample_weight)
    data.require_rows()
    return data


@documented()
class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    @lazily
    def predict(self, X: Matrix) -> Array:
        """Predict y. A frame's columns are matched by name.

        With `missing="drop"`, a row with a missing value gets NaN.
        """
        result = self._scores(X)
        return result[:, 0] if self._schema.y.flat else result

    def evaluate(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Evaluation:
        """Measure the errors on these rows in one pass, without storing the predictions."""
        parts = by_partition(self, _error_sums, X=X, y=y, sample_weight=sample_weight)
        return Evaluation._of(parts, self._schema)

    def score(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """R², averaged over targets. A constant y scores 1 if it is matched exactly, else 0."""
        result = self.evaluate(X, y, sample_weight)
        if result.n < 2:
            return np.nan
        return float(np.mean(np.where(np.isnan(result.r2), result.rmse == 0, result.r2)))


def _error_sums(
    model: LinearRegressor, X: Any, y: Any, sample_weight: Any
) -> tuple[ErrorSums, int]:
    data = model._read(X, y, sample_weight, model._schema)
    data.require_rows()
    return error_sums(data, model._current_predictor()), data.count
