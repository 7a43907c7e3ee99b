"""Proximal Newton steps under an L1 penalty: each is a weighted Lasso."""

import itertools

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._kernels.newton import FAST
from ..._typing import Array
from ..elastic_net.gram import GramDescent
from ..elastic_net.path import choose_design, in_doubt, solve_path
from ..elastic_net.scaling import ElasticNetSettings, Penalty, reciprocal
from .objective import Objective, Outcome, Point, inner
from .preconditioners import LARGEST_SIDE, softmax_hessian
from .rows import Rows
from .scaling import StepScaling
from .spectral import spectral_steps

_LEAST_CURVATURE = 1e-6  # over the slope: keeps the working response of a misfitted row in range
_JOINT_SIDE = LARGEST_SIDE
_TRIAL_STEPS = 300
_WORK_ARRAYS = 18  # the size of beta: points, steps and their temporaries
_SOLVED = 1e-5  # a relative gap above which a short step shows failure, and not convergence
_DOUBT = 1e-3  # the factor by which a gradient step may understate what is left


def _single_step(objective: Objective, point: Point, tol: float) -> tuple[Array, bool]:
    """The step for a model with one score, and whether its Lasso was solved."""
    rows = objective.rows
    beta = point.beta
    l1, l2 = objective.penalty
    frame = rows.frame

    def working_problem(part: Dataset) -> Dataset:
        own = rows.on(part)
        slopes, weights, _ = own.derivatives(beta)
        weights = np.maximum(weights, _LEAST_CURVATURE * np.abs(slopes[0]))
        working = own.scores(beta)[0] - slopes[0] * reciprocal(weights)
        if part.offset is not None:
            working -= part.offset.column(0)
        return part.replaced(y=Table([working[:, None]], own.n), offset=None).reweighted(weights)

    if not (point.total_curvature > 0 or (point.gradient != l2 * beta).any()):
        return np.zeros(beta.shape), True
    problem = rows.data.map(working_problem, k=1)
    design, sums = choose_design(problem, bool(frame.scale[0]), dense_path=False, keep=False)
    total = (sums or problem).total_weight
    halves = design.scaling.penalties(ElasticNetSettings(0.5), 0)
    with np.errstate(over="ignore"):
        units = Penalty(
            halves.l1 * l1[1:] / frame.scale[1:], halves.l2 * l2[1:] / frame.scale[1:] ** 2
        )
    start = beta[0, 1:] * frame.scale[1:]
    alphas = np.array([2 / total])
    if in_doubt(design, design.scaling.to_solver(start, 0)[None], units, alphas):
        # Sums that are fit to keep are compensated where they need to be.
        design = choose_design(problem, bool(frame.scale[0]), dense_path=False)[0]
    path = solve_path(design, ElasticNetSettings(tol=tol), 0, alphas, start, units)
    return frame.to_solver(path.predictor) - beta, path.worst <= max(tol, _SOLVED)


def _used_columns(objective: Objective, point: Point) -> Array:
    wanted = (point.beta != 0) | (np.abs(point.gradient) > 0.9 * objective.penalty.l1)
    return np.flatnonzero(np.append(True, wanted[:, 1:].any(axis=0)))


def _joint_step(objective: Objective, point: Point, used: Array, tol: float) -> tuple[Array, bool]:
    """The step for all classes at once, on the `used` columns."""
    rows = objective.rows
    m = objective.rows.m
    l1, l2 = objective.penalty
    shift = rows.frame.shift[used]
    scale = rows.frame.scale[used]

    def task(part: Rows) -> Array:
        table = part.design.take(used)
        return softmax_hessian(
            lambda start, stop: table.read(start, stop, shift, scale)[0],
            len(used),
            part.weights,
            part.derivatives(point.beta).probabilities,
            part.data.threads,
        )

    hessian = rows.fold(task).reshape(m * len(used), -1)
    hessian.flat[:: len(hessian) + 1] *= 1 + 1e-10  # a shift of all classes has no curvature
    beta = point.beta[:, used]
    penalty = Penalty(np.tile(l1[used], m), np.tile(l2[used], m))
    slopes = (point.gradient[:, used] - l2[used] * beta).ravel()
    size = (rows.data.count + point.value) ** 0.5
    new, solved = minimise_quadratic(hessian, beta.ravel(), slopes, penalty, size, tol)
    step = np.zeros(point.beta.shape)
    step[:, used] = new.reshape(beta.shape) - beta
    return step, solved


def minimise_quadratic(
    hessian: Array, beta: Array, gradient: Array, penalty: Penalty, size: float, tol: float
) -> tuple[Array, bool]:
    """The minimum of a loss's quadratic model at `beta` plus a penalty, and whether it was found.

    `size` bounds the norm of the working residuals.
    """
    norms = np.sqrt(hessian.diagonal())
    inverse = reciprocal(norms)
    gram = hessian * inverse * inverse[:, None]
    theta = beta * norms
    fitted = np.einsum("ij,j", gram, theta)
    unit = (theta * fitted).sum() ** 0.5 + size  # the solver takes a target of unit norm
    theta /= unit
    descent = GramDescent(gram, (fitted - gradient * inverse) / unit, ElasticNetSettings(tol=tol))
    with np.errstate(over="ignore"):
        units = Penalty(penalty.l1 * inverse / unit, penalty.l2 * inverse * inverse)
    gap = descent.solve(theta, units, 1.0)[0]
    return theta * unit * inverse, gap <= max(tol, _SOLVED)


def _gradient_steps(objective: Objective, point: Point, tol: float, most: int) -> Outcome:
    """For more coefficients than a Hessian can hold."""
    rows = objective.rows
    count = objective.rows.data.count

    def scaling_at(beta: Array) -> StepScaling:
        products, squares = rows.fold(lambda own: own.column_sums(own.derivatives(beta).curvature))
        return StepScaling.of(
            products / count, squares / count, objective.penalty.l2 / count, True, True
        )

    share = _DOUBT * objective.goal(point, tol) / abs(point.value)
    steps = 0
    for new in itertools.islice(
        spectral_steps(objective, point, scaling_at(point.beta), scaling_at, share), most
    ):
        point = new if new.value <= point.value + point.noise else point
        steps = steps + 1
    return Outcome(point.beta, max(steps, 1), steps < most)


def minimise(objective: Objective, beta: Array, tol: float, max_iter: int) -> Outcome:
    rows = objective.rows
    l1, l2 = objective.penalty
    rows.require_room(_WORK_ARRAYS)
    rows.keep_scores()
    point = objective.start(beta)
    last = np.inf
    steps = 0
    # A gap is proportional to the error without an L2 penalty, and to its square with one.
    tightest = 1e-14 if l2.any() else 1e-10
    gap = 1e-3
    while steps < max_iter:
        used = _used_columns(objective, point)
        # Gradient steps get a first try at a Hessian that is large, and thin out one too large.
        if rows.m > 1 and rows.m * len(used) > (_JOINT_SIDE if steps else _JOINT_SIDE // 4):
            outcome = _gradient_steps(objective, point, tol, min(_TRIAL_STEPS, max_iter - steps))
            point = objective.at(outcome.beta)
            steps = steps + outcome.steps
            if outcome.converged:
                return outcome._replace(steps=steps)
            continue
        step, solved = (
            _joint_step(objective, point, used, gap)
            if rows.m > 1
            else _single_step(objective, point, gap)
        )
        growth = (l1 * (np.abs(point.beta + step) - np.abs(point.beta))).sum()
        decrement = max(-inner(point.gradient, step) - growth, 0.0)
        goal = objective.goal(point, tol)
        steps += 1
        if gap == tightest and decrement <= max(min(goal, FAST * last), 1e-3 * point.noise):
            return Outcome(point.beta + step, steps, solved)
        new = objective.search(point, step, decrement)
        # Scores that cancel round the objective by more than so short a step can gain.
        stuck = new is None or new.value == point.value
        if gap == tightest and stuck and solved and last == decrement < 1e6 * point.noise:
            return Outcome(point.beta + step, steps, True)
        if new is None and gap == tightest:
            break
        wanted = (
            0.1 * (decrement / rows.data.count) ** 1.5 if new and decrement > 1e4 * goal else 0.0
        )
        point = new or point
        last = decrement
        gap = max(tightest, min(gap, wanted))
    return Outcome(point.beta, steps, False)
