"""How a y becomes one likelihood or several separate ones."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset, Schema
from .._data.table import Table
from .._families import Family
from .._inference.outcomes import Outcomes
from .._solvers.glm.start import lacks_a_class
from .._typing import Array


class Responses(NamedTuple):
    family: Family
    coupling: str = "single"  # or "binary", "softmax", "ovr", "multilabel", "quantiles"
    classes: Array = np.empty(0)  # or the quantiles
    class_weight: Any = None  # a dict by class number, or "balanced"

    @property
    def m(self) -> int:
        """The scores in each likelihood."""
        return len(self.classes) if self.coupling == "softmax" else 1

    @property
    def width(self) -> int:
        """The scores in all."""
        return 1 if self.coupling in ("single", "binary") else len(self.classes)

    @property
    def shares_weights(self) -> bool:
        """Whether all the separate likelihoods give a row the same weight."""
        by_class = self.coupling == "ovr" and isinstance(self.class_weight, dict)
        return by_class or self.class_weight is None

    @property
    def attributes(self) -> dict[str, Any]:
        """That an estimator publishes."""
        return {"classes_": self.classes} if self.family.classifies else {}

    def outcomes(self, schema: Schema, penalised: bool) -> Outcomes:
        if not self.family.classifies:
            return Outcomes.of_family(self.family, schema)
        return Outcomes.of(self.coupling, self.classes, schema.declared, penalised)

    def lack_a_class(self, data: Dataset) -> bool:
        return any(lacks_a_class(own, self.family, self.m) for own in self.separate(data))

    def separate(self, data: Dataset) -> Iterator[Dataset]:
        """The rows of each likelihood, with its class weights and its offset."""
        if self.coupling not in ("ovr", "multilabel"):
            yield self._weighted(data)
            return
        data = self._weighted(data) if self.shares_weights else data
        for k in range(self.width):
            own = data.map(functools.partial(self._one, k), k=1)
            yield own if self.shares_weights else self._weighted(own)

    def _one(self, k: int, data: Dataset) -> Dataset:
        """For score k."""
        if self.coupling == "ovr":
            y = Table([(data.y.column(0) == k)[:, None]], data.X.n_rows)
        else:
            y = data.y.select((k, k + 1))
        offset = None if data.offset is None else data.offset.select((k, k + 1))
        return data.replaced(y=y, offset=offset)

    def require_both_values(self, data: Dataset) -> None:
        """Of each label in a multi-label y."""
        if self.coupling != "multilabel":
            return

        def ones(part: Dataset) -> Array:
            values = part.y.read(0, part.y.n_rows)[0]
            return (values if part.kept is None else values[:, part.kept]).sum(axis=1)

        shares = data.fold(ones) / data.count
        for k in np.flatnonzero(shares % 1 == 0)[:1].tolist():
            raise ValueError(
                f"Column {data.schema.y.label(k)} of y holds only one class, {shares[k]:g}, in "
                "the rows that count. Leave it out."
            )

    def _weighted(self, data: Dataset) -> Dataset:
        if self.class_weight is None:
            return data
        size = max(2, len(self.classes))
        if isinstance(self.class_weight, dict):
            factors = np.array([self.class_weight.get(k, 1.0) for k in range(size)])
        else:
            totals = data.fold(lambda part: np.bincount(_codes(part), part.weights, size))
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        return data.reweigh(
            lambda x: x.reweighted(factors[_codes(x)] * (1.0 if x.weights is None else x.weights))
        )


def _codes(data: Dataset) -> Array:
    codes = data.y.column(0)
    return (codes if data.weights is None else np.where(data.weights > 0, codes, 0)).astype(np.intp)
