"""How a y becomes one likelihood or several separate ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._solvers.glm.families import Family
from .._typing import Array


class Responses(NamedTuple):
    family: Family
    coupling: str = "single"  # or "binary", "softmax", "ovr", "multilabel"
    classes: Array = np.empty(0)
    class_weight: Any = None  # a dict by class number, or "balanced"

    @property
    def m(self) -> int:
        """The scores in each likelihood."""
        return len(self.classes) if self.coupling == "softmax" else 1

    @property
    def width(self) -> int:
        """The scores in all."""
        return 1 if self.coupling in ("single", "binary") else len(self.classes)

    def separate(self, data: Dataset) -> Iterator[Dataset]:
        """The rows of each likelihood, with its class weights, and its offsets after its y."""
        if self.coupling not in ("ovr", "multilabel"):
            yield self._weighted(data, data.y)
            return
        n, first = data.X.n_rows, 1 if self.coupling == "ovr" else self.width
        by_class = self.coupling == "ovr" and isinstance(self.class_weight, dict)
        data = self._weighted(data, data.y) if by_class else data
        for k in range(self.width):
            if self.coupling == "ovr":
                y = Table([(data.y.column(0) == k)[:, None]], n)
            else:
                y = data.y.select((k, k + 1))
            if data.y.width > first:
                y = Table([*y.parts, *data.y.select((first + k, first + k + 1)).parts], n)
            yield (data if by_class else self._weighted(data, y)).with_columns(data.X, y)

    def require_both_values(self, data: Dataset) -> None:
        """Of each label in a multi-label y."""
        if self.coupling != "multilabel":
            return
        values = data.y.select((0, self.width)).read(0, data.y.n_rows)[0]
        values = values if data.kept is None else values[:, data.kept]
        for k in np.flatnonzero(values.min(axis=1) == values.max(axis=1))[:1].tolist():
            raise ValueError(
                f"Column {data.schema.y.label(k)} of y holds only one class, {values[k, 0]:g}, in "
                "the rows that count. Leave it out."
            )

    def _weighted(self, data: Dataset, y: Table) -> Dataset:
        if self.class_weight is None:
            return data
        codes = y.column(0)
        codes = (codes if data.weights is None else np.where(data.weights > 0, codes, 0)).astype(
            np.intp
        )
        if isinstance(self.class_weight, dict):
            factors = np.array([self.class_weight.get(k, 1.0) for k in range(codes.max() + 1)])
        else:
            totals = np.bincount(codes, data.weights)
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        return data.reweighted(factors[codes] * (1.0 if data.weights is None else data.weights))
