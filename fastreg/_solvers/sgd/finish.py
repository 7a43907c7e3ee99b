"""The end of an automatic descent. Once a step needs every row, curvature is worth having."""

import math

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._kernels.newton import FEW_ROWS
from ..._typing import Array
from ..glm.fit import Fitting, LikelihoodSettings, is_small
from ..glm.objective import Objective, Outcome

_HUBER_STEPS = 300


def finish(
    objective: Objective, alpha: tuple[float, float], beta: Array, tol: float, most: int
) -> Outcome:
    """By the likelihoods' solver, to a small share of `tol`. `alpha` is the user's L1 and L2."""
    rows = objective.rows
    frame = objective.rows.frame
    unit = objective.rows.frame.unit

    def in_units(part: Dataset) -> Dataset:
        return part.with_columns(part.X, Table([part.y.column(0)[:, None] / unit], part.X.n_rows))

    data = rows.data if unit == 1 else rows.data.map(in_units)
    own = frame._replace(unit=1.0)
    l1 = alpha[0] * rows.unit / unit
    l2 = alpha[1] * rows.unit
    settings = LikelihoodSettings(
        rows.family, rows.m, l1 + l2, l1 / (l1 + l2 or 1.0), bool(frame.scale[0])
    )
    fitting = Fitting(data, settings)
    point = objective.start(beta)
    steps = 0
    # An outlier makes steps crawl, which only a tight goal outlasts. Its passes cost little.
    loose = rows.is_sparse and rows.family.is_twice_differentiable and not is_small(data)
    share = tol * (1.0 if loose else 1e-7)
    # Huber's loss has no curvature if all errors are beyond epsilon, and Newton then gets nowhere.
    most = most if rows.family.is_twice_differentiable else min(most, _HUBER_STEPS)
    while True:  # the tolerance is a share of the loss, which may fall far
        size = math.sqrt(share * point.value / data.count * max(data.count, FEW_ROWS))
        settings = settings._replace(tol=size, max_iter=most - steps)
        fit = fitting.fit(data, settings, own.to_user(point.beta))
        last = point
        point = objective.at(own.to_solver(fit.predictor))
        point = point if point.value <= last.value else last
        steps = steps + fit.steps
        if not 1e-20 * last.value < point.value < 0.1 * last.value or steps >= most:
            return Outcome(point.beta, steps, fit.converged)
