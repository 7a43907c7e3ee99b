"""Products of packed rows with coefficients."""

from typing import Any

from .jit import kernel
from .pack import ADDRESS, COLUMN_STRIDE, LINE, WIDTH, misalignment, pack
from .simd import LANES, Variable, loop, multiply_add, splat, traced, when

DEPTH = 64  # shallow, so that a panel stays in the first-level cache
STRIDE = DEPTH + LINE
TARGETS = 4  # targets in a tile, if there are several
ACROSS = 128  # columns in a panel
_SUMS = 8  # enough independent sums to hide the latency of an FMA


@traced()
def multiply_panel(
    panel: Any, width: Any, rows: Any, coef: Any, gap: Any, count: Any, out: Any
) -> None:
    """out[t * STRIDE + i] = row i times coef[t * gap :], for t below `count` in whole tiles."""
    for targets in (1, TARGETS):
        vectors = _SUMS // targets
        with when((count > 1).equals(targets > 1)):
            for i in loop(0, rows, vectors * LANES):
                for first in loop(0, count, targets):
                    tile = coef + first * gap, gap, out + (first * STRIDE + i)
                    _tile(panel + i, width, *tile, targets, vectors)


def _tile(
    panel: Any, width: Any, coef: Any, gap: Any, out: Any, targets: int, vectors: int
) -> None:
    sums = [[Variable(splat(0.0)) for _ in range(vectors)] for _ in range(targets)]
    for j in loop(0, width):
        xs = [panel.load(j * STRIDE + v * LANES) for v in range(vectors)]
        for t, row in enumerate(sums):
            for x, cell in zip(xs, row, strict=True):
                cell.value = multiply_add(x, coef[t * gap + j], cell.value)
    for t, row in enumerate(sums):
        for v, cell in enumerate(row):
            out[t * STRIDE + v * LANES] = cell.value


def work_size(width: int) -> int:
    return (width + TARGETS) * STRIDE + LINE


@kernel
def add_predictions(
    layout: Any, rows: int, shift: Any, scale: Any, coef: Any, work: Any, window: Any, out: Any
) -> None:
    """out += (value * scale - shift) @ coef.T, where `coef` has spare rows to fill a tile.

    `window` has the shape of `layout`, and takes the part of it that is in a panel.
    """
    width = len(shift)
    k = out.shape[1]
    work = work[int(misalignment(work)) :]
    products = work[(width if width < ACROSS else ACROSS) * STRIDE :]
    group = 0
    taken = 0
    for left in range(0, width, ACROSS):
        across = ACROSS if left + ACROSS < width else width - left
        lines = 0
        filled = 0
        while filled < across:
            for field in range(layout.shape[1]):
                window[lines, field] = layout[group, field]
            rest = layout[group, WIDTH] - taken
            own = rest if rest < across - filled else across - filled
            window[lines, WIDTH] = own
            window[lines, ADDRESS] += taken * layout[group, COLUMN_STRIDE]
            lines = lines + 1
            filled = filled + own
            group, taken = (group + 1, 0) if own == rest else (group, taken + own)
        for start in range(0, rows, DEPTH):
            count = DEPTH if start + DEPTH < rows else rows - start
            pack(window, lines, start, count, shift[left:], scale[left:], work, STRIDE, 0)
            block = out[start:]
            targets = TARGETS if k > 1 else 1
            for first in range(0, k, TARGETS):
                multiply_panel(work, across, count, coef[first, left:], width, targets, products)
                for t in range(TARGETS if first + TARGETS < k else k - first):
                    column = block[:, first + t]
                    source = products[t * STRIDE :]
                    for i in range(count):
                        column[i] += source[i]
