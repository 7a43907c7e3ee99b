"""Where a likelihood's maximisation starts."""

import math

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._families import Family
from ..._machine import by_pieces
from ..._typing import Array
from ..elastic_net.scaling import Penalty
from ..gather import gather
from ..least_squares import LeastSquaresSettings, solve
from ..predict import Predictor
from . import proximal
from .newton import Newton
from .objective import Objective
from .preconditioners import Preconditioner, costs
from .rows import Rows, weight_unit

_SAMPLE_ROWS = 300  # for each column of the design
_RARE_ROWS = 15  # of the rarest class, for each column
_TYPICAL = 0.25  # how far all rows' loss may exceed a chunk's own, in mean curvatures


def centred(beta: Array) -> Array:
    return beta - beta.mean(axis=0) if len(beta) > 1 else beta


def means(data: Dataset, family: Family, m: int) -> Array:
    """The weighted mean of y, or each class's share."""
    unit = weight_unit(data)

    def totals(part: Dataset) -> Array:
        def of_rows(own: slice) -> Array:
            y = part.y.read(own.start, own.stop)[0, 0]
            weights = None if part.weights is None else part.weights[own] * unit
            if weights is not None and part.dropped:
                y = y[weights > 0]
                weights = weights[weights > 0]
            return family.response_sums(y, weights, m) * (unit if weights is None else 1.0)

        return np.sum(by_pieces(of_rows, part.X.n_rows, part.threads), axis=0)

    return data.fold(totals) / data.count


def lacks_a_class(data: Dataset, family: Family, m: int) -> bool:
    """Then an intercept has no finite estimate, whatever the penalty."""
    return not family.admits(means(data, family, m)).all()


def _offsets(part: Dataset) -> list[tuple[Array, float, float]]:
    """Their sums, the least and the largest."""
    offsets = part.kept_offsets()
    return [(offsets.sum(axis=0), offsets.min(), offsets.max())]


def null_model(data: Dataset, family: Family, m: int, fit_intercept: bool) -> Array:
    """The best intercepts, apart from the spread of any offsets."""
    beta = np.zeros((m, 1 + data.X.width))
    if fit_intercept:
        with np.errstate(all="ignore"):
            level = family.link.function(means(data, family, m))
            if data.n_offsets:
                sums, least, most = zip(*data.fold(_offsets), strict=True)
                level -= family.starting_offset(
                    np.sum(sums, axis=0) / data.count, min(least), max(most)
                )
        beta[:, 0] = np.where(np.isfinite(level), level, 0.0)
    return beta


def _null(rows: Rows) -> Array:
    centred = bool(rows.frame.scale[0])
    if centred or not rows.family.is_bounded:
        return null_model(rows.data, rows.family, rows.m, centred)
    # Scores of zero may be out of range, so the columns imitate an intercept as best they can.
    level = null_model(rows.data, rows.family, 1, True)[0, 0]

    def constant(part: Dataset) -> Dataset:
        return part.replaced(y=Table([np.broadcast_to(level, (part.X.n_rows, 1))], part.X.n_rows))

    sums = gather(rows.data.map(constant))[0]
    return rows.frame.to_solver(solve(sums, LeastSquaresSettings(False), 1).predictor)


def starting_point(
    objective: Objective, given: Predictor | None
) -> tuple[Array, Preconditioner | None]:
    """And a preconditioner, if finding the point gave one."""
    rows = objective.rows
    if given is not None:
        beta = rows.frame.to_solver(given)
        beta = centred(beta) if objective.smooth else beta
        if not rows.data.in_memory and np.isfinite(objective.at(beta).value):
            return beta, None  # comparing it with the null model would take two passes
    elif not rows.data.in_memory:
        beta, typical = rows.data.first(lambda part: _from_chunk(objective, rows.on(part)))
        if objective.at(beta).value <= typical * rows.data.count:
            return beta, None
    elif sample := _sample(rows):
        return _from_sample(objective, sample, _null(rows))
    else:
        return _null(rows), None
    null = objective.at(_null(rows))
    return beta if objective.at(beta).value < null.value else null.beta, None


def _from_chunk(objective: Objective, rows: Rows) -> tuple[Array, float]:
    """A rough fit to one chunk, and the mean loss that all rows have if it is typical of them."""
    beta = _null(rows)
    for own in filter(None, (_sample(rows), rows)):
        beta = _from_sample(objective, own, beta)[0]
    loss, total_curvature, _ = rows.evaluate(beta)
    return beta, (loss + _TYPICAL * total_curvature) / rows.weights.sum()


def _sample(rows: Rows) -> Rows | None:
    """Enough rows to place the start and shape the preconditioner, if they are a small share."""
    sample = rows.sample(_SAMPLE_ROWS * rows.d)
    if sample is None or rows.family.is_bounded:  # its fit might leave other rows out of range
        return None
    if rows.family.models_probability:
        shares = means(sample.data, rows.family, rows.m)
        if min(
            shares.min(), 1 - shares.max()
        ) * sample.data.count < _RARE_ROWS * rows.d / math.sqrt(rows.m):
            return None
    return sample


def _from_sample(
    objective: Objective, sample: Rows, beta: Array
) -> tuple[Array, Preconditioner | None]:
    share = sample.data.count / objective.rows.data.count
    l1, l2 = objective.penalty.times(share)
    # One row's worth of ridge keeps a column that is rare in the sample from running away.
    products, squares = sample.column_sums(sample.weights)
    ridge = np.maximum(squares - products**2 / sample.data.count, 0.0) / sample.data.count
    ridge[0] = 0.0
    small = Objective(sample, Penalty(l1, l2 + 0.1 * ridge))
    tol = math.sqrt(sample.m * sample.d)  # about the sample's own error
    if not objective.smooth:
        return proximal.minimise(small, beta, tol, 10).beta, None
    solver = Newton(small)
    outcome = solver.minimise(beta, tol, 30)
    if not outcome.converged:
        return beta, None
    # Rare columns are misjudged by a sample, and absent ones would never move.
    if not (ridge[1:] > 0).all():
        return outcome.beta, None
    return outcome.beta, solver.refresh(max(costs(sample)), outcome.beta).scaled(1 / share)
