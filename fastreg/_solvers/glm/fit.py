"""Which way a likelihood is maximised."""

from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.sparse import sparse_part
from ..._data.table import Table
from ..._families import Family
from ..._kernels import gradient, newton
from ..._typing import Array
from ..elastic_net.scaling import Penalty
from ..gather import gather_columns
from ..least_squares import LeastSquaresSettings, penalty_units
from ..predict import Predictor
from ..routes import is_wide
from ..wide import StandIn, WideDesign
from . import proximal
from .chunked_rows import read_rows
from .frames import Frame, design_of
from .newton import Newton
from .objective import Objective, Outcome
from .outliers import escape, may_be_held
from .preconditioners import Preconditioner
from .rows import Rows, weight_unit, with_weights
from .start import centred, null_model, starting_point
from .working_set import on_few_columns

_SMALL_COLUMNS = 128
_SMALL_JOB = 2**25  # in rows times columns times columns
_WIDE_ROWS = 2048
_CRAWL_STEPS = 10
_MANY_STEPS = 30  # beside these, a full search for outliers costs little


class LikelihoodSettings(NamedTuple):
    """Minimise the weighted mean loss plus alpha times the elastic-net penalty of `ElasticNet`."""

    family: Family
    m: int = 1  # scores for each row
    alpha: float = 0.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 1000

    @property
    def is_smooth(self) -> bool:
        return not (self.alpha and self.l1_ratio)


class Maximum(NamedTuple):
    predictor: Predictor
    steps: int
    converged: bool
    regular: bool = False  # known to have independent columns and no separation


class Fitting:
    """Fits to one design, for any number of responses and penalties."""

    def __init__(self, data: Dataset, settings: LikelihoodSettings, narrowed: bool = False) -> None:
        self.data = data
        self._settings = settings
        self._rows: Rows | None = None
        self.units = np.ones(data.X.width)  # of each coefficient in the penalty
        if settings.standardize and settings.alpha:
            variance, exponent = penalty_units(gather_columns(design_of(data)), data.X.width, True)
            self.units = np.ldexp(np.sqrt(variance), exponent)
        self._narrowed = narrowed
        self._is_wide = is_wide(data) and not (data.is_sparse or data.X.is_coded or narrowed)
        self._wide: tuple[WideDesign, StandIn, Fitting] | None = None
        self._calm: Predictor | None = None  # the last fit, if no crawl led to it
        self._preconditioner: Preconditioner | None = None  # that it ended with
        self._occupied: tuple[Array, Fitting] | None = None
        if not narrowed and (columns := _occupied_columns(data)) is not None:
            X = Table([sparse_part(data.X.sparse[:, columns], "X")], data.X.n_rows)
            self._occupied = columns, self._narrow(X, self.units[columns])

    def _narrow(self, X: Table, units: Array) -> Fitting:
        """Fits to other columns, whose coefficients are penalised in `units`."""
        settings = self._settings._replace(standardize=False)
        narrow = Fitting(self.data.with_columns(X), settings, narrowed=True)
        narrow.units = units
        return narrow

    def rows(self, data: Dataset, family: Family | None = None) -> Rows:
        """`data`, here and in `fit`, differs from `self.data` at most in y and its offset."""
        settings = self._settings
        if self._rows is None:
            by_size = bool(settings.alpha) and not settings.standardize
            self._rows = read_rows(
                data, settings.family, settings.m, settings.fit_intercept, by_size
            )
        elif self._rows.data.y is not data.y:
            self._rows = self._rows.with_response(data)
        self._rows.family = family or settings.family
        return self._rows

    def penalty(self, settings: LikelihoodSettings, scale: Array) -> Penalty:
        strength = settings.alpha * self.data.count
        sizes = np.zeros(len(scale))
        if strength:
            sizes[1:] = self.units * scale[1:]
        ratio = settings.l1_ratio
        return Penalty(strength * ratio * sizes, strength * (1 - ratio) * sizes * sizes)

    def fit(
        self,
        data: Dataset,
        settings: LikelihoodSettings,
        start: Predictor | None = None,
        resume: bool = False,
    ) -> Maximum:
        """To `resume` is to go on from the last fit, whose settings were nearly the same."""
        # A looser fit would hide a separation.
        if not settings.alpha and settings.family.may_separate:
            settings = settings._replace(
                tol=min(settings.tol, LikelihoodSettings._field_defaults["tol"])
            )
        smooth = settings.is_smooth
        is_regular = settings.m == 1 and not settings.family.is_bounded
        if is_regular and is_small(data) and (fit := self._small(data, settings, start)):
            return fit
        if smooth and self._is_wide and data.X.n_rows <= _WIDE_ROWS:
            return self._through_stand_in(data, settings)
        if self._occupied is not None:
            return _on_columns(*self._occupied, data, settings, start)
        rows = self.rows(data, settings.family)
        objective = Objective(rows, self.penalty(settings, rows.frame.scale))
        if smooth:
            rows.expect_preconditioner()
        if resume and start is not None:
            beta, preconditioner = rows.frame.to_solver(start), self._preconditioner
        else:
            beta, preconditioner = starting_point(objective, start)
        outcome = self._minimise(objective, settings, beta, preconditioner)
        # Only a long crawl, or a start that had one behind it, can end beside an outlier.
        suspect = outcome.steps >= _CRAWL_STEPS or (start is not None and start is not self._calm)
        is_held = outcome.steps >= _MANY_STEPS or (suspect and may_be_held(rows, outcome.beta))
        if is_held and settings.family.may_separate:
            outcome = self._past_outliers(objective, settings, outcome)
        # A common shift of all classes changes no probability, and only an L1 penalty wants one.
        predictor = rows.frame.to_user(centred(outcome.beta) if smooth else outcome.beta)
        if settings.m > 1 and not smooth:
            common = predictor.intercept.mean()
            predictor = predictor._replace(
                intercept=predictor.intercept - common, level=predictor.level - common
            )
        self._calm = None if suspect else predictor
        return Maximum(predictor, outcome.steps, outcome.converged)

    def _minimise(
        self,
        objective: Objective,
        settings: LikelihoodSettings,
        beta: Array,
        preconditioner: Preconditioner | None,
    ) -> Outcome:
        if not settings.is_smooth:
            return self._under_l1(objective, settings, beta)
        solver = Newton(objective, preconditioner)
        outcome = solver.minimise(beta, settings.tol, settings.max_iter)
        self._preconditioner = solver.preconditioner
        return outcome

    def _past_outliers(
        self, objective: Objective, settings: LikelihoodSettings, last: Outcome
    ) -> Outcome:
        while last.converged and (better := escape(objective, last.beta)) is not None:
            rest = settings._replace(max_iter=settings.max_iter - last.steps)
            more = self._minimise(objective, rest, better, None)
            last = more._replace(steps=last.steps + more.steps)
        return last

    def _small(
        self, data: Dataset, settings: LikelihoodSettings, start: Predictor | None
    ) -> Maximum | None:
        table = with_weights(data)
        d = 1 + data.X.width
        shift = np.zeros(table.width)
        scale = np.ones(table.width)
        if settings.fit_intercept:
            row = 0 if data.weights is None else int(data.weights.argmax())
            shift[1:d] = table.read(row, row + 1)[0, 1:d, 0]
            if start is not None and not np.isfinite(shift).all():
                data.require_finite()
        scale[0] = settings.fit_intercept
        scale[d] = weight_unit(data)
        frame = Frame(shift[:d], scale[:d])
        side = gradient.padded(d)
        beta = np.zeros((gradient.padded(1), d))
        if start is not None:
            beta[:1] = frame.to_solver(start)
        elif not settings.family.classifies:
            beta[:1] = null_model(data, settings.family, 1, settings.fit_intercept)
        _, count, layout = next(blocks := table.blocks(0, table.n_rows))
        with np.errstate(over="ignore"):
            l1, l2 = self.penalty(settings, frame.scale)
        steps = count == table.n_rows and newton.newton(
            layout,
            0,
            count,
            data.count,
            shift,
            scale,
            settings.family.compiled,
            l1 if l1.any() else np.empty(0),
            l2,
            settings.tol,
            min(settings.max_iter, newton.MOST_STEPS),
            beta,
            np.zeros(gradient.work_size(table.width, 1, hessian=True)),
            np.empty((side + 4, side)),
        )
        del blocks  # it held the rows that `layout` points to
        return Maximum(frame.to_user(beta[:1]), steps, True, regular=True) if steps else None

    def _under_l1(self, objective: Objective, settings: LikelihoodSettings, beta: Array) -> Outcome:
        rows = objective.rows
        data = objective.rows.data
        steps = 0

        def refit(columns: Array, start: Predictor, most: int) -> tuple[Predictor, int, bool]:
            own = data.with_columns(data.X.take(columns).local(slice(0, rows.n)))
            narrow = self._narrow(own.X, self.units[columns])
            return narrow.fit(own, settings._replace(max_iter=most), start)[:3]

        dense = data.in_memory and not rows.is_sparse
        if rows.m == 1 and dense and rows.d > _SMALL_COLUMNS and not self._narrowed:
            beta, steps, converged = on_few_columns(objective, beta, refit, settings.max_iter)
            if converged:
                return Outcome(beta, steps, True)
        outcome = proximal.minimise(objective, beta, settings.tol, settings.max_iter - steps)
        return outcome._replace(steps=steps + outcome.steps)

    def _through_stand_in(self, data: Dataset, settings: LikelihoodSettings) -> Maximum:
        """A wide X has the same fits and norms as a few columns that stand in for it."""
        if self._wide is None:
            alpha = np.ones(1) if settings.alpha else None
            ridge = LeastSquaresSettings(settings.fit_intercept, alpha, settings.standardize)
            design = WideDesign(data, ridge)
            stand_in = design.stand_in(data.y, design.varies, probing=False)
            units = np.ldexp(np.sqrt(stand_in.units[0]), stand_in.units[1])
            self._wide = design, stand_in, self._narrow(stand_in.data.X, units)
        design, stand_in, narrow = self._wide
        fit = narrow.fit(narrow.data.replaced(y=data.y, offset=data.offset), settings)
        return Maximum(design.expand(stand_in, fit.predictor), fit.steps, fit.converged)


def _occupied_columns(data: Dataset) -> Array | None:
    """The columns of a sparse X that have entries, if most have none, as hashing leaves them."""
    X = data.X.sparse
    p = data.X.width
    if X is None or not 0 < X.nnz < 2 * p:  # with more, the coefficients are not the main cost
        return None
    columns = np.unique(X.tocsr().indices[: X.nnz]).astype(np.int64)
    return columns if 2 * len(columns) < p else None


def _on_columns(
    columns: Array,
    narrow: Fitting,
    data: Dataset,
    settings: LikelihoodSettings,
    start: Predictor | None,
) -> Maximum:
    """The fit of `narrow`, which has only `columns`, with zeros for the others."""
    if start is not None:
        start = start._replace(coef=start.coef[:, columns], centre=start.centre[columns])
    fit = narrow.fit(data.with_columns(narrow.data.X), settings, start)
    coef = np.zeros((settings.m, data.X.width))
    centre = np.zeros(data.X.width)
    coef[:, columns] = fit.predictor.coef
    centre[columns] = fit.predictor.centre
    return Maximum(fit.predictor._replace(coef=coef, centre=centre), fit.steps, fit.converged)


def is_small(data: Dataset) -> bool:
    d = 1 + data.X.width
    small = d <= _SMALL_COLUMNS and data.X.n_rows * d * (d + 32) <= _SMALL_JOB
    return small and data.in_memory
