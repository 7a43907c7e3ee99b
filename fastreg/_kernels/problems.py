"""Sums and least squares for many problems. Problem k has the rows spans[k, 0] to spans[k, 1].

The layout holds [1, X, y, weight]. `weights` repeats that column, and is empty if all are one.
Results and statuses are as in `lanes`.
"""

import math
from typing import Any

from . import lanes
from .gradient import add_dots, blank_unweighted, scale_runs
from .jit import kernel
from .lanes import INTERCEPT, TOO_FEW_ROWS
from .moments import NOISE, noise_floor
from .pack import ADDRESS, ROW_STRIDE, misalignment, pack
from .predict import DEPTH, STRIDE
from .simd import LANES


@kernel
def move_layout(layout: Any, start: int, out: Any) -> None:
    """Make `out`, which is a copy of `layout`, begin at row `start`."""
    for group in range(len(layout)):
        out[group, ADDRESS] = layout[group, ADDRESS] + start * layout[group, ROW_STRIDE]


@kernel
def is_near(a: float, b: float) -> bool:
    """Whether two values suggest a column that lies far from zero."""
    return abs(a - b) < abs(a) / 2


@kernel
def begin(
    layout: Any,
    start: int,
    stop: int,
    weights: Any,
    scale: Any,
    shifted: int,
    exact: int,
    work: Any,
    shift: Any,
) -> int:
    """Take the shifts of the columns below `shifted` from the first row; count those that count.

    In double-double a shift only helps a column far from zero, and a spike would be a poor one.
    """
    count = 0 if len(weights) else stop - start
    first = start
    second = start + (start + 1 < stop)
    for i in range(stop - 1, start - 1 if len(weights) else stop, -1):
        if weights[i] > 0.0:
            count, first, second = count + 1, i, first if count else i
    for j in range(len(shift)):
        shift[j] = 0.0
    if count and shifted:
        for k in range(1 + exact):
            pack(layout, len(layout), second if k else first, 1, shift, scale, work[k:], STRIDE, 0)
        for j in range(1, shifted):
            x = work[j * STRIDE]
            shift[j] = x if not exact or is_near(x, work[j * STRIDE + 1]) else 0.0
    return count


@kernel
def _sum_rows(
    layout: Any,
    start: int,
    stop: int,
    weights: Any,
    scale: Any,
    exact: int,
    work: Any,
    shift: Any,
    slot: Any,
) -> None:
    q = len(scale) - 1
    side = slot.shape[2]
    flat = slot.reshape(-1)
    for i in range(len(flat) if exact else q * side):
        flat[i] = 0.0
    for j in range(q):
        slot[0, side, j] = shift[j]
    low = (side + 8) * STRIDE
    for top in range(start, stop, DEPTH):
        rows = DEPTH if top + DEPTH < stop else stop - top
        pack(layout, len(layout), top, rows, shift, scale, work, STRIDE, low * exact)
        if exact:
            for i in range(rows):
                lanes.add_row(
                    1,
                    q,
                    side,
                    work[i:],
                    STRIDE,
                    low,
                    slot[1, side],
                    work[q * STRIDE + i],
                    1.0,
                    slot,
                    work[2 * low :],
                    slot,
                )
        else:
            if len(weights):
                blank_unweighted(work, q, rows, work[q * STRIDE :])
                scale_runs(work, q, rows, work[q * STRIDE :], work[low:])
            add_dots(work[low if len(weights) else 0 :], q, work, q, rows, True, slot, side)


def work_size(side: int) -> int:
    return 2 * (side + 8) * STRIDE + 2 * side * (side + 1) + 8


@kernel
def least_squares(
    layout: Any,
    spans: Any,
    weights: Any,
    scale: Any,
    columns: Any,
    model: Any,
    which: Any,
    strengths: Any,
    exact: int,
    room: Any,
    factors: Any,
    out: Any,
) -> None:
    """Least squares, or ridge at each one's strength, for the problems `which`.

    Unless they are empty, `factors` take what `lanes.copy_factor` gives for each of those.
    """
    work, shift, lane_room = room
    results, sizes, status, general = out
    slots, counts, places, lane_work = lane_room[:4]
    work = work[int(misalignment(work)) :]
    q = len(columns)
    shifted = q * int(model[INTERCEPT])
    filled = done = 0
    for at in range(len(which)):
        k = which[at]
        start, stop = spans[k, 0], spans[k, 1]
        sizes[k] = begin(layout, start, stop, weights, scale, shifted, exact, work, shift)
        _sum_rows(layout, start, stop, weights, scale, exact, work, shift, slots[filled])
        status[k] = TOO_FEW_ROWS
        counts[filled] = sizes[k]
        counts[LANES + filled] = strengths[k]
        places[filled] = k
        filled += sizes[k] > 0
        if filled == LANES or at == len(which) - 1:
            lanes.solve_slots(exact, lane_room, filled, columns, model, results, status, general)
            for lane in range(filled if len(factors) else 0):
                while which[done] != places[lane]:
                    done += 1
                lanes.copy_factor(lane_work, lane, q, factors[done])
            filled = 0


@kernel
def sum_folds(
    layout: Any,
    spans: Any,
    weights: Any,
    scale: Any,
    centred: bool,
    room: Any,
    slots: Any,
    sizes: Any,
) -> None:
    """Plain sums for the consecutive folds of each problem, which share their shifts.

    `sizes` is (problems, folds), and takes the rows that count.
    """
    work, shift = room
    work = work[int(misalignment(work)) :]
    folds = sizes.shape[1]
    plain = len(weights[:0])  # a literal would make Numba compile the sums again
    shifted = (len(scale) - 1) * centred
    for k in range(len(spans)):
        stop = spans[k, 0]
        rows = spans[k, 1] - stop
        begin(layout, stop, spans[k, 1], weights, scale, shifted, plain, work, shift)
        for fold in range(folds):
            start, stop = stop, stop + rows // folds + (fold < rows % folds)
            slot = slots[k * folds + fold]
            _sum_rows(layout, start, stop, weights, scale, plain, work, shift, slot)
            sizes[k, fold] = stop - start
            for i in range(start, stop if len(weights) else start):
                sizes[k, fold] -= not weights[i] > 0.0


@kernel
def deviation(square: float, total: float, weight: float, shift: float, rounding: float) -> float:
    """From a column's plain sums; zero if it is only rounding."""
    centred = square - total * total / weight
    floor = noise_floor(square, centred, shift * rounding, weight, rounding, 1e13 * NOISE)
    return math.sqrt(centred / weight) if centred > floor else 0.0
