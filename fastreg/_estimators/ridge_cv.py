"""`RidgeCV`."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._docstrings import documented
from .._inference.arguments import check_choice
from .._problems.elastic_net import is_count
from .._problems.problem import Problem
from .._problems.ridge_cv import EACH_ROW, TunedRidge
from .._records import public
from .._typing import CV, LabelsLike, Matrix, Strengths, Target
from .parameters import Missing, UnseenLevels
from .regressor import LinearRegressor
from .selection import fold_count, read_folding


@documented()
@public
class RidgeCV(LinearRegressor):
    """`Ridge` with alpha chosen by exact leave-one-out, or by folds.

    Parameters
    ----------
    alphas : array or int
        The values to try. By default, or given a count, they span the spectrum of X and are
        extended while the first or last is the best.
    cv : int, splitter or iterable of (train, test)
        The default is leave-one-out, at the cost of one more pass over X.
    scoring : {"neg_mean_squared_error", "r2"}
        As in scikit-learn, the default is the first for leave-one-out and the second for folds.
    rule : {"min", "1se"}
        Take the best alpha, or the largest within a standard error of it.
    alpha_per_target : bool
        Whether each column of y gets its own alpha.
    store_cv_results : bool
        Whether to keep each row's squared leave-one-out errors.

    Attributes
    ----------
    alpha_, best_score_ : float, or ndarray of shape (targets,) with `alpha_per_target`
        The chosen alpha, and its score.
    alphas_ : ndarray of shape (count,)
        The user's in their order, or else decreasing.
    mse_path_ : ndarray of shape (count, folds)
        The held-out mean squared errors. Leave-one-out counts as one fold.
    cv_results_ : ndarray of shape (rows, count) or (rows, targets, count)
        Set by `store_cv_results`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.RidgeCV(alphas=[0.01, 1, 100]).fit(X, y).alpha_
    1.0
    """

    alphas: Any
    cv: Any
    scoring: str | None
    rule: str
    standardize: bool
    alpha_per_target: bool
    store_cv_results: bool

    def __init__(
        self,
        alphas: Strengths | None = None,
        *,
        cv: CV | None = None,
        scoring: Literal["neg_mean_squared_error", "r2"] | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_per_target: bool = False,
        store_cv_results: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _first_pass_folds(self) -> int:
        if self.store_cv_results:
            raise ValueError(
                "store_cv_results keeps numbers for every row, so it needs X in memory."
            )
        return 1 if self.cv is None else fold_count(self.cv)

    def _repeats(self, clustered: bool) -> str | None:
        return "Unlike cv=5, leave-one-out takes" if self.cv is None else None

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        groups: LabelsLike | None = None,
    ) -> Self:
        """Choose the penalty, then fit all rows."""
        self._fit_to(Arguments(X, y, sample_weight, groups=groups))
        if not self.store_cv_results:
            self.__dict__.pop("cv_results_", None)
        return self

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        if self.scoring is not None:
            check_choice(self.scoring, "scoring", "r2", "neg_mean_squared_error")
        by_folds = self.cv is not None or given.groups is not None
        if by_folds and self.store_cv_results:
            raise ValueError("store_cv_results needs leave-one-out, which is cv=None.")
        alphas = None if is_count(self.alphas) else np.array(self.alphas, np.float64, ndmin=1)
        if not (by_folds or alphas is None or alphas.all()):
            raise ValueError("alphas must be above zero for leave-one-out.")
        return data, TunedRidge(
            fit_intercept=self._has_intercept,
            folding=read_folding(self.cv, data, given) if by_folds else EACH_ROW,
            rule=self.rule,
            alphas=alphas,
            grid_size=self.alphas if alphas is None else None,
            standardize=self.standardize,
            by_r2=self.scoring == "r2" or (self.scoring is None and by_folds),
            per_target=self.alpha_per_target,
            keeps_errors=self.store_cv_results,
        )
