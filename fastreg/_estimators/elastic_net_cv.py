"""`ElasticNetCV` and `LassoCV`."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._docstrings import documented
from .._problems.elastic_net_cv import TunedElasticNet
from .._problems.problem import Problem
from .._records import public
from .._typing import CV, LabelsLike, Matrix, Strengths, Target
from .elastic_net import ElasticNet, read_settings
from .parameters import Missing, UnseenLevels
from .regressor import LinearRegressor
from .selection import fold_count, read_folding


@documented(like=ElasticNet)
@public
class ElasticNetCV(LinearRegressor):
    """`ElasticNet` with alpha, and optionally `l1_ratio`, chosen by cross-validation.

    Several targets share one alpha.

    Parameters
    ----------
    l1_ratio : float or list of float
        The shares of the penalty that are L1, to compare.
    alphas : int or array
        The values to try, or how many to space geometrically from the least that makes all
        coefficients zero down to `eps` times that. Such a grid is extended until small columns
        can enter, and while its smallest value is the best.
    eps : float
        The smallest alpha of such a grid over its largest, before it is extended.
    cv : int, splitter or iterable of (train, test)
        The default is 5 consecutive folds.
    rule : {"min", "1se"}
        Take the alpha with the least mean squared error, or the largest within a standard error.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen value.
    alphas_ : ndarray of shape (count,), or (ratios, count) if each ratio has its own grid
        Decreasing. Where one ratio's grid grew longer than another's, that is padded with NaN.
    mse_path_ : ndarray of shape (count, folds) or (ratios, count, folds)
        The held-out mean squared errors, padded likewise.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(X, y).coef_.round(1)
    array([ 1.9, -0.1, -0.9])
    """

    l1_ratio: Any
    alphas: Any
    eps: float
    cv: Any
    rule: str

    def __init__(
        self,
        *,
        l1_ratio: float | Sequence[float] = 0.5,
        alphas: Strengths = 100,
        eps: float = 1e-3,
        cv: CV | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _first_pass_folds(self) -> int:
        return fold_count(self.cv)

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        groups: LabelsLike | None = None,
    ) -> Self:
        """Choose the penalty, then fit all rows."""
        return self._fit_to(Arguments(X, y, sample_weight, groups=groups))

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        return data, TunedElasticNet(
            fit_intercept=self._has_intercept,
            options=[read_settings(self, data.schema, ratio) for ratio in np.ravel(self.l1_ratio)],
            folding=read_folding(self.cv, data, given),
            rule=self.rule,
            alphas=self.alphas,
            eps=self.eps,
        )


@documented(like=ElasticNetCV)
@public
class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation: `ElasticNetCV` with `l1_ratio=1`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.LassoCV(rule="1se").fit(X, y).coef_.round(1)
    array([ 1.7,  0. , -0.8])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        *,
        alphas: Strengths = 100,
        eps: float = 1e-3,
        cv: CV | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
