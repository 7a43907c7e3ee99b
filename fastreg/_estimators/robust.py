"""`QuantileRegressor` and `HuberRegressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.arguments import Arguments
from .._data.columns import Columns
from .._data.dataset import Dataset
from .._docstrings import documented
from .._families import Pinball, TiltedHuber
from .._problems.fit import Fit
from .._problems.huber import HuberLoss
from .._problems.problem import Problem
from .._problems.quantiles import Quantiles
from .._problems.responses import Responses
from .._records import public
from .._solvers.predict import residuals_of
from .._typing import Array
from .inference import InferenceModel
from .parameters import CovType, Missing, UnseenLevels, WeightType
from .response import ResponseRegressor


@documented()
@public
class QuantileRegressor(ResponseRegressor, InferenceModel):
    """A linear model of one quantile of y, or of several, solved exactly.

    It minimises the weighted mean pinball loss plus `alpha` times the sum of |coef|.

    Parameters
    ----------
    quantile : float or list of float
        Between 0 and 1. With a list, results have an axis for them, as for several targets.
    alpha : float
        The strength of the penalty. `summary` gives errors if it is 0.
    max_iter : int
        The most steps of the interior-point method.

    Attributes
    ----------
    n_iter_ : int
        The steps that it took.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [0], [0], [1], [1], [1]]
    >>> model = fr.QuantileRegressor(quantile=[0.1, 0.5], alpha=0).fit(X, [1, 2, 9, 3, 7, 8])
    >>> model.predict([[0], [1]]).round(6)
    array([[1., 2.],
           [3., 7.]])
    """

    quantile: Any
    alpha: float
    max_iter: int
    _needs_all_rows = "QuantileRegressor"

    def __init__(
        self,
        *,
        quantile: float | Sequence[float] = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 200,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        self._check(data)
        quantiles = np.array(self.quantile, np.float64, ndmin=1)
        if np.ndim(self.quantile):
            data = data.with_repeated_y(Columns(len(quantiles), list(map(str, quantiles.tolist()))))
        return data, Quantiles(
            fit_intercept=self._has_intercept,
            responses=Responses(Pinball(quantiles), "quantiles", quantiles),
            alpha=float(self.alpha),
            max_iter=int(self.max_iter),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the default penalty leaves only the intercept
        return tags


@documented()
@public
class HuberRegressor(ResponseRegressor, InferenceModel):
    """Least squares that large residuals pull no harder than moderate ones, on raw columns.

    It minimises the weighted sum of scale * (1 + H(residual / scale)), plus `alpha` times the sum
    of coef**2. H is the square up to `epsilon`, and goes on along its tangent.

    Parameters
    ----------
    epsilon : float
        At least 1. A smaller one treats more rows as outliers.
    alpha : float
        The strength of the penalty. `summary` gives sandwich errors if it is 0.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
        The kind of sandwich, where "classical" is HC1. For clusters see `fit`.
    tol : float
        The last step changes the vector of all fitted values by at most about so many scales.
    max_iter : int
        The most Newton steps at any one scale.

    Attributes
    ----------
    scale_ : float
        The scale of the residuals.
    outliers_ : ndarray of bool, or None
        Which rows lie beyond `epsilon` scales. Rows in chunks are not marked.
    n_iter_ : int
        The Newton steps.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> model = fr.HuberRegressor().fit(X, [1.0, 3.1, 4.9, 70.0, 9.2, 10.8])
    >>> model.coef_.round(1)
    array([2.])
    """

    epsilon: float
    alpha: float
    tol: float
    max_iter: int

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        alpha: float = 1e-4,
        fit_intercept: bool = True,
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

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        self._check(data)
        if self.epsilon < 1:
            raise ValueError(f"epsilon must be at least 1. Got {self.epsilon!r}.")
        return data, HuberLoss(
            fit_intercept=self._has_intercept,
            responses=Responses(TiltedHuber(1.0)),
            epsilon=float(self.epsilon),
            alpha=float(self.alpha),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )

    def _solve(self, given: Arguments) -> tuple[Dataset, Fit]:
        data, fit = super()._solve(given)
        threshold = self.epsilon * fit.attributes["scale_"]
        outliers = np.abs(residuals_of(data, fit.predictor)) > threshold if data.in_memory else None
        return data, fit.extended((), outliers_=outliers)

    def _deviance(self, data: Dataset, scores: Array) -> None:
        return None
