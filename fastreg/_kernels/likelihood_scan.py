"""A likelihood on shared covariates and one more column, for each of very many columns.

The covariates enter as `panels` of a basis in which the null fit's Hessian is the identity. Steps
keep that block, and work out only the column's own row; a last one takes the whole Hessian.
Arrays for the rows are padded to whole panels with weights of zero.
"""

import math
from typing import Any

from .gradient import add_dots, scale_runs
from .jit import kernel
from .lanes import DEFERRED, OK, RANK_DEFICIENT, SEPARATED
from .likelihoods import inverse_norm
from .losses import respond
from .newton import solve_in_place
from .predict import DEPTH, STRIDE, TARGETS, multiply_panel
from .simd import LANES, loop, multiply_add, select, traced
from .vectors import dot

_RARE = 8  # a column is rare if at most one row in this many differs from its shift
_FLAT = 1e-9  # the share of their curvature that separated rows have left
_NEAR = 1e-9  # a squared change in the scores after which one more step suffices
_DONE = 4e-12  # and one at which the Hessian is right to 6 digits
_SLOW = 0.02  # the ratio of two such changes from which the whole Hessian pays
_LEAST_PIVOT = 1e-4
_MOST_STEPS = 12


@traced()
def _add_line(start: Any, slope: Any, column: Any, rows: Any, kept: Any, out: Any) -> None:
    """out = start + slope * column, and what it held if that is `kept`."""
    for i in loop(0, rows, LANES):
        line = multiply_add(column.load(i), slope, start.load(i))
        out[i] = line + select(kept, out.load(i), 0.0)


@kernel
def _along(family: Any, rows: Any, count: int, work: Any) -> tuple[float, float]:
    """The best coefficient and its loss, for `rows` of scores, a column, y and weights.

    The coefficient is infinite if it separates those rows, and NaN if it is not found.
    """
    start, column, y, weights = rows[0], rows[1], rows[2], rows[3]
    scores, curvature, weighted = work, work[TARGETS * STRIDE :], work[STRIDE:]
    reach = 0.0
    for i in range(count):
        reach = abs(column[i]) if abs(column[i]) > reach else reach
    best = first = 0.0
    for steps in range(40):
        loss = slope = bend = 0.0
        for top in range(0, count, DEPTH):
            own = DEPTH if top + DEPTH < count else -(-(count - top) // LANES) * LANES
            _add_line(start[top:], best, column[top:], own, False, scores)
            loss += respond(family, scores, STRIDE, 1, own, y[top:], weights[top:], curvature)[0]
            scale_runs(column[top:], 1, own, curvature, weighted)
            slope += dot(scores, column[top:], own)
            bend += dot(weighted, column[top:], own)
        first = first if steps else bend
        if bend < _FLAT * first:
            return math.inf, loss
        step = slope / bend
        best -= step if abs(step) * reach < 2.0 else math.copysign(2.0 / reach, step)
        if abs(step) * reach < 1e-4:
            return best, loss - slope * step / 2
    return math.nan, math.nan


@kernel
def _pass(
    family: Any, panels: Any, rows: Any, beta: Any, whole: bool, work: Any, sums: Any, hessian: Any
) -> float:
    """The loss. sums[0] takes the gradient; the Hessian is the identity's unless it is `whole`."""
    start, column, y, weights = rows[0], rows[1], rows[2], rows[3]
    rank = len(beta) - 1
    scores, weighted, curvature = work, work[STRIDE:], work[TARGETS * STRIDE :]
    scaled = curvature[2 * STRIDE :]
    side = sums.shape[1]
    for j in range(side):
        sums[0, j] = sums[1, j] = 0.0
        for i in range(side):
            hessian[j, i] = i == j and not whole
    loss = slope = bend = 0.0
    for at in range(len(panels)):
        top = at * DEPTH
        panel = panels[at]
        multiply_panel(panel, rank, DEPTH, beta, rank, 1, scores)
        _add_line(start[top:], beta[rank], column[top:], DEPTH, True, scores)
        loss += respond(family, scores, STRIDE, 1, DEPTH, y[top:], weights[top:], curvature)[0]
        scale_runs(column[top:], 1, DEPTH, curvature, weighted)
        add_dots(scores, 2, panel, rank, DEPTH, False, sums, side)
        slope += dot(scores, column[top:], DEPTH)
        bend += dot(weighted, column[top:], DEPTH)
        if whole:
            scale_runs(panel, rank, DEPTH, curvature, scaled)
            add_dots(scaled, rank, panel, rank, DEPTH, True, hessian, side)
    sums[0, rank] = slope
    for j in range(rank):
        hessian[rank, j] = sums[1, j]
    hessian[rank, rank] = bend or 1.0
    return loss


@kernel
def _descend(family: Any, panels: Any, rows: Any, total_curvature: float, room: Any) -> float:
    """The least loss, or NaN. It leaves the factor of the Hessian there."""
    beta, work, sums, hessian = room
    rank = len(beta) - 1
    step = sums[0, : rank + 1]
    reach = 0.0
    for x in rows[1]:
        reach = x * x if x * x > reach else reach
    whole = False
    last = math.inf
    for _ in range(_MOST_STEPS):
        loss = _pass(family, panels, rows, beta, whole, work, sums, hessian)
        for j in range(rank + 1):
            sums[1, j] = step[j]
        if not solve_in_place(hessian, len(beta[:0]), _LEAST_PIVOT, step):
            break
        decrement = dot(step, sums[1], rank + 1)
        change = max(decrement / total_curvature, step[rank] ** 2 * reach)
        if not change < last:
            break
        for j in range(rank + 1):
            beta[j] -= step[j]
        if whole and change < _DONE:
            return loss - decrement / 2
        whole = whole or change < _NEAR or change * change < _DONE * last < math.inf
        whole = whole or change > _SLOW * last
        last = change
    return math.nan


@kernel
def fit_columns(
    block: Any, frame: Any, family: Any, panels: Any, null: Any, flags: Any, room: Any, out: Any
) -> None:
    """The figures of the intercept and each shifted column of `block`; `frame` is as in `scan`.

    The `null` fit has rows of scores, ones, y and weights; the scores of an intercept alone; each
    row's least loss; its own loadings for the intercept; and then that intercept, its total
    curvature, and the loss of an intercept alone.
    """
    given, level, least, origin, intercept, total_curvature, level_loss = null
    rows, few, descent_room = room
    beta, work, sums, hessian = descent_room
    results, sizes, status = out
    rank = len(origin)
    n = rows.shape[1]
    column, weights = rows[1], rows[3]
    for j in range(len(frame[0])):
        values = block[j]
        count = carriers = gaps = 0
        floor = weight = 0.0
        for i in range(min(n, len(values))):
            is_value = values[i] == values[i] and values[i] != frame[2, j]
            weights[i] = own = given[3, i] if is_value else 0.0
            column[i] = values[i] if own > 0.0 else 0.0
            gaps += own != given[3, i]
            count += own > 0.0
            carriers += column[i] != 0.0
        for i in range(n):
            floor += weights[i] * least[i]
            weight += weights[i]
        sizes[j] = count
        status[j] = DEFERRED
        null_loss = level_loss
        if gaps:
            for i in range(n):
                few[0, i], few[1, i], few[2, i], few[3, i] = level[i], 1.0, given[2, i], weights[i]
            best, null_loss = _along(family, few, n, work)
            null_loss = null_loss if best < math.inf else math.nan
        for t in range(rank + 1):
            beta[t] = 0.0
        separated_loss = 0.0
        if 0 < carriers * _RARE <= count:
            taken = 0
            for i in range(n):
                if column[i] != 0.0:
                    for run in range(4):
                        few[run, taken] = rows[run, i]
                    taken += 1
            for i in range(taken, taken + LANES):
                few[1, i] = few[3, i] = 0.0
            beta[rank] = _along(family, few, taken, work)[0]
        is_separated = beta[rank] == math.inf
        if is_separated:  # those rows are fitted perfectly, and say nothing about the other terms
            beta[rank] = 0.0
            for i in range(n):
                if column[i] != 0.0:
                    separated_loss += weights[i] * least[i]
                    weights[i] = column[i] = 0.0
        is_open = is_separated or not carriers
        loss = _descend(family, panels, rows, total_curvature, descent_room) + separated_loss
        if not loss - null_loss < math.inf:
            continue
        status[j] = SEPARATED if is_separated else RANK_DEFICIENT if is_open else OK
        vector = sums[0, : rank + 1]
        for t in range(rank):
            vector[t] = origin[t]
        vector[rank] = math.nan if is_open and frame[0, j] != 0.0 else -frame[0, j]
        results[j, 0] = intercept + dot(vector, beta, rank + 1)
        results[j, 1] = math.nan if is_open else beta[rank]
        results[j, 2] = inverse_norm(hessian, rank * 0, vector)
        results[j, 3] = math.nan if is_open else hessian[rank, rank]
        results[j, 4] = 1 - (loss - floor) / (null_loss - floor)
        results[j, 5] = 1.0
        results[j, 6] = (weight if flags else count) - rank - (not is_open)


@kernel
def row_losses(family: Any, scores: Any, y: Any, work: Any, out: Any) -> None:
    """Each row's loss. `work` is (4, STRIDE) zeros."""
    work[2, 0] = 1.0
    for i in range(len(out)):
        work[0, 0], work[1, 0] = scores[i], y[i]
        out[i] = respond(family, work[0], STRIDE, 1, LANES, work[1], work[2], work[3])[0]
