"""Mini-batch steps over runs of rows.

`state` holds, each as (padded m, d): the coefficients, their velocity, and their sum over the
steps that are averaged. `columns` holds, for each column: its factor in a step, its mean, and its
L1 and L2 penalties. `plan` is (rate, momentum, weight of a row, first averaged step, runs in a
batch, rows in a run, fewest rows that a batch counts as).
"""

import math
from typing import Any

from .gradient import add_gradient, add_sparse_gradient
from .jit import kernel
from .simd import select, traced
from .vectors import dot

BETA, VELOCITY, TOTAL = range(3)
FACTOR, MEAN, L1, L2 = range(4)
STEPS, LOSS, CURVATURE = range(3)


@traced(1)
def _shrunk(x: Any, threshold: Any) -> Any:
    return select(x > threshold, x - threshold, select(x < -threshold, x + threshold, x * 0.0))


@kernel
def _step(
    state: Any, m: int, gradient: Any, size: float, columns: Any, plan: Any, steps: float
) -> None:
    """Move all columns against the `gradient` times `size`, as if they were centred."""
    d = state.shape[2]
    rate = plan[0]
    momentum = plan[1]
    averaged = 1.0 * (steps >= plan[3])
    factor = columns[FACTOR]
    mean = columns[MEAN]
    l1 = columns[L1]
    l2 = columns[L2]
    for t in range(m):
        beta = state[BETA, t]
        velocity = state[VELOCITY, t]
        total = state[TOTAL, t]
        slope = gradient[t]
        level = dot(mean, beta, d)
        common = slope[0]
        for j in range(d):
            own = rate * factor[j]
            velocity[j] = momentum * velocity[j] - own * size * (slope[j] - mean[j] * common)
            beta[j] = _shrunk(beta[j] * (1.0 - own * l2[j]) + velocity[j], own * l1[j])
        beta[0] += level - dot(mean, beta, d)
        for j in range(d):
            total[j] += averaged * beta[j]
            slope[j] = 0.0


@kernel
def dense_steps(
    layout: Any,
    rows: int,
    order: Any,
    shift: Any,
    scale: Any,
    family: Any,
    m: int,
    state: Any,
    columns: Any,
    plan: Any,
    work: Any,
    gradient: Any,
    tally: Any,
) -> None:
    """Take the runs that start at the rows in `order`, and add to the STEPS, LOSS and CURVATURE."""
    runs = plan[4]
    run = plan[5]
    beta = state[BETA]
    nothing = gradient[:0]
    for first in range(0, len(order), runs):
        seen = 0
        for start in order[first : first + runs]:
            count = run if start + run < rows else rows - start
            loss, total_curvature = add_gradient(
                layout,
                start,
                count,
                shift,
                scale,
                family,
                beta,
                m,
                work,
                gradient,
                nothing,
                nothing,
                len(nothing),  # a literal zero would make Numba compile it again
            )
            tally[LOSS] = tally[LOSS] + loss
            tally[CURVATURE] = tally[CURVATURE] + total_curvature
            seen = seen + count
        _step(state, m, gradient, plan[2] / max(seen, plan[6]), columns, plan, tally[STEPS])
        tally[STEPS] += 1.0


@kernel
def _catch_up(
    state: Any, m: int, j: int, done: float, steps: float, columns: Any, plan: Any
) -> None:
    """Apply to column j the steps after `done`, in which it had no entry.

    That is exact for penalties alone, and for momentum and averaging alone.
    """
    count = steps - done
    own = plan[0] * columns[FACTOR, j]
    momentum = plan[1]
    decay = own * columns[L2, j]
    lost = -math.expm1(count * math.log1p(-decay)) if decay < 1.0 else 1.0
    threshold = own * columns[L1, j] * (lost / decay if decay > 0.0 else count)
    fading = momentum**count if momentum > 0.0 else 0.0
    for t in range(m):
        old = state[BETA, t, j]
        coasted = state[VELOCITY, t, j] * momentum * (1.0 - fading) / (1.0 - momentum)
        state[BETA, t, j] = new = _shrunk(old * (1.0 - lost) + coasted, threshold)
        state[VELOCITY, t, j] *= fading
        averaged = max(steps - max(done, plan[3]), 0.0)
        state[TOTAL, t, j] += averaged * (new - (new - old) * (averaged - 1.0) / (2.0 * count))


@kernel
def sparse_steps(
    layout: Any,
    rows: int,
    order: Any,
    shift: Any,
    scale: Any,
    family: Any,
    m: int,
    state: Any,
    columns: Any,
    plan: Any,
    work: Any,
    gradient: Any,
    tally: Any,
    matrix: Any,
    done: Any,
    touched: Any,
) -> None:
    """`dense_steps` for a CSR `matrix`.

    Unless `done` is empty, a step moves only the columns that it `touched`, and their means must
    be zero. done[j] counts the steps that column j has had.
    """
    runs = plan[4]
    run = plan[5]
    beta = state[BETA]
    nothing = gradient[:0]
    for first in range(0, len(order), runs):
        seen = 0
        used = 1
        steps = tally[STEPS]
        for start in order[first : first + runs]:
            count = run if start + run < rows else rows - start
            if len(done):
                for k in range(matrix[0][start], matrix[0][start + count]):
                    j = 1 + matrix[1][k]
                    if done[j] <= steps:
                        if done[j] < steps:
                            _catch_up(state, m, j, done[j], steps, columns, plan)
                        done[j] = steps + 1.0
                        touched[used] = j
                        used = used + 1
            loss, total_curvature = add_sparse_gradient(
                layout,
                start,
                count,
                shift,
                scale,
                family,
                beta,
                m,
                work,
                gradient,
                matrix,
                nothing,
                0,
            )
            tally[LOSS] = tally[LOSS] + loss
            tally[CURVATURE] = tally[CURVATURE] + total_curvature
            seen = seen + count
        size = plan[2] / max(seen, plan[6])
        tally[STEPS] = steps + 1.0
        if not len(done):
            _step(state, m, gradient, size, columns, plan, steps)
            continue
        for j in touched[:used]:
            own = plan[0] * columns[FACTOR, j]
            for t in range(m):
                move = state[VELOCITY, t, j] = (
                    plan[1] * state[VELOCITY, t, j] - own * size * gradient[t, j]
                )
                beta[t, j] = _shrunk(
                    beta[t, j] * (1.0 - own * columns[L2, j]) + move, own * columns[L1, j]
                )
                state[TOTAL, t, j] += beta[t, j] * (steps >= plan[3])
                gradient[t, j] = 0.0
    for j in range(1, len(done)):
        if done[j] < tally[STEPS]:
            _catch_up(state, m, j, done[j], tally[STEPS], columns, plan)
            done[j] = tally[STEPS]
