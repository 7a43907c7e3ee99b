"""Newton steps under an L1 penalty: each is a weighted Lasso."""

from __future__ import annotations

import numpy as np

from ..._data.table import Table
from ..._kernels.newton import FAST
from ..._typing import Array
from ..elastic_net.gram import GramDescent
from ..elastic_net.path import choose_design, solve_path
from ..elastic_net.scaling import Penalty, Settings, reciprocal
from .metrics import LARGEST_SIDE, softmax_hessian
from .objective import Objective, Outcome, Point, inner

_LEAST_CURVATURE = 1e-6  # over the slope: keeps the working response of a misfitted row in range
_JOINT_SIDE = LARGEST_SIDE // 2


def _class_step(objective: Objective, point: Point, k: int, tol: float) -> Array:
    """The step for one score, with the others held."""
    rows, beta, (l1, l2) = objective.rows, point.beta, objective.penalty
    data, frame = rows.data, rows.frame
    slopes, weights, probabilities = rows.derivatives(beta)
    if rows.m > 1:
        weights = rows.weights * probabilities[k] * (1 - probabilities[k])
    weights = np.maximum(weights, _LEAST_CURVATURE * np.abs(slopes[k]))
    step, total = np.zeros(beta.shape), weights.sum()
    if not total > 0:
        return step
    working = rows.scores(beta)[k] - slopes[k] * reciprocal(weights)
    if data.y.width > 1:
        working -= data.y.select((1 + k, 2 + k)).read(0, rows.n)[0, 0]
    problem = data.with_columns(data.X, Table([working[:, None]], rows.n)).reweighted(weights)
    centred = bool(frame.scale[0])
    design = choose_design(problem, centred, dense_path=False, keep=False)[0]
    halves = design.scaling.penalties(Settings(0.5), 0)
    with np.errstate(over="ignore"):
        units = Penalty(
            halves.l1 * l1[1:] / frame.scale[1:], halves.l2 * l2[1:] / frame.scale[1:] ** 2
        )
    start = beta[k, 1:] * frame.scale[1:]
    path = solve_path(design, Settings(tol=tol), 0, np.array([2 / total]), start, units)
    step[k] = frame.to_solver(path.predictor)[0] - beta[k]
    return step


def _used_columns(objective: Objective, point: Point) -> Array:
    wanted = (point.beta != 0) | (np.abs(point.gradient) > 0.9 * objective.penalty.l1)
    return np.flatnonzero(np.append(True, wanted[:, 1:].any(axis=0)))


def _joint_step(objective: Objective, point: Point, used: Array, tol: float) -> Array:
    """The step for all classes at once, on the `used` columns."""
    rows, m, (l1, l2) = objective.rows, objective.rows.m, objective.penalty
    table, shift, scale = rows.design.take(used), rows.frame.shift[used], rows.frame.scale[used]
    probabilities = rows.derivatives(point.beta).probabilities
    hessian = softmax_hessian(
        lambda start, stop: table.read(start, stop, shift, scale)[0],
        len(used), rows.weights, probabilities, rows.data.threads,
    ).reshape(m * len(used), -1)  # fmt: skip
    hessian.flat[:: len(hessian) + 1] *= 1 + 1e-10  # a shift of all classes has no curvature
    norms = np.sqrt(hessian.diagonal())
    inverse, beta = reciprocal(norms), point.beta[:, used]
    gram, pull = hessian * inverse * inverse[:, None], (l2[used] * beta - point.gradient[:, used])
    theta = beta.ravel() * norms
    fitted = np.einsum("ij,j", gram, theta)
    # The solver takes a target of unit norm, and this bounds the norm of the working response.
    unit = (theta * fitted).sum() ** 0.5 + (rows.data.count + point.value) ** 0.5
    theta /= unit
    descent = GramDescent(gram, (fitted + pull.ravel() * inverse) / unit, Settings(tol=tol))
    with np.errstate(over="ignore"):
        units = Penalty(
            np.tile(l1[used], m) * inverse / unit, np.tile(l2[used], m) * inverse * inverse
        )
    descent.solve(theta, units, 1.0)
    step = np.zeros(point.beta.shape)
    step[:, used] = (theta * unit * inverse).reshape(beta.shape) - beta
    return step


def minimise(objective: Objective, beta: Array, tol: float, max_iter: int) -> Outcome:
    rows, (l1, l2) = objective.rows, objective.penalty
    rows.keep_scores()
    point, last = objective.start(beta), np.inf
    # A gap is proportional to the error without an L2 penalty, and to its square with one.
    tightest, gap = 1e-14 if l2.any() else 1e-10, 1e-3
    for steps in range(1, max_iter + 1):
        used, total = _used_columns(objective, point), 0.0
        joint = rows.m > 1 and rows.m * len(used) <= _JOINT_SIDE
        for k in range(1 if joint else rows.m):
            step = (
                _joint_step(objective, point, used, gap)
                if joint
                else _class_step(objective, point, k, gap)
            )
            growth = (l1 * (np.abs(point.beta + step) - np.abs(point.beta))).sum()
            decrement = -inner(point.gradient, step) - growth
            total += max(decrement, 0.0)
            goal = objective.goal(point, tol) * (1.0 if joint or rows.m == 1 else 1e-3)
            if (joint or rows.m == 1) and gap == tightest and total <= min(goal, FAST * last):
                return Outcome(point.beta + step, steps, True)
            point = objective.search(point, step, max(decrement, 0.0)) or point
        if gap == tightest and total <= max(
            goal * (1e-6 if joint or rows.m == 1 else 1), 1e-3 * point.noise
        ):
            return Outcome(point.beta, steps, True)
        if rows.m > 1 and not joint and not l2.any():  # the cheapest shift of all classes
            middle = np.sort(point.beta, axis=0)[[(rows.m - 1) // 2, rows.m // 2]]
            point = objective.at(point.beta - np.clip(0.0, *middle))
        relative = total / rows.data.count
        last, gap = (
            total,
            max(tightest, min(gap, 0.1 * relative**1.5 if total > 1e4 * goal else 0.0)),
        )
    return Outcome(point.beta, max_iter, False)
