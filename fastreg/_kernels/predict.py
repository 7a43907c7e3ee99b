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
def _multiply(panel: Any, width: Any, rows: Any, coef: Any, several: Any, out: Any) -> None:
    """out[t * DEPTH + i] = row i times coef[t], for one target or TARGETS of them."""
    for targets in (1, TARGETS):
        vectors = _SUMS // targets
        with when(several.equals(targets > 1)):
            for i in loop(0, rows, vectors * LANES):
                sums = [[Variable(splat(0.0)) for _ in range(vectors)] for _ in range(targets)]
                for j in loop(0, width):
                    xs = [(panel + i).load(j * STRIDE + v * LANES) for v in range(vectors)]
                    for t, row in enumerate(sums):
                        for x, cell in zip(xs, row, strict=True):
                            cell.value = multiply_add(x, coef[t * width + j], cell.value)
                for t, row in enumerate(sums):
                    for v, cell in enumerate(row):
                        (out + i)[t * DEPTH + v * LANES] = cell.value


def work_size(width: int) -> int:
    return width * STRIDE + TARGETS * DEPTH + LINE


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
            _multiply(work, width, count, coef[first], k > 1, products)
            for t in range(TARGETS if first + TARGETS < k else k - first):
                column, source = block[:, first + t], products[t * DEPTH :]
                for i in range(count):
                    column[i] += source[i]
