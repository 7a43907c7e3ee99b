"""`LogisticRegressionCV`."""

from __future__ import annotations

import functools
import numbers
import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.chunks.sources import Source
from .._data.columns import Columns
from .._data.dataset import Dataset, Schema
from .._inference.arguments import check_choice
from .._machine import map_tasks
from .._records import public
from .._solvers.folds import Rows
from .._solvers.gather import gather_columns
from .._solvers.glm.fit import Fitting, is_small
from .._solvers.glm.frames import design_of
from .._solvers.predict import Predictor, predict, stacked
from .._solvers.search import Curve, search
from .._typing import Array
from ..exceptions import caller_level
from .logistic import LogisticModel, LogisticRegression
from .parameters import Missing
from .partitioned import fits_partitions
from .responses import Responses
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
    scoring : str, default="neg_log_loss"
        The name of one of scikit-learn's scorers.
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
    scoring: str
    rule: str

    def __init__(
        self,
        *,
        Cs: Any = None,
        l1_ratios: Any = (0.0,),
        cv: Any = None,
        scoring: str = "neg_log_loss",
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
        score = _scorer(self.scoring, responses)
        splits = read_splits(self.cv, data, X, y, groups)
        counted = isinstance(self.cv, numbers.Integral | None) and not isinstance(X, Source)
        if counted and responses.coupling != "multilabel":
            splits = stratified_splits(len(splits), data)
        # A small fit is one kernel call, so the threads go to the folds.
        side_by_side = responses.m == 1 and data.X.n_rows * data.X.width > 4096 and is_small(data)
        folds = [_Fold(self, responses, data, *split) for split in splits]
        folds = [fold for fold in folds if fold.test.count]
        ratios, grow = np.array(self.l1_ratios, np.float64, ndmin=1), self.Cs is None
        curves = []
        for ratio in ratios.tolist():

            def errors_at(strengths: Array, ratio: float = ratio) -> Array:
                task = functools.partial(
                    _Fold.scores, strengths=strengths, ratio=ratio, score=score
                )
                return -np.array(map_tasks(task, folds, data.threads if side_by_side else 1)).T[
                    ..., None
                ]

            curves.append(search(self._grid(data, ratios), errors_at, (-1, 1) * grow))
        if any(np.isnan(curve.errors).any() for curve in curves):
            raise ValueError(
                f"The score {self.scoring!r} is undefined on some fold, as when it lacks a class. "
                'Use fewer folds, or scoring="neg_log_loss".'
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
        settings = {name: value for name, value in vars(self).items() if name in _SHARED}
        C, ratio = float(1 / curve.alphas[curve.choose(self.rule)]), float(ratios[best])
        final = LogisticRegression(C=C, l1_ratio=ratio, **settings)._fit_rows(
            data, responses, request
        )
        results = {name: x for name, x in vars(final).items() if "_" in (name[0], name[-1])}
        self._store(
            data.schema, final._predictor, final._seen, **results,
            C_=C, l1_ratio_=ratio, l1_ratios_=ratios, **_on_one_grid(curves),
        )  # fmt: skip
        return self

    def _grid(self, data: Dataset, ratios: Array) -> Array:
        """Decreasing values of 1 / C."""
        if isinstance(self.Cs, numbers.Integral):
            return np.geomspace(1e4, 1e-4, int(self.Cs))
        if self.Cs is not None:
            return 1 / np.unique(np.array(self.Cs, np.float64))
        sizes = gather_columns(design_of(data)).deviations()[1:]
        sizes = np.log10(sizes[sizes > 0]) if sizes.any() and not self.standardize else np.zeros(1)
        # From where the penalty outweighs the largest column to where it spares the smallest.
        powers = [2] * bool((ratios < 1).any()) + [1] * bool(ratios.any())
        top = np.log10(data.total_weight) + max(power * sizes.max() for power in powers)
        bottom = min(power * sizes.min() for power in powers) - 1
        top, bottom = np.clip([max(top, bottom + 2), bottom], -250, 250)
        return np.logspace(top, bottom, int(np.clip(2 * (top - bottom), 10, 40)))


_SHARED = LogisticRegression().get_params().keys() & LogisticRegressionCV().get_params().keys()


def _on_one_grid(curves: list[Curve]) -> dict[str, Array]:
    strengths = np.unique(np.concatenate([curve.alphas for curve in curves]))[::-1]
    scores = np.full((curves[0].errors.shape[1], len(curves), len(strengths)), np.nan)
    for at, curve in enumerate(curves):
        scores[:, at, np.searchsorted(-strengths, -curve.alphas)] = -curve.errors[:, :, 0].T
    return {"Cs_": 1 / strengths, "scores_": scores}


Score = Callable[[Array, Array, Array | None], float]


def _scorer(scoring: str, responses: Responses) -> Score:
    """A function of scores, y and weights. scikit-learn sees a model whose X is the scores."""
    model, k = LogisticRegression(n_jobs=1), responses.width
    classes, zero = np.arange(len(responses.classes)), np.zeros(k)
    schema, identity = Schema(Columns(k), Columns(k)), Predictor(np.eye(k), zero, zero, zero)
    model._store(schema, identity, (0, 0), classes_=classes, _coupling=responses.coupling)
    if scoring == "neg_log_loss":  # exact at any score, and a fold need not hold every class
        return lambda scores, y, weights: -model.evaluate(scores, y, weights).cross_entropy
    from sklearn.metrics import get_scorer  # slow to import

    scorer = get_scorer(scoring or "accuracy")
    return lambda scores, y, weights: scorer(model, scores, y, sample_weight=weights)


class _Fold:
    def __init__(
        self, model: LogisticRegressionCV, responses: Responses, data: Dataset,
        train: Rows | None, test: Rows,
    ) -> None:  # fmt: skip
        self.model, self.responses, self.test = model, responses, data.subset(test)
        self.data, self.held, self.train, self.converged = data, test, train, True
        self._last: dict[tuple[float, int], Predictor] = {}

    def scores(self, strengths: Array, ratio: float, score: Score) -> list[float]:
        train = self.data.without(self.held) if self.train is None else self.data.subset(self.train)
        if not train.count:
            raise ValueError("cv leaves a fold with no rows of positive weight to train on.")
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
        multilabel, total = self.responses.coupling == "multilabel", self.test.total_weight
        width = self.responses.width if multilabel else 1

        def weighted_scores(test: Dataset) -> Array:
            kept = slice(None) if test.kept is None else test.kept
            y, offsets = np.hsplit(test.y.read(0, test.y.n_rows)[0].T[kept], [width])
            y = (y if multilabel else y[:, 0]).astype(np.int64)
            weights, results = None if test.weights is None else test.weights[kept], []
            for predictor in predictors:
                scores = predict(test.X, predictor, test.threads)[0][kept]
                results.append(score(scores + offsets if offsets.size else scores, y, weights))
            return np.array(results) * (test.total_weight / total)

        return self.test.fold(weighted_scores).tolist()
