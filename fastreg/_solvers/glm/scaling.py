"""How far each column moves in a step, and the rate that the data allow."""

from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..elastic_net.scaling import Penalty
from .objective import Objective, Point, inner

_POWER_STEPS = 3


class StepScaling(NamedTuple):
    """Steps are taken as if the columns were centred on `mean` and multiplied by sqrt(factor)."""

    factor: Array
    mean: Array
    trace: float  # of the curvature of the mean loss in those coordinates

    @classmethod
    def of(
        cls, products: Array, squares: Array, l2: Array, centred: bool, rescale: bool
    ) -> StepScaling:
        """From the columns' mean products with column 0 and with themselves."""
        if not rescale:
            return cls(np.ones(len(l2)), np.zeros(len(l2)), float(squares.sum()))
        mean = products / (products[0] or 1.0) * centred
        mean[0] = 0.0
        spread = squares - mean * products
        spread = np.where(spread > 1e-13 * squares, spread, 0.0)
        factor = np.divide(1.0, spread + l2, out=np.zeros(len(l2)), where=spread + l2 > 1e-300)
        return cls(factor, mean, float((spread * factor).sum()))

    def centred(self, gradient: Array) -> Array:
        return gradient - gradient[:, :1] * self.mean

    def uncentred(self, step: Array) -> Array:
        step[:, 0] -= np.einsum("ij,j", step, self.mean)
        return step

    def length(self, step: Array) -> float:
        """The squared length of a step."""
        centred = step.copy()
        centred[:, 0] += np.einsum("ij,j", step, self.mean)
        return inner(centred, centred / np.where(self.factor > 0, self.factor, np.inf))

    def descent(self, point: Point, penalty: Penalty, rate: float) -> Array:
        """The proximal gradient step; `rate` applies to the summed loss."""
        own = rate * self.factor
        new = point.beta - own * self.centred(point.gradient)
        new = np.sign(new) * np.maximum(np.abs(new) - own * penalty.l1, 0.0)
        return self.uncentred(new - point.beta)


def largest_curvature(objective: Objective, beta: Array, scaling: StepScaling) -> float:
    """Of the mean objective near `beta`, by power iteration on differences of the gradient."""
    count = objective.rows.data.count
    roots = np.sqrt(scaling.factor)
    direction: Array = np.asarray(np.random.default_rng(0).uniform(-0.5, 1, beta.shape))
    size = 0.0
    base = objective.start(beta).gradient
    for _ in range(_POWER_STEPS):
        direction *= 1e-4 / (inner(direction, direction) ** 0.5 or 1.0)
        change = objective.at(beta + scaling.uncentred(direction * roots)).gradient - base
        direction = scaling.centred(change) * roots / count
        size = 1e4 * inner(direction, direction) ** 0.5
    return size
