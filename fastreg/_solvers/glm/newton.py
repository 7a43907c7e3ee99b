"""L-BFGS with a preconditioner that is improved whenever that is cheaper than going on.

With the exact Hessian as a fresh preconditioner at every step, this is Newton's method.
"""

import math
from collections import deque

import numpy as np

from ..._kernels.newton import FAST, FEW_ROWS
from ..._kernels.vectors import add_scaled, inner_product
from ..._typing import Array
from .objective import Objective, Outcome, Point, inner
from .preconditioners import Hessian, Preconditioner, costs, make_preconditioner

_MEMORY = 20
_WORK_ARRAYS = 12  # the size of beta, beside the memory: points, steps and their temporaries
_STEPS_AFTER = 3  # that a fresh exact preconditioner still takes
_DOUBT = 1e-3  # the factor by which an inexact preconditioner may understate the decrement
_CRAWL = 1e-6  # how far below the goal slow steps go on, as for an outlier or a separation
_NEAR = 3.0  # a change in a score
_SEPARATED = 1e-12  # a mean loss at which an unpenalised classifier has nothing left to learn


class _Memory:
    """Recent changes in beta and in the gradient, which correct the preconditioner."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)

    def add(self, old: Point, new: Point) -> None:
        move = new.beta - old.beta
        change = new.gradient - old.gradient
        if (curvature := inner(move, change)) > 0:
            self.pairs.append((move, change, curvature))

    def step(self, gradient: Array, preconditioner: Preconditioner) -> Array:
        rest = -np.ascontiguousarray(gradient)
        shares = []
        for move, change, curvature in reversed(self.pairs):
            shares.append(inner_product(move, rest) / curvature)
            add_scaled(rest, -shares[-1], change)
        step = np.ascontiguousarray(preconditioner.solve(rest))
        if self.pairs and preconditioner.kind != Hessian.EXACT:
            _, change, curvature = self.pairs[-1]
            step *= curvature / (inner(change, preconditioner.solve(change)) or curvature)
        for (move, change, curvature), share in zip(self.pairs, reversed(shares), strict=True):
            add_scaled(step, share - inner_product(change, step) / curvature, move)
        return step


class Newton:
    def __init__(self, objective: Objective, preconditioner: Preconditioner | None = None) -> None:
        objective.rows.require_room(2 * _MEMORY + _WORK_ARRAYS)
        objective.rows.expect_preconditioner()
        self.objective = objective
        self.preconditioner = preconditioner
        self._costs = costs(objective.rows)
        self._memory = _Memory()
        self._decrements: list[float] = []  # under this preconditioner
        self._marked: Array | None = None

    def refresh(self, kind: Hessian, beta: Array) -> Preconditioner:
        self.preconditioner = make_preconditioner(kind, self.objective, beta)
        self._decrements = []
        self._mark(beta)
        if kind == Hessian.EXACT:
            self._memory = _Memory()
        return self.preconditioner

    def _mark(self, beta: Array) -> None:
        """Keep the scores at which an exact preconditioner is fresh, where another costs much."""
        rows = self.objective.rows
        is_exact = self.preconditioner and self.preconditioner.kind == Hessian.EXACT
        is_large = rows.data.in_memory and rows.m == 1 and rows.data.count >= FEW_ROWS
        matters = self.objective.free and is_exact and is_large
        self._marked = rows.scores(beta)[0].astype(np.float32) if matters else None

    def _has_moved(self, beta: Array) -> bool:
        """Whether some row's curvature may have collapsed since the `_mark`."""
        if (marked := self._marked) is None:
            return True
        rows = self.objective.rows
        scores = rows.scores(beta)[0]
        return not all(rows.by_pieces(lambda own: np.abs(scores[own] - marked[own]).max() < _NEAR))

    def _better_kind(
        self, preconditioner: Preconditioner, steps: int, goal: float
    ) -> Hessian | None:
        """A preconditioner is bought once the steps since the last have cost half its price."""
        age = len(self._decrements) - 1
        recent = self._decrements[-6:]
        if age and self._costs.get(Hessian.EXACT) == 0:
            return Hessian.EXACT
        if age < 1 or not goal * _CRAWL < min(recent) <= max(recent) < math.inf:
            return None
        rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
        needed = (
            math.log(recent[-1] / goal) / rate
            if rate > -math.log(FAST) or (rate > 0 and age > 2)
            else math.inf
        )
        if recent[-1] <= goal and preconditioner.kind == Hessian.EXACT and rate < -math.log(FAST):
            needed = math.inf
        for kind, cost in reversed(self._costs.items()):
            gains = kind > preconditioner.kind or kind == Hessian.EXACT or 4 * age >= 3 * steps >= 9
            if (
                kind >= preconditioner.kind
                and gains
                and cost <= 2 * age + 1
                and cost + _STEPS_AFTER < needed
            ):
                return kind
        return None

    def _step(self, point: Point, preconditioner: Preconditioner) -> tuple[Array, float]:
        step = self._memory.step(point.gradient, preconditioner)
        self._decrements.append(-inner(point.gradient, step))
        return step, self._decrements[-1]

    def _is_certain(self, point: Point, goal: float) -> bool:
        """Whether the diagonal, which is blind to correlations, cannot hide a long valley."""
        l2 = self.objective.penalty.l2[1:]
        if len(self._costs) == 1:
            return True
        return bool(l2.all() and (point.gradient[:, 1:] ** 2 / l2).sum() < goal / _DOUBT**2)

    def minimise(self, beta: Array, tol: float, max_iter: int) -> Outcome:
        objective = self.objective
        rows = self.objective.rows
        point = objective.start(beta)
        self._mark(beta)
        last = math.inf
        best = math.inf
        stalled = 0
        cheap = max(kind for kind, cost in self._costs.items() if cost <= 4)
        preconditioner = self.preconditioner or self.refresh(cheap, beta)
        failed = False
        for steps in range(1, max_iter + 1):
            goal = objective.goal(point, tol) * (
                1.0 if preconditioner.kind == Hessian.EXACT else _DOUBT
            )
            step, decrement = self._step(point, preconditioner)
            kind = self._better_kind(preconditioner, steps, goal)
            if (
                preconditioner.kind == Hessian.DIAGONAL
                and decrement <= goal
                and not self._is_certain(point, goal)
            ):
                kind = min(kind for kind in self._costs if kind > Hessian.DIAGONAL)
            # A stale preconditioner cannot tell a separation that one long step has jumped into.
            is_stale = decrement <= goal and len(self._decrements) > 1
            if objective.free and is_stale and self._has_moved(point.beta):
                kind = Hessian.EXACT if Hessian.EXACT in self._costs else kind
            if kind is not None:
                preconditioner = self.refresh(kind, point.beta)
                step, decrement = self._step(point, preconditioner)
            exact = preconditioner.kind == Hessian.EXACT
            sane = -1e-3 * point.noise <= decrement < math.inf
            settled = decrement <= (FAST * last if exact else goal) or decrement <= goal * _CRAWL
            stalled = 0 if decrement < 0.9 * best or decrement > point.noise else stalled + 1
            if sane and ((decrement <= goal and settled) or stalled > (3 if exact else 30)):
                final = point.beta + step * (not stalled)
                # Without a penalty, a step may be long although it gains nothing.
                safe = not objective.free or objective.at(final).value <= point.value + point.noise
                return Outcome(final if safe else point.beta, steps, True)
            if objective.free and rows.family.models_probability and point.value < _SEPARATED:
                return Outcome(point.beta, steps, True)
            new = objective.search(point, step, decrement) if sane else None
            if new is None:
                if failed:
                    return Outcome(point.beta, steps, False)
                self._memory = _Memory()
                failed = True
                preconditioner = self.refresh(max(self._costs), point.beta)
                continue
            failed = False
            self._memory.add(point, new)
            point = new
            last = decrement
            best = min(best, decrement)
        return Outcome(point.beta, max_iter, False)
