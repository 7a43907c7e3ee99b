"""`LogisticRegressionCV`."""

from __future__ import annotations

import functools
import numbers
import warnings
from typing import Any, Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.chunks.sources import Source
from .._data.dataset import Dataset
from .._inference.arguments import check_choice
from .._machine import map_tasks, require_memory
from .._records import public
from .._solvers.folds import Rows
from .._solvers.gather import gather_columns
from .._solvers.glm.fit import Fitting, is_small
from .._solvers.glm.frames import design_of
from .._solvers.predict import Predictor, stacked
from .._solvers.search import Curve, require_squarable, search
from .._typing import Array
from ..exceptions import caller_level
from .logistic import LogisticModel, LogisticRegression
from .parameters import Missing
from .partitioned import fits_partitions
from .responses import Responses
from .scoring import Scoring
from .selection import fold_count, read_splits, stratified_splits, warn_at_edge

_LOOSER = 100  # than `tol`: a score needs fewer digits than the coefficients do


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
        """Choose the penalty, then fit all rows. `groups` goes to the splitter."""
        if isinstance(X, Source):
            fold_count(self.cv)
            # Only a mean over rows can be put together from chunks.
            check_choice(self.scoring or "accuracy", "scoring", "neg_log_loss", "accuracy")
        data, responses, request = self._read_responses(X, y, sample_weight, offset)
        data.require_finite()
        settings = {name: value for name, value in vars(self).items() if name in _SHARED}
        weighted = sample_weight is not None
        score = Scoring(self.scoring, LogisticRegression(**settings), responses, X, weighted)
        splits = read_splits(self.cv, data, X, y, groups)
        counted = isinstance(self.cv, numbers.Integral | None) and not isinstance(X, Source)
        if counted and responses.coupling != "multilabel":
            splits = stratified_splits(len(splits), data)
        # A small fit is one kernel call, so the threads go to the folds.
        side_by_side = responses.m == 1 and data.X.n_rows * data.X.width > 4096 and is_small(data)
        side_by_side &= not callable(self.scoring)  # which need not be safe in threads
        folds = [_Fold(self, responses, data, *split) for split in splits]
        folds = [fold for fold in folds if fold.test.count]
        ratios, grow = np.array(self.l1_ratios, np.float64, ndmin=1), self.Cs is None
        curves, defined = [], np.zeros(len(folds), bool)
        for ratio in ratios.tolist():

            def errors_at(strengths: Array, ratio: float = ratio) -> Array:
                task = functools.partial(
                    _Fold.scores, strengths=strengths, ratio=ratio, score=score
                )
                scores = np.array(map_tasks(task, folds, data.threads if side_by_side else 1))
                if not defined.any():
                    defined[:] = ~np.isnan(scores).all(axis=1)
                return -(scores[defined] if defined.any() else scores).T[..., None]

            curves.append(search(self._grid(data, ratios), errors_at, (-1, 1) * grow))
        if any(np.isnan(curve.errors).any() for curve in curves):
            raise ValueError(
                f"The score {self.scoring!r} is undefined on every fold, or for only some values "
                'of C. Use fewer folds, or scoring="neg_log_loss".'
            )
        best = min(range(len(curves)), key=lambda at: curves[at].mean.min())
        curve = curves[best]
        warn_at_edge(curve, parameter="C")
        if not all(fold.converged for fold in folds):
            warnings.warn(
                f"Some fits on the folds had not converged after max_iter={self.max_iter} steps.",
                ConvergenceWarning,
                stacklevel=caller_level(),
            )
        C, ratio = float(1 / curve.alphas[curve.choose(self.rule)]), float(ratios[best])
        final = LogisticRegression(C=C, l1_ratio=ratio, **settings)._fit_rows(
            data, responses, request
        )
        results = {name: x for name, x in vars(final).items() if "_" in (name[0], name[-1])}
        self._store(
            data.schema, final._predictor, final._seen, **results,
            C_=C, l1_ratio_=ratio, l1_ratios_=ratios, **_on_one_grid(curves, defined),
        )  # fmt: skip
        return self

    def _grid(self, data: Dataset, ratios: Array) -> Array:
        """Decreasing values of 1 / C."""
        if isinstance(self.Cs, numbers.Integral):
            return np.geomspace(1e4, 1e-4, int(self.Cs))
        if self.Cs is not None:
            return 1 / np.unique(np.array(self.Cs, np.float64))
        sizes = gather_columns(design_of(data)).deviations()[1:]
        require_squarable(sizes * (not self.standardize), "X")
        sizes = np.log10(sizes[sizes > 0]) if sizes.any() and not self.standardize else np.zeros(1)
        # From where the penalty outweighs the largest column to where it spares the smallest.
        powers = [2] * bool((ratios < 1).any()) + [1] * bool(ratios.any())
        top = np.log10(data.total_weight) + max(power * sizes.max() for power in powers)
        bottom = min(power * sizes.min() for power in powers) - 1
        top, bottom = np.clip([max(top, bottom + 2), bottom], -290, 290)
        return np.logspace(top, bottom, int(np.clip(2 * (top - bottom), 10, 40)))


_SHARED = LogisticRegression().get_params().keys() & LogisticRegressionCV().get_params().keys()


def _on_one_grid(curves: list[Curve], defined: Array) -> dict[str, Array]:
    strengths = np.unique(np.concatenate([curve.alphas for curve in curves]))[::-1]
    scores = np.full((len(defined), len(curves), len(strengths)), np.nan)
    for at, curve in enumerate(curves):
        places = np.searchsorted(-strengths, -curve.alphas)
        scores[:, at][np.ix_(defined, places)] = -curve.errors[:, :, 0].T
    return {"Cs_": 1 / strengths, "scores_": scores}


class _Fold:
    def __init__(
        self, model: LogisticRegressionCV, responses: Responses, data: Dataset,
        train: Rows | None, test: Rows,
    ) -> None:  # fmt: skip
        self.model, self.responses, self.test = model, responses, data.subset(test)
        self.data, self.held, self.train, self.converged = data, test, train, True
        self._last: dict[tuple[float, int], Predictor] = {}

    def scores(self, strengths: Array, ratio: float, score: Scoring) -> Array:
        train = self.data.without(self.held) if self.train is None else self.data.subset(self.train)
        if not train.count:
            raise ValueError("cv leaves a fold with no rows of positive weight to train on.")
        # Each fit has coefficients and a centre, and is copied when the classes are stacked.
        size = 32 * (len(strengths) + 2) * self.responses.width * train.X.width
        require_memory(size, f"A path of {len(strengths):,} fits")
        paths = []
        for k, own in enumerate(self.responses.separate(train)):
            problem = self.model._problem(self.responses, 1.0, ratio)
            problem = problem._replace(tol=_LOOSER * problem.tol)
            fitting, total, path = Fitting(own, problem), own.total_weight, []
            for strength in strengths.tolist():
                fit = fitting.fit(
                    own, problem._replace(alpha=strength / total), self._last.get((ratio, k))
                )
                self._last[ratio, k] = fit.predictor
                self.converged &= fit.converged
                path.append(fit.predictor)
            paths.append(path)
        predictors = [
            stacked([part.recentred(parts[0].centre) for part in parts])
            for parts in zip(*paths, strict=True)
        ]
        if score.scorer is not None:
            return score.scores(self.data, self.held, predictors, 1 / strengths, ratio)
        return self.test.fold(lambda part: score.sums(part, predictors)) / self.test.total_weight
