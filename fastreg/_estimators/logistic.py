"""`LogisticRegression`."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.columns import Columns
from .._data.dataset import Dataset
from .._data.reading import require_offsets, with_offset
from .._data.table import Table
from .._docstrings import documented
from .._inference.outcomes import declared_order
from .._inference.sandwich import Request
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._records import public
from .._typing import ClassWeight, LabelsLike, Matrix, Target
from .classifier import LinearClassifier
from .inference import InferenceModel
from .parameters import CovType, Missing, WeightType
from .partitioned import fits_partitions


class LogisticModel(LinearClassifier, InferenceModel):
    standardize: bool
    tol: float
    max_iter: int
    _unpenalised = "C=np.inf"
    _takes_offset = True

    def _repeats(self, clustered: bool) -> str | None:
        return f"{type(self).__name__} takes"

    def _likelihood(self, responses: Responses, C: float, l1_ratio: float) -> Likelihood:
        return Likelihood(
            fit_intercept=self._has_intercept,
            responses=responses,
            alpha=1 / C,
            l1_ratio=l1_ratio,
            on_total_loss=True,
            class_weighted=self.class_weight is not None,
            standardize=bool(self.standardize),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )

    def _read_responses(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, clusters: Any = None, **changes: Any
    ) -> tuple[Dataset, Responses, Request]:
        data, labels = self._read_labels(X, y, sample_weight, **changes)
        data = with_offset(data, X, offset, None, self.missing)
        data, request = self._read_errors(data, clusters, X=X, y=y, offset=offset)
        encoded, responses = self._encode(data, labels)
        if encoded.is_stale:
            return self._read_responses(X, y, encoded.weights, offset, clusters, **changes)
        if encoded.count < data.count:  # a class has no weight
            encoded, request = self._read_errors(encoded, clusters)
        require_offsets(data.n_offsets or responses.width, responses.width)
        responses.require_both_values(encoded)
        return encoded, responses, request


@documented()
@public
class LogisticRegression(LogisticModel):
    """Logistic regression for two classes, many classes or many labels.

    It minimises C times the weighted sum of the log losses, plus
    sum(l1_ratio * |coef| + (1 - l1_ratio) * coef**2 / 2). `summary` gives errors if `C=np.inf`.

    Parameters
    ----------
    C : float
        The inverse strength of the penalty. `np.inf` is none.
    tol : float
        The last step changes the vector of all rows' scores by at most about this length.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the rows that count, or the column numbers of a multi-label y.
    coef_ : ndarray of shape (1, terms) for two classes, else (classes, terms)
        The coefficients of the scores.
    intercept_ : ndarray of shape (1,) or (classes,)
        Zero if there is none.
    n_iter_ : ndarray
        The steps of each separate fit.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = ["no", "no", "yes", "no", "yes", "yes"]
    >>> model = fr.LogisticRegression().fit(X, y)
    >>> model.predict([[1], [4]]).tolist()
    ['no', 'yes']
    >>> model.predict_proba([[4]]).round(2)
    array([[0.24, 0.76]])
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
        class_weight: ClassWeight | None = None,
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
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
    ) -> Self:
        """Fit labels of any type, or a matrix of 0 and 1. `offset` is added to the scores."""
        data, responses, errors = self._read_responses(X, y, sample_weight, offset, clusters)
        problem = self._problem(responses)
        problem.check(errors, self._unpenalised)
        fit = problem.solve(data, self._warm_start(responses.width, data.X.width), errors)
        return self._hold(data.schema, fit, data)

    def _problem(self, responses: Responses) -> Likelihood:
        if not isinstance(self.l1_ratio, float) and np.ndim(self.l1_ratio):
            raise ValueError("l1_ratio must be one number. LogisticRegressionCV compares several.")
        return self._likelihood(responses, float(self.C), float(self.l1_ratio))

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None
    ) -> tuple[Dataset, Problem]:
        data, responses, _ = self._read_responses(X, y, sample_weight, offset)
        return data, self._problem(responses)

    def _read_many(
        self, X: Any, y: Any, sample_weight: Any, **changes: Any
    ) -> tuple[Dataset, Problem]:
        """With any given class weights applied, and y = 1 for the class that is not the base."""
        data, responses, errors = self._read_responses(X, y, sample_weight, None, **changes)
        if responses.coupling != "binary":
            raise ValueError(
                "Many logistic fits at once take one y with two classes. Fit y == label for each."
            )
        if isinstance(self.class_weight, dict):
            data = next(responses.separate(data))
        order = declared_order(responses.classes, data.schema.declared)
        if order[0]:  # the base class is the one that y declares first
            data = data.with_columns(data.X, Table([data.y.column(0)[:, None] == 0], data.X.n_rows))
        responses = responses._replace(classes=responses.classes[order], class_weight=None)
        data = data.replaced(schema=data.schema._replace(y=Columns(1, flat=True)))
        problem = self._problem(responses)
        problem.check(errors, self._unpenalised)
        return data, problem
