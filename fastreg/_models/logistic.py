"""`LogisticRegression`."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np

from .._data.dataset import Dataset, require_offsets, with_offset
from .._inference.sandwich import Request
from .._records import public
from .classifier import LinearClassifier
from .likelihood import LikelihoodModel
from .parameters import CovType, Missing, WeightType
from .partitioned import fits_partitions
from .responses import Responses


class LogisticModel(LinearClassifier, LikelihoodModel):
    _unpenalised = "C=np.inf"

    def _read_responses(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, clusters: Any = None, **changes: Any
    ) -> tuple[Dataset, Responses, Request]:
        data, labels = self._read_labels(X, y, sample_weight, **changes)
        data = with_offset(data, X, offset, None, self.missing)
        data, request = self._request(data, clusters, X=X, y=y, offset=offset)
        encoded, responses = self._encode(data, labels)
        if encoded.is_stale:
            return self._read_responses(X, y, encoded.weights, offset, clusters, **changes)
        if encoded.count < data.count:  # a class has no weight
            encoded, request = self._request(encoded, clusters, offset=None)
        require_offsets(data.n_offsets or responses.width, responses.width)
        responses.require_both_values(encoded)
        return encoded, responses, request


@public
class LogisticRegression(LogisticModel):
    """Logistic regression for two classes, many classes or many labels.

    It minimises C times the weighted sum of the log losses, plus
    sum(l1_ratio * |coef| + (1 - l1_ratio) * coef**2 / 2). `summary` gives errors if `C=np.inf`.

    Parameters
    ----------
    C : float, default=1.0
    l1_ratio : float, default=0.0
    fit_intercept : bool, default=True
    standardize : bool, default=False
        Whether to penalise each coefficient in its column's weighted standard deviations.
    class_weight : dict or "balanced", optional
    multi_class : {"multinomial", "ovr"}, default="multinomial"
        For three classes or more: one softmax model, or one model for each against the rest.
    tol : float, default=1e-4
        The last step changes the vector of all rows' scores by at most about this length.
    max_iter : int, default=1000
    warm_start : bool, default=False
    cov_type, lags, weight_type, formula, missing, n_jobs
        As for `LinearRegression`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the rows that count, or the column numbers of a multi-label y.
    coef_ : ndarray of shape (1, columns) for two classes, else (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,)
    n_iter_ : ndarray
        One count for each separate fit.
    """

    C: float
    l1_ratio: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: Any = None,
        multi_class: Literal["multinomial", "ovr"] = "multinomial",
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
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Fit labels of any type, or a matrix of 0 and 1. `offset` is added to the scores."""
        return self._fit_rows(*self._read_responses(X, y, sample_weight, offset, clusters))

    def _strength(self, data: Dataset) -> tuple[float, float]:
        if not isinstance(self.l1_ratio, float) and np.ndim(self.l1_ratio):
            raise ValueError("l1_ratio must be one number. LogisticRegressionCV compares several.")
        return 1 / float(self.C) / data.total_weight, float(self.l1_ratio)
