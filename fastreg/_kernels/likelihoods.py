"""Newton's method on many problems with one score each.

The layout holds [1, X, weight, y] and any offset. All else is as in `problems`.
"""

import math
from typing import Any

from .gradient import add_gradient
from .jit import kernel
from .lanes import DEFERRED, INTERCEPT, L1, L2, OK, ROUNDING, STANDARDIZE
from .newton import MOST_STEPS, newton
from .problems import begin, deviation


@kernel
def inverse_norm(factor: Any, first: int, vector: Any) -> float:
    """|L^-1 vector|, for a factor as `solve_in_place` leaves it. The vector becomes that one."""
    total = 0.0
    for i in range(first, len(vector)):
        for j in range(first, i):
            vector[i] -= factor[i, j] * vector[j]
        vector[i] *= factor[i, i]
        total += vector[i] * vector[i]
    return math.sqrt(total)


@kernel
def maximise(
    layout: Any,
    spans: Any,
    weights: Any,
    scale: Any,
    columns: Any,
    model: Any,
    which: Any,
    strengths: Any,
    families: Any,
    tol: float,
    most_steps: int,
    with_errors: bool,
    room: Any,
    results: Any,
    status: Any,
    losses: Any,
    scores: Any,
) -> None:
    """From the intercepts that `results` holds, for the problems `which`, which must increase.

    `families` are the model's and squared error. Errors are those of the observed information.
    Unless it is empty, `scores` takes each row's. Any but a regular problem is DEFERRED.
    """
    family, squared_error = families
    work, shift, beta, l1, l2, sums, vector = room
    d = len(l2)
    first = int(model[INTERCEPT] == 0.0)
    nothing = sums[:0]
    gradient = sums[2:3]
    hessian = sums[4:]
    one = len(gradient)  # a literal would make Numba compile the callees again
    most_steps = most_steps if most_steps < MOST_STEPS else MOST_STEPS
    for k in which:
        start = spans[k, 0]
        rows = spans[k, 1] - start
        out = results[k]
        shifted = d * (1 - first)
        count = begin(layout, start, start + rows, weights, scale, shifted, one - 1, work, shift)
        flat = sums.reshape(-1)
        for i in range(len(flat)):
            flat[i] = 0.0
        for j in range(d):
            beta[0, j] = 0.0
        scale[0] = 1.0
        if model[STANDARDIZE] > 0.0:  # squared error's Hessian has the moments
            add_gradient(
                layout,
                start,
                rows,
                shift,
                scale,
                squared_error,
                beta,
                one,
                work,
                gradient,
                hessian,
                nothing,
                one - 1,
            )
        scale[0] = 1.0 - first
        for j in range(d):
            square, total = hessian[j, j], hessian[j, 0]
            spread = deviation(square, total, hessian[0, 0], shift[j], columns[j, ROUNDING]) or 1.0
            l2[j] = strengths[k] * columns[j, L2] * spread * spread
            if len(l1):
                l1[j] = strengths[k] * columns[j, L1] * spread
        beta[0, 0] = out[0]
        steps = one
        for limit in (most_steps, one):  # the errors need the Hessian at the very end
            steps = newton(
                layout,
                start,
                rows,
                count,
                shift,
                scale,
                family,
                l1,
                l2,
                tol,
                limit,
                beta,
                work,
                sums,
            )
            if not (steps and with_errors):
                break
        status[k] = OK if steps else DEFERRED
        if not steps:
            continue
        losses[k], _ = add_gradient(
            layout,
            start,
            rows,
            shift,
            scale,
            family,
            beta,
            one,
            work,
            gradient,
            nothing,
            scores,
            start,
        )
        out[0] = beta[0, 0]
        for j in range(1, d):
            out[j] = beta[0, j]
            out[0] -= beta[0, j] * shift[j]
        for j in range(first, d if with_errors else 0):
            for i in range(d):
                vector[i] = (1.0 if i == j else 0.0) - (shift[i] if j == 0 else 0.0)
            out[d + j] = inverse_norm(hessian, first, vector)
