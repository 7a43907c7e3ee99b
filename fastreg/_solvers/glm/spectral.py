"""Full-batch proximal gradient descent, with Barzilai-Borwein step sizes."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from ..._typing import Array
from .objective import Objective, Point, inner
from .scaling import StepScaling

_MEMORY = 10  # a step need only improve on the worst of so many


def spectral_steps(
    objective: Objective,
    point: Point,
    scaling: StepScaling,
    scaling_at: Callable[[Array], StepScaling],
    tol: float,
) -> Iterator[Point]:
    """The point after each pass. It ends when a unit step would gain under `tol` of the loss.

    Rates follow Barzilai and Borwein: the long one while the gradient is nearly an eigenvector,
    and otherwise the least of the recent short ones.
    """
    values = deque([point.value], _MEMORY)
    short = deque[float](maxlen=5)
    count = objective.rows.data.count
    steps = 0
    rate = 1 / count
    while True:
        step = scaling.descent(point, objective.penalty, rate)
        length = scaling.length(step)
        if not length * count / (rate * count) ** 2 > tol * abs(point.value) + 1e-9 * point.noise:
            return
        new = objective.at(point.beta + step)
        if not new.value <= max(values) - 1e-4 * length / rate + point.noise:
            rate /= 4
            yield point
            continue
        change = scaling.centred(new.gradient - point.gradient)
        curvature = inner(step, new.gradient - point.gradient)
        if curvature > 0:
            short.append(curvature / inner(change, change * scaling.factor))
            rate = min(short) if short[-1] < 0.8 * length / curvature else length / curvature
        else:
            rate *= 4
        point = new
        steps = steps + 1
        values.append(point.value)
        if steps > 4 and steps.bit_count() == 1:  # the curvature has moved
            old = scaling
            scaling = scaling_at(point.beta)
            if not np.allclose(old.factor, scaling.factor, rtol=0.1, atol=0):
                rate = 1 / count
                short.clear()
        yield point
