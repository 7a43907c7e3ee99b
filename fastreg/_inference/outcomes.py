"""What a model's tables are about: for a classifier, which class against which."""

from typing import Any, NamedTuple

import numpy as np

from .._data.columns import Columns
from .._data.dataset import Schema
from .._data.labels import plain_labels
from .._families import Family
from .._typing import Array

_MODELLED = {
    "softmax": "a score for each class",
    "ovr": "log odds of each class against the rest",
    "multilabel": "log odds of each label",
}


def declared_order(classes: Array, declared: list[Any] | None) -> Array:
    """The places of the sorted `classes`, in the order that y declares if it does."""
    ranks = {label: rank for rank, label in enumerate(declared or [])}
    return np.argsort([ranks.get(x, len(ranks)) for x in plain_labels(classes)], kind="stable")


class Outcomes(NamedTuple):
    """A model's scores are in the order of its sorted classes, and its tables are not."""

    description: str
    names: list[str] | None = None  # of the classes that are compared with a base class
    contrasts: Array | None = None  # for each of those, its log odds as a sum of the scores

    @classmethod
    def of(
        cls, coupling: str, classes: Array, declared: list[Any] | None, penalised: bool
    ) -> Outcomes:
        """The base is the first declared class. A penalty on softmax's scores singles out none."""
        if coupling != "binary" and (coupling != "softmax" or penalised):
            return cls(_MODELLED[coupling])
        base, *others = declared_order(classes, declared).tolist()
        labels = classes.tolist()
        scores = np.eye(len(classes))[:, coupling == "binary" :]
        description = f"log odds against the base class {labels[base]!r}"
        if coupling == "binary":
            description = f"log odds of {labels[others[0]]!r} against {labels[base]!r}"
        return cls(description, [str(labels[k]) for k in others], scores[others] - scores[base])

    @classmethod
    def of_family(cls, family: Family, schema: Schema) -> Outcomes:
        """For a regressor."""
        return cls(family.describe(schema.declared))

    def shape(self, schema: Schema) -> Schema:
        """With the targets of the tables for y. One alone gets no axis."""
        if self.names is None:
            return schema
        return schema._replace(y=Columns(len(self.names), self.names, flat=len(self.names) == 1))

    def of_scores(self, values: Array, axis: int = 0) -> Array:
        """From values that are linear in the scores, which lie along `axis`."""
        if self.contrasts is None:
            return values
        return np.moveaxis(
            np.einsum("ks,s...->k...", self.contrasts, np.moveaxis(values, axis, 0)), 0, axis
        )
