"""`ElasticNetCV` and `LassoCV`."""

from __future__ import annotations

import numbers
from typing import Any, Literal, Self

import numpy as np

from .._records import public
from .._solvers.elastic_net.path import solve_path
from .._solvers.elastic_net.validation import Validation
from .base import LinearRegressor
from .elastic_net import grid_for, read_settings, store_solutions, warn_if_unfinished
from .parameters import Missing
from .partitioned import fits_partitions
from .selection import fold_count, read_splits, warn_at_edge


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
        """Choose the penalty, then fit all rows. `groups` goes to the splitter."""
        data = self._read(X, y, sample_weight)
        data.require_rows()
        options = [read_settings(self, data.schema, ratio) for ratio in np.ravel(self.l1_ratio)]
        validation = Validation(data, read_splits(self.cv, data, X, y, groups), self._has_intercept)
        design, grow = (
            validation.design,
            self.alphas is None or isinstance(self.alphas, numbers.Integral),
        )
        curves = [
            validation.curve(settings, grid_for(self.alphas, self.eps, design, settings), grow)
            for settings in options
        ]
        curve, settings = min(
            zip(curves, options, strict=True), key=lambda pair: pair[0].mean.min()
        )
        chosen = curve.choose(self.rule)
        alpha, targets = curve.alphas[chosen : chosen + 1], range(data.y.width)
        paths = [solve_path(design, settings, target, alpha) for target in targets]
        warn_if_unfinished(validation.worst, settings)
        # No alpha above one that leaves every coefficient at zero can differ from it.
        can_rise = not grow and any(path.predictor.coef.any() for path in paths)
        warn_at_edge(curve, (-1, 1) if can_rise else (-1,))

        longest = max(len(each.alphas) for each in curves)
        alphas = np.full((len(curves), longest), np.nan)
        errors = np.full((*alphas.shape, len(validation.folds)), np.nan)
        for row, each in enumerate(curves):
            alphas[row, : len(each.alphas)] = each.alphas
            errors[row, : len(each.alphas)] = each.errors.mean(axis=2)
        store_solutions(
            self, data.schema, data, paths, settings,
            alpha_=float(alpha[0]),
            l1_ratio_=settings.l1_ratio,
            alphas_=alphas if grow and len(curves) > 1 else alphas[0],
            mse_path_=errors if len(curves) > 1 else errors[0],
        )  # fmt: skip
        return self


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
