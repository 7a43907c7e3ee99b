"""The sampling distribution of a fit, and what follows from it."""

from typing import Any

import numpy as np
from scipy import linalg, special

from .._data.table import Table, spans
from .._kernels.robust import RESTS_ON, VANISHING
from .._machine import quiet_blas, require_memory, run_tasks
from .._solvers.predict import Predictor, predict
from .._solvers.sums import Sums
from .._typing import Array
from .arguments import observations
from .basis import Basis, norms, product
from .sandwich import Sandwich

_BLOCK = 2**17  # results held for a block of new rows


class Covariance:
    """A linear combination of the terms enters as its *loadings* on the basis."""

    def __init__(
        self, basis: Basis, predictor: Predictor, sigma: Array, df: float, sandwich: Sandwich | None
    ) -> None:
        self.basis = basis
        self.estimate = basis.terms_of(predictor)
        self.sigma = sigma
        self.df = df
        self.sandwich = sandwich
        self.exact = sigma == 0

    def multiplier(self, level: float) -> float:
        """The half-width of an interval, in standard errors."""
        return -float(special.stdtrit(self.df, (1 - level) / 2))

    def saturated(self, loadings: Array) -> Array:
        """Which combinations depend on a row of leverage 1. `loadings` have unit length."""
        if self.sandwich is None or not len(self.sandwich.saturated):
            return np.zeros(len(loadings), bool)
        return (np.abs(loadings @ self.sandwich.saturated.T) > RESTS_ON).any(axis=1)

    def stderr(self, loadings: Array) -> Array:
        """The standard errors, (targets, combinations). The caller keeps BLAS quiet."""
        lengths = norms(loadings)
        sandwich = self.sandwich
        if sandwich is None:
            return self.sigma[:, None] * lengths
        unit = directions(loadings)
        blocks = (
            sandwich.meat[slice(*x)] for x in spans(len(self.sigma), 1 + _BLOCK // (1 + unit.size))
        )
        variance = np.concatenate([np.einsum("tij,ij->ti", unit @ own, unit) for own in blocks])
        vanishing = (variance < self._floor(sandwich)[:, None]) & (lengths > 0)
        variance[vanishing | (sandwich.undefined & self.saturated(unit))] = np.nan
        return np.sqrt(variance) * sandwich.unit[:, None] * lengths

    def _floor(self, sandwich: Sandwich) -> Array:
        largest = np.einsum("tii->ti", sandwich.meat).max(axis=1, initial=0.0)
        return VANISHING * np.fmax(largest, (self.sigma / sandwich.unit) ** 2)

    def errors_of_terms(self) -> Array:
        """(targets, terms)."""
        with quiet_blas(self.estimate.shape[1]), np.errstate(all="ignore"):
            return np.where(self.basis.identified, self.stderr(self.basis.root.T), np.nan)

    def term_errors(self) -> tuple[Array, Array]:
        """The terms' standard errors and covariances, for each target."""
        k, terms = self.estimate.shape
        require_memory(8 * k * terms * terms, f"The covariances of {k:,} targets")
        unit = directions(self.basis.root.T)
        stderr = self.errors_of_terms()
        with quiet_blas(terms), np.errstate(all="ignore"):
            shape = unit @ unit.T if self.sandwich is None else unit @ self.sandwich.meat @ unit.T
            spread = np.sqrt(np.einsum("...ii->...i", shape))
            size = stderr / np.where(spread > 0, spread, 1.0)
            shape = (shape + shape.swapaxes(-1, -2)) / 2
            return stderr, shape * (size[:, :, None] * size[:, None, :])

    def f_statistic(self, axes: Array, distance: Array) -> Array:
        """F for each target's `distance` from a hypothesis along orthonormal `axes` (rows)."""
        result = np.full(len(distance), np.nan)
        sandwich = self.sandwich
        m = len(axes)
        if not m or not self.df > 0:
            return result
        own = np.flatnonzero(~self.exact)
        with quiet_blas(self.basis.rank), np.errstate(over="ignore"):
            if sandwich is None:
                result[own] = ((distance[own] / self.sigma[own, None]) ** 2).mean(axis=1)
            elif not (sandwich.undefined and self.saturated(axes).any()):
                meats = axes @ sandwich.meat[own] @ axes.T
                regular = np.linalg.eigvalsh(meats)[:, 0] > self._floor(sandwich)[own]
                own = own[regular]
                scaled = (distance[own] / sandwich.unit[own, None])[:, :, None]
                result[own] = (np.linalg.solve(meats[regular], scaled) * scaled).mean(axis=(1, 2))
        return result

    def wald(self, R: Array, q: Array) -> Array:
        """F for the hypothesis R @ terms = q; NaN if the data do not determine R @ terms."""
        found = self.hypothesis(R, q)
        return self.f_statistic(*found) if found else np.full(len(self.estimate), np.nan)

    def hypothesis(self, R: Array, q: Array) -> tuple[Array, Array] | None:
        """The arguments of `f_statistic` for R @ terms = q."""
        basis = self.basis
        loadings = product(R, basis.root.T)
        lengths = norms(loadings)
        null = basis.terms_of(basis.null)
        gaps = product(R, null.T)
        gaps[np.abs(gaps) < 1e-12 * product(np.abs(R), np.abs(null).T)] = 0.0
        if len(R) > basis.rank or not basis.identifies(gaps, lengths, rows=False).all():
            return None
        with quiet_blas(basis.rank):
            axes, triangle = linalg.qr(directions(loadings).T, mode="economic")
            difference = (self.estimate @ R.T - q) / lengths
            distance = linalg.solve_triangular(triangle, difference.T, trans="T").T
        return axes.T, distance

    def noise(self, spread: Array, size: int, rng: np.random.Generator) -> Array:
        """Multivariate t draws about zero, with the scale matrix `spread`."""
        noise = rng.standard_normal((size, len(spread)))
        if self.df < np.inf:
            noise /= np.sqrt(rng.chisquare(self.df, (size, 1)) / self.df)
        with quiet_blas(len(spread)):
            values, vectors = np.linalg.eigh(spread)
            return noise * np.sqrt(values.clip(0)) @ vectors.T

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Multivariate t draws of the terms, (size, targets, terms)."""
        k, terms = self.estimate.shape
        rank = self.basis.rank
        require_memory(24 * size * k * terms, f"Drawing {size:,} sets of coefficients")
        draws = np.full((size, k, terms), np.nan)
        if not self.df > 0:
            return draws
        with quiet_blas(terms):
            known = self.basis.identified & ~np.isnan(self.stderr(self.basis.root.T))
            for t in range(k):
                if self.sandwich is None:
                    noise = self.noise(np.eye(rank), size, rng) * self.sigma[t]
                else:
                    noise = self.noise(self.sandwich.meat[t], size, rng) * self.sandwich.unit[t]
                draws[:, t] = np.where(known[t], self.estimate[t] + noise @ self.basis.root, np.nan)
        return draws

    def mean_errors(self, X: Table, threads: int) -> Array:
        """The standard errors of the fitted function at new rows, (rows, targets)."""
        basis = self.basis
        result = np.empty((X.n_rows, len(self.estimate)))
        both = Predictor(
            *(np.concatenate(p) for p in zip(basis.functions, basis.null, strict=True))
        )

        def errors(rows: slice, values: Array) -> None:
            loadings = values[:, : basis.rank]
            gaps = values[:, basis.rank :]
            result[rows] = self.stderr(loadings).T
            if gaps.size:
                result[rows][~basis.identifies(gaps, norms(loadings))] = np.nan

        map_predictions(X, both._replace(centre=basis.functions.centre), errors, threads)
        return result


class LeastSquaresCovariance(Covariance):
    def __init__(
        self,
        sums: Sums,
        fit_intercept: bool,
        predictor: Predictor,
        frequencies: bool,
        sandwich: Sandwich | None,
    ) -> None:
        basis = Basis(sums, fit_intercept)
        self.sums = sums
        self.frequencies = frequencies
        self.n = observations(sums, frequencies)
        self.df_resid = float(self.n - basis.rank)
        sigma = basis.residual_norm / np.sqrt(self.df_resid or np.nan)
        super().__init__(
            basis, predictor, sigma, sandwich.df if sandwich else self.df_resid, sandwich
        )


def directions(rows: Array) -> Array:
    """Each row at unit length, unless it is zero."""
    lengths = norms(rows)[:, None]
    return rows / np.where(lengths > 0, lengths, 1.0)


def map_predictions(
    X: Table, predictor: Predictor, use: Any, threads: int, spread: int = 1, least_rows: int = 64
) -> None:
    """Call use(rows, predictions) on blocks of rows, for a predictor with many targets.

    `use` may hold `spread` numbers for each prediction.
    """
    k = len(predictor.coef) * spread

    def task(span: tuple[int, int]) -> None:
        block = X.read(*span, predictor.centre)[0]
        with np.errstate(invalid="ignore", over="ignore"):
            use(slice(*span), predict(Table([block.T], block.shape[1]), about_zero, 1)[0])

    about_zero = predictor._replace(centre=np.zeros(X.width))
    with quiet_blas(0):  # the tasks are the threads
        run_tasks(task, spans(X.n_rows, max(least_rows, _BLOCK // max(k, X.width))), threads)
