"""`ElasticNetCV` and `LassoCV`."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np

from .._data.dataset import Dataset
from .._problems.elastic_net_cv import TunedElasticNet
from .._problems.problem import Problem
from .._records import public
from .elastic_net import read_settings
from .parameters import Missing
from .partitioned import fits_partitions
from .regressor import LinearRegressor, read_regression
from .selection import fold_count, read_splits


@public
class ElasticNetCV(LinearRegressor):
    """`ElasticNet` with alpha, and optionally `l1_ratio`, chosen by cross-validation.

    Other parameters and attributes are those of `ElasticNet`. Several targets share one alpha.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
    alphas : int or array, default=100
        The values to try, or how many to space geometrically from the least that makes all
        coefficients zero down to `eps` times that. Such a grid is extended until small columns
        can enter, and while its smallest value is the best.
    eps : float, default=1e-3
    cv : int, splitter or iterable of (train, test), optional
        The default is 5 consecutive folds.
    rule : {"min", "1se"}, default="min"
        Take the alpha with the least mean squared error, or the largest within a standard error.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (count,), or (ratios, count) if each ratio has its own grid
    mse_path_ : ndarray of shape (count, folds) or (ratios, count, folds)
        Where one ratio's grid grew longer than another's, both arrays are padded with NaN.
    """

    l1_ratio: Any
    alphas: Any
    eps: float
    cv: Any
    rule: str

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _first_pass_folds(self) -> int:
        return fold_count(self.cv)

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, then fit all rows."""
        data, problem = self._read_problem(X, y, sample_weight, groups=groups)
        return self._hold(data.schema, problem.solve(data), data)

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None, groups: Any = None
    ) -> tuple[Dataset, Problem]:
        data = read_regression(self, X, y, sample_weight, offset)
        return data, TunedElasticNet(
            fit_intercept=self._has_intercept,
            options=[read_settings(self, data.schema, ratio) for ratio in np.ravel(self.l1_ratio)],
            splits=read_splits(self.cv, data, X, y, groups),
            rule=self.rule,
            alphas=self.alphas,
            eps=self.eps,
        )


@public
class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation: `ElasticNetCV` with `l1_ratio=1`."""

    l1_ratio = 1.0

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
