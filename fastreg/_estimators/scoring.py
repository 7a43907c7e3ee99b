"""Scoring a classifier's fits on held-out rows, as `cross_val_score` would."""

import inspect
import warnings
from typing import Any

import numpy as np
lazy from sklearn.metrics import get_scorer  # slow to import

from .._data.dataset import Dataset
from .._data.frames import as_frame
from .._problems.fit import Fit
from .._problems.responses import Responses
from .._solvers.predict import Predictor, predict
from .._typing import Array
from ..exceptions import caller_level
from .logistic import LogisticModel, LogisticRegression


class _Candidate(LogisticModel):
    """A fit that knows its scores on the held-out rows, whose offsets no scorer would pass on."""

    _held: tuple[Any, Array]
    __init__ = LogisticRegression.__init__

    def _scores(self, X: Any, offset: Any = None) -> Array:
        rows, scores = self._held
        return scores.copy() if X is rows else super()._scores(X, offset)


class Scoring:
    """The default, and accuracy, are means over rows. Other scorers need X in memory."""

    def __init__(
        self, scoring: Any, model: Any, responses: Responses, X: Any, weighted: bool
    ) -> None:
        self.responses = responses
        self.name = scoring or "accuracy"
        self.is_mean = self.name in ("neg_log_loss", "accuracy")
        self.is_thread_safe = not callable(scoring)
        self._weighted = weighted
        self._settings = model.get_params()
        self._X = X if callable(scoring) else None  # a named scorer only asks for predictions
        self.scorer = None
        if not self.is_mean:
            self.scorer = get_scorer(scoring)
            metric = inspect.signature(getattr(self.scorer, "_score_func", self.scorer)).parameters
            self._takes_weights = "sample_weight" in metric or any(
                x.kind is x.VAR_KEYWORD for x in metric.values()
            )
            if weighted and not self._takes_weights:
                warnings.warn(
                    "scoring takes no sample_weight, so it counts each held-out row once.",
                    stacklevel=caller_level(),
                )

    def _candidate(self, data: Dataset, predictor: Predictor, C: float, ratio: float) -> _Candidate:
        model = _Candidate(**self._settings | {"C": C, "l1_ratio": ratio, "n_jobs": 1})
        fit = Fit(
            predictor,
            model._has_intercept,
            shrunk=True,
            family=self.responses.family,
            coupling=self.responses.coupling,
            attributes=self.responses.attributes,
        )
        return model._hold(data.schema, fit, data)

    def _read(self, data: Dataset, predictors: list[Predictor]) -> tuple[Array, Array, Any]:
        """For the rows that count: class numbers or labels, weights, and each fit's scores."""
        kept = slice(None) if data.kept is None else data.kept
        multilabel = self.responses.coupling == "multilabel"
        truth = data.y.read(0, data.y.n_rows)[0].T[kept]
        offsets = data.kept_offsets() if data.n_offsets else 0.0
        weights = np.ones(len(truth)) if data.weights is None else data.weights[kept]
        scores = (
            predict(data.X, predictor, data.threads)[0][kept] + offsets for predictor in predictors
        )
        return (truth if multilabel else truth[:, 0]).astype(np.int64), weights, scores

    def sums(self, part: Dataset, predictors: list[Predictor]) -> Array:
        """The weighted sum of each fit's log-likelihoods, or of its hits."""
        model = self._candidate(part, predictors[0], 1.0, 0.0)
        truth, weights, scores = self._read(part, predictors)
        if self.name == "accuracy":
            return np.array([(model._hits(own, truth) * weights).sum() for own in scores])
        return -np.array([(model._losses(own, truth) * weights).sum() for own in scores])

    def scores(
        self, data: Dataset, held: Any, predictors: list[Predictor], Cs: Array, ratio: float
    ) -> Array:
        """What the scorer gives each fit on the `held` rows of `data`; NaN if it is undefined."""
        rows = np.arange(data.X.n_rows)[held]
        rows = rows if data.weights is None else rows[data.weights[rows] > 0]
        absent = self._rows_of_absent_classes(data, rows)
        try:
            return self._scores(data, rows, 0, predictors, Cs, ratio)
        except ValueError:
            if not len(absent):
                raise
        # Some metrics must see every class. A row without weight shows them one, and adds nothing.
        if not self._takes_weights:
            return np.full(len(predictors), np.nan)
        return self._scores(data, np.append(rows, absent), len(absent), predictors, Cs, ratio)

    def _rows_of_absent_classes(self, data: Dataset, rows: Array) -> Array:
        if self.responses.coupling == "multilabel":
            return rows[:0]
        codes = np.where(True if data.weights is None else data.weights > 0, data.y.column(0), -1)
        absent = np.setdiff1d(np.arange(len(self.responses.classes)), codes[rows])
        return np.array([(codes == code).argmax() for code in absent], np.int64)

    def _scores(
        self,
        data: Dataset,
        rows: Array,
        weightless: int,
        predictors: list[Predictor],
        Cs: Array,
        ratio: float,
    ) -> Array:
        assert self.scorer is not None
        # A subset may keep all rows in place, each once, and only change their weights.
        distinct, places = np.unique(rows, return_inverse=True)
        truth, weights, scores = self._read(data.subset(distinct), predictors)
        truth = truth[places]
        weights = weights[places]
        y = truth if truth.ndim > 1 else self.responses.classes[truth]
        weights[len(rows) - weightless :] = 0.0
        passed = self._takes_weights and (self._weighted or (weights != 1).any())
        options = {"sample_weight": weights} if passed else {}
        X = np.empty((len(rows), 0)) if self._X is None else _rows_of(self._X, rows)
        results = []
        for predictor, C, own in zip(predictors, Cs.tolist(), scores, strict=True):
            model = self._candidate(data, predictor, C, ratio)
            model._held = X, own[places]
            results.append(self.scorer(model, X, y, **options))
        return np.array(results, np.float64)


def _rows_of(X: Any, rows: Array) -> Any:
    if not isinstance(X, np.ndarray) and (framed := as_frame(X, "X", with_index=True)):
        return framed[0][rows, :].to_native()
    return (X.tocsr() if hasattr(X, "tocsr") else np.asanyarray(X))[rows]
