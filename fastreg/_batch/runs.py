"""The rows of many problems: all of them as a `Batch`, and a few neighbours at hand as a `Run`."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.numbering import Labels, numbered
from .._typing import Array


def spans_of(lengths: Array) -> Array:
    """For problems that lie one after another."""
    stops = np.cumsum(lengths)
    return np.column_stack([stops - lengths, stops])


class Run(NamedTuple):
    """Problem k has the rows spans[k, 0] to spans[k, 1] of `data`. Windows share theirs."""

    data: Dataset
    spans: Array
    clusters: list[Array]  # for each way, a code for every row

    @property
    def size(self) -> int:
        return len(self.spans)

    @property
    def lengths(self) -> Array:
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def weights(self) -> Array:
        return np.ones(self.data.X.n_rows) if self.data.weights is None else self.data.weights

    @property
    def rows(self) -> Array:
        """Those of each problem in turn."""
        apart = spans_of(self.lengths)
        return np.arange(self.lengths.sum()) + self.repeated(self.spans[:, 0] - apart[:, 0])

    def some(self, which: Array) -> Run:
        return self._replace(spans=self.spans[which])

    def apart(self) -> Run:
        """The same problems one after another, each with rows of its own."""
        apart = spans_of(self.lengths)
        if np.array_equal(apart, self.spans) and apart[-1, 1] == self.data.X.n_rows:
            return self
        rows = self.rows
        return Run(self.data.gathered(rows), apart, [own[rows] for own in self.clusters])

    def observations(self, weights: Array | None, frequencies: bool = False) -> Array:
        """Each problem's rows that have some `weights`, or else the copies of them."""
        if weights is None:
            return self.lengths
        before = np.append(0, np.cumsum(weights if frequencies else weights > 0))
        return before[self.spans[:, 1]] - before[self.spans[:, 0]]

    def repeated(self, values: Array) -> Array:
        """Each problem's, for each of its rows."""
        return np.repeat(values, self.lengths, axis=0)

    def totals(self, values: Array, reduce: np.ufunc = np.add) -> Array:
        """Over each problem's rows, once they are `apart`."""
        has_rows = self.lengths > 0
        totals = np.zeros(self.size)
        totals[has_rows] = reduce.reduceat(values, self.spans[has_rows, 0])
        return totals

    def labels(self, kept: Array | None = None) -> list[Labels]:
        """The clusters of the `kept` rows, or of all."""
        return [numbered(own if kept is None else own[kept]) for own in self.clusters]


class Batch(NamedTuple):
    """Problem k has the rows order[spans[k, 0] : spans[k, 1]]. Neither bound ever falls."""

    data: Dataset
    spans: Array
    order: Array | None = None  # None if the rows are arranged already
    places: Array | None = None  # of the problems' results, if they come in another order
    halvings: Array | None = None  # for each place in `order`: a clock by which weights decay

    def addressable(self) -> Batch:
        return self if self.order is None else self._replace(data=self.data.addressable())

    def places_of(self, first: int, last: int) -> slice | Array:
        return slice(first, last) if self.places is None else self.places[first:last]

    def run(self, first: int, last: int, clusters: list[Array], direct: bool = True) -> Run:
        """Unless the tables must be `direct`, rows in place are not copied."""
        top = int(self.spans[first, 0])
        own = slice(top, int(self.spans[last - 1, 1]))
        rows = own if self.order is None else self.order[own]
        data = self.data.gathered(rows) if direct else self.data.local(rows)
        run = Run(data, self.spans[first:last] - top, [codes[rows] for codes in clusters])
        if self.halvings is None:
            return run
        clock = self.halvings[own]
        decay = np.exp2(clock[run.rows] - run.repeated(clock[run.spans[:, 1] - 1]))
        run = run.apart()
        return run._replace(data=run.data.reweighted(run.weights * decay))
