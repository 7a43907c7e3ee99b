"""What every linear classifier shares: reading labels, and predictions from scores."""

from __future__ import annotations

import functools
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.base import ClassifierMixin

from .._data.chunks.chunked import Piece
from .._data.chunks.sources import Chunk, Source
from .._data.columns import Columns, listing
from .._data.dataset import Dataset, Schema
from .._data.labels import LabelColumns, places_among
from .._data.reading import read_dataset
from .._data.sparse import require_sound
from .._data.table import Table
from .._docstrings import documented
from .._families import Logistic, Softmax
from .._families.links import probabilities
from .._inference.outcomes import Outcomes
from .._machine import thread_count
from .._problems.responses import Responses
from .._typing import Array, Matrix, Target
from .base import LinearModel, warn_of_column
from .evaluation import ClassifierEvaluation
from .partitioned import by_partition, lazily
from .streaming import read_chunk, survey_source

Rows = TypeVar("Rows", bound=Dataset)


def _is_matrix(y: Any) -> bool:
    shape = (
        y.shape
        if hasattr(y, "shape")
        else np.shape(np.array(y[:1] if isinstance(y, list | tuple) else y, object))
    )
    return len(shape) == 2 and shape[1] > 1


def _require_indicators(data: Dataset) -> None:
    values = data.y.read(0, data.y.n_rows)[0]
    bad = (values != 0) & (values != 1) & (True if data.weights is None else data.weights > 0)
    for row, column in np.argwhere(bad.T)[:1].tolist():
        data.require_finite()
        raise ValueError(
            f"Unknown label type: y has several columns, so each must hold 0 or 1, but column "
            f"{data.schema.y.label(column)} holds {values[column, row]:g} in row {row}."
        )


def _require_classes(classes: Array, codes: Array, kept: Array | None) -> None:
    numbers = classes if classes.dtype.kind == "f" else [x for x in classes if isinstance(x, float)]
    if not np.isfinite(numbers).all():
        at = int(np.isin(codes, np.flatnonzero(abs(classes) == np.inf)).argmax())
        row = at if kept is None else kept[at]
        raise ValueError(f"y contains infinity in row {row}. Remove or replace it.")
    if np.mod(numbers, 1).any():
        raise ValueError(
            "Unknown label type: y holds continuous values, and a classifier needs classes. "
            "Use a regressor, or turn the values into labels."
        )


@documented()
class LinearClassifier(ClassifierMixin, LinearModel):
    classes_: Array
    class_weight: Any
    multi_class: str

    @property
    def _coupling(self) -> str:
        """How the fit's scores make classes: "binary", "softmax", "ovr" or "multilabel"."""
        return self._fit.coupling

    def _read_labels(
        self, X: Any, y: Any, sample_weight: Any, like: Schema | None = None, **changes: Any
    ) -> tuple[Dataset, LabelColumns | None]:
        """The rows with a matrix y, or else with a stand-in for y and its labels."""
        if isinstance(X, Source):
            return survey_source(self, X), None
        labels: LabelColumns | None = None

        def as_numbers(y: Any) -> Any:
            nonlocal labels
            if sparse.issparse(y):
                require_sound(y, "y")
                y = y.toarray()
            if _is_matrix(y):
                return y
            labels = LabelColumns(y, "y")
            return (
                np.zeros(labels.n)
                if labels.missing is None
                else np.where(labels.missing, np.nan, 0)
            )

        multilabel = like is not None and getattr(self, "_coupling", None) == "multilabel"
        columns = like and (like.x, like.y if multilabel and (y is None or _is_matrix(y)) else None)
        data = read_dataset(
            X,
            y,
            sample_weight,
            self.missing,
            thread_count(self.n_jobs),
            columns,
            type(self).__name__,
            recipe=self._recipe(**changes),
            as_numbers=as_numbers,
        )
        if labels is None:
            _require_indicators(data)
            return data, None
        if labels.dimensions == 2:
            warn_of_column()
        if labels.missing is not None:
            data.with_columns(Table([], labels.n)).require_finite()
        return data.replaced(schema=data.schema._replace(declared=labels.declared())), labels

    def _read_rows(self, chunk: Chunk, like: Schema | None) -> Piece:
        data, labels = self._read_labels(chunk.X, chunk.y, chunk.sample_weight, like)
        part = read_chunk(self, data, chunk, offsets=None)
        classes = None
        if labels is not None and part.count:
            part, classes = self._numbered(part, labels, None, whole=False)
        if part.is_stale:
            return self._read_rows(chunk._replace(sample_weight=part.weights), like)
        return part.replaced(classes=classes)

    def _outcomes(self) -> Outcomes:
        penalised = not self._has_errors
        return Outcomes.of(self._coupling, self.classes_, self._schema.declared, penalised)

    def _numbered(
        self, data: Rows, labels: LabelColumns, known: Array | None, whole: bool = True
    ) -> tuple[Rows, Array]:
        """With class numbers for y, and without the rows of a class that has no weight."""
        classes, codes = _codes(data, labels, known)
        if isinstance(self.class_weight, dict):
            factors = _class_factors(self.class_weight, classes, check=whole)
            if not factors.all():
                weights = (factors[codes] > 0) * (1.0 if data.weights is None else data.weights)
                data = data.replaced(weights=weights, count=int(np.count_nonzero(weights)))
                classes, codes = _codes(data, labels, known) if data.count else (classes, codes)
        return data.replaced(y=Table([codes[:, None]], len(codes))), classes

    def _encode(
        self, data: Dataset, labels: LabelColumns | None, known: Array | None = None
    ) -> tuple[Dataset, Responses]:
        """Number the `known` classes, or those of the rows that count."""
        classes = data.classes
        if labels is None and classes is None:
            k = data.schema.y.width
            if isinstance(self.class_weight, dict):
                _class_factors(self.class_weight, np.arange(2))
            return data, Responses(Logistic(), "multilabel", np.arange(k), self.class_weight)
        if labels is not None:
            data, classes = self._numbered(data, labels, known)
            data.require_rows()
        assert classes is not None
        if len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}, in the rows that count. "
                "A classifier needs at least 2 classes."
            )
        coupling = (
            "binary" if len(classes) == 2 else "ovr" if self.multi_class == "ovr" else "softmax"
        )
        weighting = self.class_weight
        if isinstance(weighting, dict):
            weighting = dict(enumerate(_class_factors(weighting, classes, check=labels is None)))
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
        """The most probable class. With `missing="drop"`, an incomplete row gets None or NaN."""
        scores = self._scores(X, offset)
        choices = self._choices(scores)
        result = choices if self._coupling == "multilabel" else self.classes_.take(choices)
        if self.missing == "drop" and (unknown := np.isnan(scores).any(axis=1)).any():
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

    def _against_truth(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[Dataset, Array, Array]:
        """The data, and for the rows that count: scores, and labels or class numbers (or -1)."""
        data, labels = self._read_labels(X, y, sample_weight, self._schema)
        multilabel = self._coupling == "multilabel"
        if (labels is None) != multilabel:
            form = "a matrix of 0 and 1" if multilabel else "one label for each row"
            raise ValueError(f"y must be {form}, as it was for the fit.")
        data, scores = self._scored_rows(data, X, offset)
        kept = slice(None) if data.kept is None else data.kept
        if labels is None:
            truth = data.y.read(0, data.y.n_rows)[0].T[kept]
        else:
            found, codes = labels.in_order(0, data.kept, "y")
            truth = places_among(found, self.classes_).take(codes)
        return data, scores, truth

    def _measures(self, with_loss: bool, **arguments: Any) -> tuple[float, ...]:
        """The rows' count and total weight, their accuracy, and perhaps their cross-entropy."""
        data, scores, truth = self._against_truth(**arguments)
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

    def _averages(self, with_loss: bool, **arguments: Any) -> tuple[list[float], int]:
        measure = functools.partial(type(self)._measures, with_loss=with_loss)
        counts, weights, *values = np.transpose(by_partition(self, measure, **arguments))
        return [float(x @ (weights / weights.sum())) for x in values], int(counts.sum())

    def evaluate(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> ClassifierEvaluation:
        """The accuracy and cross-entropy on these rows."""
        values, n = self._averages(True, X=X, y=y, sample_weight=sample_weight, offset=offset)
        return ClassifierEvaluation(values[0], values[1], n)

    def score(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy. A row of a multi-label y is right if all its labels are."""
        return self._averages(False, X=X, y=y, sample_weight=sample_weight, offset=offset)[0][0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _codes(data: Dataset, labels: LabelColumns, known: Array | None) -> tuple[Array, Array]:
    classes, codes = labels.in_order(0, data.kept, "y")
    _require_classes(classes, codes, data.kept)
    if known is not None:
        places = places_among(classes, known)
        if places.min() < 0:
            strays = listing(list(map(repr, classes[places < 0].tolist())))
            raise ValueError(f"y holds {strays}, which the classes {known.tolist()} lack.")
        classes = known
        codes = places[codes]
    if data.dropped:
        codes, own = np.zeros(labels.n, np.int32), codes
        codes[data.kept] = own
    return classes, codes


def _class_factors(class_weight: dict[Any, Any], classes: Array, check: bool = True) -> Array:
    labels = classes.tolist()
    unknown = [repr(label) for label in class_weight if label not in labels]
    # A class may be absent from a fold, but then the others have their weights.
    if check and unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {listing(unknown)}, but the classes are "
            f"{listing(list(map(repr, labels)))}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError("The values of class_weight must be finite and not negative.")
    return factors
