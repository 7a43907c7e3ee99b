"""What every linear classifier shares: reading labels, and predictions from scores."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin

from .._data.arguments import Arguments
from .._data.columns import Columns, listing
from .._data.dataset import Dataset
from .._data.labels import places_among
from .._data.recipe import Recipe
from .._docstrings import documented
from .._families import Logistic, Softmax
from .._families.links import probabilities
from .._inference.outcomes import Outcomes
from .._machine import thread_count
from .._problems.responses import Responses
from .._typing import Array, Matrix, Target
from .base import LinearModel
from .evaluation import ClassifierEvaluation
from .partitioned import by_partition, lazily


@documented()
class LinearClassifier(ClassifierMixin, LinearModel):
    classes_: Array
    class_weight: Any
    multi_class: str

    @property
    def _coupling(self) -> str:
        """How the fit's scores make classes: "binary", "softmax", "ovr" or "multilabel"."""
        return self._fit.coupling

    @property
    def _reading(self) -> Recipe:
        return super()._reading._replace(classifies=True)

    def _outcomes(self) -> Outcomes:
        penalised = not self._has_errors
        return Outcomes.of(self._coupling, self.classes_, self._schema.declared, penalised)

    def _responses(self, data: Dataset) -> tuple[Dataset, Responses]:
        """How the classes make likelihoods, and the data with a name for each score."""
        data.require_rows()
        classes = data.classes
        weighting = self.class_weight
        if classes is None:
            if isinstance(weighting, dict):
                _class_factors(weighting, np.arange(2), data)
            labels = np.arange(data.schema.y.width)
            return data, Responses(Logistic(), "multilabel", labels, weighting)
        if len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}, in the rows that count. "
                "A classifier needs at least 2 classes."
            )
        coupling = (
            "binary" if len(classes) == 2 else "ovr" if self.multi_class == "ovr" else "softmax"
        )
        if isinstance(weighting, dict):
            weighting = dict(enumerate(_class_factors(weighting, classes, data)))
        names = list(map(str, classes.tolist()[coupling == "binary" :]))
        schema = data.schema._replace(y=Columns(len(names), names, flat=False))
        family = Softmax() if coupling == "softmax" else Logistic()
        return data.replaced(schema=schema), Responses(family, coupling, classes, weighting)

    @lazily
    def decision_function(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """The scores: for two classes the log odds of the second, else one column for each."""
        scores = self._scores(X, offset)
        return scores[:, 0] if self._coupling == "binary" else scores

    def _choices(self, scores: Array) -> Array:
        if self._coupling == "multilabel":
            return (scores > 0).astype(np.int64)
        return (
            (scores[:, 0] > 0).view(np.uint8)
            if self._coupling == "binary"
            else scores.argmax(axis=1)
        )

    @lazily
    def predict(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """The most probable class. A row whose scores are NaN gets None or NaN."""
        scores = self._scores(X, offset)
        choices = self._choices(scores)
        result = choices if self._coupling == "multilabel" else self.classes_.take(choices)
        may_lack = self.missing == "drop" or self.unseen == "nan"
        if may_lack and (unknown := np.isnan(scores).any(axis=1)).any():
            result = result.astype(
                np.float64 if result.dtype.kind == "f" or result.ndim > 1 else object
            )
            result[unknown] = None
        return result

    def _log_probabilities(self, scores: Array) -> Array:
        if self._coupling == "binary":
            return special.log_expit(scores * [-1, 1])
        if self._coupling != "softmax":
            scores = special.log_expit(scores)
        if self._coupling == "multilabel":
            return scores
        scores = scores - scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    @lazily
    def predict_log_proba(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """The logarithms of `predict_proba`, which stay finite at any score."""
        return self._log_probabilities(self._scores(X, offset))

    @lazily
    def predict_proba(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """One column for each of `classes_`, or for each label of a multi-label y."""
        scores = self._scores(X, offset)
        if self._coupling == "multilabel":
            return special.expit(scores)
        if self._coupling == "ovr":
            scores = special.log_expit(scores)
        return probabilities(scores, thread_count(self.n_jobs))

    def _truth(self, data: Dataset) -> Array:
        """For the rows that count: the labels, or the numbers of the fit's classes or -1."""
        multilabel = self._coupling == "multilabel"
        if (data.classes is None) != multilabel:
            form = "a matrix of 0 and 1" if multilabel else "one label for each row"
            raise ValueError(f"y must be {form}, as it was for the fit.")
        y = data.y.read(0, data.y.n_rows)[0].T[slice(None) if data.kept is None else data.kept]
        if data.classes is None:
            return y
        return places_among(data.classes, self.classes_).take(y[:, 0].astype(np.intp))

    def _measures(self, data: Dataset, with_loss: bool) -> tuple[float, ...]:
        """The rows' count and total weight, their accuracy, and perhaps their cross-entropy."""
        truth = self._truth(data)
        scores = self._kept_scores(data)
        values = [self._hits(scores, truth)]
        values += [self._losses(scores, truth)] if with_loss else []
        weights = data.weights
        weights = None if weights is None else weights[weights > 0] / weights.max()
        return data.count, data.total_weight, *(np.average(x, weights=weights) for x in values)

    def _hits(self, scores: Array, truth: Array) -> Array:
        right = self._choices(scores) == truth
        return right.all(axis=1) if right.ndim > 1 else right

    def _losses(self, scores: Array, truth: Array) -> Array:
        if self._coupling in ("binary", "multilabel"):
            losses = -special.log_expit((2 * truth.reshape(scores.shape) - 1) * scores).mean(axis=1)
        else:
            losses = -self._log_probabilities(scores)[np.arange(len(truth)), truth]
        return losses if truth.ndim > 1 else np.where(truth < 0, np.inf, losses)

    def _averages(self, with_loss: bool, given: Arguments) -> tuple[list[float], int]:
        measure = functools.partial(type(self)._measures, with_loss=with_loss)
        counts, weights, *values = np.transpose(by_partition(self, measure, given))
        return [float(x @ (weights / weights.sum())) for x in values], int(counts.sum())

    def evaluate(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> ClassifierEvaluation:
        """The accuracy and cross-entropy on these rows."""
        values, n = self._averages(True, Arguments(X, y, sample_weight, offset))
        return ClassifierEvaluation(values[0], values[1], n)

    def score(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy. A row of a multi-label y is right if all its labels are."""
        return self._averages(False, Arguments(X, y, sample_weight, offset))[0][0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _class_factors(class_weight: dict[Any, Any], classes: Array, data: Dataset) -> Array:
    labels = classes.tolist()
    dropped = [label for label, factor in class_weight.items() if data.dropped and factor == 0]
    unknown = [repr(label) for label in class_weight if label not in labels + dropped]
    # A class may be absent from a fold, but then the others have their weights.
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {listing(unknown)}, but the classes are "
            f"{listing(list(map(repr, labels)))}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError("The values of class_weight must be finite and not negative.")
    return factors
