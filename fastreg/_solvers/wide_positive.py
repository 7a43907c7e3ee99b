"""Non-negative fits to a wide X without its p x p moments: an active set, or Newton on the dual."""

import numpy as np
from scipy import optimize

from .._data.table import Table
from .._typing import Array
from .gather import gather
from .least_squares import solve
from .predict import Predictor, predict
from .products import weight_exponent
from .wide import WideDesign

_MOST_STEPS = 200
_LEAST_ALPHA = 1e-10  # relative to X X'; below it the residual is lost in rounding
_TOLERANCE = 1e-12  # on a column's product with the residual, relative to its largest with y


_UNSETTLED = (
    f"The non-negative fit had not settled after {_MOST_STEPS} steps, as the columns differ "
    "widely in size or are nearly dependent. Try standardize=True or a larger alpha."
)


def solve_positive(design: WideDesign) -> tuple[Predictor, str]:
    """With any trouble, as in `Solution`."""
    trouble = ""
    alpha = design.settings.alpha
    fits = []
    for target in range(design.data.y.width):
        search = _Search(design, design.data.y.select((target, target + 1)))
        penalised = alpha is not None and alpha[target] > 0
        fits.append(search.newton(alpha[target]) if penalised else search.grow())  # type: ignore[index]
        trouble = trouble or search.trouble
    coef, intercept, centres, level = map(np.vstack, zip(*fits, strict=True))
    centre = centres[np.abs(centres).argmax(axis=0), np.arange(coef.shape[1])]
    level = level[:, 0] + ((centre - centres) * coef).sum(axis=1)
    return Predictor(coef, intercept[:, 0], centre, level), trouble


class _Search:
    """The search for one target's support."""

    def __init__(self, design: WideDesign, y: Table) -> None:
        self.design = design
        self.y = y
        self.trouble = ""
        self.nothing = np.zeros(len(design.varies), bool)
        self.start = design.fit(y, None, self.nothing)[0]
        self.first_residual, self.first_correlation = self._residual(self.start)
        self.slack = _TOLERANCE * np.abs(self.first_correlation).max()

    def _residual(self, fit: Predictor) -> tuple[Array, Array]:
        """The residual, and its weighted product with each scaled column."""
        data = self.design.data
        fitted, _ = predict(data.X, fit._replace(level=np.zeros(1)), data.threads)
        residual = self.y.read(0, self.y.n_rows, fit.level)[0].T - fitted
        if data.weights is not None:
            residual[data.weights == 0] = 0.0
        correlation = self.design.products(residual, data.weights)[:, 0]
        return residual[:, 0], np.where(self.design.varies, correlation, 0.0)

    def grow(self) -> Predictor:
        """No penalty: the support has at most n columns, so add the most promising until done."""
        data = self.design.data
        settings = self.design.settings._replace(alpha=None)
        fit = self.start
        correlation = self.first_correlation
        for _ in range(_MOST_STEPS):
            support = np.flatnonzero(fit.coef[0])
            correlation[support] = 0.0
            best = np.argsort(-correlation, kind="stable")[: self.y.n_rows]
            best = best[correlation[best] > self.slack]
            if not len(best):
                return fit
            columns = np.union1d(support, best)
            sums, _ = gather(data.with_columns(data.X.take(columns), self.y), exact=True)
            small = solve(sums, settings, data.threads).predictor
            fit = small._replace(coef=np.zeros(fit.coef.shape), centre=np.zeros(len(correlation)))
            fit.coef[:, columns] = small.coef
            fit.centre[columns] = small.centre
            if np.array_equal(np.flatnonzero(fit.coef[0]), support):
                return fit
            correlation = self._residual(fit)[1]
        self.trouble = _UNSETTLED
        return fit

    def newton(self, alpha: float) -> Predictor:
        """A penalty: follow it down to `alpha`, or to where the support no longer changes."""
        design = self.design
        weights = self.design.data.weights
        if not design.varies.any():
            return self.start
        variance, power = design.units
        sizes = np.ldexp(1 / variance, 2 * (design.exponent - power))[design.varies]
        typical = np.median(sizes) * len(sizes) * (1.0 if weights is None else weights.mean())
        residual = self.first_residual
        correlation = self.first_correlation
        level = max(alpha, typical / 100)
        while True:
            fit, residual, correlation = self._newton(level, residual, correlation)
            lower = max(alpha, level / 100)
            if lower == level or lower < _LEAST_ALPHA * typical:
                break
            residual = residual * (lower / level)
            correlation = correlation * (lower / level)
            level = lower
        if level != alpha:
            exact = design.fit(self.y, np.array([alpha]), fit.coef[0] > 0)[0]
            fit = exact if (exact.coef >= 0).all() else fit
        return fit

    def _newton(
        self, alpha: float, residual: Array, correlation: Array
    ) -> tuple[Predictor, Array, Array]:
        """Newton's method on the dual, whose step is a ridge fit on the support."""
        design = self.design
        weights = self.design.data.weights
        variance, power = design.units
        unit = 2 * weight_exponent(weights)
        w = 1.0 if weights is None else np.ldexp(weights, -unit)
        # At the optimum, a scaled column's coefficient is reach * max(correlation, 0).
        reach = np.ldexp(1 / (alpha * variance), 2 * (design.exponent - power) + unit)
        for _ in range(_MOST_STEPS):
            support = correlation > 0
            fit = design.fit(self.y, np.array([alpha]), support)[0]
            next_residual, next_correlation = self._residual(fit)
            next_correlation[support] = (fit.coef[0] / design.scale)[support] / reach[support]
            slack = min(self.slack, 1e-9 * np.abs(next_correlation).max())
            if (next_correlation[support] >= 0).all() and (
                next_correlation[~support] <= slack
            ).all():
                return fit, next_residual, next_correlation
            turn = next_residual - residual
            change = next_correlation - correlation
            base = (w * turn * (self.first_residual - residual)).sum()
            curvature = (w * turn**2).sum()

            def slope(t: float) -> float:
                coef = reach * np.maximum(correlation + t * change, 0)  # noqa: B023
                return float(base - t * curvature - (change * coef).sum())  # noqa: B023

            step = optimize.brentq(slope, 0, 1, xtol=1e-300) if slope(0) > 0 > slope(1) else 1.0
            residual = residual + step * turn
            correlation = correlation + step * change
        self.trouble = _UNSETTLED
        return fit._replace(coef=np.maximum(fit.coef, 0)), residual, correlation
