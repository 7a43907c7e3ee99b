"""`LogisticRegression`."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._data.reading import require_offsets
from .._docstrings import documented
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._records import public
from .._typing import ClassWeight, LabelsLike, Matrix, Target
from .classifier import LinearClassifier
from .inference import InferenceModel
from .parameters import CovType, Missing, UnseenLevels, WeightType


class LogisticModel(LinearClassifier, InferenceModel):
    standardize: bool
    tol: float
    max_iter: int
    _unpenalised = "C=np.inf"
    _takes_offset = True

    @property
    def _has_penalty(self) -> bool:
        return bool(getattr(self, "C", 1.0) < np.inf)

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

    def _responses(self, data: Dataset) -> tuple[Dataset, Responses]:
        data, responses = super()._responses(data)
        require_offsets(data.n_offsets, responses.width)
        responses.require_both_values(data)
        return data, responses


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
        """Fit labels of any type, or a matrix of 0 and 1. `offset` is added to the scores."""
        return self._fit_to(Arguments(X, y, sample_weight, offset, clusters))

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        if not isinstance(self.l1_ratio, float) and np.ndim(self.l1_ratio):
            raise ValueError("l1_ratio must be one number. LogisticRegressionCV compares several.")
        data, responses = self._responses(data)
        return data, self._likelihood(responses, float(self.C), float(self.l1_ratio))
