"""Sums of products over a table, cut into tasks that depend on its shape alone."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.table import Deferred, Table, spans
from .._kernels import gram
from .._kernels.extended import add_block
from .._kernels.pack import DEPTH
from .._machine import by_pieces, run_tasks
from .._typing import Array

_BLOCK_COLUMNS = 528  # each block is packed once for every other
_TILE_MULTIPLE = 24  # of every tile's sides
_TASKS = 64
# In multiply-adds. Shorter tasks are mostly overhead, and longer ones delay Ctrl-C.
_LEAST_WORK = 2**23
_MOST_WORK = 2**31
_PACKING_WORK = 16  # for each number
_LEAST_ROWS = 8 * DEPTH
_MERGE_ROWS = 8  # for each column: makes merging a task's result cheap beside computing it
_MOST_ROWS = 256 * DEPTH  # bounds the growth of rounding errors in a plain sum


class _Block(NamedTuple):
    """A block of the result, and the columns packed to compute it."""

    table: Table
    shift: Array
    scale: Array
    top: int
    left: int
    first: int  # the packed column that is the block's first row
    across: int
    squared: int  # the first packed column whose square is wanted


def largest(weights: Array, threads: int) -> float:
    return float(np.max(by_pieces(lambda own: weights[own].max(), len(weights), threads)))


def weight_exponent(weights: Array | None, threads: int = 1) -> int:
    """The power of two that brings the largest root of a weight near one."""
    return 0 if weights is None else max(math.frexp(largest(weights, threads))[1] // 2, -500)


def _even_spans(start: int, stop: int) -> list[tuple[int, int]]:
    """Blocks of columns, of like size."""
    count = -(-(stop - start) // _BLOCK_COLUMNS)
    size = -(-(stop - start) // (count * _TILE_MULTIPLE)) * _TILE_MULTIPLE if count else 1
    return [(start + left, start + right) for left, right in spans(stop - start, size)]


def _blocks(table: Table, d: int, shift: Array, scale: Array, skipped: int) -> list[_Block]:
    q = table.width
    if q <= _BLOCK_COLUMNS:
        return [_Block(table, shift, scale, skipped, 0, skipped, d, d)]
    down = _even_spans(skipped, q)
    across = [span for span in _even_spans(0, skipped) + down if span[0] < d]
    blocks = []
    for top, bottom in down:
        for left, right in across:
            if left < bottom:
                right = min(right, d)
                ranges = [(top, bottom)] if left == top else [(left, right), (top, bottom)]
                packed = np.concatenate([np.arange(*bounds) for bounds in ranges])
                first = len(packed) - (bottom - top)
                squared = first + max(d - top, 0) if left == 0 else len(packed)
                columns = table.select(*ranges), shift[packed], scale[packed]
                blocks.append(_Block(*columns, top, left, first, right - left, squared))
    return blocks


def _task_rows(n: int, blocks: list[_Block]) -> int:
    if n <= _LEAST_ROWS:
        return _LEAST_ROWS
    work = max(
        (block.table.width - block.first) * block.across // (1 if block.first else 2)
        + _PACKING_WORK * block.table.width
        for block in blocks
    )
    rows = max(
        n * len(blocks) // _TASKS, _LEAST_WORK // work, _LEAST_ROWS, _MERGE_ROWS * blocks[0].across
    )
    rows = min(rows, _MOST_WORK // work, _MOST_ROWS)
    tasks = -(-n // rows)
    tasks = 1 << (tasks - 1).bit_length() if tasks < _TASKS else tasks  # divides among threads
    return -(-n // (tasks * DEPTH)) * DEPTH


def sum_products(
    table: Table,
    d: int,
    weights: Array | None,
    shift: Array,
    scale: Array,
    exact: bool,
    threads: int,
    first: int = 0,
) -> Array:
    """Sums of products of (value - shift) * scale, laid out as `_kernels.moments` describes.

    Weights are divided by 4 ** weight_exponent(weights). Rows before `first` are left out.
    """
    blocks = _blocks(table if exact else table.rough(), d, shift * scale, scale, first)
    weight_scale = 4.0 ** -weight_exponent(weights, threads)
    address = 0 if weights is None else weights.ctypes.data
    values = np.zeros((2, table.width - first, d + 1))

    def task(item: tuple[tuple[int, int], _Block]) -> Array:
        span, block = item
        width = block.table.width
        out = np.zeros(
            (1 + exact, width - block.first + gram.OVERHANG, block.across + gram.OVERHANG)
        )
        work = np.empty(gram.work_size(width, exact))
        ahead = np.empty(width, np.int64)
        tiles = gram.tile_corners(width, block.first, block.across)
        for start, count, layout in block.table.blocks(*span):
            gram.accumulate(
                layout,
                count,
                block.shift,
                block.scale,
                address and address + 8 * start,
                weight_scale,
                *tiles,
                block.first,
                block.squared,
                work,
                ahead,
                out,
            )
        return out

    def merge(item: tuple[tuple[int, int], _Block], out: Array) -> None:
        block = item[1]
        add_block(
            values,
            block.top - first,
            block.left,
            out,
            block.table.width - block.first,
            block.across,
        )

    row_spans = spans(table.n_rows, _task_rows(table.n_rows, blocks))
    run_tasks(task, [(span, block) for span in row_spans for block in blocks], threads, merge)
    return values


def cross_products(
    a: Array,
    table: Table,
    weights: Array | None,
    shift: Array,
    scale: Array,
    threads: int,
    exact: bool = True,
) -> Array:
    """((table - shift) * scale).T @ a in double-double, with weights as in `sum_products`."""
    k = a.shape[-1]
    # Near one, so that the squares which bound the compensated sums stay in range.
    peak = np.abs(a if a.ndim == 2 else a[0]).max(axis=0)
    unit = np.ldexp(1.0, -np.frexp(peak)[1].clip(-1000, 1000))
    both = Table([a, *table.parts], table.n_rows)
    frame = np.concatenate([np.zeros(k), shift]), np.concatenate([unit, scale])
    return sum_products(both, k, weights, *frame, exact, threads)[:, k:, :k] / unit


def outer_sum(rows: Array | Callable[[int, int], Array], n: int, width: int, threads: int) -> Array:
    """The sum of v v' over n rows v: an array, or a function from a span to (column, row)."""

    def fetch(span: slice, columns: slice) -> Array:
        return rows(span.start, span.stop)[columns, : span.stop - span.start].T  # type: ignore[operator]

    table = Table([Deferred(fetch, range(width), 0.0) if callable(rows) else rows], n)
    values = sum_products(table, width, None, np.zeros(width), np.ones(width), False, threads)
    lower = np.tril(values[0, :, :width])
    return lower + np.tril(lower, -1).T
