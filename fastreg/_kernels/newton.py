"""Newton's method on a small, well-behaved problem with one score, without leaving the kernel."""

import math
from typing import Any

from .gradient import add_gradient
from .jit import kernel

MOST_STEPS = 25
_LEAST_PIVOT = 1e-7  # of the Hessian scaled to a unit diagonal
_LEAST_SHARE = 1e-5
# A step must shrink the decrement this much to be the last: separated data only crawl.
FAST = 0.1


@kernel
def solve_in_place(matrix: Any, first: int, least: float, vector: Any) -> bool:
    """Solve by Cholesky on the lower triangle from `first`, unless a pivot is under `least`."""
    for i in range(first, len(vector)):
        row, rest = matrix[i], vector[i]
        square = row[i]
        for j in range(first, i):
            above, x = matrix[j], row[j]
            for s in range(first, j):
                x -= row[s] * above[s]
            row[j] = x = x * above[j]
            square -= x * x
            rest -= x * vector[j]
        if not (square > least * row[i] and 1e-200 < square < 1e200):
            return False
        row[i] = 1.0 / math.sqrt(square)
        vector[i] = rest * row[i]
    for i in range(len(vector) - 1, first - 1, -1):
        row = matrix[i]
        vector[i] *= row[i]
        for j in range(first, i):
            vector[j] -= row[j] * vector[i]
    return True


@kernel
def newton(
    layout: Any, start: int, rows: int, count: int, shift: Any, scale: Any, family: int,
    l2: Any, tol: float, most_steps: int, beta: Any, work: Any, sums: Any,
) -> int:  # fmt: skip
    """Minimise from beta[0], as `_solvers.glm.newton` does. Returns the steps, or 0 to decline.

    `count` rows have weight, and scale[0] is zero if there is no intercept. `sums` has room for
    the padded Hessian and three more rows.
    """
    d, first = beta.shape[1], int(scale[0] == 0.0)
    b, step, gradient, hessian = beta[0], sums[0, :d], sums[2:3], sums[3:]
    best = last = math.inf
    for steps in range(1, most_steps + 1):
        for i in range(2, len(sums)):
            for j in range(sums.shape[1]):
                sums[i, j] = 0.0
        value, mass = add_gradient(
            layout, start, rows, shift, scale, family, beta, 1, work, gradient, hessian, sums[:0], 0
        )
        for j in range(d):
            value += l2[j] * b[j] * b[j] / 2
        if not value <= best + 1e-13 * (abs(best) + mass):
            for j in range(d):
                step[j] /= 2
                b[j] += step[j]
            continue
        for j in range(d):
            # A column whose rows lose all their curvature may separate them.
            share = hessian[j, j] / mass
            sums[1, j] = share if steps == 1 else sums[1, j]
            if l2[j] == 0.0 and share < _LEAST_SHARE * sums[1, j]:
                return 0
            hessian[j, j] += l2[j]
            step[j] = gradient[0, j] = gradient[0, j] + l2[j] * b[j]
        if not solve_in_place(hessian, first, _LEAST_PIVOT, step):
            return 0
        decrement = 0.0
        for j in range(d):
            decrement += step[j] * gradient[0, j]
            b[j] -= step[j]
        if decrement <= tol * tol * mass / count and decrement <= FAST * last:
            return steps
        best, last = value, decrement
    return 0
