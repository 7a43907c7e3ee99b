"""Quantile regression, with an L1 penalty or with errors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .._data.dataset import Dataset
from .._data.sparse import coded_as_sparse, sparse_part
from .._data.table import Table
from .._families import Pinball, SquaredError
from .._inference.arguments import observations
from .._inference.basis import Basis, product
from .._inference.information import Information, inform_by_sandwich
from .._inference.sandwich import Request
from .._solvers.gather import gather, gather_columns
from .._solvers.glm.chunked_rows import read_rows
from .._solvers.glm.frames import design_of
from .._solvers.predict import Predictor, predict, residuals_of, stacked
from .._solvers.quantile.fit import QuantileFit, QuantileFitting, is_tall
from .._typing import Array
from .fit import Fit
from .likelihood import aliasing, unconverged
from .problem import Problem
from .responses import Responses

_FEW_COLUMNS = 64  # under a penalty, so many are tried at first
_PROBES = 4
_TIED = (
    "Ties in y, or too few rows beyond this quantile, leave its density unknown for some terms, "
    "which have no errors. Use fastreg.bootstrap."
)


def _spreads(data: Dataset, basis: Basis) -> Array:
    """About the root of each row's leverage, from a few random combinations of the basis."""
    mixtures = np.random.default_rng(0).standard_normal((_PROBES, basis.rank))
    coef, intercept, centre, level = basis.functions
    coef, intercept, level = (product(mixtures, x) for x in (coef, intercept, level))
    values = predict(data.X, Predictor(coef, intercept, centre, level), data.threads)[0]
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", values, values)
    squares = squares if data.weights is None else np.where(data.weights > 0, squares, 0.0)
    squares *= 0.5 * data.count / (squares.sum() or 1.0)
    squares += 0.5  # an estimate may be near zero by chance
    return np.sqrt(squares, out=squares)


def _on_columns(data: Dataset, columns: Array) -> Dataset:
    if len(columns) == data.X.width:
        return data
    if data.is_sparse and len(columns):
        return data.with_columns(
            Table([sparse_part(data.X.sparse[:, columns], "X")], data.X.n_rows)
        )
    return data.with_columns(data.X.take(columns).addressable())


def _widened(predictor: Predictor, columns: Array, p: int) -> Predictor:
    coef, centre = np.zeros((1, p)), np.zeros(p)
    coef[:, columns], centre[columns] = predictor.coef, predictor.centre
    return predictor._replace(coef=coef, centre=centre)


def _bandwidth(quantile: float, n: int) -> float:
    """That of Hall and Sheather (1988)."""
    x = special.ndtri(quantile)
    shape = 1.5 * np.exp(-x * x) / (2 * np.pi) / (2 * x * x + 1)
    width = float((special.ndtri(0.975) ** 2 * shape / n) ** (1 / 3))
    while width >= min(quantile, 1 - quantile):
        width /= 2
    return width


@dataclass(frozen=True, kw_only=True)
class Quantiles(Problem):
    """Minimise the weighted mean pinball loss plus alpha |coef|. y comes once for each quantile."""

    responses: Responses
    alpha: float
    max_iter: int

    @property
    def is_penalised(self) -> bool:
        return self.alpha > 0

    def for_target(self, target: int) -> Quantiles:
        own = self.responses.classes[target : target + 1]
        return replace(self, responses=Responses(Pinball(own), "quantiles", own))

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        data.require_finite()
        n, p = data.X.n_rows, data.X.width
        y = data.y.column(0)
        if data.offset:
            with np.errstate(invalid="ignore"):
                y -= data.offset.column(0)
        data = data.replaced(y=Table([y[:, None]], n), offset=None)
        if data.X.is_coded or data.is_sparse:
            X = data.X.sparse.tocsr() if data.is_sparse else coded_as_sparse(data.X)
            data = data.with_columns(Table([sparse_part(X, "X")], n))
        quantiles = self.responses.classes.tolist()
        identified = np.ones(self.fit_intercept + p, bool)
        information = []
        if self.is_penalised:
            fits = [self._under_penalty(data, quantile) for quantile in quantiles]
        else:
            design = Basis(gather(design_of(data))[0], self.fit_intercept)
            identified = design.identified
            columns = np.sort(design.factor.order[design.factor.order > 0]) - 1
            spreads = _spreads(data, design) if is_tall(_on_columns(data, columns)) else None
            fitting = self._fitting(_on_columns(data, columns), spreads)
            fits = []
            for quantile in quantiles:
                found = fitting.fit(quantile)
                if errors is not None:
                    information.append(self._inform(data, design, fitting, found, quantile, errors))
                predictor = _widened(found.predictor, columns, p)
                predictor = predictor if identified.all() else design.shortest(predictor)
                fits.append(found._replace(predictor=predictor, slopes=np.empty(0)))
        steps = max(own.steps for own in fits)
        converged = all(own.converged for own in fits)
        warnings = aliasing(data.schema, self.fit_intercept, ~identified)
        centre = max((own.predictor.centre for own in fits), key=np.count_nonzero)
        return Fit(
            stacked([own.predictor.recentred(centre) for own in fits]),
            self.fit_intercept,
            shrunk=self.is_penalised,
            converged=converged,
            identified=identified,
            family=self.responses.family,
            coupling="quantiles",
            information=information,
            attributes={"n_iter_": max(steps, 1)},
            warnings=warnings + (() if converged else unconverged(steps, self.max_iter)),
        )

    def _fitting(self, data: Dataset, spreads: Array | None) -> QuantileFitting:
        return QuantileFitting(data, self.fit_intercept, self.alpha, self.max_iter, spreads)

    def _under_penalty(self, data: Dataset, quantile: float) -> QuantileFit:
        """On a growing set of columns, until no other one's pull exceeds the penalty."""
        p = data.X.width
        sums = gather_columns(design_of(data))
        sizes = sums.deviations()[1:]
        if not self.fit_intercept:
            sizes = np.hypot(sizes, sums.mean_about(np.zeros(1 + p))[1:])
        may_enter = sizes * max(quantile, 1 - quantile) > self.alpha  # by Cauchy and Schwarz
        chosen = may_enter & (np.count_nonzero(may_enter) <= _FEW_COLUMNS)
        rows = read_rows(data, SquaredError(), 1, self.fit_intercept, penalised=False)
        while True:
            columns = np.flatnonzero(chosen)
            own = _on_columns(data, columns)
            spreads = None
            if is_tall(own):
                spreads = _spreads(own, Basis(gather(design_of(own))[0], self.fit_intercept))
            found = self._fitting(own, spreads).fit(quantile)
            if not (may_enter & ~chosen).any():
                break
            pulls = np.abs(rows.design_sums(rows.weights * found.slopes))[1:] / rows.frame.scale[1:]
            excess = np.where(may_enter & ~chosen, pulls / (self.alpha * data.count) - 1, 0.0)
            if not (count := np.count_nonzero(excess > 1e-9)):
                break
            chosen[np.argsort(-excess)[: min(count, max(_FEW_COLUMNS, len(columns)))]] = True
        return found._replace(predictor=_widened(found.predictor, columns, p), slopes=np.empty(0))

    def _inform(
        self,
        data: Dataset,
        design: Basis,
        fitting: QuantileFitting,
        found: QuantileFit,
        quantile: float,
        errors: Request,
    ) -> Information:
        """Densities come from the fits at two nearby quantiles (Hendricks and Koenker 1992)."""
        n = observations(data, errors.frequencies)
        width = _bandwidth(quantile, n)
        lower, upper = (
            fitting.fit(quantile + x, is_near_last=True)._replace(slopes=np.empty(0))
            for x in (-width, width)
        )
        gaps = fitting.residuals(lower.predictor)
        gaps -= fitting.residuals(upper.predictor)
        least = 10 * max(lower.resolution, upper.resolution)
        least = least if n * min(quantile, 1 - quantile) >= 1 else np.inf
        weights = 1.0 if data.weights is None else data.weights
        densities = np.divide(
            2 * width * weights, gaps, out=np.zeros(len(gaps)), where=gaps > least
        )
        slopes = (
            found.slopes
            if errors.clusters
            else np.full(len(gaps), (quantile * (1 - quantile)) ** 0.5)
        )
        request = errors if errors.clusters else errors._replace(cov_type="HC0")
        own = inform_by_sandwich(data, design, lambda _: (weights * slopes, densities), n, request)
        covariance = own.covariance
        is_tied = np.isnan(covariance.meat).any() or len(covariance.meat[0]) < design.rank
        deviance, null = _deviances(
            fitting.y, fitting.residuals(found.predictor), data.weights, quantile
        )
        return own._replace(
            covariance=covariance if errors.clusters else covariance._replace(label="nid errors"),
            deviance=deviance,
            null_deviance=null,
            remarks=(_TIED,) * bool(is_tied and n > design.rank),
        )

    def r_squared(self, data: Dataset, fit: Fit) -> Array:
        """The share of a constant's loss that the fit removes (Koenker and Machado 1999)."""
        y, residuals = (residuals_of(data, fit.predictor.times(x)) for x in (0.0, 1.0))
        deviance, null = _deviances(y, residuals, data.weights, self.responses.classes[0])
        return np.array([1 - deviance / null if null > 0 else np.nan])


def _deviances(y: Array, residuals: Array, weights: Array | None, quantile: float) -> list[float]:
    """Twice the loss of a fit, and of the best constant."""
    best = np.quantile(y, quantile, method="inverted_cdf", weights=weights)
    losses = (
        Pinball(np.array(quantile)).unit_deviance(x, np.zeros(1)) for x in (residuals, y - best)
    )
    return [
        float(own.sum() if weights is None else np.einsum("i,i", own, weights)) for own in losses
    ]
