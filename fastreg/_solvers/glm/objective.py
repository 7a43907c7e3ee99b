"""A penalised likelihood, and Armijo's line search on it."""

from typing import NamedTuple

import numpy as np

from ..._families import OutOfRange
from ..._kernels.newton import FEW_ROWS
from ..._typing import Array
from ..elastic_net.scaling import Penalty
from .rows import Rows

_SUFFICIENT = 1e-4  # the share of its predicted gain that a step must make
_MOST_TRIALS = 100


class Point(NamedTuple):
    beta: Array  # (m, d)
    value: float
    gradient: Array  # without the L1 penalty
    total_curvature: float

    @property
    def noise(self) -> float:
        """A difference in `value` that may be rounding error."""
        return 1e-13 * (abs(self.value) + self.total_curvature)


class Outcome(NamedTuple):
    beta: Array
    steps: int
    converged: bool


def inner(a: Array, b: Array) -> float:
    """BLAS would wake its threads for this."""
    return float(np.einsum("ij,ij", a, b))


class Objective:
    """The summed loss plus sum(l1 * |beta| + l2 * beta ** 2 / 2), in the rows' frame."""

    def __init__(self, rows: Rows, penalty: Penalty) -> None:
        self.rows = rows
        self.penalty = penalty
        self.smooth = not penalty.l1.any()
        self.free = self.smooth and not penalty.l2.any() and rows.family.may_separate
        self.last: Point | None = None

    def at(self, beta: Array) -> Point:
        if self.last is not None and self.last.beta is beta:
            return self.last
        loss, total_curvature, gradient = self.rows.evaluate(beta)
        with np.errstate(over="ignore", invalid="ignore"):
            ridge = self.penalty.l2 * beta
            value = float(loss) + inner(ridge, beta) / 2
            value += 0.0 if self.smooth else float((self.penalty.l1 * np.abs(beta)).sum())
            self.last = Point(beta, value, gradient + ridge, total_curvature)
        return self.last

    def start(self, beta: Array) -> Point:
        point = self.at(beta)
        if not np.isfinite(point.value + point.gradient.sum()):
            self.rows.data.require_finite()
            if self.rows.family.is_bounded:
                raise OutOfRange(
                    "No start keeps every mean within the range that y can have. Fit an "
                    "intercept, or use the family's default link."
                )
            raise ValueError("The likelihood overflows at its start. Rescale y or the offset.")
        return point

    def goal(self, point: Point, tol: float) -> float:
        """The decrement of a step that changes the vector of all scores by about `tol`."""
        return tol * tol * point.total_curvature / max(self.rows.data.count, FEW_ROWS)

    def search(self, point: Point, step: Array, decrement: float) -> Point | None:
        """Backtrack along `step` until the objective falls, if it ever does."""
        length = 1.0
        for _ in range(_MOST_TRIALS):
            new = self.at(point.beta + length * step)
            gain = point.value - new.value
            if gain >= _SUFFICIENT * length * decrement - point.noise:
                return new
            # Where the loss is mostly rounding error, its slope still tells.
            if (
                self.smooth
                and gain > -1e6 * point.noise
                and inner(new.gradient, step) < 0.8 * decrement
            ):
                return new
            shortfall = float(length * decrement - gain)
            least = length * decrement / 2 / shortfall if shortfall > 0 else 0.0
            length *= min(max(least, 0.1), 0.5)
        return None
