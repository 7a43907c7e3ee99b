"""Ridge by preconditioned conjugate gradients, for many sparse columns or dummies."""

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._families import SquaredError
from .._kernels.vectors import add_scaled, inner_product
from .._typing import Array
from .gather import gather_columns
from .glm.chunked_rows import read_rows
from .glm.diagonal import Diagonal
from .glm.frames import design_of
from .glm.rows import Rows
from .least_squares import LeastSquaresSettings, Solution, penalty_units
from .predict import Predictor, stacked

_TOLERANCE = 1e-13  # of the gradient, beside the first
_LEAST_MARGIN = 1e-8  # a fainter penalty would not decide among dependent columns
_MOST_STEPS = 5000


def solve_ridge(data: Dataset, settings: LeastSquaresSettings) -> Solution | None:
    """None if the penalty is too faint for this method, or another would be quicker."""
    assert settings.alpha is not None
    n = data.X.n_rows
    blank = data.with_columns(data.X, Table([np.broadcast_to(0.0, (n, 1))], n))
    rows = read_rows(blank, SquaredError(), 1, settings.fit_intercept, not settings.standardize)
    sizes = np.append(0.0, rows.frame.scale[1:])
    if settings.standardize:
        variance, exponent = penalty_units(gather_columns(design_of(data)), data.X.width, True)
        sizes[1:] *= np.ldexp(np.sqrt(variance), exponent)
    weights = np.ones(n) if data.weights is None else data.weights * rows.unit
    fits = []
    for target, alpha in enumerate(settings.alpha.tolist()):
        with np.errstate(all="ignore"):
            l2 = alpha * rows.unit * sizes * sizes
            diagonal = Diagonal(rows, lambda _: weights, l2)
        if not diagonal.margin >= _LEAST_MARGIN:
            return None
        if (fit := _fit_target(data, target, rows, l2, diagonal)) is None:
            return None
        fits.append(fit)
    return Solution(stacked(fits), None)


def _fit_target(
    data: Dataset, target: int, rows: Rows, l2: Array, diagonal: Diagonal
) -> Predictor | None:
    """On y from one of its values, in units near its size."""
    y = data.y.column(target)
    counted = y if data.kept is None else y[data.kept]
    origin = counted[0] * rows.frame.scale[0]
    with np.errstate(all="ignore"):
        y -= origin
        counted = y if data.kept is None else y[data.kept]
        unit = 2.0 ** np.frexp(max(counted.max(), -counted.min()))[1].clip(-1000, 1000)
        y /= unit
    response = rows.with_response(data.with_columns(data.X, Table([y[:, None]], len(y))))
    loss, _, gradient = response.evaluate(np.zeros((1, rows.d)))
    if not np.isfinite(loss + gradient.sum()):
        return None
    beta = _conjugate_gradients(rows, l2, diagonal, np.ascontiguousarray(-gradient))
    if beta is None:
        return None
    fit = rows.frame._replace(unit=unit).to_user(beta)
    return fit._replace(intercept=fit.intercept + origin, level=fit.level + origin)


def _conjugate_gradients(rows: Rows, l2: Array, diagonal: Diagonal, rest: Array) -> Array | None:
    """Solve (X'WX + l2) beta = rest. With a y of zeros, a pass over `rows` is that product."""
    beta = np.zeros(rest.shape)
    direction = diagonal.solve(rest)
    size = inner_product(rest, direction)
    goal = _TOLERANCE**2 * size
    for _ in range(min(rows.d // 4, _MOST_STEPS)):
        if not size > goal:
            return beta if size <= goal else None
        product = l2 * direction
        product += rows.evaluate(direction)[2]
        length = size / inner_product(direction, product)
        add_scaled(beta, length, direction)
        add_scaled(rest, -length, product)
        step = diagonal.solve(rest)
        last, size = size, inner_product(rest, step)
        add_scaled(step, size / last, direction)
        direction = step
    return None
