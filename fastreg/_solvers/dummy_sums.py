"""Sums of a design with dummies, at a cost that follows its rows and not their number."""

import numpy as np

from .._data.coded import level_totals
from .._data.table import Split, Table, spans
from .._kernels.extended import two_sum
from .._kernels.levels import add_level_products
from .._kernels.pack import LINE
from .._machine import run_tasks
from .._typing import Array
from .products import weight_exponent

_BLOCK_NUMBERS = 2**15
_TASK_ROWS = 2**16
_NO_WEIGHTS = np.empty(0)


def dense_places(X: Split, p: int, k: int) -> Array:
    """Where [1, the dense columns, y] stand in [1, X, y]."""
    return np.concatenate([[0], 1 + X.columns, 1 + p + np.arange(k)])


def column_products(
    X: Split, places: Array, q: int, dense: Array, weights: Array | None, threads: int
) -> Array:
    """As `sum_products` gives them for q columns and d = 1, from those at `places`."""
    values = np.zeros((2, q, 2))
    values[:, places] = dense
    weights = _scaled(weights)
    for cells, own, columns in X.slots:
        totals = level_totals(cells, len(columns), weights, threads, own)
        values[0, 1 + columns[columns >= 0]] = totals.T[columns >= 0]
    return values


def all_products(
    X: Split,
    places: Array,
    q: int,
    dense: Array,
    table: Table,
    frame: tuple[Array, Array],
    weights: Array | None,
    threads: int,
) -> Array:
    """As `sum_products` gives them for [1, X, y], from those of `table`, which is at `places`.

    The dummies are neither shifted nor scaled, and their products are in double-double.
    """
    known = dense.shape[2] - 1
    dummies = np.delete(np.arange(q), places)
    d = known + len(dummies)
    by_level, crossed = _level_products(X, dummies - 1, table, frame, _scaled(weights), threads)
    values = np.zeros((2, q, d + 1))
    values[:, places[:, None], np.append(places[:known], d)] = dense
    values[:, places[:, None], dummies] = by_level.transpose(1, 2, 0)
    values[:, dummies[:, None], places[:known]] = by_level[:, :, :known].swapaxes(0, 1)
    for layer in range(2):  # a pair was summed on one side of the diagonal only
        own = crossed[:, :, layer]
        values[layer, dummies[:, None], dummies] = np.where(own != 0, own, own.T)
    values[:, :d, :d] *= np.tri(d, dtype=bool)
    return values


def _scaled(weights: Array | None) -> Array | None:
    root = 2.0 ** -weight_exponent(weights)
    return weights if weights is None or root == 1 else weights * root * root


def _level_products(
    X: Split,
    dummies: Array,
    table: Table,
    frame: tuple[Array, Array],
    weights: Array | None,
    threads: int,
) -> tuple[Array, Array]:
    """With the table's columns, (dummies, 2, columns), and each other, (dummies, dummies, 2)."""
    parts, offsets, columns = X.slot_columns()
    whole = Table([*table.parts, *parts], table.n_rows)
    shift = np.append(frame[0], offsets)
    scale = np.append(frame[1], np.ones(len(parts)))
    places = np.where(columns < 0, -1, np.searchsorted(dummies, columns))
    size = len(dummies)
    width = -(-table.width // LINE) * LINE
    depth = max(LINE, _BLOCK_NUMBERS // whole.width)
    totals: list[Array] = []

    def task(span: tuple[int, int]) -> list[Array]:
        out = [np.zeros((size, 2, width)), np.zeros((size, size, 2))]
        work = np.empty(len(parts) // 2, np.int64), np.zeros((depth, 2, width))
        for start in range(*span, depth):
            stop = min(start + depth, span[1])
            block = whole.read(start, stop, shift, scale, exact=True).base
            own = _NO_WEIGHTS if weights is None else weights[start:stop].copy()
            add_level_products(block, stop - start, own, places, *work, *out)
        return [out[0].swapaxes(0, 1), np.moveaxis(out[1], 2, 0)]

    def merge(span: tuple[int, int], outs: list[Array]) -> None:
        for total, out in zip(totals, outs, strict=False):
            total[0], lost = two_sum(total[0], out[0])
            total[1] += lost + out[1]
        totals[:] = totals or outs

    run_tasks(task, spans(table.n_rows, max(_TASK_ROWS, 2 * size * size)), threads, merge)
    by_level, crossed = (np.array(two_sum(*total)) for total in totals)
    return by_level.swapaxes(0, 1)[:, :, : table.width], np.moveaxis(crossed, 0, 2)
