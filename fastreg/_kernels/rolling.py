"""Least squares on moving windows, at a cost that does not depend on their length.

A window's sums are those from its start to an anchor row, plus those from there to its end. So
nothing is subtracted, and no row leaves a trace in a window that does not hold it.
"""

from typing import Any

from . import lanes
from .jit import kernel
from .problems import is_near
from .simd import LANES


@kernel
def window_starts(times: Any, bounds: Any, span: Any, out: Any) -> int:
    """For each row, the first in its group that is under `span` older.

    Returns the first row that is older than the one before it, or -1.
    """
    for k in range(len(bounds) - 1):
        start = bounds[k]
        for i in range(bounds[k], bounds[k + 1]):
            if i > bounds[k] and times[i] < times[i - 1]:
                return i
            while start < i and times[i] - times[start] >= span:
                start += 1
            out[i] = start
    return -1


@kernel
def _decay(clock: Any, rate: float, early: int, late: int) -> float:
    return 2.0 ** ((clock[early] - clock[late]) * rate) if rate else 1.0


@kernel
def roll(
    block: Any, starts: Any, sizes: Any, which: Any, offset: int, clock: Any, rate: float,
    columns: Any, model: Any, exact: int, room: Any, results: Any, status: Any,
) -> None:  # fmt: skip
    """Fit the windows k in `which`, from row starts[k] to row offset + k of `block`.

    `block` is (layer, column, row) for [1, X, y, weight]. Weights halve as `clock` gains 1 / rate.
    Each window must have a row with weight. suffixes[r] holds the sums from r rows after the
    start of the anchor's first window; its last slot also takes all later rows.
    """
    suffixes, prefix, work, slots, counts, places, lane_work, solved = room
    layers, width, stride = block.shape
    q, side, low = width - 1, prefix.shape[2], (layers - 1) * width * stride
    flat, weights, shift, last = block.reshape(-1), block[0, q], prefix[0, side], len(suffixes) - 1
    anchor, base, reached, filled = -1, 0, 0, 0
    for at in range(len(which)):
        k = which[at]
        start, end = starts[k], offset + k
        if start > anchor:
            anchor, base = end, start
            while not weights[anchor] > 0.0:
                anchor -= 1
            other, reached = anchor - (anchor > start), anchor
            while other > start and not weights[other] > 0.0:
                other -= 1
            top = anchor - base if anchor - base < last else last
            prefix.reshape(-1)[:] = 0.0
            suffixes[top].reshape(-1)[:] = 0.0
            for j in range(1, q if model[lanes.INTERCEPT] else 0):
                x = block[0, j, anchor]
                shift[j] = (
                    x
                    if not exact or not weights[other] > 0.0 or is_near(x, block[0, j, other])
                    else 0.0
                )
            for i in range(anchor, base - 1, -1):
                own = i - base if i - base < top else top
                weight = weights[i] * _decay(clock, rate, i, anchor)
                lanes.add_row(
                    exact, q, side, flat[i:], stride, low, shift, weight, 1.0,
                    suffixes[own + (own < top)], work, suffixes[own],
                )  # fmt: skip
        for i in range(reached + 1, end + 1):
            decay = _decay(clock, rate, i - 1, i)
            lanes.add_row(
                exact,
                q,
                side,
                flat[i:],
                stride,
                low,
                shift,
                weights[i],
                decay,
                prefix,
                work,
                prefix,
            )
        reached, decay = end, _decay(clock, rate, anchor, end)
        lanes.merge(exact, q, side, suffixes[start - base], decay, prefix, 1.0, slots[filled])
        counts[filled], places[filled], filled = sizes[k], k, filled + 1
        if filled == LANES or at == len(which) - 1:
            lanes.solve_slots(
                exact,
                slots,
                counts,
                places,
                filled,
                columns,
                model,
                lane_work,
                solved,
                results,
                status,
            )
            filled = 0
