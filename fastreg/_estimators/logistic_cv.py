"""`LogisticRegressionCV`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._docstrings import documented
from .._inference.arguments import check_choice
from .._problems.logistic_cv import TunedClassifier
from .._problems.problem import Problem
from .._records import public
from .._typing import CV, ClassWeight, LabelsLike, Matrix, Strengths, Target
from .logistic import LogisticModel, LogisticRegression
from .parameters import Missing, UnseenLevels
from .scoring import Scoring
from .selection import fold_count, read_folding


@documented(like=LogisticRegression)
@public
class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C, and optionally `l1_ratio`, chosen by cross-validation.

    All classes share one C.

    Parameters
    ----------
    Cs : int or array
        The values to try, or how many to space from 1e-4 to 1e4. By default they suit the scale
        of the data, and are extended while the first or last is the best.
    l1_ratios : list of float
        The shares of the penalty that are L1, to compare.
    cv : int, splitter or iterable of (train, test)
        The default is 5 stratified folds.
    scoring : str or callable
        As for `cross_val_score`. A fold on which it is undefined is left out.
    rule : {"min", "1se"}
        Take the best C, or the smallest within a standard error of it.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The chosen value.
    Cs_ : ndarray of shape (count,)
        The values that were tried, increasing.
    l1_ratios_ : ndarray of shape (ratios,)
        The ratios that were tried.
    scores_ : ndarray of shape (folds, ratios, count)
        NaN where one ratio's grid did not grow as far as another's.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X[:, 0] + rng.logistic(size=200) > 0
    >>> fr.LogisticRegressionCV().fit(X, y).predict([[-2, 0, 0], [2, 0, 0]])
    array([False,  True])
    """

    Cs: Any
    l1_ratios: Any
    cv: Any
    scoring: Any
    rule: str

    def __init__(
        self,
        *,
        Cs: Strengths | None = None,
        l1_ratios: Sequence[float] = (0.0,),
        cv: CV | None = None,
        scoring: str | Callable[..., float] = "neg_log_loss",
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: ClassWeight | None = None,
        multi_class: Literal["multinomial", "ovr"] = "multinomial",
        tol: float = 1e-4,
        max_iter: int = 1000,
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
        groups: LabelsLike | None = None,
    ) -> Self:
        """Choose the penalty, then fit all rows."""
        return self._fit_to(Arguments(X, y, sample_weight, offset, groups=groups))

    def _first_pass_folds(self) -> int:
        fold_count(self.cv)
        # Only a mean over rows can be put together from chunks.
        check_choice(self.scoring or "accuracy", "scoring", "neg_log_loss", "accuracy")
        return 0

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        data, responses = self._responses(data)
        data.require_finite()
        settings = {name: getattr(self, name) for name in _SHARED}
        weighted = given.sample_weight is not None
        X = None if given.for_many else given.X
        score = Scoring(self.scoring, LogisticRegression(**settings), responses, X, weighted)
        return data, TunedClassifier(
            fit_intercept=self._has_intercept,
            responses=responses,
            folding=read_folding(self.cv, data, given, responses.coupling != "multilabel"),
            rule=self.rule,
            likelihood=self._likelihood(responses, 1.0, 0.0),
            Cs=self.Cs,
            l1_ratios=np.array(self.l1_ratios, np.float64, ndmin=1),
            scorer=score,
        )


_SHARED = LogisticRegression().get_params().keys() & LogisticRegressionCV().get_params().keys()
