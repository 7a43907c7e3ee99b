"""Fits to many problems whose rows lie one after another: bounds[k] to bounds[k + 1].

The layout holds [1, X, y, weight], or for the logistic model [1, X, weight, y]. `weights` repeats
that column, and is empty if all are one. Results and statuses are as in `lanes`.
"""

import math
from typing import Any

from . import descent, lanes
from .gradient import add_dots, add_gradient, blank_unweighted, scale_runs
from .jit import kernel
from .lanes import DEFERRED, INTERCEPT, L1, L2, OK, PENALISED, ROUNDING, STANDARDIZE, TOO_FEW_ROWS
from .moments import LARGEST_SQUARE, NOISE, noise_floor
from .newton import MOST_STEPS, newton
from .pack import misalignment, pack
from .penalty import CANCELLING, FAINT
from .predict import DEPTH, STRIDE
from .simd import LANES


@kernel
def is_near(a: float, b: float) -> bool:
    """Whether two values suggest a column that lies far from zero."""
    return abs(a - b) < abs(a) / 2


@kernel
def _begin(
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
    centred: bool,
    exact: int,
    work: Any,
    shift: Any,
    slot: Any,
) -> int:
    """Fill a slot, and return the rows that count."""
    q = len(scale) - 1
    side = slot.shape[2]
    flat = slot.reshape(-1)
    count = _begin(layout, start, stop, weights, scale, q * centred, exact, work, shift)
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
    return count


def work_size(side: int) -> int:
    return 2 * (side + 8) * STRIDE + 2 * side * (side + 1) + 8


@kernel
def least_squares(
    layout: Any,
    bounds: Any,
    which: Any,
    weights: Any,
    scale: Any,
    columns: Any,
    model: Any,
    exact: int,
    room: Any,
    results: Any,
    sizes: Any,
    status: Any,
    general: Any,
) -> None:
    """Least squares or ridge, for the problems `which`."""
    work, shift, lane_room = room
    slots, counts, places = lane_room[:3]
    work = work[int(misalignment(work)) :]
    filled = 0
    for at in range(len(which)):
        k = which[at]
        counts[filled] = sizes[k] = _sum_rows(
            layout,
            bounds[k],
            bounds[k + 1],
            weights,
            scale,
            model[INTERCEPT] > 0.0,
            exact,
            work,
            shift,
            slots[filled],
        )
        status[k] = TOO_FEW_ROWS
        places[filled] = k
        filled += sizes[k] > 0
        if filled == LANES or at == len(which) - 1:
            lanes.solve_slots(exact, lane_room, filled, columns, model, results, status, general)
            filled = 0


@kernel
def _deviation(square: float, total: float, weight: float, shift: float, rounding: float) -> float:
    """From a column's plain sums; zero if it is only rounding."""
    centred = square - total * total / weight
    floor = noise_floor(square, centred, shift * rounding, weight, rounding, 1e13 * NOISE)
    return math.sqrt(centred / weight) if centred > floor else 0.0


@kernel
def elastic_net(
    layout: Any,
    bounds: Any,
    weights: Any,
    scale: Any,
    columns: Any,
    model: Any,
    positive: bool,
    tol: float,
    most_steps: int,
    room: Any,
    results: Any,
    sizes: Any,
    status: Any,
) -> None:
    """As `_solvers.elastic_net` does it: on columns and a target of unit norm."""
    work, shift, slot, gram, lower, members, ridge, vectors, correlations, state = room
    work = work[int(misalignment(work)) :]
    d = len(columns) - 1
    centred = model[INTERCEPT] > 0.0
    sums = slot[0]
    norms = vectors[0]
    mean = vectors[1]
    theta = vectors[2, : d - 1]
    l1 = vectors[3, : d - 1]
    l2 = vectors[4, : d - 1]
    for k in range(len(bounds) - 1):
        sizes[k] = _sum_rows(
            layout, bounds[k], bounds[k + 1], weights, scale, centred, 0, work, shift, slot
        )
        weight = sums[0, 0]
        status[k] = DEFERRED if sizes[k] else TOO_FEW_ROWS
        sound = 1 / LARGEST_SQUARE < weight < LARGEST_SQUARE
        for j in range(d, 0, -1):
            spread = _deviation(sums[j, j], sums[j, 0], weight, shift[j], columns[j, ROUNDING])
            norms[j] = spread if centred else math.sqrt(sums[j, j] / weight)
            mean[j] = sums[j, 0] / weight * centred
            sound &= sums[j, j] < LARGEST_SQUARE and (
                norms[j] == 0.0 or abs(mean[j]) < 1e2 * norms[j]
            )
            if j < d:
                unit = (spread if model[STANDARDIZE] > 0.0 and spread > 0.0 else 1.0) / (
                    norms[j] or 1.0
                )
                l1[j - 1] = columns[j, L1] * unit / (norms[d] or 1.0)
                l2[j - 1] = columns[j, L2] * unit * unit
                theta[j - 1] = 0.0
                ridge[j - 1] = -1.0
        if not sound:
            continue
        for i in range(1, d + 1):
            for j in range(1, i + 1):
                both = norms[i] * norms[j]
                x = (sums[i, j] / weight - mean[i] * mean[j]) / both if both > 0.0 else 0.0
                gram[i - 1, j - 1] = gram[j - 1, i - 1] = x
        for i in range(len(state)):
            state[i] = 0.0
        target = gram[d - 1]
        while not descent.descend(
            gram,
            target,
            theta,
            l1,
            l2,
            positive,
            tol / 2,
            most_steps,
            lower,
            members,
            ridge,
            correlations,
            state,
        ):
            pass
        out = results[k]
        level = shift[d] + mean[d]
        explained = 0.0
        for j in range(1, d):
            out[j] = theta[j - 1] * norms[d] / (norms[j] or 1.0)
            level -= out[j] * (shift[j] + mean[j])
            explained += theta[j - 1] * (target[j - 1] + correlations[3, j - 1])
        out[0] = level
        out[2 * d] = explained if norms[d] else math.nan
        status[k] = OK if 2 * state[descent.GAP] <= tol else lanes.NOT_CONVERGED
        for i in range(d - 1):  # by the rules of `path.in_doubt`
            if abs(theta[i]) > CANCELLING:
                status[k] = DEFERRED
            for j in range(i if l1[i] + l2[i] < FAINT else 0):
                if l1[j] + l2[j] < FAINT and abs(gram[i, j]) > 1 - FAINT:
                    status[k] = DEFERRED


@kernel
def _inverse_norm(factor: Any, first: int, vector: Any) -> float:
    """|L^-1 vector|, for a factor as `solve_in_place` leaves it. The vector is used up."""
    total = 0.0
    for i in range(first, len(vector)):
        for j in range(first, i):
            vector[i] -= factor[i, j] * vector[j]
        vector[i] *= factor[i, i]
        total += vector[i] * vector[i]
    return math.sqrt(total)


@kernel
def logistic(
    layout: Any,
    bounds: Any,
    weights: Any,
    scale: Any,
    columns: Any,
    model: Any,
    tol: float,
    most_steps: int,
    families: Any,
    room: Any,
    results: Any,
    sizes: Any,
    status: Any,
) -> None:
    """Binary. `families` are the logistic one and squared error. R² is McFadden's."""
    family, squared_error = families
    work, shift, beta, l1, l2, sums, vector = room
    d = len(l2)
    first = int(model[INTERCEPT] == 0.0)
    nothing = sums[:0]
    gradient = sums[2:3]
    hessian = sums[4:]
    most_steps = most_steps if most_steps < MOST_STEPS else MOST_STEPS
    for k in range(len(bounds) - 1):
        start = bounds[k]
        rows = bounds[k + 1] - bounds[k]
        out = results[k]
        flat = sums.reshape(-1)
        sizes[k] = _begin(
            layout, start, start + rows, weights, scale, d * (1 - first), 0, work, shift
        )
        for i in range(len(flat)):
            flat[i] = 0.0
        for j in range(d):
            beta[0, j] = 0.0
        scale[0] = 1.0  # squared loss at zero gives the moments
        _, weight = add_gradient(
            layout,
            start,
            rows,
            shift,
            scale,
            squared_error,
            beta,
            1,
            work,
            gradient,
            hessian if model[STANDARDIZE] > 0.0 else nothing,
            nothing,
            0,
        )
        scale[0] = 1.0 - first
        share = -gradient[0, 0] / weight
        status[k] = DEFERRED if sizes[k] else TOO_FEW_ROWS
        if share == 0.0 or abs(share - 1.0) < 1e-14:
            status[k] = lanes.SEPARATED
        if status[k] != DEFERRED:
            continue
        for j in range(d):
            spread = _deviation(
                hessian[j, j], hessian[j, 0], weight, shift[j], columns[j, ROUNDING]
            )
            l2[j] = columns[j, L2] * (spread * spread if spread else 1.0)
            if len(l1):
                l1[j] = columns[j, L1] * (spread if spread else 1.0)
        steps = newton(
            layout,
            start,
            rows,
            sizes[k],
            shift,
            scale,
            family,
            l1,
            l2,
            tol,
            most_steps,
            beta,
            work,
            sums,
        )
        if steps and model[PENALISED] == 0.0:  # the errors need the Hessian at the very end
            steps = newton(
                layout,
                start,
                rows,
                sizes[k],
                shift,
                scale,
                family,
                l1,
                l2,
                tol,
                1,
                beta,
                work,
                sums,
            )
        loss, _ = add_gradient(
            layout,
            start,
            rows,
            shift,
            scale,
            family,
            beta,
            1,
            work,
            gradient,
            nothing,
            nothing,
            0,
        )
        if not steps:
            if model[PENALISED] == 0.0 and loss < 1e-6 * weight / sizes[k]:
                status[k] = lanes.SEPARATED
            continue
        status[k] = OK
        out[0] = beta[0, 0]
        for j in range(1, d):
            out[j] = beta[0, j]
            out[0] -= beta[0, j] * shift[j]
        for j in range(first, d if model[PENALISED] == 0.0 else 0):
            for i in range(d):
                vector[i] = (1.0 if i == j else 0.0) - (shift[i] if j == 0 else 0.0)
            out[d + j] = _inverse_norm(hessian, first, vector)
        out[2 * d] = 1.0 + loss / weight / (
            share * math.log(share) + (1 - share) * math.log1p(-share)
        )
