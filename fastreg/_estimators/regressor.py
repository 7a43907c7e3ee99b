"""What the models that predict y itself share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._docstrings import documented
from .._solvers.predict import ErrorSums, error_sums
from .._typing import Array, Matrix, Target
from .base import LinearModel
from .evaluation import Evaluation
from .partitioned import by_partition, lazily


@documented()
class LinearRegressor(RegressorMixin, LinearModel):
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
        parts = by_partition(self, _error_sums, Arguments(X, y, sample_weight))
        return Evaluation._of(parts, self._schema)

    def score(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """R², averaged over targets. A constant y scores 1 if it is matched exactly, else 0."""
        return r2_score(self.evaluate(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self._takes_one_target
        return tags


def r2_score(result: Evaluation) -> float:
    if result.n < 2:
        return np.nan
    return float(np.mean(np.where(np.isnan(result.r2), result.rmse == 0, result.r2)))


def _error_sums(model: LinearRegressor, data: Dataset) -> tuple[ErrorSums, int]:
    return error_sums(data, model._current_predictor()), data.count
