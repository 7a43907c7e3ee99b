"""Which way a likelihood is maximised, and where it starts."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._kernels import gradient, newton
from ..._typing import Array
from ..elastic_net.scaling import Penalty
from ..gather import gather_columns
from ..least_squares import Problem, penalty_units
from ..predict import Predictor
from ..routes import is_wide
from ..wide import StandIn, WideDesign
from . import proximal
from .families import GAMMA, SOFTMAX, Family
from .frames import Frame, design_of
from .metrics import Metric, costs
from .newton import Newton
from .objective import Objective
from .rows import Rows, weight_unit, with_weights
from .sparse_rows import read_rows

_SMALL_COLUMNS, _SMALL_JOB = 128, 2**25  # the latter in rows times columns times columns
_WIDE_ROWS = 2048
_SAMPLE_ROWS = 300  # for each column of the design
_RARE_ROWS = 15  # of the rarest class, for each column


class Likelihood(NamedTuple):
    """Minimise the weighted mean loss plus alpha times the elastic-net penalty of `ElasticNet`."""

    family: Family
    m: int = 1  # scores for each row
    alpha: float = 0.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 1000


class Fit(NamedTuple):
    predictor: Predictor
    steps: int
    converged: bool
    regular: bool = False  # known to have independent columns and no separation


class Fitting:
    """Fits to one design, for any number of responses and penalties. See `Rows` for `data.y`."""

    def __init__(self, data: Dataset, problem: Likelihood, narrowed: bool = False) -> None:
        self.data, self._problem = data, problem
        self._rows: Rows | None = None
        self.units = np.ones(data.X.width)  # of each coefficient in the penalty
        if problem.standardize and problem.alpha:
            variance, exponent = penalty_units(gather_columns(design_of(data)), data.X.width, True)
            self.units = np.ldexp(np.sqrt(variance), exponent)
        self._is_wide = is_wide(data) and data.X.sparse is None and not narrowed
        self._wide: tuple[WideDesign, StandIn, Fitting] | None = None

    def rows(self, y: Table) -> Rows:
        data, problem = self.data.with_columns(self.data.X, y), self._problem
        if self._rows is None:
            by_size = bool(problem.alpha) and not problem.standardize
            self._rows = read_rows(data, problem.family, problem.m, problem.fit_intercept, by_size)
        elif self._rows.data.y is not y:
            self._rows = self._rows.with_response(data)
        return self._rows

    def _penalty(self, problem: Likelihood, scale: Array) -> Penalty:
        strength, sizes = problem.alpha * self.data.count, np.zeros(len(scale))
        if strength:
            sizes[1:] = self.units * scale[1:]
        ratio = problem.l1_ratio
        return Penalty(strength * ratio * sizes, strength * (1 - ratio) * sizes * sizes)

    def fit(self, y: Table, problem: Likelihood, start: Predictor | None = None) -> Fit:
        data = self.data.with_columns(self.data.X, y)
        if not problem.alpha:  # a looser fit would hide a separation
            problem = problem._replace(tol=min(problem.tol, Likelihood._field_defaults["tol"]))
        smooth = not (problem.alpha and problem.l1_ratio)
        if (
            smooth
            and problem.m == 1
            and _is_small(data)
            and (fit := self._small(data, problem, start))
        ):
            return fit
        if smooth and self._is_wide and data.X.n_rows <= _WIDE_ROWS:
            return self._through_stand_in(y, problem)
        rows = self.rows(y)
        objective = Objective(rows, self._penalty(problem, rows.frame.scale))
        beta, metric = null_model(data, problem), None
        if start is not None:
            given = rows.frame.to_solver(start)
            given = _centred(given) if smooth else given
            beta = given if objective.at(given).value < objective.at(beta).value else beta
        elif sample := _sample(objective):
            beta, metric = _from_sample(objective, sample, beta)
        if smooth:
            outcome = Newton(objective, metric).minimise(beta, problem.tol, problem.max_iter)
        else:
            outcome = proximal.minimise(objective, beta, problem.tol, problem.max_iter)
        # A common shift of all classes changes no probability, and only an L1 penalty wants one.
        predictor = rows.frame.to_user(_centred(outcome.beta) if smooth else outcome.beta)
        if problem.m > 1 and not smooth:
            common = predictor.intercept.mean()
            predictor = predictor._replace(
                intercept=predictor.intercept - common, level=predictor.level - common
            )
        return Fit(predictor, outcome.steps, outcome.converged)

    def _small(self, data: Dataset, problem: Likelihood, start: Predictor | None) -> Fit | None:
        table, d = with_weights(data), 1 + data.X.width
        shift, scale = np.zeros(table.width), np.ones(table.width)
        if problem.fit_intercept:
            row = 0 if data.weights is None else int(data.weights.argmax())
            shift[1:d] = table.read(row, row + 1)[0, 1:d, 0]
        scale[0], scale[d] = problem.fit_intercept, weight_unit(data)
        frame, side = Frame(shift[:d], scale[:d]), gradient.padded(d)
        beta = np.zeros((gradient.padded(1), d))
        if start is not None:
            beta[:1] = frame.to_solver(start)
        elif not problem.family.classifies:
            beta[:1] = null_model(data, problem)
        _, count, layout = next(blocks := table.blocks(0, table.n_rows))
        with np.errstate(over="ignore"):
            l2 = self._penalty(problem, frame.scale).l2
        steps = count == table.n_rows and newton.newton(
            layout, 0, count, data.count, shift, scale, problem.family.code, l2,
            problem.tol, min(problem.max_iter, newton.MOST_STEPS), beta,
            np.zeros(gradient.work_size(table.width, 1, hessian=True)), np.empty((side + 3, side)),
        )  # fmt: skip
        del blocks  # it held the rows that `layout` points to
        return Fit(frame.to_user(beta[:1]), steps, True, regular=True) if steps else None

    def _through_stand_in(self, y: Table, problem: Likelihood) -> Fit:
        """A wide X has the same fits and norms as a few columns that stand in for it."""
        if self._wide is None:
            alpha = np.ones(1) if problem.alpha else None
            settings = Problem(problem.fit_intercept, alpha, problem.standardize)
            design = WideDesign(self.data.with_columns(self.data.X, y), settings)
            stand_in = design.stand_in(y, design.varies, probing=False)
            narrow = Fitting(stand_in.data, problem._replace(standardize=False), narrowed=True)
            narrow.units = np.ldexp(np.sqrt(stand_in.units[0]), stand_in.units[1])
            self._wide = design, stand_in, narrow
        design, stand_in, narrow = self._wide
        fit = narrow.fit(y, problem)
        return Fit(design.expand(stand_in, fit.predictor), fit.steps, fit.converged)


def _centred(beta: Array) -> Array:
    return beta - beta.mean(axis=0) if len(beta) > 1 else beta


def _is_small(data: Dataset) -> bool:
    d = 1 + data.X.width
    return d <= _SMALL_COLUMNS and data.X.n_rows * d * (d + 32) <= _SMALL_JOB


def _means(data: Dataset, family: Family, m: int) -> Array:
    """The weighted mean of y, or each class's share."""
    y = data.y.column(0)
    weights = None if data.weights is None else data.weights * weight_unit(data)
    if weights is not None and data.dropped:
        y, weights = y[weights > 0], weights[weights > 0]
    if family is SOFTMAX:
        return np.bincount(y.astype(np.int64), weights, m) / data.count
    return np.array([(y if weights is None else y * weights).sum() / data.count])


def lacks_a_class(data: Dataset, problem: Likelihood) -> bool:
    """Then an intercept has no finite estimate, whatever the penalty."""
    shares = _means(data, problem.family, problem.m)
    return not shares.all() or (problem.family.classifies and shares.max() > 1 - 1e-14)


def null_model(data: Dataset, problem: Likelihood) -> Array:
    """The best intercepts, apart from the spread of any offsets."""
    beta = np.zeros((problem.m, 1 + data.X.width))
    if problem.fit_intercept:
        with np.errstate(all="ignore"):
            level = problem.family.link(_means(data, problem.family, problem.m))
            if data.y.width > 1:
                offsets = data.y.select((1, data.y.width)).read(0, data.y.n_rows)[0]
                offsets = offsets[:, slice(None) if data.kept is None else data.kept]
                if problem.family.classifies:
                    level -= offsets.mean(axis=1)
                else:  # start where the exponential is small, which is its gentle side
                    level -= offsets.min() if problem.family is GAMMA else offsets.max()
        beta[:, 0] = np.where(np.isfinite(level), level, 0.0)
    return beta


def _sample(objective: Objective) -> Rows | None:
    """Enough rows to place the start and shape the metric, if they are a small share."""
    rows = objective.rows
    sample = rows.sample(_SAMPLE_ROWS * rows.d)
    if sample is None:
        return None
    if rows.family.classifies:
        shares = _means(sample.data, rows.family, rows.m)
        if min(
            shares.min(), 1 - shares.max()
        ) * sample.data.count < _RARE_ROWS * rows.d / math.sqrt(rows.m):
            return None
    return sample


def _from_sample(objective: Objective, sample: Rows, beta: Array) -> tuple[Array, Metric | None]:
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
