"""A classifier's y: labels as class numbers, or a matrix of 0 and 1."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._typing import Array
from ..exceptions import caller_level
from .columns import listing
from .dataset import Dataset
from .frames import as_frame
from .labels import LabelColumns, places_among
from .series import LEVELLED, typed
from .sparse import require_sound
from .table import Table


def warn_of_column() -> None:
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. It is flattened.",
        DataConversionWarning,
        stacklevel=caller_level(),
    )


def holds_labels(y: Any) -> bool:
    """Whether y is one column of text or categories."""
    framed = None if isinstance(y, np.ndarray | list | tuple) else as_frame(y, "y")
    if framed is not None:
        return framed[0].shape[1] == 1 and typed(framed[0][:, 0]).kind in LEVELLED
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    return values.dtype.kind in "US" or (
        values.dtype == object and any(isinstance(x, str) for x in values.flat)
    )


def as_successes(data: Dataset, outcomes: list[Any]) -> Dataset:
    """For a y of classes: one where it is the second of two `outcomes`, and otherwise zero."""
    schema = data.schema._replace(declared=outcomes)

    def change(part: Dataset) -> Dataset:
        return renumbered(part, np.array(outcomes, object)).replaced(classes=None, schema=schema)

    return data.map(change).replaced(classes=None, schema=schema)


def split_labels(y: Any, threads: int = 1) -> tuple[Any, LabelColumns | None]:
    """A matrix y as it is; or else numbers that have the gaps of y, and its labels."""
    if sparse.issparse(y):
        require_sound(y, "y")
        y = y.toarray()
    first_row = y[:1] if isinstance(y, list | tuple) else y
    shape = y.shape if hasattr(y, "shape") else np.array(first_row, object).shape
    if len(shape) == 2 and shape[1] > 1:
        return y, None
    labels = LabelColumns(y, "y", None, threads)
    if labels.dimensions == 2:
        warn_of_column()
    return np.zeros(labels.n) if labels.missing is None else np.where(
        labels.missing, np.nan, 0
    ), labels


def with_classes(data: Dataset, labels: LabelColumns | None, class_weight: Any) -> Dataset:
    """With y as numbers of the classes that count. The rows of a class without weight do not."""
    if labels is None:
        _require_indicators(data)
        return data
    if labels.missing is not None:
        data.with_columns(Table([], labels.n)).require_finite()
    if not data.count:
        return data
    classes, codes = labels.in_order(0, data.kept, "y")
    _require_discrete(classes, codes, data.kept)
    if data.dropped:
        codes, own = np.zeros(labels.n, np.int32), codes
        codes[data.kept] = own
    if isinstance(class_weight, dict):
        weightless = np.array([class_weight.get(label) == 0 for label in classes.tolist()])
        if weightless.any():
            return with_classes(data.without(weightless[codes]), labels, None)
    schema = data.schema._replace(declared=labels.declared())
    return data.replaced(y=Table([codes[:, None]], labels.n), classes=classes, schema=schema)


def renumbered(data: Dataset, classes: Array) -> Dataset:
    """With y as numbers of other `classes`, which must hold its own."""
    assert data.classes is not None
    places = places_among(data.classes, classes)
    if places.min() < 0:
        strays = listing(list(map(repr, data.classes[places < 0].tolist())))
        raise ValueError(f"y holds {strays}, which the classes {classes.tolist()} lack.")
    codes = places.take(data.y.parts[0])  # type: ignore[arg-type]
    return data.replaced(y=Table([codes], len(codes)), classes=classes)


def _require_indicators(data: Dataset) -> None:
    values = data.y.read(0, data.y.n_rows)[0]
    bad = (values != 0) & (values != 1) & (True if data.weights is None else data.weights > 0)
    for row, column in np.argwhere(bad.T)[:1].tolist():
        data.require_finite()
        raise ValueError(
            f"Unknown label type: y has several columns, so each must hold 0 or 1, but column "
            f"{data.schema.y.label(column)} holds {values[column, row]:g} in row {row}."
        )


def _require_discrete(classes: Array, codes: Array, kept: Array | None) -> None:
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
