"""The rows of a likelihood whose dummies come as codes."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._data.coded import GAP
from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._families import Family
from ..._kernels.gradient import add_coded_gradient, padded
from ..._typing import Array
from ..dummy_sums import all_products, column_products, dense_places
from ..products import sum_products, weight_exponent
from .frames import Frame
from .rows import Rows, with_weights
from .sparse_rows import SparseRows, by_rows

_SLOT_COST = 8  # in numbers of a dense column


class CodedRows(Rows):
    """The table has the other columns, and then the slots. The frame leaves dummies as they are."""

    is_sparse = True

    def __init__(
        self, data: Dataset, family: Family, m: int, frame: Frame, unit: float | None = None
    ) -> None:
        super().__init__(data, family, m, frame, unit)
        self.split = split = data.X.split
        self.places = dense_places(split, data.X.width, 0)
        parts, offsets, columns = split.slot_columns()
        others = np.append(self.places, np.arange(self.d, self.table.width))
        self.table = Table([*with_weights(data.with_columns(split.dense)).parts, *parts], self.n)
        self.shift = np.append(self.shift[others], offsets)
        self.scale = np.append(self.scale[others], np.ones(len(parts)))
        self.entries = self.n * (len(self.places) + split.n_slots)
        self._weight_column = len(self.places)
        self._columns = 1 + columns.clip(-1)  # of each cell
        self._columnless = np.flatnonzero(columns < 0)
        # A gap in a row that has weight must show in the loss.
        self._blanks = np.where(columns[self._columnless] == GAP, np.nan, 0.0)

    def with_response(self, data: Dataset) -> Rows:
        return CodedRows(data, self.family, self.m, self.frame)

    def for_steps(self) -> Rows:
        return self._as_sparse

    @cached_property
    def _as_sparse(self) -> Rows:
        data = self.data
        return SparseRows.of(data, self.family, self.m, self.frame, by_rows(data), self.unit)

    def _pass(self, beta: Array) -> tuple[Any, Array, Any, int]:
        effects = beta.take(self._columns, axis=1)
        effects[:, self._columnless] = self._blanks
        levels = self.split.n_slots, effects
        return add_coded_gradient, beta[:, self.places], levels, len(self._columns)

    def _gradient(self, sums: Array) -> Array:
        gradient = np.empty((self.m, self.d))
        for own, source in zip(gradient, sums, strict=True):
            own[self._columns] = source[padded(len(self.places)) :]
            own[self.places] = source[: len(self.places)]
        return gradient

    def _task_count(self) -> int:
        """Each task has a gradient of its own, which must cost less than its rows do."""
        work = self.entries + self.n * self.split.n_slots * _SLOT_COST
        return 1 << (work // max(2**19, 32 * self.d)).bit_length()

    def _products(self, weights: Array, d: int, exact: bool) -> Array:
        split = self.split
        places = self.places
        threads = self.data.threads
        table = Table([self.data.ones(), *split.dense.parts], self.n)
        frame = self.frame.shift[places], self.frame.scale[places]
        dense = sum_products(table, min(d, len(places)), weights, *frame, exact, threads)
        if d > 1:
            values = all_products(split, places, self.d, dense, table, frame, weights, threads)
        else:
            values = column_products(split, places, self.d, dense, weights, threads)
            values[:, :, 0] *= self.frame.scale[0]
        values *= 4.0 ** weight_exponent(weights)
        return values
