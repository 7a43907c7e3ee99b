"""An L1 fit on many columns, through fits on copies of the few that are likeliest to enter."""

from collections.abc import Callable

import numpy as np

from ..._typing import Array
from ..elastic_net.scaling import reciprocal
from ..predict import Predictor
from .frames import Frame
from .objective import Objective, Outcome

_COPIED = 2**22  # numbers in a working set
_ENTERING = 48  # its columns beyond the active ones

# From the columns, a start and the most steps: the fit, its steps, and whether it converged.
Refit = Callable[[Array, Predictor, int], tuple[Predictor, int, bool]]


def on_few_columns(objective: Objective, beta: Array, refit: Refit, max_iter: int) -> Outcome:
    """For one score. It gives up, unconverged, once the set would not be small."""
    rows = objective.rows
    frame = objective.rows.frame
    inverse = reciprocal(objective.penalty.l1)
    chosen = np.empty(0, np.int64)
    steps = 0
    converged = True
    while converged and steps < max_iter:
        violation = np.abs(objective.start(beta).gradient[0, 1:]) * inverse[1:]
        if len(chosen) and np.delete(violation, chosen).max() <= 1:
            return Outcome(beta, steps, True)
        active = beta[0, 1:] != 0
        size = max(len(chosen) + _ENTERING // 2, int(1.5 * active.sum()) + _ENTERING)
        if size > min(rows.d // 2, _COPIED // rows.n):
            break
        chosen = np.sort(np.argpartition(np.where(active, -np.inf, -violation), size)[:size])
        kept = np.append(0, 1 + chosen)
        own = Frame(frame.shift[kept], frame.scale[kept])
        predictor, taken, converged = refit(chosen, own.to_user(beta[:, kept]), max_iter - steps)
        beta = np.zeros(beta.shape)
        steps = steps + taken
        beta[:, kept] = own.to_solver(predictor)
    return Outcome(beta, steps, False)
