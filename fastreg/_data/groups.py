"""Rows arranged by their labels."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.clusters import count_codes, sort_rows
from .._machine import map_tasks, require_memory
from .._typing import Array
from .labels import LabelColumns
from .table import spans

_SORTED_ROWS = 2**15


class Groups(NamedTuple):
    """Group k has rows order[bounds[k] : bounds[k + 1]], in their own order or by time."""

    bounds: Array
    order: Array | None = None  # None if the rows are arranged already

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    @property
    def spans(self) -> Array:
        """Each one's first place and the one after its last, (groups, 2)."""
        return np.column_stack([self.bounds[:-1], self.bounds[1:]])

    def rows(self, first: int, last: int) -> slice | Array:
        """Of the groups from `first` up to `last`."""
        own = slice(int(self.bounds[first]), int(self.bounds[last]))
        return own if self.order is None else self.order[own]

    def codes(self, n: int) -> Array:
        """Each of the n rows' group, or -1."""
        codes = np.full(n, -1)
        codes[self.rows(0, self.size)] = np.repeat(np.arange(self.size), np.diff(self.bounds))
        return codes

    def cell_weights(self, cells: Array, size: int, weights: Array | None) -> Array:
        """(groups, size), from each row's cell. A negative one is none."""
        require_memory(16 * self.size * size, f"The levels of {self.size:,} groups")
        codes = self.codes(len(cells))
        kept = (codes >= 0) & (cells >= 0)
        own = None if weights is None else weights[kept]
        totals = np.bincount(codes[kept] * size + cells[kept], own, self.size * size)
        return totals.reshape(self.size, size).astype(np.float64, copy=False)


class Grouping(NamedTuple):
    groups: Groups  # in the order of their keys
    keys: Sequence[Array] = ()  # each column of those
    names: Sequence[Any] = ()
    categories: Sequence[list[str] | None] = ()  # see `polars_categories`


def read_groups(groups: Any, n: int, missing: str, threads: int = 1) -> Grouping:
    """No `groups` are one of all rows."""
    if groups is None:
        return Grouping(Groups(np.array([0, n])))
    labels = LabelColumns(groups, "groups", n, threads)
    kept = None
    if not len(labels):
        raise ValueError("groups must have at least one column of labels.")
    if labels.missing is not None:
        if missing != "drop":
            raise ValueError(
                f"groups has no label in row {int(labels.missing.argmax())}. "
                'Fill it in, or set missing="drop".'
            )
        kept = np.flatnonzero(~labels.missing)
    keys, codes = sorted_keys(
        [labels.in_order(j, kept, "groups") for j in range(len(labels))], threads
    )
    found = arranged(codes, len(keys[0]), kept, threads)
    return Grouping(found, keys, labels.names, labels.polars_categories())


def by_time(groups: Groups, times: Array, threads: int) -> tuple[Groups, Array]:
    """With each group's rows in a stable order of their `times`, and the times in that order."""
    bounds, order = groups
    n = int(bounds[-1])
    clock = np.empty(n, times.dtype)
    found = np.empty(n, np.int64)

    def task(span: tuple[int, int]) -> bool:
        own = slice(*bounds[list(span)])
        rows = np.arange(own.start, own.stop) if order is None else order[own]
        values = times[own] if order is None else times.take(rows)
        sizes = np.diff(bounds[span[0] : span[1] + 1])
        local = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        falls = ((values[1:] < values[:-1]) & (local[1:] == local[:-1])).any()
        places: Any = slice(None)
        if falls:
            places = _stable_order(values)
            places = arranged(local[places], len(sizes), places).order
        found[own] = rows[places]
        clock[own] = values[places]
        return bool(falls)

    edges = np.unique(bounds.searchsorted([*range(0, n, _SORTED_ROWS), n])).tolist()
    moved = map_tasks(task, list(itertools.pairwise(edges)), threads)
    return Groups(bounds, found if any(moved) else order), clock


def _stable_order(times: Array) -> Array:
    """NumPy sorts values much faster than places, so each key carries its own place."""
    bits = len(times).bit_length()
    if times.dtype.kind == "f" or (int(times.max()) - int(times.min())) >> (63 - bits):
        times = np.unique(times, return_inverse=True)[1]
    keys = ((times - times.min()) << bits) + np.arange(len(times))
    keys.sort()
    return keys & ((1 << bits) - 1)


def grouped(columns: Sequence[Array]) -> tuple[Groups, list[Array]]:
    """For columns of labels without gaps: the groups, and their keys."""
    found = [LabelColumns(own, "groups").in_order(0, None, "groups") for own in columns]
    keys, codes = sorted_keys(found)
    return arranged(codes, len(keys[0])), keys


def sorted_keys(columns: list[tuple[Array, Array]], threads: int = 1) -> tuple[list[Array], Array]:
    """From each column's sorted labels and places, those of the combinations that occur."""
    keys = [columns[0][0]]
    codes = columns[0][1]
    for values, own in columns[1:]:
        pairs = LabelColumns(codes.astype(np.int64) * len(values) + own, "groups", None, threads)
        found, codes = pairs.in_order(0, None, "groups")
        keys = [*(key[found // len(values)] for key in keys), values[found % len(values)]]
    return keys, codes


def arranged(codes: Array, size: int, kept: Array | None = None, threads: int = 1) -> Groups:
    """From the group of each of the `kept` rows, or of all. Each thread sorts a span of them."""
    n = len(codes)
    tasks = max(1, min(threads, n // max(_SORTED_ROWS, 4 * size)))
    row_spans = spans(n, -(-n // tasks) or 1)

    def count(span: tuple[int, int]) -> tuple[Array, bool]:
        own = np.zeros(size + 1, np.int64)
        is_sorted = count_codes(codes[slice(*span)], own)
        np.maximum.accumulate(own, out=own)  # for groups without rows
        return own, is_sorted and codes[max(0, span[0] - 1)] <= codes[span[0]]

    counted = map_tasks(count, row_spans, threads)
    bounds = np.zeros(size + 1, np.int64)
    for own, _ in counted:
        bounds += own
    if all(is_sorted for _, is_sorted in counted):
        return Groups(bounds, kept)
    places = [bounds[:-1].copy()]
    for own, _ in counted[:-1]:
        places.append(places[-1] + np.diff(own))
    order = np.empty(n, np.int64)

    def sort(at: int) -> None:
        sort_rows(codes[slice(*row_spans[at])], row_spans[at][0], places[at], order)

    map_tasks(sort, range(len(row_spans)), threads)
    return Groups(bounds, order if kept is None else kept[order])
