"""A likelihood along a path of penalties, at about one pass over the rows for each.

Neighbouring solutions share a Hessian, and each one's last gradient predicts the next.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._data.dataset import Dataset
from ..._families.links import IDENTITY
from ..._typing import Array
from ..elastic_net.scaling import Penalty
from ..predict import Predictor
from .fit import Fitting, LikelihoodSettings, Maximum, is_small
from .objective import Objective, Point
from .proximal import minimise_quadratic
from .rows import Rows

_MOST_COLUMNS = 256
_MOST_STEPS = 6
_DOUBT = 4  # the factor by which a step may converge more slowly than the last one did


class _QuadraticModel:
    """Of the loss alone, around the last point that was evaluated."""

    def __init__(self, rows: Rows, beta: Array) -> None:
        rows.expect_preconditioner()
        self.rows = rows
        self._loss = Objective(rows, Penalty(*np.zeros((2, rows.d))))
        self._point = self._loss.at(beta)
        self._refresh()
        # The squared length of the last step that was evaluated, and the share of it that was left.
        self._length = 0.0
        self._contraction = 1.0

    def _refresh(self) -> None:
        self._hessian = self.rows.curved_sums(self._point.beta, False).symmetric()[0]

    def _minimum(self, penalty: Penalty) -> tuple[Array, float]:
        """And the squared length of the step to it, or NaN."""
        point = self._point
        size = 10 * point.total_curvature**0.5
        beta = point.beta[0]
        new, solved = minimise_quadratic(
            self._hessian, beta, point.gradient[0], penalty, size, 1e-13
        )
        step = new - beta
        return new[None], np.einsum("i,ij,j", step, self._hessian, step) if solved else math.nan

    def follow(self, penalty: Penalty, tol: float) -> Maximum | None:
        """None if the model does not lead there quickly."""

        def value(point: Point) -> float:
            size = np.abs(point.beta)
            return point.value + float((size * (penalty.l1 + penalty.l2 * size / 2)).sum())

        beta, length = self._minimum(penalty)
        for steps in range(1, _MOST_STEPS):
            left = _DOUBT * self._contraction if length <= self._length else 1.0
            if length * min(left, 1.0) <= self._loss.goal(self._point, tol):
                return Maximum(self.rows.frame.to_user(beta), steps, True)
            old, self._point = self._point, self._loss.at(beta)
            if not value(self._point) <= value(old) + old.noise:
                break
            if steps > 1:
                self._refresh()
            self._length = length
            beta, length = self._minimum(penalty)
            self._contraction = length / self._length
        return None


def along_path(
    fitting: Fitting,
    data: Dataset,
    settings: LikelihoodSettings,
    alphas: list[float],
    start: Predictor | None,
) -> Iterator[Maximum]:
    family = settings.family
    is_tall = 20 * data.X.width <= min(20 * _MOST_COLUMNS, data.count) and not is_small(data)
    is_plain = settings.m == 1 and family.link is not IDENTITY and not family.is_bounded
    model = None
    for at, alpha in enumerate(alphas, 1):
        own = settings._replace(alpha=alpha)
        found = model and model.follow(fitting.penalty(own, model.rows.frame.scale), own.tol)
        if not found:
            found = fitting.fit(data, own, start)
            if is_tall and is_plain and at < len(alphas):
                rows = fitting.rows(data)
                model = _QuadraticModel(rows, rows.frame.to_solver(found.predictor))
        start = found.predictor
        yield found
