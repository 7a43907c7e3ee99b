"""Sums of a design with dummies, at a cost that does not grow with their number."""

from __future__ import annotations

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Deferred, Table, spans
from .._kernels.clusters import add_level_sums
from .._kernels.extended import two_sum
from .._machine import run_tasks
from .._typing import Array
from .products import weight_exponent
from .sums import Sums

_FEWEST_DUMMIES = 12
_BLOCK_ROWS = 2048
_NO_WEIGHTS = np.empty(0)


def split_dummies(X: Table) -> tuple[Table, list[Deferred], Array] | None:
    """The other columns, the parts that are dummies, and which columns those are; if worthwhile."""
    whole = [
        isinstance(p, Deferred) and p.codes is not None and p.columns.start == 0 for p in X.parts
    ]
    marked = (
        np.repeat(whole, [Table([part], 0).width for part in X.parts])
        if any(whole)
        else np.empty(0)
    )
    if marked.sum() < _FEWEST_DUMMIES:
        return None
    others = Table([part for part, own in zip(X.parts, whole, strict=True) if not own], X.n_rows)
    return (
        others,
        [p for p, own in zip(X.parts, whole, strict=True) if own and isinstance(p, Deferred)],
        marked,
    )


def with_dummies(others: Dataset, sums: Sums, parts: list[Deferred], marked: Array) -> Sums:
    """From the exact `sums` of the `others`, those of the whole design."""
    table = others.table()
    weights = others.weights
    k = sums.n_targets
    q = table.width
    levels = int(marked.sum())
    unit = weight_exponent(weights)
    edges = np.cumsum([0, *(len(part.columns) for part in parts)])
    scale = np.ldexp(1.0, unit - sums.exponent)
    total = np.zeros((2, levels, q + levels))

    def task(span: tuple[int, int]) -> Array:
        out = np.zeros(total.shape)
        for start, stop in spans(span[1] - span[0], _BLOCK_ROWS):
            rows = slice(span[0] + start, span[0] + stop)
            block = np.ascontiguousarray(
                table.read(rows.start, rows.stop, sums.shift, scale, True).swapaxes(1, 2)
            )
            codes = np.array([part.codes[rows] for part in parts])  # type: ignore[index]
            own = _NO_WEIGHTS if weights is None else np.ldexp(weights[rows], -2 * unit)
            add_level_sums(block, codes, edges, own, out)
        return out

    def merge(span: tuple[int, int], out: Array) -> None:
        total[0], lost = two_sum(total[0], out[0])
        total[1] += lost + out[1]

    run_tasks(task, spans(table.n_rows, max(2**16, levels * levels // 4)), others.threads, merge)
    # All products, with the dummies after the other columns; then each is moved to its place.
    d = sums.d + levels
    size = q + levels
    full = np.zeros((2, size, size))
    full[:, :q, : sums.d] = sums.values[:, :, :-1]
    full[:, q:] = two_sum(*total)
    place = np.concatenate(
        [[0], 1 + np.flatnonzero(~marked), d + np.arange(k), 1 + np.flatnonzero(marked)]
    )
    order = np.argsort(place)
    values = np.zeros((2, size, d + 1))
    values[:, :, :d] = full[
        :, np.maximum.outer(order, order[:d]), np.minimum.outer(order, order[:d])
    ]
    values[:, d:, d] = sums.values[:, sums.d :, -1]
    frame = (
        np.append(x, np.full(levels, fill))[order]
        for x, fill in ((sums.shift, 0.0), (sums.exponent, unit), (sums.rounding, 0.0))
    )
    return Sums(values, *frame, sums.count)  # type: ignore[call-arg, arg-type]
