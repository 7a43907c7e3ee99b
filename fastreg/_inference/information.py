"""What the rows say about an unpenalised likelihood at its maximum, kept without the rows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._kernels.whiten import SATURATED
from .._machine import quiet_blas, require_memory
from .._solvers.gather import gather, gather_columns
from .._solvers.glm.chunked_rows import read_rows, rows_in
from .._solvers.glm.fit import Fitting, LikelihoodSettings
from .._solvers.glm.frames import Frame, design_of
from .._solvers.glm.preconditioners import LARGEST_SIDE, softmax_hessian
from .._solvers.glm.rows import Derivatives, Rows
from .._solvers.glm.start import null_model
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from .basis import Basis, product
from .covariance import directions
from .rows import RowBlocks
from .sandwich import Request, Sandwich, score_sandwich

# A row's curvature or a class's probability, over the mean curvature, that counts as zero.
# The solver's tolerance takes a separated one a hundred times lower.
PERFECT = 1e-6
FLAT = 1e-9  # a mean curvature at which all rows are
_SINGULAR = 1e-13
EXACT = 1e-24  # a mean squared relative error that is only rounding
_LEADING = 0.25  # of the largest standardised coefficient: worth naming in a complete separation


class Information(NamedTuple):
    """Components are those along the basis of `sums`, for each class but the first in turn."""

    sums: Sums  # of the design, weighted by the loss's curvature
    covariance: Sandwich  # of all components, as one target
    aliased: Array  # for each term
    separated: Array
    deviance: float
    null_deviance: float
    loglik: float
    dispersion: float


class Identification:
    """Which terms a fit leaves open: for want of independent columns, or through separation."""

    def __init__(self, rows: Rows, predictor: Predictor, expected: bool = False) -> None:
        self.rows = rows
        self.beta = rows.frame.to_solver(predictor)
        self._expected = expected
        self.complete = False
        self._known: Derivatives | None = None
        data = rows.data
        centred = bool(rows.frame.scale[0])
        self._mean = rows.fold(self._total_curvature) / data.count
        self.complete = rows.family.classifies and self._mean < FLAT
        design = design_of(data)
        self.basis: Basis | None = None
        self.full: Basis | None = None  # of all rows, if its columns are dependent
        self.aliased = self.separated = np.zeros(centred + design.X.width, bool)
        if self.complete:
            sizes = np.abs(predictor.coef).max(axis=0) * gather_columns(design).deviations()[1:]
            self.separated = np.append([False] * centred, sizes >= _LEADING * sizes.max()) > 0
        curved = self._weighted(informative=True)
        if max(1, rows.m - 1) * rows.d > LARGEST_SIDE:
            if not self.complete:  # only a column that separates on its own can be found
                varies, still = (
                    gather_columns(own).deviations()[1:] > 0 for own in (design, curved)
                )
                self.separated = np.append([False] * centred, varies & ~still) > 0
            return
        self.sums = gather(curved)[0]
        basis = self.basis = Basis(self.sums, centred)
        if basis.rank < len(self.aliased):
            full = basis if self.sums.count == data.count else Basis(gather(design)[0], centred)
            if full.rank < len(self.aliased):
                self.full = full
                self.aliased = ~full.identified
            if basis.rank < full.rank:
                own = ~basis.identified & ~self.aliased
                self.separated = own if own.any() else ~basis.identified
        self.omits_perfect_rows = bool(
            self.separated.any()
        )  # whether rows fitted perfectly are left out
        if (
            not self.omits_perfect_rows and self.sums.count < data.count
        ):  # their curvature counts too
            self.sums = gather(self._weighted(informative=False))[0]
            basis = self.basis = Basis(self.sums, centred)
        self.inverse = np.eye(basis.rank)
        self.flat = np.empty((0, basis.rank))
        if rows.m > 1 and basis.rank:
            self._couple_classes(basis)

    def derivatives(self, rows: Rows) -> Derivatives:
        """For a part of the rows, or for all, whose derivatives are then kept."""
        if rows is not self.rows:
            return rows.derivatives(self.beta)
        self._known = self._known or rows.derivatives(self.beta)
        return self._known

    def _curvature(self, rows: Rows) -> Callable[[slice], Array]:
        """As a function of some of those rows."""
        weights = rows.weights
        if self.complete:
            return weights.__getitem__
        if not self._expected:
            return self.derivatives(rows).curvature.__getitem__
        scores = rows.scores(self.beta)[0]
        expected = rows.family.expected_curvature
        return lambda own: weights[own] * np.where(weights[own] > 0, expected(scores[own]), 0.0)

    def _total_curvature(self, rows: Rows) -> float:
        curvature = self._curvature(rows)
        return sum(rows.by_pieces(lambda own: curvature(own).sum()))

    def weights(self, rows: Rows, informative: bool) -> Array:
        """Each row's curvature, in the user's weights. If `informative`, a tiny one is zero."""
        curvature = self._curvature(rows)

        def of_rows(own: slice) -> Array:
            values = curvature(own)
            if informative:
                values = np.where(values > PERFECT * self._mean * rows.weights[own], values, 0.0)
            return values / rows.unit

        return rows.for_each(of_rows)

    def _weighted(self, informative: bool) -> Dataset:
        rows = self.rows
        return design_of(
            rows.data.map(lambda x: x.reweighted(self.weights(rows.on(x), informative)))
        )

    def functions(self, rows: Rows, start: int, stop: int) -> Array:
        """The basis at a span of rows, (rank, rows)."""
        assert self.basis is not None
        system = self.basis.system
        scale = np.ldexp(1.0, -system.exponent.clip(-1022, 1022))
        with np.errstate(invalid="ignore"):
            return self.basis.inverse[0] @ rows.design.read(start, stop, system.shift, scale)[0]

    def _couple_classes(self, basis: Basis) -> None:
        rows = self.rows
        size = (self.rows.m - 1) * basis.rank
        self.inverse = np.eye(size)
        if self.complete:
            return
        require_memory(64 * size * size, f"The covariance of {size:,} coefficients")

        def spectrum(least: float) -> tuple[Array, Array, bool]:
            """Without the probabilities up to `least`, and whether there are any."""

            def task(part: Rows) -> tuple[Array, int]:
                probabilities = self.derivatives(part).probabilities
                informative = np.where(probabilities > least, probabilities, 0.0)
                return softmax_hessian(
                    functools.partial(self.functions, part),
                    basis.rank,
                    part.weights / part.unit,
                    informative,
                    part.data.threads,
                ), int((informative != probabilities).any())

            hessian, changed = rows.fold(task)
            with quiet_blas(size):
                return *np.linalg.eigh(hessian[1:, :, 1:].reshape(size, size)), changed > 0

        values, vectors, changed = spectrum(PERFECT * self._mean)
        curved = values > _SINGULAR * max(values[-1], 1.0)
        if curved.all() and changed:
            values, vectors, _ = spectrum(0.0)
        self.inverse = product(vectors[:, curved] / values[curved], vectors[:, curved].T)
        pieces = vectors[:, ~curved].T.reshape(-1, basis.rank)
        self.flat = directions(pieces[np.abs(pieces).max(axis=1, initial=0) > 1e-5])
        resting = np.abs(product(directions(basis.root.T), self.flat.T)) > 1e-5
        own = resting.any(axis=1) & basis.identified
        self.separated = self.separated | (own if own.any() else resting.any(axis=1))

    @property
    def is_separated(self) -> bool:
        return self.complete or bool(self.separated.any())

    @property
    def identified(self) -> Array:
        return ~(self.aliased | self.separated | self.complete)


class _Scores(RowBlocks):
    """Each row's slopes times the basis."""

    def __init__(
        self, identification: Identification, copies: Array | None, by_copy: bool, data: Dataset
    ) -> None:
        rows = identification.rows.on(data)
        size = len(identification.inverse)
        super().__init__(rows.data, size, size)
        self._functions = functools.partial(identification.functions, rows)
        self.unit = np.ones(1)
        copies = data.frequencies(copies)
        self._copies = copies if by_copy else None
        self._curvature = identification.weights(rows, identification.omits_perfect_rows)
        self._slopes = identification.derivatives(rows).slopes[rows.m > 1 :] / rows.unit

    def _read(self, start: int, stop: int, power: int) -> Array:
        own = slice(start, stop)
        out = self._room(stop - start)
        single = len(self._slopes) == 1
        functions = self._functions(start, stop)
        curvature = self._curvature[own]
        share = 1.0 if self._copies is None else 1 / np.maximum(self._copies[own], 1.0)
        leverage = np.einsum("ji,ji->i", functions, functions) * curvature * share * single
        if power < 0:
            factors = np.sqrt(curvature)[None]
        else:
            rest = np.where(1 - leverage > SATURATED, 1 - leverage, np.inf)
            factors = self._slopes[:, own] * np.sqrt(share / rest**power)
        out[: self.rank, : stop - start] = (factors[:, None] * functions).reshape(self.rank, -1)
        out[-1, : stop - start] = leverage
        return out


def _measures(rows: Rows, beta: Array) -> tuple[float, float]:
    """The deviance, and Pearson's statistic if the family has a dispersion."""
    family = rows.family
    if family.classifies:
        return 2 * rows.evaluate(beta)[0] / rows.unit, np.nan
    weights = rows.weights
    all_scores = rows.scores(beta)[0]

    def of_rows(own: slice) -> tuple[float, float]:
        y = rows.response(own)
        scores = np.where(weights[own] > 0, all_scores[own], 0.0)
        deviance = (weights[own] * family.unit_deviance_of_scores(y, scores)).sum()
        if not family.has_dispersion:
            return deviance, 0.0
        residuals = family.pearson_residuals(y, family.link.inverse(scores))
        return deviance, (weights[own] * residuals**2).sum()

    deviance, pearson = np.sum(rows.by_pieces(of_rows), axis=0)
    return deviance / rows.unit, pearson / rows.unit


def _null_deviance(data: Dataset, settings: LikelihoodSettings) -> float:
    data = data.map(lambda part: part.with_columns(Table([], part.X.n_rows)), p=0)
    family, m = settings[:2]
    if not data.n_offsets:
        frame = Frame(np.zeros(1), np.ones(1))
        rows = rows_in(data, family, m, frame)
        beta = null_model(data, family, m, True)
    else:
        fitting = Fitting(data, settings := settings._replace(fit_intercept=True))
        predictor = fitting.fit(data, settings).predictor
        rows = fitting.rows(data)
        beta = rows.frame.to_solver(predictor)
    return rows.fold(lambda part: _measures(part, beta)[0])


def explained_deviance(data: Dataset, settings: LikelihoodSettings, fit: Predictor) -> float:
    """The share of the null model's deviance that a fit removes."""
    rows = read_rows(data, settings.family, settings.m, settings.fit_intercept, penalised=False)
    null = _null_deviance(data, settings)
    return 1 - _measures(rows, rows.frame.to_solver(fit))[0] / null if null > 0 else np.nan


def _loglik(rows: Rows, deviance: float, dispersion: float, frequencies: bool) -> float:
    """From the deviance and the likelihood of a perfect fit, so that no large terms cancel."""
    if rows.family.classifies:
        return -deviance / 2
    if not dispersion > 0:
        return np.nan

    def perfect(part: Rows) -> float:
        all_weights = part.weights

        def of_rows(own: slice) -> float:
            counted = all_weights[own] > 0
            y = part.response(own)[counted]
            weights = all_weights[own][counted] / part.unit
            if part.family.has_dispersion and not frequencies:
                return part.family.saturated_loglik(y, dispersion / weights).sum()
            return (weights * part.family.saturated_loglik(y, dispersion)).sum()

        return sum(part.by_pieces(of_rows))

    return rows.fold(perfect) - deviance / (2 * dispersion)


def inform(
    identification: Identification,
    settings: LikelihoodSettings,
    n: int,
    request: Request,
    copies: Array | None,
) -> Information:
    """`n` counts the observations, and `copies` are any frequency weights."""
    rows = identification.rows
    inverse = identification.inverse
    beta = identification.beta
    size = len(inverse)
    df = np.inf
    deviance, pearson = rows.fold(lambda part: _measures(part, beta))
    dispersion = 1.0
    if rows.family.has_dispersion:
        df = float(n - size)
        exact = pearson * rows.unit <= EXACT * rows.data.count
        dispersion = pearson * (not exact) / df if df > 0 else np.nan
    covariance = Sandwich(
        "classical errors",
        dispersion * inverse[None],
        np.ones(1),
        df,
        0,
        identification.flat,
        True,
        False,
    )
    if identification.complete or not dispersion or (request.is_robust and not 0 < size < n):
        covariance.meat.fill(np.nan)
    elif request.is_robust:
        scores = functools.partial(_Scores, identification, copies, request.by_copy)
        robust = score_sandwich(rows.data, scores, n, request)
        covariance = robust._replace(df=robust.df if request.clusters else df)
        if rows.m > 1:
            meat = product(product(inverse, robust.meat[0]), inverse)[None]
            covariance = covariance._replace(
                meat=meat, saturated=identification.flat, undefined=True
            )
    return Information(
        identification.sums,
        covariance,
        identification.aliased,
        identification.separated,
        float(deviance),
        float(_null_deviance(rows.data, settings)),
        float(_loglik(rows, deviance, dispersion, request.frequencies)),
        float(dispersion),
    )
