"""Approximations to the Hessian, from cheap to exact, and what each costs."""

import enum
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._machine import quiet_blas
from ..._typing import Array
from ..cholesky import DoubleFactor, Factor, factor_of_pass
from ..lapack import checked, cholesky_or_none
from ..least_squares import penalised
from ..products import outer_sum
from ..sparse_sums import is_worthwhile
from ..sums import Sums
from .diagonal import Diagonal
from .objective import Objective
from .rows import Rows

LARGEST_SIDE = 4096  # of a Hessian that is formed
_READING = 4  # a pass over chunks, over one in memory
_DAMPING = 1e-13


class Hessian(enum.IntEnum):
    DIAGONAL = 0  # of the centred columns
    SHARED = 1  # one Gram matrix for all classes
    EXACT = 2


class Preconditioner(NamedTuple):
    kind: Hessian
    solve: Callable[[Array], Array]  # the inverse Hessian times a gradient

    def scaled(self, factor: float) -> Preconditioner:
        return Preconditioner(self.kind, lambda gradient: self.solve(gradient) / factor)


def costs(rows: Rows) -> dict[Hessian, float]:
    """Roughly how many passes over the rows each possible preconditioner is worth."""
    n = rows.n
    d = rows.d
    m = rows.m
    entries = rows.entries
    # In multiply-adds of the Gram kernel, overheads included.
    if rows.data.X.is_coded:
        dense = 1 + rows.data.X.split.dense.width
        slots = rows.data.X.split.n_slots
        one_pass = n * (dense * (28 + 2.5 * m) + slots * (100 + 50 * m))
        gram = n * (dense * (135 + dense / 2) + slots * (300 + 30 * dense + 80 * slots))
    elif rows.data.X.sparse is None:
        one_pass = entries * (28 + 2.5 * m)
        gram = entries * (35 + d / 2)
    else:
        one_pass = entries * (100 + 25 * m)
        gram = 100 * entries**2 / n if is_worthwhile(rows.data, d) else n * d * (200 + d / 2)
    one_pass += 1e7 + (200 * n + 3000 * d) * m
    gram += 2e7 + d * d * (1000 + d / 2)
    found = {Hessian.DIAGONAL: 1.5}
    if d <= LARGEST_SIDE:
        found[Hessian.EXACT if m == 1 else Hessian.SHARED] = gram / one_pass
    if m > 1 and m * d <= LARGEST_SIDE:
        found[Hessian.EXACT] = (
            gram + 3e7 + (m * d) ** 2 * (n + m * d) / 2 + 100 * n * m * d
        ) / one_pass
    if not rows.data.in_memory:
        found = {kind: max(1.0, cost / _READING) for kind, cost in found.items()}
        return {Hessian.EXACT: 0.0} if rows.fuses else found
    return found


def make_preconditioner(kind: Hessian, objective: Objective, beta: Array) -> Preconditioner:
    rows = objective.rows
    l2 = objective.penalty.l2
    if kind == Hessian.DIAGONAL:
        return Preconditioner(
            kind, Diagonal(rows, lambda part: part.safe_curvature(beta), l2).solve
        )
    factor = _factor(rows, beta, l2[1:])
    if isinstance(factor, DoubleFactor) and (rows.m == 1 or kind == Hessian.SHARED):
        return Preconditioner(kind, factor.solve)
    rank = len(factor.order)
    if not rank:
        return Preconditioner(kind, np.zeros_like)
    root = factor.combine(np.stack([np.eye(rank), np.zeros((rank, rank))]))[0]
    joint = _joint_solver(rows, root, beta, l2) if rows.m > 1 and kind == Hessian.EXACT else None

    def solve(gradient: Array) -> Array:
        with quiet_blas(0):
            components = gradient @ root.T
            return (joint(components) if joint else components) @ root

    return Preconditioner(kind, solve)


def _factor(rows: Rows, beta: Array, l2: Array) -> Factor:
    def system(exact: bool) -> Sums:
        sums = rows.curved_sums(beta, exact)
        return penalised(sums, l2) if l2.any() else sums

    return factor_of_pass(system, np.inf, rows.data.threads)


def softmax_hessian(
    functions: Callable[[int, int], Array],
    width: int,
    weights: Array,
    probabilities: Array,
    threads: int,
) -> Array:
    """(m, width, m, width), for a design whose columns `functions` gives for a span of rows."""
    m, n = probabilities.shape
    roots = np.sqrt(weights)

    def block(start: int, stop: int) -> Array:
        own = slice(start, stop)
        with np.errstate(invalid="ignore", over="ignore"):  # in rows without weight
            columns = np.where(roots[own] > 0, functions(start, stop), 0.0)
        return ((probabilities[:, own] * roots[own])[:, None] * columns).reshape(m * width, -1)

    with quiet_blas(0):  # the tasks are the threads
        hessian = -outer_sum(block, n, m * width, threads).reshape(m, width, m, width)
    for k in range(m):  # p (1 - p) as a sum over the other classes, which cannot cancel
        hessian[k, :, k] = 0.0
        hessian[k, :, k] = -hessian[k].sum(axis=1)
    return hessian


def _joint_solver(
    rows: Rows, root: Array, beta: Array, l2: Array
) -> Callable[[Array], Array] | None:
    """Solves with all classes coupled, in the basis `root`, for steps that sum to zero.

    None if no damping makes their Hessian positive definite.
    """
    m = rows.m
    rank = len(root)

    def task(part: Rows) -> Array:
        return softmax_hessian(
            lambda start, stop: root @ part.design.read(start, stop, *part.frame[:2])[0],
            rank,
            part.weights,
            part.derivatives(beta).probabilities,
            part.data.threads,
        )

    hessian = rows.fold(task)
    with quiet_blas(m * rank):
        # Measured from the first class, which takes out the shift that changes no probability.
        matrix = hessian[1:, :, 1:].reshape((m - 1) * rank, -1)
        matrix += np.kron(np.eye(m - 1) - 1 / m, root * l2 @ root.T)
        damping = _DAMPING
        while (upper := cholesky_or_none(matrix + damping * np.eye(len(matrix)))) is None:
            damping *= 100
            if damping > 1e3:
                return None

    def solve(components: Array) -> Array:
        step = np.zeros(components.shape)
        contrasts = components[1:] - components.mean(axis=0)
        step[1:] = checked("dpotrs", upper, contrasts.ravel())[0].reshape(m - 1, rank)
        return step - step.mean(axis=0)

    return solve
