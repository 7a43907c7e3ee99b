"""Products of packed rows with coefficients."""

from typing import Any

from .jit import kernel
from .pack import LINE, misalignment, pack
from .simd import LANES, Variable, loop, multiply_add, splat, traced, when

DEPTH = 64  # shallow, so that a panel stays in the first-level cache
STRIDE = DEPTH + LINE
TARGETS = 4  # targets in a tile, if there are several
_SUMS = 8  # enough independent sums to hide the latency of an FMA


@traced()
def multiply_panel(panel: Any, width: Any, rows: Any, coef: Any, count: Any, out: Any) -> None:
    """out[t * STRIDE + i] = row i times coef[t], for t below `count` rounded up to a tile."""
    for targets in (1, TARGETS):
        vectors = _SUMS // targets
        with when((count > 1).equals(targets > 1)):
            for i in loop(0, rows, vectors * LANES):
                for first in loop(0, count, targets):
                    tile = coef + first * width, out + (first * STRIDE + i)
                    _tile(panel + i, width, *tile, targets, vectors)


def _tile(panel: Any, width: Any, coef: Any, out: Any, targets: int, vectors: int) -> None:
    sums = [[Variable(splat(0.0)) for _ in range(vectors)] for _ in range(targets)]
    for j in loop(0, width):
        xs = [panel.load(j * STRIDE + v * LANES) for v in range(vectors)]
        for t, row in enumerate(sums):
            for x, cell in zip(xs, row, strict=True):
                cell.value = multiply_add(x, coef[t * width + j], cell.value)
    for t, row in enumerate(sums):
        for v, cell in enumerate(row):
            out[t * STRIDE + v * LANES] = cell.value


def work_size(width: int) -> int:
    return (width + TARGETS) * STRIDE + LINE


@kernel
def add_predictions(
    layout: Any, rows: int, shift: Any, scale: Any, coef: Any, work: Any, out: Any
) -> None:
    """out += (value * scale - shift) @ coef.T, where `coef` has spare rows to fill a tile."""
    width, k = len(shift), out.shape[1]
    work = work[int(misalignment(work)) :]
    products = work[width * STRIDE :]
    for start in range(0, rows, DEPTH):
        count = DEPTH if start + DEPTH < rows else rows - start
        pack(layout, len(layout), start, count, shift, scale, work, STRIDE, 0)
        block = out[start:]
        for first in range(0, k, TARGETS):
            multiply_panel(work, width, count, coef[first], TARGETS if k > 1 else 1, products)
            for t in range(TARGETS if first + TARGETS < k else k - first):
                column, source = block[:, first + t], products[t * STRIDE :]
                for i in range(count):
                    column[i] += source[i]
