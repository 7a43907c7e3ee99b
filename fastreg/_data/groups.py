"""Rows arranged by their labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.clusters import count_codes, sort_rows
from .._machine import require_memory
from .._typing import Array
from .labels import LabelColumns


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


def read_groups(groups: Any, n: int, missing: str, times: Array | None = None) -> Grouping:
    """With `times`, each group's rows are in their order. No `groups` are one of all rows."""
    if groups is None:
        return Grouping(Groups(np.array([0, n]), None if times is None else _time_order(times)))
    labels = LabelColumns(groups, "groups", n)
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
    keys, codes = sorted_keys([labels.in_order(j, kept, "groups") for j in range(len(labels))])
    if times is not None:
        times = times if kept is None else times[kept]
        steps = np.diff(codes)
        is_sorted = (steps >= 0).all() and not (times[1:] < times[:-1])[steps == 0].any()
        if not is_sorted and (order := _time_order(times)) is not None:
            codes, kept = codes[order], order if kept is None else kept[order]
    return Grouping(arranged(codes, len(keys[0]), kept), keys, labels.names)


def _time_order(times: Array) -> Array | None:
    """A stable order, unless they are in one."""
    if not (times[1:] < times[:-1]).any():
        return None
    distinct, codes = LabelColumns(times, "times").in_order(0, None, "times")
    return arranged(codes, len(distinct)).order


def grouped(columns: Sequence[Array]) -> tuple[Groups, list[Array]]:
    """For columns of labels without gaps: the groups, and their keys."""
    found = [LabelColumns(own, "groups").in_order(0, None, "groups") for own in columns]
    keys, codes = sorted_keys(found)
    return arranged(codes, len(keys[0])), keys


def sorted_keys(columns: list[tuple[Array, Array]]) -> tuple[list[Array], Array]:
    """From each column's sorted labels and places, those of the combinations that occur."""
    keys = [columns[0][0]]
    codes = columns[0][1]
    for values, own in columns[1:]:
        pairs = LabelColumns(codes.astype(np.int64) * len(values) + own, "groups")
        found, codes = pairs.in_order(0, None, "groups")
        keys = [*(key[found // len(values)] for key in keys), values[found % len(values)]]
    return keys, codes


def arranged(codes: Array, size: int, kept: Array | None = None) -> Groups:
    """From the group of each of the `kept` rows, or of all."""
    bounds = np.zeros(size + 1, np.int64)
    order = None
    if not count_codes(codes, bounds) or kept is not None:
        order = np.empty(len(codes), np.int64)
        sort_rows(codes, bounds[:-1].copy(), order)
    np.maximum.accumulate(bounds, out=bounds)  # for groups without rows
    return Groups(bounds, order if kept is None else kept[order])
