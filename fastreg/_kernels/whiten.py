"""Rows in an orthonormal basis of the design, with their residuals, leverage and scores."""

from collections.abc import Callable
from typing import Any

from . import extended
from .jit import kernel
from .pack import LINE, misalignment, pack
from .simd import (
    LANES,
    REGISTERS,
    Pointer,
    Variable,
    loop,
    multiply_add,
    select,
    splat,
    sqrt,
    traced,
)

# The largest tile whose sums stay in registers.
HEIGHT = 6
VECTORS = REGISTERS // 8
DEPTH = 64  # shallow, so that a panel stays in the first-level cache
STRIDE = DEPTH + LINE
# 1 - leverage below this is rounding error: plain sums keep about 11 digits.
SATURATED = 1e-9


def product_tile(left: Pointer, stride: Any, right: Callable[[Any], Pointer], depth: Any) -> Any:
    """Emit sums over j < depth of left[t * stride + j] times the vectors at right(j).

    Yields each sum with its t, below HEIGHT, and its vector's offset.
    """
    cells = [(t, v * LANES) for t in range(HEIGHT) for v in range(VECTORS)]
    sums = {cell: Variable(splat(0.0)) for cell in cells}
    rows = [left + t * stride for t in range(HEIGHT)]
    for j in loop(0, depth):
        source = right(j)
        vectors = [source.load(v * LANES) for v in range(VECTORS)]
        for t, row in enumerate(rows):
            factor = splat(row[j])
            for v, vector in enumerate(vectors):
                cell = sums[t, v * LANES]
                cell.value = multiply_add(factor, vector, cell.value)
    return [(t, at, cell.value) for (t, at), cell in sums.items()]


@traced()
def _multiply(
    matrix: Any, width: Any, extent: Any, panel: Any, columns: Any, roots: Any, out: Any, gap: Any
) -> None:
    """HEIGHT rows of `matrix` times the panel's first `extent` of `columns`, times `roots`."""
    for i in loop(0, DEPTH, VECTORS * LANES):

        def column(j: Any, i: Any = i) -> Pointer:
            return panel + (i + columns[j] * STRIDE)

        for t, at, total in product_tile(matrix, width, column, extent):
            (out + i)[t * gap + at] = total * (roots + i).load(at)


@traced()
def _multiply_exactly(
    matrix: Any,
    matrix_low: Any,
    width: Any,
    extent: Any,
    panel: Any,
    low: Any,
    columns: Any,
    roots: Any,
    out: Any,
    gap: Any,
) -> None:
    """`_multiply` in double-double, rounded once at the end."""
    for t in loop(0, HEIGHT):
        for i in loop(0, DEPTH, VECTORS * LANES):
            sums = [(Variable(splat(0.0)), Variable(splat(0.0))) for _ in range(VECTORS)]
            for j in loop(0, extent):
                factor = splat(matrix[t * width + j]), splat(matrix_low[t * width + j])
                column = panel + (i + columns[j] * STRIDE)
                for v, (high, rest) in enumerate(sums):
                    x = column.load(v * LANES), (column + low).load(v * LANES)
                    high.value, rest.value = extended.add_product(
                        high.value, rest.value, *x, *factor
                    )
            for v, (high, _) in enumerate(sums):
                (out + i)[t * gap + v * LANES] = high.value * (roots + i).load(v * LANES)


@traced()
def _finish(out: Any, gap: Any, rank: Any, shares: Any, power: Any, leverage: Any) -> None:
    """Store the leverage and, unless `power` is negative, turn the components into scores."""
    places = range(0, DEPTH, LANES)
    sums = [Variable(splat(0.0)) for _ in places]
    for t in loop(0, rank):
        for i, total in zip(places, sums, strict=True):
            x = (out + t * gap).load(i)
            total.value = multiply_add(x, x, total.value)
    factors = []
    for i, total in zip(places, sums, strict=True):
        share = shares.load(i)
        leverage[i] = height = total.value * share
        rest = 1.0 - height
        divisor = select(power > 1, rest * rest, select(power > 0, rest, splat(1.0)))
        factor = (out + rank * gap).load(i) * sqrt(share / divisor)
        factors.append(select(rest > SATURATED, factor, select(power > 0, splat(0.0), factor)))
    for t in loop(0, select(power < 0, rank * 0, rank)):
        for i, factor in zip(places, factors, strict=True):
            (out + t * gap)[i] = (out + t * gap).load(i) * factor


def work_size(width: int) -> int:
    return 2 * width * STRIDE + LINE


@kernel
def whiten(
    layout: Any,
    rows: int,
    shift: Any,
    scale: Any,
    matrix: Any,
    columns: Any,
    extents: Any,
    rank: int,
    power: int,
    roots: Any,
    shares: Any,
    work: Any,
    out: Any,
    start: int,
) -> None:
    """out[t, start + i] = roots[i] * matrix[t] . (value * scale - shift)[i, columns].

    The first `rank` results are components and the rest residuals; out[-1] takes the leverage,
    times `shares`. `extents` bounds the columns that each HEIGHT rows of `matrix` use, and a second
    layer of `matrix` asks for double-double. If `power` is not negative, the components are
    multiplied by the first residual and by sqrt(share / (1 - leverage) ** power).
    Runs are read and written up to DEPTH past their end.
    """
    width = matrix.shape[2]
    gap = out.shape[1]
    low = (len(matrix) - 1) * len(shift) * STRIDE
    work = work[int(misalignment(work)) :]
    for top in range(0, rows, DEPTH):
        count = DEPTH if top + DEPTH < rows else rows - top
        pack(layout, len(layout), top, count, shift, scale, work, STRIDE, low)
        at = start + top
        for tile in range(len(extents)):
            t = tile * HEIGHT
            if low:
                _multiply_exactly(
                    matrix[0, t],
                    matrix[1, t],
                    width,
                    extents[tile],
                    work,
                    low,
                    columns,
                    roots[at:],
                    out[t, at:],
                    gap,
                )
            else:
                _multiply(
                    matrix[0, t], width, extents[tile], work, columns, roots[at:], out[t, at:], gap
                )
        _finish(out[0, at:], gap, rank, shares[at:], power, out[-1, at:])
