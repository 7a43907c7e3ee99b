"""Penalised least squares for many problems, along a path of penalties for each.

As in `_solvers.elastic_net`, the columns and the target have unit norm. A problem's *frame* tells
how: for each of [X, y] its NORM, its MEAN from its shift, and the UNIT of its penalty.
"""

import math
from typing import Any

from . import descent
from .jit import kernel
from .lanes import DEFERRED, INTERCEPT, NOT_CONVERGED, OK, ROUNDING, STANDARDIZE
from .leave_one_out import add_errors
from .moments import LARGEST_SQUARE
from .penalty import CANCELLING, FAINT
from .predict import TARGETS
from .problems import deviation, move_layout
from .vectors import add_multiple, dot

NORM, MEAN, UNIT = FRAME = range(3)
_LEAST_COMPLEMENT = 1e-8  # of a leverage: below it, a row's error has lost its digits


@kernel
def normalise(slots: Any, columns: Any, model: Any, frames: Any, grams: Any, sound: Any) -> None:
    """From plain sums to the products of [X, y]. `sound` tells whether they keep their digits."""
    d = len(columns) - 1
    centred = model[INTERCEPT] > 0.0
    for k in range(len(slots)):
        sums = slots[k, 0]
        weight = sums[0, 0]
        fine = 1 / LARGEST_SQUARE < weight < LARGEST_SQUARE
        for j in range(d):
            square, total = sums[j + 1, j + 1], sums[j + 1, 0]
            spread = deviation(square, total, weight, sums[-1, j + 1], columns[j + 1, ROUNDING])
            frames[k, NORM, j] = norm = spread if centred else math.sqrt(square / weight)
            frames[k, MEAN, j] = mean = total / weight * centred
            unit = spread if model[STANDARDIZE] > 0.0 and spread > 0.0 else 1.0
            frames[k, UNIT, j] = unit / (norm or 1.0)
            fine &= square < LARGEST_SQUARE and (norm == 0.0 or abs(mean) < 1e2 * norm)
        sound[k] = fine
        for i in range(d):
            for j in range(i + 1):
                both = frames[k, NORM, i] * frames[k, NORM, j]
                product = sums[i + 1, j + 1] / weight - frames[k, MEAN, i] * frames[k, MEAN, j]
                grams[k, i, j] = grams[k, j, i] = product / both if fine and both > 0.0 else 0.0


@kernel
def _is_doubtful(gram: Any, thetas: Any, penalty: Any) -> bool:
    """By the rules of `path.in_doubt`, for the last `penalty`."""
    doubtful = False
    for theta in thetas.reshape(-1):
        doubtful |= abs(theta) > CANCELLING
    for i in range(thetas.shape[1]):
        for j in range(i if penalty[0, i] + penalty[1, i] < FAINT else 0):
            doubtful |= penalty[0, j] + penalty[1, j] < FAINT and abs(gram[i, j]) > 1 - FAINT
    return doubtful


@kernel
def _held_errors(thetas: Any, frame: Any, sums: Any, vectors: Any, out: Any) -> None:
    """The mean squared error of each solution on the rows that have the `sums`."""
    count, p = thetas.shape
    level, row = vectors[0], vectors[p + 2]  # before that one, the factors of [1, X, y]
    for at in range(count):
        level[at] = -frame[MEAN, p]
        vectors[p + 1, at] = 1.0
        out[at] = 0.0
    for j in range(p):
        unit = -frame[NORM, p] / (frame[NORM, j] or 1.0)
        for at in range(count):
            vectors[j + 1, at] = thetas[at, j] * unit
        add_multiple(level, -frame[MEAN, j], vectors[j + 1], count)
    for i in range(p + 2):
        own = vectors[i]
        for at in range(count):
            row[at] = 0.0
        for j in range(i + 1):
            add_multiple(row, sums[i, j] / sums[0, 0] * (1 + (j < i)), vectors[j], count)
        for at in range(count):
            out[at] += row[at] * own[at]


@kernel
def follow_paths(
    grams: Any,
    frames: Any,
    units: Any,
    alphas: Any,
    tests: Any,
    positive: bool,
    tol: float,
    most_steps: int,
    room: Any,
    solutions: Any,
    errors: Any,
    status: Any,
) -> None:
    """Solve each problem for its decreasing `alphas`, which end at a NaN, times its `units`.

    `solutions` holds a start. It takes the last one, and then the share of y that it explains.
    `errors` takes those on the sums in `tests`, unless that is empty.
    """
    thetas, lower, members, ridge, work, state, penalty, results, vectors = room
    p = thetas.shape[1]
    for k in range(len(grams)):
        gram = grams[k]
        count = 0
        while count < alphas.shape[1] and alphas[k, count] >= 0.0:
            count += 1
        for j in range(p):
            thetas[0, j] = solutions[k, j]
            ridge[j] = -1.0
        for i in range(len(state)):
            state[i] = 0.0
        at = len(state[:0])  # a literal would make Numba compile `follow` again
        while at < count:
            at = descent.follow(
                gram,
                gram[p],
                thetas,
                units[k],
                alphas[k, :count],
                at,
                positive,
                tol / 2,
                most_steps,
                lower,
                members,
                ridge,
                work,
                state,
                penalty,
                results,
            )
        status[k] = OK
        for at in range(count):
            status[k] = status[k] if 2 * results[0, at] <= tol else NOT_CONVERGED
        if not count or _is_doubtful(gram, thetas[:count], penalty):
            status[k] = DEFERRED
            continue
        last = thetas[count - 1]
        for j in range(p):
            solutions[k, j] = last[j]
        solutions[k, p] = dot(last, gram[p], p) + dot(last, work[3], p)
        if len(tests):
            _held_errors(thetas[:count], frames[k], tests[k, 0], vectors, errors[k])


@kernel
def leave_each_out(
    layout: Any,
    spans: Any,
    weights: Any,
    shifts: Any,
    spectra: Any,
    alphas: Any,
    room: Any,
    out: Any,
) -> None:
    """Each problem's weighted sums of squares and fourth powers of ridge's leave-one-out errors.

    `spectra` has the `rotation` of `add_errors`, its coordinates' squared singular values, the
    target's components, and whether the fit passes through every row. A doubtful one gets NaN.
    """
    rotations, squares, targets, saturated = spectra
    moved, scale, to_residual, to_leverage, work, sums, doubtful, nothing = room
    rank = squares.shape[1]
    for k in range(len(spans)):
        count = 0
        while count < alphas.shape[1] and alphas[k, count] >= 0.0:
            for j in range(rank):
                taken = alphas[k, count] / (alphas[k, count] + squares[k, j])
                to_residual[count, j] = taken * targets[k, j]
                to_leverage[count, j] = -taken if saturated[k] else 1.0 - taken
            to_residual[count, rank] = not saturated[k]
            for lane in range(sums.shape[2]):
                sums[count, 0, lane] = sums[count, 1, lane] = 0.0
            count += 1
        start = spans[k, 0]
        rows = spans[k, 1] - start
        move_layout(layout, start, moved)
        add_errors(
            moved,
            rows,
            shifts[k],
            scale,
            weights[start:],
            rotations[k],
            to_residual,
            to_leverage[: count + TARGETS],
            0.0 if saturated[k] else 1.0,
            -math.inf if saturated[k] else _LEAST_COMPLEMENT,
            work,
            sums[:count],
            doubtful,
            nothing,
        )
        lost = 0.0
        for i in range(rows):
            lost = math.nan if doubtful[i] else lost
            doubtful[i] = False
        for at in range(count):
            for power in range(2):
                out[power, k, at] = lost
                for lane in range(sums.shape[2]):
                    out[power, k, at] += sums[at, power, lane]
