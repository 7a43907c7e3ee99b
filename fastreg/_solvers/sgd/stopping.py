"""When a descent has settled."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._typing import Array
from .descent import Descent, Epoch

_WINDOW_STEPS = 50  # the fewest steps over which a loss can be seen to have settled


class LearningCurve(NamedTuple):
    beta: Array
    losses: list[float]  # of the mean objective, after each epoch
    held_out: list[float]
    converged: bool


def settle(
    descent: Descent,
    epochs: Iterator[Epoch],
    validate: Callable[[Array], float] | None,
    advance: Callable[[], None],
) -> LearningCurve:
    """Stop once the later half of the epochs, and `patience` of them, gained under `tol`."""
    schedule = descent.schedule
    count = descent.rows.data.count
    losses: list[float] = []
    held_out: list[float] = []
    best = [math.inf]
    beta = descent.beta

    def has_settled(epoch: Epoch) -> bool:
        if schedule.tol is None or not (epoch.settled or validate):
            return False
        window = max(schedule.patience, -(-_WINDOW_STEPS // epoch.steps))
        window = window if validate else max(window, len(losses) // 2)
        gain = best[max(len(losses) - window, 0)] - best[-1]
        return gain <= schedule.tol * best[-1] + 1e-15 * best[1]

    while len(losses) < schedule.max_iter:
        if (epoch := next(epochs, None)) is not None:
            losses.append(epoch.value / count)
            held_out += [validate(epoch.beta)] if validate else []
            loss = (held_out or losses)[-1]
            beta = epoch.beta if validate is None or loss <= best[-1] else beta
            best.append(min(loss, best[-1]))
            advance()
        if epoch is not None and epoch.final:
            return LearningCurve(beta, losses, held_out, epoch.settled)
        if epoch is None or has_settled(epoch):
            if len(losses) == schedule.max_iter or not descent.is_held_back():
                losses = losses or [descent.objective.at(beta).value / count]
                return LearningCurve(beta, losses, held_out, True)
            last = descent.finish()  # which can only improve on a loss that had settled
            may_stall = not descent.rows.family.is_twice_differentiable
            epochs = iter([last._replace(settled=last.settled or may_stall)])
    return LearningCurve(beta, losses, held_out, schedule.tol is None)
