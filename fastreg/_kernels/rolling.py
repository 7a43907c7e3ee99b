"""Least squares on moving windows, at a cost that does not depend on their length.

A window's sums are those from its start to an anchor row, plus those from there to its end. So
nothing is subtracted, and no row leaves a trace in a window that does not hold it.
"""

from typing import Any

import numpy as np

from . import lanes
from .jit import kernel
from .problems import is_near
from .simd import LANES

BLOCK = 256


@kernel
def window_starts(times: Any, bounds: Any, span: Any, first: int, stop: int, out: Any) -> int:
    """For each of those rows, the first in its group that is under `span` older.

    Without `times`, ages are in rows. Returns the most rows in any of these windows.
    """
    longest = 1
    for k in range(len(bounds) - 1):
        start = bounds[k]
        top = max(start, first)
        step = top - start if len(times) else 0
        while step:  # the first row may lie deep within its group
            if times[top] - times[start + step - 1] >= span and start + step <= top:
                start += step
                step = min(step, top - start)
            else:
                step //= 2
        for i in range(top, min(bounds[k + 1], stop)):
            if not len(times):
                start = max(start, i + 1 - np.int64(span))
            while len(times) and start < i and times[i] - times[start] >= span:
                start += 1
            out[i] = start
            longest = max(longest, i + 1 - start)
    return longest


@kernel
def _decay(clock: Any, rate: float, early: int, late: int) -> float:
    return 2.0 ** ((clock[early] - clock[late]) * rate) if rate else 1.0


@kernel
def _clear(slot: Any) -> None:
    flat = slot.reshape(-1)
    for i in range(len(flat)):
        flat[i] = 0.0


@kernel
def _choose_shift(rows: Any, start: int, anchor: int, shifted: int, exact: int, shift: Any) -> None:
    """The anchor's values, by the rule of `problems`."""
    other = anchor - 1
    while other >= start and not rows[-1, other] > 0.0:
        other -= 1
    for j in range(1, shifted):
        x = rows[j, anchor]
        shift[j] = x if not exact or other < start or is_near(x, rows[j, other]) else 0.0


@kernel
def roll(
    block: Any,
    spans: Any,
    sizes: Any,
    which: Any,
    clock: Any,
    rate: float,
    columns: Any,
    model: Any,
    exact: int,
    room: Any,
    state: Any,
    kept: Any,
    out: Any,
) -> None:
    """Fit the windows k in `which`, of the rows spans[k] of `block`; or keep their sums in `kept`.

    `state` starts at -1, and lets a call go on from the last one.

    `block` is (layer, column, row) for [1, X, y, weight]. Weights halve as `clock` gains 1 / rate.
    Each window must have a row with weight. Slots of four layers have a meat too.

    So that they stay in cache, the sums up to the anchor are kept only from every BLOCK rows, in
    `marks`. Those from each row of one block are worked out into `near` when they are needed.
    """
    marks, near, prefix, work, lane_room = room
    slots, counts, places = lane_room[:3]
    layers, width, stride = block.shape
    q = width - 1
    side = prefix.shape[2]
    low = (layers - 1) * width * stride
    flat = block.reshape(-1)
    weights = block[0, q]
    shift = prefix[0, side]
    results, _, status, general = out
    anchor, base, ready, reached = state[0], state[1], state[2], state[3]
    filled = 0
    depth = len(prefix)
    for at in range(len(which)):
        k = which[at]
        start = spans[k, 0]
        end = spans[k, 1] - 1
        fresh = start > anchor
        if fresh:
            anchor = end
            base = start
            ready = -1
            while not weights[anchor] > 0.0:
                anchor -= 1
            reached = anchor
            _clear(prefix)
            _clear(marks[(anchor - base) // BLOCK + 1])
            _choose_shift(block[0], start, anchor, q if model[lanes.INTERCEPT] else 0, exact, shift)
        wanted = (start - base) // BLOCK
        if wanted != ready:
            for own in range((anchor - base) // BLOCK if fresh else wanted, wanted - 1, -1):
                top = base + own * BLOCK
                old = marks[own + 1]
                for i in range(anchor if anchor < top + BLOCK else top + BLOCK - 1, top - 1, -1):
                    new = near[i - top] if own == wanted else marks[own]
                    decay = _decay(clock, rate, i, anchor)
                    lanes.add_decayed_row(
                        exact,
                        depth,
                        q,
                        side,
                        flat[i:],
                        stride,
                        low,
                        shift,
                        weights[i],
                        decay,
                        1.0,
                        old,
                        work,
                        new,
                    )
                    old = new
            ready = wanted
        for i in range(reached + 1, end + 1):
            decay = _decay(clock, rate, i - 1, i)
            lanes.add_decayed_row(
                exact,
                depth,
                q,
                side,
                flat[i:],
                stride,
                low,
                shift,
                weights[i],
                1.0,
                decay,
                prefix,
                work,
                prefix,
            )
        reached = end
        decay = _decay(clock, rate, anchor, end)
        slot = kept[at] if len(kept) else slots[filled]
        lanes.merge(exact, depth, q, side, near[(start - base) % BLOCK], decay, prefix, slot)
        if len(kept):
            continue
        counts[filled] = sizes[k]
        places[filled] = k
        filled = filled + 1
        if filled == LANES or at == len(which) - 1:
            lanes.solve_slots(exact, lane_room, filled, columns, model, results, status, general)
            filled = 0
    state[0], state[1], state[2], state[3] = anchor, base, ready, reached
