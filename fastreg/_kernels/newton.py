"""Newton's method on a small, well-behaved problem with one score, without leaving the kernel."""

import math
from typing import Any

from .gradient import add_gradient
from .jit import kernel
from .vectors import add_multiple, dot

MOST_STEPS = 25
_LEAST_PIVOT = 1e-7  # of the Hessian scaled to a unit diagonal
_MOST_SWEEPS = 500
_FAINT = 1e-6  # an L1 penalty's square, over its column's curvature
_LEAST_SHARE = 1e-5
# A step on an outlier's flat tail changes the log of its column's curvature by one, gains next to
# nothing, and yet may be far from the last.
_STEADY = 0.25
# A step must shrink the decrement this much to be the last: separated data only crawl.
FAST = 0.1
FEW_ROWS = 50_000  # with fewer, each row has a larger share of `tol`, so the goal is tighter


@kernel
def solve_in_place(matrix: Any, first: int, least: float, vector: Any) -> bool:
    """Solve by Cholesky on the lower triangle from `first`, unless a pivot is under `least`."""
    for i in range(first, len(vector)):
        row = matrix[i]
        rest = vector[i]
        square = row[i]
        for j in range(first, i):
            above = matrix[j]
            x = row[j]
            if j > 16:
                x -= dot(row[first:], above[first:], j - first)
            for s in range(first, 0 if j > 16 else j):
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
def _soft_step(
    hessian: Any, first: int, b: Any, l1: Any, least: float, slope: Any, step: Any
) -> bool:
    """Minus the step that minimises the quadratic plus the L1 penalty, unless sweeps are slow.

    `slope` comes as the gradient. The intercept is taken out first, which centres the columns.
    """
    d = len(b)
    level = slope[0]
    for i in range(1, d):
        mean = 0.0 if first else hessian[i, 0] / hessian[0, 0]
        if not hessian[i, i] - mean * hessian[i, 0] >= _LEAST_PIVOT * hessian[i, i]:
            return False
        slope[i] = slope[i] - mean * level
        step[i] = 0.0
        for j in range(1, i + 1):
            hessian[j, i] = hessian[i, j] = hessian[i, j] - mean * hessian[j, 0]
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for j in range(1, d):
            square = hessian[j, j]
            old = b[j] - step[j]
            free = square * old - slope[j]
            new = math.copysign(abs(free) - l1[j], free) / square if abs(free) > l1[j] else 0.0
            if new != old:
                add_multiple(slope, new - old, hessian[j], d)
                step[j] = b[j] - new
                gain = gain + square * (new - old) ** 2
        if gain <= least:
            for j in range(1, d):
                level -= hessian[j, 0] * step[j]
            step[0] = 0.0 if first else level / hessian[0, 0]
            return True
    return False


@kernel
def _may_have_stalled(centred_hessian: Any, l1: Any, scratch: Any) -> bool:
    """Sweeps gain nothing along nearly dependent columns, which a faint penalty leaves free."""
    faint = False
    for j in range(1, len(l1)):
        faint |= l1[j] * l1[j] < _FAINT * centred_hessian[j, j]
    first = len(l1) - len(l1[1:])  # a literal would make Numba compile the solve again
    return faint and not solve_in_place(centred_hessian, first, _LEAST_PIVOT, scratch)


@kernel
def newton(
    layout: Any,
    start: int,
    rows: int,
    count: int,
    shift: Any,
    scale: Any,
    family: Any,
    l1: Any,
    l2: Any,
    tol: float,
    most_steps: int,
    beta: Any,
    work: Any,
    sums: Any,
) -> int:
    """Minimise from beta[0], as `_solvers.glm.newton` does. Returns the steps, or 0 to decline.

    `count` rows have weight, and scale[0] is zero if there is no intercept. `sums` has room for
    the padded Hessian and four more rows. `l1` is empty if there is no such penalty.
    """
    d = beta.shape[1]
    first = int(scale[0] == 0.0)
    b = beta[0]
    step = sums[0, :d]
    gradient = sums[2:3]
    hessian = sums[4:]
    best = last = math.inf
    last_log_diagonal = math.inf
    one = len(gradient)  # a literal would make Numba compile `add_gradient` again
    for steps in range(1, most_steps + 1):
        for i in range(2, len(sums)):
            for j in range(sums.shape[1]):
                sums[i, j] = 0.0
        value, total_curvature = add_gradient(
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
            hessian,
            sums[:0],
            one - 1,
        )
        for j in range(d):
            value += l2[j] * b[j] * b[j] / 2 + (l1[j] * abs(b[j]) if len(l1) else 0.0)
        if not value <= best + 1e-13 * (abs(best) + total_curvature):
            for j in range(d):
                step[j] /= 2
                b[j] += step[j]
            continue
        log_diagonal = 0.0
        for j in range(d):
            # A column whose rows lose all their curvature may separate them.
            share = hessian[j, j] / total_curvature
            sums[1, j] = share if steps == 1 else sums[1, j]
            if l2[j] == 0.0 and share < _LEAST_SHARE * sums[1, j]:
                return 0
            hessian[j, j] += l2[j]
            log_diagonal += math.log(hessian[j, j] + 1e-300)
            step[j] = sums[3, j] = gradient[0, j] = gradient[0, j] + l2[j] * b[j]
        goal = tol * tol * total_curvature / max(count, FEW_ROWS)
        decrement = 0.0
        if len(l1):
            # Early steps need not be exact; the last one's sweeps end far below the goal.
            least = 1e-8 * goal if last < 1e5 * goal else 1e-4 * min(last, 1.0) ** 2
            if not _soft_step(hessian, first, b, l1, least, sums[3], step):
                return 0
            goal *= least <= 1e-8 * goal
        elif not solve_in_place(hessian, first, _LEAST_PIVOT, step):
            return 0
        for j in range(d):
            decrement += step[j] * gradient[0, j]
            decrement += l1[j] * (abs(b[j]) - abs(b[j] - step[j])) if len(l1) else 0.0
            b[j] -= step[j]
        rounding = 1e-15 * (abs(value) + total_curvature) if len(l1) else 0.0
        steady = most_steps == 1 or abs(log_diagonal - last_log_diagonal) < _STEADY
        if steady and goal and decrement <= goal and decrement <= FAST * last + rounding:
            return 0 if len(l1) and _may_have_stalled(hessian, l1, sums[3, :d]) else steps
        best = value
        last = decrement
        last_log_diagonal = log_diagonal
    return 0
