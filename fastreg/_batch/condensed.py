"""Groups whose rows lie in many chunks. Each travels as at most q + 1 rows with its moments."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._data.cells import Cells, distinct, row_cells
from .._data.dataset import Dataset
from .._data.groups import Groups, arranged, sorted_keys
from .._data.labels import LabelColumns, Totals, concatenated, label_tuples
from .._data.table import BLOCK_SIZE, Table, spans, with_roundoff
from .._kernels.condense import condense
from .._typing import Array


@dataclass(frozen=True)
class Condensed:
    """For one target. The rows are in the order of their groups' sorted keys."""

    keys: list[Array]
    counts: Array  # of each group's original rows with weight
    bounds: Array
    rows: Array  # [X, y] in double-double, (2, q, rows)
    weights: Array
    rounding: Array  # of each original column

    @classmethod
    def of(cls, data: Dataset, groups: Groups, keys: list[Array], p: int) -> Condensed:
        n = data.X.n_rows
        weights = np.ones(n) if data.weights is None else data.weights
        kept = np.arange(n)[groups.rows(0, groups.size)]
        bounds = groups.bounds
        if data.dropped:
            counted = weights[kept] > 0
            kept = kept[counted]
            bounds = np.append(0, counted.cumsum())[bounds]
        table = Table([*data.X.parts, *data.y.parts] if len(kept) else [np.empty((n, p + 1))], n)
        rows = _condensed(table.addressable(), weights, kept, bounds)
        result = cls(keys, np.diff(bounds), *rows, table.rounding() * bool(len(kept)))
        if not np.isfinite(result.rows).all():
            data.require_finite()
        return result

    def __add__(self, other: Condensed) -> Condensed:
        columns = (
            LabelColumns(x, "groups") for x in map(concatenated, self.keys, other.keys, strict=True)
        )
        keys, codes = sorted_keys([column.in_order(0, None, "groups") for column in columns])
        counts = np.zeros(len(keys[0]), np.int64)
        np.add.at(counts, codes, np.append(self.counts, other.counts))
        sizes = np.append(np.diff(self.bounds), np.diff(other.bounds))
        groups = arranged(codes.repeat(sizes), len(counts))
        rows = np.dstack([self.rows, other.rows])
        weights = np.append(self.weights, other.weights)
        table = Table([rows.swapaxes(1, 2)], len(weights))
        order = np.arange(len(weights))
        order = order[groups.rows(0, groups.size)]
        rounding = np.maximum(self.rounding, other.rounding)
        return Condensed(keys, counts, *_condensed(table, weights, order, groups.bounds), rounding)

    @property
    def mean_weights(self) -> Array:
        """Of each group's original rows."""
        codes = np.arange(len(self.counts)).repeat(np.diff(self.bounds))
        return np.bincount(codes, self.weights, len(self.counts)) / np.maximum(self.counts, 1)

    def as_rows(self, like: Dataset, counted: bool) -> Dataset:
        """If `counted`, each group's weights add up to its count, as frequencies would."""
        rows = self.rows.swapaxes(1, 2)
        weights = self.weights / (
            self.mean_weights.repeat(np.diff(self.bounds)) if counted else 1.0
        )
        columns = np.split(rows, rows.shape[2], axis=2)
        parts = list(
            map(with_roundoff, columns, np.maximum(self.rounding, 2.0**-53).tolist(), strict=True)
        )
        X = Table(parts[:-1], len(weights))
        y = Table(parts[-1:], len(weights))
        return Dataset(X, y, like.schema, weights, len(weights), like.threads)


@dataclass(frozen=True)
class GroupCells:
    """For one target and each set of tied categories: the weight of each cell in each group."""

    names: list[list[str]]
    totals: list[Totals]  # their keys are those of the groups, and then the cells' codes

    @classmethod
    def of(cls, data: Dataset, groups: Groups, keys: Sequence[Array]) -> GroupCells:
        names = []
        totals = []
        encoder = data.X.encoder if data.count else None
        for own, codes, cells in row_cells(data.schema.x.encoded, encoder.codes) if encoder else []:
            weights = groups.cell_weights(cells, codes.shape[1], data.weights)
            group, cell = np.nonzero(weights)
            names.append(own)
            totals.append(
                Totals([*(key[group] for key in keys), *codes[:, cell]], weights[group, cell, None])
            )
        return cls(names, totals)

    def __add__(self, other: GroupCells) -> GroupCells:
        if not (self.names and other.names):
            return self if self.names else other
        return GroupCells(
            self.names, list(map(operator.add, self.totals, other.totals, strict=True))
        )

    def arranged(self, keys: list[Array]) -> list[Cells] | None:
        """With a row of weights for each of these groups."""
        places = {key: place for place, key in enumerate(label_tuples(keys))}
        tallies = []
        for names, (own, sums) in zip(self.names, self.totals, strict=True):
            codes = np.array(own[len(keys) :], np.int32)
            cells = distinct(list(codes))
            weights = np.zeros((len(places), cells.size))
            weights[[places[key] for key in label_tuples(own[: len(keys)])], cells.codes] = sums[
                :, 0
            ]
            tallies.append(Cells(names, codes[:, cells.firsts()], weights))
        return tallies or None


def _condensed(
    table: Table, weights: Array, order: Array, bounds: Array
) -> tuple[Array, Array, Array]:
    """A block of rows at a time, so a group that spans several keeps q + 1 rows from each."""
    q = table.width
    corners = linalg.helmert(q + 1) * (q + 1) ** 0.5
    size = max(BLOCK_SIZE // q, 8 * q)
    sizes = np.zeros(len(bounds) - 1, np.int64)
    work = np.empty((q + 1, min(size, len(order))))
    blocks = [np.empty((2, q, 0))]
    shares = [np.empty(0)]
    for start, stop in spans(len(order), size):
        first = bounds.searchsorted(start, "right") - 1
        last = bounds.searchsorted(stop)
        edges = bounds[first : last + 1].clip(start, stop) - start
        own = order[start:stop]
        sizes[first:last] += (kept := np.minimum(np.diff(edges), q + 1))
        blocks.append(np.empty((2, q, kept.sum())))
        shares.append(np.empty(kept.sum()))
        rows = table.local(own).read_padded(np.ones(q), exact=True)
        condense(rows, weights[own], edges, corners, work, np.empty(q + 1), blocks[-1], shares[-1])
    return np.append(0, sizes.cumsum()), np.dstack(blocks), np.concatenate(shares)
