"""The Gram kernel: weighted, shifted sums of products, in register tiles over a packed panel.

Vectors run down the columns, so a tile of any width wastes no lanes.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._typing import Array
from . import extended
from .jit import kernel
from .pack import DEPTH, LINE, STRIDE, locate, misalignment, pack, weigh
from .simd import (
    LANES,
    REGISTERS,
    Pointer,
    Variable,
    fma,
    halves,
    join,
    loop,
    multiply_add,
    splat,
    sqrt,
    sum_lanes,
    traced,
)

# The largest tiles whose sums stay in registers. A compensated cell takes two.
PLAIN_HEIGHT = 3 * REGISTERS // 16
TILE_WIDTH = 4
COMPENSATED_HEIGHT = REGISTERS // 8
COMPENSATED_WIDTH = 2
OVERHANG = 8  # tiles read and write at most this many columns past the last
GROUP = 12  # columns that stay in the first-level cache while the others stream past

Grid = list[list[Variable]]


def _grid(height: int, width: int) -> Grid:
    return [[Variable(splat(0.0)) for _ in range(width)] for _ in range(height)]


def _cells(
    grid: Grid, left: Pointer, right: Pointer, rows: Any, ahead: Any, pace: Any
) -> Iterator[Any]:
    """Loop down the rows: each cell's place and its two factors.

    Meanwhile the input at address `ahead` is fetched, `pace` bytes for each row, so that reading
    overlaps arithmetic.
    """
    height = len(grid)
    width = len(grid[0])
    for top in loop(0, rows, LINE):
        Pointer.at(ahead + top * pace).prefetch()
        for down in range(0, LINE, LANES):
            xs: dict[int, Any] = {}
            ys: dict[int, Any] = {}
            cells = [(i, j) for i in range(height) for j in range(width)]
            # The shorter side stays in registers while the longer passes through one.
            for i, j in sorted(cells, key=lambda cell: cell[width > height]):
                if i not in xs:
                    xs[i] = (left + top).load(i * STRIDE + down)
                if j not in ys:
                    ys[j] = (right + top).load(j * STRIDE + down)
                yield i, j, xs[i], ys[j]


@traced()
def plain_tile(
    panel: Any, a: Any, b: Any, rows: Any, ahead: Any, pace: Any, out: Any, at: Any, out_stride: Any
) -> None:
    """Add the products of the columns from offsets a and b to the tile of `out` at `at`."""
    sums = _grid(PLAIN_HEIGHT, TILE_WIDTH)
    for i, j, x, y in _cells(sums, panel + a, panel + b, rows, ahead, pace):
        sums[i][j].value = multiply_add(x, y, sums[i][j].value)
    for i, row in enumerate(sums):
        target = out + (at + i * out_stride)
        target[0] = target.load(0, TILE_WIDTH) + sum_lanes(*(cell.value for cell in row))


@traced()
def compensated_tile(
    panel: Any,
    norms: Any,
    top: Any,
    left: Any,
    rows: Any,
    ahead: Any,
    pace: Any,
    out: Any,
    at: Any,
    out_stride: Any,
    out_low: Any,
) -> None:
    """`plain_tile` in double-double, at four operations a product.

    No partial sum exceeds the product of its columns' norms. A sum that starts at four times that
    changes by less than a factor of two, so `old - new` is exact, and a second FMA recovers what
    the first rounded away.
    """
    height = COMPENSATED_HEIGHT
    width = COMPENSATED_WIDTH
    for part in loop(0, TILE_WIDTH, width):
        sums = _grid(height, width)
        rests = _grid(height, width)
        offsets = [
            [4.0 * norms[top + i] * norms[left + part + j] for j in range(width)]
            for i in range(height)
        ]
        for i, j in ((i, j) for i in range(height) for j in range(width)):
            sums[i][j].value = splat(offsets[i][j])
        columns = panel + top * STRIDE, panel + (left + part) * STRIDE
        for i, j, x, y in _cells(sums, *columns, rows, ahead, pace):
            old = sums[i][j].value
            sums[i][j].value = new = fma(x, y, old)
            rests[i][j].value += fma(x, y, old - new)
        for i in range(0, height, 2):  # two rows fill a vector of four
            cells = [(row, j) for row in (i, i + 1) for j in range(width)]
            high = sum_lanes(*(sums[row][j].value - offsets[row][j] for row, j in cells))
            low = sum_lanes(*(rests[row][j].value for row, j in cells))
            first = out + (at + part + i * out_stride)
            second = first + out_stride
            total, carry = extended.two_sum(join(first.load(0, 2), second.load(0, 2)), high)
            rest = join(first.load(out_low, 2), second.load(out_low, 2)) + (low + carry)
            first[0], second[0] = halves(total)
            first[out_low], second[out_low] = halves(rest)


@traced(1)
def sum_of_squares(panel: Any, at: Any, rows: Any) -> Any:
    total = Variable(splat(0.0, LINE))
    for i in loop(0, rows, LINE):
        x = panel.load(at + i, LINE)
        total.value = multiply_add(x, x, total.value)
    return sum_lanes(total.value)


def work_size(width: int, exact: bool) -> int:
    """The number of doubles that `accumulate` needs as `work`."""
    return (1 + exact) * (width + OVERHANG) * STRIDE + 2 * DEPTH + width + OVERHANG + LINE


@functools.lru_cache(maxsize=64)
def tile_corners(width: int, first: int, across: int) -> tuple[Array, Array]:
    """The (i, j) of the plain tiles and of the compensated ones, in an order that suits caches."""

    def corners(height: int) -> Array:
        i, j = np.mgrid[first:width:height, 0:across:TILE_WIDTH]
        i, j = i[j < i + height], j[j < i + height]
        return np.column_stack([i, j])[np.lexsort((i, j, (i - first) // GROUP))]

    return corners(PLAIN_HEIGHT), corners(COMPENSATED_HEIGHT)


@traced(1)
def _measure(panel: Any, width: Any, rows: Any, low: Any, norms: Any) -> Any:
    """Store each column's norm, and return the sum of the squares of all low parts."""
    lows = Variable(splat(0.0, 1))
    for i in loop(0, width):
        norms[i] = sqrt(sum_of_squares(panel, i * STRIDE, rows))
        lows.value += sum_of_squares(panel, low + i * STRIDE, rows)
    return lows.value


@kernel
def accumulate(
    layout: Any,
    rows: int,
    shift: Any,
    scale: Any,
    weights: int,
    weight_scale: float,
    plain: Any,
    compensated: Any,
    first: int,
    squared: int,
    work: Any,
    ahead: Any,
    out: Any,
) -> None:
    """Add sums of products of z = sqrt(weight * weight_scale) * (value * scale - shift) to `out`.

    out[:, i - first, j] takes z_i z_j over the given tiles, and out[:, i - first, -1] takes
    z_i z_i for i >= squared. The sums are compensated if `out` has a layer for low parts.
    `weights` is an address, or 0. A NaN or infinity in a row that has weight reaches its column's
    square, which is the finite check.
    """
    width = len(shift)
    exact = len(out) - 1
    stride = out.shape[2]
    low = (width + OVERHANG) * STRIDE * exact
    out_low = out.shape[1] * stride * exact
    work = work[int(misalignment(work)) :]
    roots = work[(width + OVERHANG) * STRIDE + low :]
    norms = roots[2 * DEPTH :]
    for i in range(OVERHANG * STRIDE):
        work[width * STRIDE + i] = work[low + width * STRIDE + i] = 0.0
    for i in range(OVERHANG):
        norms[width + i] = 0.0
    # Fetching a column of the next panel is spread over up to eight tiles.
    pace = 8
    while pace > 1 and pace * len(plain) >= 16 * width:
        pace //= 2

    for start in range(0, rows, DEPTH):
        count = DEPTH if start + DEPTH < rows else rows - start
        pack(layout, len(layout), start, count, shift, scale, work, STRIDE, low)
        locate(layout, len(layout), start + DEPTH, ahead)
        if weights:
            weigh(work, width, count, low, weights + 8 * start, weight_scale, roots)
        # The terms are high * high, and if there are low parts, low * high and high * low.
        for term in range(3 if _measure(work, width * exact, count, low, norms) > 0.0 else 1):
            tiles = compensated if exact and term == 0 else plain
            for tile in range(len(tiles)):
                i = tiles[tile, 0]
                j = tiles[tile, 1]
                done = tile * pace
                run = ahead[done >> 3 if done >> 3 < width else width - 1] + (done & 7) * DEPTH
                at = (i - first) * stride + j
                if exact and term == 0:
                    compensated_tile(work, norms, i, j, count, run, pace, out, at, stride, out_low)
                else:
                    a = i * STRIDE + low * (term == 1)
                    b = j * STRIDE + low * (term == 2)
                    plain_tile(work, a, b, count, run, pace, out, at + out_low, stride)
        for i in range(squared, width):
            square = out[:, i - first, -1]
            at = i * STRIDE
            if exact:
                high, rest = extended.dot(work, low, at, at, count)
                square[0], square[1] = extended.add(square[0], square[1], high, rest)
            else:
                square[0] += sum_of_squares(work, at, count)
