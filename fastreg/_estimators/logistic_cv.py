"""`LogisticRegressionCV`."""

from __future__ import annotations

import numbers
from typing import Any, Literal, Self

import numpy as np

from .._data.chunks.sources import Source
from .._data.dataset import Dataset
from .._inference.arguments import check_choice
from .._problems.logistic_cv import TunedLikelihood
from .._problems.problem import Problem
from .._records import public
from .logistic import LogisticModel, LogisticRegression
from .parameters import Missing
from .partitioned import fits_partitions
from .scoring import Scoring
from .selection import fold_count, read_splits, stratified_splits


@public
class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C, and optionally `l1_ratio`, chosen by cross-validation.

    Other parameters and attributes are those of `LogisticRegression`. All classes share one C.

    Parameters
    ----------
    Cs : int or array, optional
        The values to try, or how many to space from 1e-4 to 1e4. By default they suit the scale
        of the data, and are extended while the first or last is the best.
    l1_ratios : list of float, default=(0.0,)
    cv : int, splitter or iterable of (train, test), optional
        The default is 5 stratified folds.
    scoring : str or callable, default="neg_log_loss"
        As for `cross_val_score`. A fold on which it is undefined is left out.
    rule : {"min", "1se"}, default="min"
        Take the best C, or the smallest within a standard error of it.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_ : ndarray of shape (count,), increasing
    scores_ : ndarray of shape (folds, ratios, count)
        NaN where one ratio's grid did not grow as far as another's.
    """

    Cs: Any
    l1_ratios: Any
    cv: Any
    scoring: Any
    rule: str

    def __init__(
        self,
        *,
        Cs: Any = None,
        l1_ratios: Any = (0.0,),
        cv: Any = None,
        scoring: Any = "neg_log_loss",
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: Any = None,
        multi_class: Literal["multinomial", "ovr"] = "multinomial",
        tol: float = 1e-4,
        max_iter: int = 1000,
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
        groups: Any = None,
    ) -> Self:
        """Choose the penalty, then fit all rows."""
        data, problem = self._read_problem(X, y, sample_weight, offset, groups)
        return self._hold(data.schema, problem.solve(data), data)

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None, groups: Any = None
    ) -> tuple[Dataset, Problem]:
        if isinstance(X, Source):
            fold_count(self.cv)
            # Only a mean over rows can be put together from chunks.
            check_choice(self.scoring or "accuracy", "scoring", "neg_log_loss", "accuracy")
        data, responses, _ = self._read_responses(X, y, sample_weight, offset)
        data.require_finite()
        settings = {name: getattr(self, name) for name in _SHARED}
        weighted = sample_weight is not None
        score = Scoring(self.scoring, LogisticRegression(**settings), responses, X, weighted)
        splits = read_splits(self.cv, data, X, y, groups)
        counted = isinstance(self.cv, numbers.Integral | None) and not isinstance(X, Source)
        if counted and responses.coupling != "multilabel":
            splits = stratified_splits(len(splits), data)
        return data, TunedLikelihood(
            fit_intercept=self._has_intercept,
            responses=responses,
            splits=splits,
            rule=self.rule,
            likelihood=self._likelihood(responses, 1.0, 0.0),
            Cs=self.Cs,
            l1_ratios=np.array(self.l1_ratios, np.float64, ndmin=1),
            scorer=score,
        )


_SHARED = LogisticRegression().get_params().keys() & LogisticRegressionCV().get_params().keys()
