"""`Moments`: a summary of rows that can be updated, added and stored."""

from __future__ import annotations

import copy
from typing import Any, Literal

import numpy as np

from .._data.dataset import Dataset, Schema, read_dataset
from .._machine import thread_count
from .._records import public
from .._solvers.gather import gather
from .._solvers.sums import Sums
from .parameters import check_parameters
from .storage import Stored


@public
class Moments(Stored):
    """The weighted means and products of X and y: all that a least-squares fit needs.

    Feed it chunks with `update`, combine the work of several processes with `+`, and pass it to
    an estimator's `fit_moments`. Its size depends on the number of columns only.

    Parameters
    ----------
    missing : {"raise", "drop"}, default="raise"
        What to do about a row that holds a NaN, a null or a masked entry.
    n_jobs : int, optional
        Threads. The default is every core this process may use.
    """

    def __init__(
        self, *, missing: Literal["raise", "drop"] = "raise", n_jobs: int | None = None
    ) -> None:
        self.missing = missing
        self.n_jobs = n_jobs
        self._sums: Sums | None = None
        self._schema: Schema | None = None
        check_parameters(self)

    @property
    def n(self) -> int:
        """The number of rows that have counted: complete, and of positive weight."""
        return 0 if self._sums is None else self._sums.count

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Moments:
        """Add rows, and return self. After an error it is as it was."""
        threads = thread_count(self.n_jobs)
        data = read_dataset(X, y, sample_weight, self.missing, threads, self._schema, "Moments")
        if data.count:
            vars(self).update(_sums=extended_by(self._sums, data), _schema=data.schema)
        elif self._sums is not None:
            self._sums = self._sums.tallied(data)
        return self

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        result = copy.copy(self)
        if self._sums is None or self._schema is None:
            result._sums, result._schema = other._sums, other._schema
        elif other._sums is not None and other._schema is not None:
            result._sums = self._sums + _arranged(other._sums, other._schema, self._schema)
        return result

    def __radd__(self, other: int) -> Moments:
        """Lets `sum` start from 0."""
        return copy.copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        if self._schema is None:
            return "Moments(empty)"
        shape = f"columns={self._schema.x.width}, targets={self._schema.y.width}"
        return f"Moments(rows={self.n}, {shape})"


def extended_by(sums: Sums | None, data: Dataset) -> Sums:
    more = gather(data)[0].tallied(data)
    return more if sums is None else sums + more


def _arranged(sums: Sums, schema: Schema, like: Schema) -> Sums:
    """`sums` with its columns in the order of `like`."""
    if repr(like.x.terms) != repr(schema.x.terms) and (like.x.terms and schema.x.terms):
        raise ValueError(
            "These Moments have different categorical columns or levels, so they cannot be added. "
            "Update one Moments with all chunks, starting from one that has every level."
        )
    x = like.x.positions_in(schema.x, "X", "the other Moments")
    y = like.y.positions_in(schema.y, "y", "the other Moments")
    if x is None and y is None:
        return sums
    design = np.array([-1, *(x or range(like.x.width))]) + 1
    return sums.take(design, np.array(y or range(like.y.width)))
