"""What the rows say about an unpenalised likelihood at its maximum, kept without the rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.dataset import Dataset
from .._data.table import Table
from .._kernels.whiten import SATURATED
from .._machine import quiet_blas, require_memory
from .._solvers.gather import gather, gather_columns
from .._solvers.glm.families import GAMMA, POISSON, unit_deviance
from .._solvers.glm.fit import Fitting, Likelihood
from .._solvers.glm.frames import design_of
from .._solvers.glm.metrics import LARGEST_SIDE, softmax_hessian
from .._solvers.glm.rows import Rows
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from .basis import Basis, product
from .covariance import directions
from .rows import RowBlocks
from .sandwich import Request, Sandwich, sandwich

# A row's curvature or a class's probability, over the mean curvature, that counts as zero.
# The solver's tolerance takes a separated one a hundred times lower.
_PERFECT = 1e-6
_FLAT = 1e-9  # a mean curvature at which all rows are
_SINGULAR = 1e-13
_EXACT = 1e-24  # a mean squared relative error that is only rounding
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


class Geometry:
    """Which terms a fit leaves open: for want of independent columns, or through separation."""

    def __init__(self, rows: Rows, predictor: Predictor, expected: bool = False) -> None:
        self.rows, self.beta = rows, rows.frame.to_solver(predictor)
        self.derivatives, centred = rows.derivatives(self.beta), bool(rows.frame.scale[0])
        weights, design = rows.weights, design_of(rows.data)
        curvature = weights if expected else self.derivatives.curvature
        mean = self._mean = curvature.sum() / design.count
        self.complete = rows.family.classifies and mean < _FLAT
        if self.complete:
            curvature = weights
        self.curvature = curvature / rows.unit
        telling = np.where(curvature > _PERFECT * mean * weights, self.curvature, 0.0)
        self.basis: Basis | None = None
        self.full: Basis | None = None  # of all rows, if its columns are dependent
        self.aliased = self.separated = np.zeros(centred + design.X.width, bool)
        if self.complete:
            sizes = np.abs(predictor.coef).max(axis=0) * gather_columns(design).deviations()[1:]
            self.separated = np.append([False] * centred, sizes >= _LEADING * sizes.max()) > 0
        curved = design.reweighted(telling)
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
            full = basis if curved.count == design.count else Basis(gather(design)[0], centred)
            if full.rank < len(self.aliased):
                self.full, self.aliased = full, ~full.identified
            if basis.rank < full.rank:
                own = ~basis.identified & ~self.aliased
                self.separated = own if own.any() else ~basis.identified
        if self.separated.any():
            self.curvature = telling
        elif curved.count < design.count:  # the slight curvature of those rows counts too
            self.sums = gather(design.reweighted(self.curvature))[0]
            basis = self.basis = Basis(self.sums, centred)
        self.inverse, self.flat = np.eye(basis.rank), np.empty((0, basis.rank))
        if rows.m > 1 and basis.rank:
            self._couple_classes(basis)

    def functions(self, start: int, stop: int) -> Array:
        """The basis at a span of rows, (rank, rows)."""
        assert self.basis is not None
        system = self.basis.system
        scale = np.ldexp(1.0, -system.exponent.clip(-1022, 1022))
        with np.errstate(invalid="ignore"):
            return (
                self.basis.inverse[0] @ self.rows.design.read(start, stop, system.shift, scale)[0]
            )

    def _couple_classes(self, basis: Basis) -> None:
        rows, size = self.rows, (self.rows.m - 1) * basis.rank
        self.inverse = np.eye(size)
        if self.complete:
            return
        require_memory(64 * size * size, f"The covariance of {size:,} coefficients")
        probabilities = self.derivatives.probabilities

        def spectrum(probabilities: Array) -> tuple[Array, Array]:
            weights, threads = rows.weights / rows.unit, rows.data.threads
            hessian = softmax_hessian(self.functions, basis.rank, weights, probabilities, threads)
            with quiet_blas(size):
                return np.linalg.eigh(hessian[1:, :, 1:].reshape(size, size))

        telling = np.where(probabilities > _PERFECT * self._mean, probabilities, 0.0)
        values, vectors = spectrum(telling)
        curved = values > _SINGULAR * max(values[-1], 1.0)
        if curved.all() and (telling != probabilities).any():
            values, vectors = spectrum(probabilities)
        self.inverse = product(vectors[:, curved] / values[curved], vectors[:, curved].T)
        pieces = vectors[:, ~curved].T.reshape(-1, basis.rank)
        self.flat = directions(pieces[np.abs(pieces).max(axis=1, initial=0) > 1e-5])
        resting = np.abs(product(directions(basis.root.T), self.flat.T)) > 1e-5
        own = resting.any(axis=1) & basis.identified
        self.separated = self.separated | (own if own.any() else resting.any(axis=1))

    @property
    def identified(self) -> Array:
        return ~(self.aliased | self.separated | self.complete)


class _Scores(RowBlocks):
    """Each row's slopes times the basis."""

    def __init__(self, geometry: Geometry, copies: Array | None) -> None:
        rows, size = geometry.rows, len(geometry.inverse)
        super().__init__(rows.data, size, size)
        self._geometry, self._copies, self.unit = geometry, copies, np.ones(1)
        self._slopes = geometry.derivatives.slopes[rows.m > 1 :] / rows.unit

    def _read(self, start: int, stop: int, power: int) -> Array:
        own, out, single = slice(start, stop), self._room(stop - start), len(self._slopes) == 1
        functions, curvature = self._geometry.functions(start, stop), self._geometry.curvature[own]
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
    """The deviance, and Pearson's statistic of a Gamma model."""
    if rows.family.classifies:
        return 2 * rows.evaluate(beta)[0] / rows.unit, np.nan
    y, weights, mean = rows.response, rows.weights, rows.family.mean(rows.scores(beta)[0])
    mean = np.where(weights > 0, mean, 1.0)
    deviance = (weights * unit_deviance(rows.family, y, mean)).sum()
    pearson = (weights * (y / mean - 1) ** 2).sum() if rows.family is GAMMA else 0.0
    return deviance / rows.unit, pearson * (pearson > _EXACT * rows.data.count) / rows.unit


def _null_deviance(data: Dataset, problem: Likelihood) -> float:
    problem = problem._replace(fit_intercept=True)
    fitting = Fitting(data.with_columns(Table([], data.X.n_rows)), problem)
    predictor, rows = fitting.fit(data.y, problem).predictor, fitting.rows(data.y)
    return _measures(rows, rows.frame.to_solver(predictor))[0]


def _loglik(rows: Rows, deviance: float, dispersion: float, frequencies: bool) -> float:
    """From the deviance and the likelihood of a perfect fit, so that no large terms cancel."""
    if rows.family.classifies:
        return -deviance / 2
    counted = rows.weights > 0
    y, weights = rows.response[counted], rows.weights[counted] / rows.unit
    if rows.family is POISSON:
        return (weights * (special.xlogy(y, y) - y - special.gammaln(y + 1))).sum() - deviance / 2
    if not dispersion > 0:
        return np.nan
    shape, copies = (1 / dispersion, weights) if frequencies else (weights / dispersion, 1.0)
    perfect = shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)
    return (copies * perfect).sum() - deviance / (2 * dispersion)


def inform(
    geometry: Geometry, problem: Likelihood, n: int, request: Request, copies: Array | None
) -> Information:
    """`n` counts the observations, and `copies` are any frequency weights."""
    rows, inverse = geometry.rows, geometry.inverse
    size, df = len(inverse), np.inf
    deviance, pearson = _measures(rows, geometry.beta)
    dispersion = 1.0
    if rows.family is GAMMA:
        df = float(n - size)
        dispersion = pearson / df if df > 0 else np.nan
    covariance = Sandwich(
        "classical errors",
        dispersion * inverse[None],
        np.ones(1),
        df,
        0,
        geometry.flat,
        True,
        False,
    )
    if geometry.complete or not dispersion or (request.is_robust and not 0 < size < n):
        covariance.meat.fill(np.nan)
    elif request.is_robust:
        with quiet_blas(0):  # the tasks are the threads
            scores = _Scores(geometry, copies if request.by_copy else None)
            robust = sandwich([scores], (1, size), n, request)
        covariance = robust._replace(df=robust.df if request.clusters else df)
        if rows.m > 1:
            meat = product(product(inverse, robust.meat[0]), inverse)[None]
            covariance = covariance._replace(meat=meat, saturated=geometry.flat, undefined=True)
    return Information(
        geometry.sums, covariance, geometry.aliased, geometry.separated, float(deviance),
        float(_null_deviance(rows.data, problem)),
        float(_loglik(rows, deviance, dispersion, request.frequencies)), float(dispersion),
    )  # fmt: skip
