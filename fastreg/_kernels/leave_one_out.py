"""Leave-one-out errors of ridge fits, for many penalties in one pass."""

from typing import Any

from .jit import kernel
from .pack import LINE, misalignment, pack
from .predict import DEPTH, STRIDE, TARGETS, multiply_panel
from .simd import LANES, loop, multiply_add, select, traced


def work_size(width: int, rank: int, alphas: int) -> int:
    return (width + rank + 2 * alphas + 3 * TARGETS + 2) * STRIDE + LINE


@traced()
def _square(panel: Any, width: Any, weights: Any) -> None:
    for j in loop(0, width):
        for i in range(0, DEPTH, LANES):
            x = panel.load(j * STRIDE + i)
            panel[j * STRIDE + i] = x * x * weights.load(i)


@traced()
def _score(errors: Any, leverage: Any, constant: Any, weights: Any, sums: Any) -> None:
    """Divide a run of residuals by 1 - leverage; add their squares and fourth powers by lane."""
    second = sums.load(0)
    fourth = sums.load(LANES)
    for i in range(0, DEPTH, LANES):
        weight = weights.load(i)
        error = select(weight > 0.0, errors.load(i) / (constant - leverage.load(i)), 0.0)
        errors[i] = square = error * error
        second += weight * square
        fourth = multiply_add(weight * square, square, fourth)
    sums[0] = second
    sums[LANES] = fourth


@kernel
def add_errors(
    layout: Any,
    rows: int,
    shift: Any,
    scale: Any,
    weights: Any,
    rotation: Any,
    to_residual: Any,
    to_leverage: Any,
    constant: float,
    least: float,
    work: Any,
    sums: Any,
    doubtful: Any,
    kept: Any,
) -> None:
    """Add the rows' weighted squared errors to sums[target * alphas + alpha].

    `rotation` takes a row to orthonormal coordinates q. Its residuals are `to_residual` @ q, and
    one less its leverage is `constant` - weight * `to_leverage` @ q^2. A row where that is under
    `least` for the last alpha has lost its digits: it is marked `doubtful` and left out. The
    matrices have spare rows to fill a tile. `kept`, unless empty, takes every squared error.
    """
    width = len(shift)
    rank = to_leverage.shape[1]
    alphas = len(to_leverage) - TARGETS
    work = work[int(misalignment(work)) :]
    w = work[width * STRIDE :]
    q = work[(width + 1) * STRIDE :]
    errors = q[(rank + TARGETS) * STRIDE :]
    leverage = errors[(len(sums) + TARGETS) * STRIDE :]
    for start in range(0, rows, DEPTH):
        count = DEPTH if start + DEPTH < rows else rows - start
        pack(layout, len(layout), start, count, shift, scale, work, STRIDE, 0)
        for i in range(DEPTH):
            w[i] = weights[start + i] if i < count else 0.0
        multiply_panel(work, width, count, rotation, width, rank, q)
        multiply_panel(q, rank, count, to_residual, rank, len(sums), errors)
        _square(q, rank, w)
        multiply_panel(q, rank, count, to_leverage, rank, alphas, leverage)
        last = leverage[(alphas - 1) * STRIDE :]
        for i in range(count):
            if w[i] > 0.0 and constant - last[i] < least:
                doubtful[start + i] = True
                w[i] = 0.0
        for k in range(len(sums)):
            _score(errors[k * STRIDE :], leverage[k % alphas * STRIDE :], constant, w, sums[k])
            for i in range(count if len(kept) else 0):
                kept[start + i, k] = errors[k * STRIDE + i]
