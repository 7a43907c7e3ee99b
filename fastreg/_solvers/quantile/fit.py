"""An exact fit to many rows, from the few that lie near it.

A sample places the fit roughly, and Newton's method on a smoothed loss closely. The rows far above
it are then summed into one, and so are those far below. If none of them changes sides in the exact
fit to what is left, that is the exact fit to all (Portnoy and Koenker 1997).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._data.dataset import Dataset
from ..._families import SquaredError, TiltedHuber
from ..._kernels.newton import FEW_ROWS
from ..._machine import quiet_blas, require_memory
from ..._typing import Array
from ..glm.chunked_rows import read_rows
from ..glm.fit import LikelihoodSettings
from ..glm.unit_free import UnitFree
from ..predict import Predictor, predict
from .interior_point import Optimum, minimise_pinball

_SAMPLE_ROWS = 100  # for each column
_LEAST_SAMPLE = 1500
_DENSE_COLUMNS = 100  # sparse rows with no more are quicker as an array
_SMOOTH_STEPS = 12


class QuantileFit(NamedTuple):
    predictor: Predictor
    slopes: Array  # of each row's loss, without its weight
    resolution: float  # a residual that cannot be told from zero
    steps: int
    converged: bool


def _sample_size(data: Dataset) -> int:
    return max(_LEAST_SAMPLE, _SAMPLE_ROWS * (1 + data.X.width))


def is_tall(data: Dataset) -> bool:
    return data.count > 3 * _sample_size(data)


def _distinct(Z: Array, y: Array) -> tuple[Array, Array]:
    """One row of each kind, and each row's kind: discrete data have few."""
    keys = y + np.einsum("ij,j", Z, np.sqrt(np.arange(2.0, 2 + Z.shape[1]) + np.pi))
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) < len(y) and (y[firsts][kinds] == y).all() and (Z[firsts][kinds] == Z).all():
        return firsts, kinds
    return np.arange(len(y)), np.arange(len(y))


class QuantileFitting:
    """Fits to one set of rows, which have no offset. It minimises the mean loss + alpha |coef|.

    If the rows are tall, `spreads` are about the roots of their leverages, with a mean of one.
    """

    def __init__(
        self, data: Dataset, fit_intercept: bool, alpha: float, max_iter: int, spreads: Array | None
    ) -> None:
        self.data = data
        self.rows = read_rows(data, SquaredError(), 1, fit_intercept, penalised=False)
        self.weights = self.rows.weights
        self.y = self.rows.for_each(self.rows.response)
        self.counted = self.weights > 0
        self.alpha = alpha
        self.max_iter = max_iter
        self.spreads = spreads
        self._settings = LikelihoodSettings(TiltedHuber(1.0), 1, alpha, 1.0, fit_intercept)
        self._smoothing = UnitFree(data, self._settings)
        self._smoothed: tuple[Predictor, float] | None = None  # the last, and its threshold

    def residuals(self, predictor: Predictor) -> Array:
        """Zero where a row has no weight."""
        values = predict(self.data.X, predictor, self.data.threads)[0][:, 0]
        np.subtract(self.y, values, out=values)
        return np.where(self.counted, values, 0.0) if self.data.dropped else values

    def fit(self, quantile: float, is_near_last: bool = False) -> QuantileFit:
        frame = self.rows.frame
        kept = np.arange(len(self.y)) if self.data.kept is None else self.data.kept
        beta = np.zeros((1, self.rows.d))
        beta[0, 0] = np.median(self.y[kept[:: 1 + len(kept) // 999]]) * frame.scale[0]
        start = frame.to_user(beta)
        if self.spreads is None:
            return self._solve(quantile, start, kept, self.weights[kept])
        tail = min(quantile, 1 - quantile)
        share = min(2 * (tail / _SAMPLE_ROWS) ** 0.5, tail)  # of the rows whose loss is smoothed
        if not (is_near_last and self._smoothed):
            self._smoothed = self._from_sample(quantile, start, share)
        start, threshold = self._smoothed
        if threshold:
            settings = self._settings._replace(
                family=TiltedHuber(threshold, 1 - 2 * quantile),
                alpha=2 * threshold * self.alpha,
                tol=0.05 * max(len(kept), FEW_ROWS) ** 0.5,
                max_iter=_SMOOTH_STEPS,
            )
            start = self._smoothing.fit(self.data, settings, start, resume=True).predictor
            self._smoothed = start, threshold
        # The smoothed fit's noise and bias, as shares of the rows.
        error = 4 * (self.rows.d * share / 6 / len(kept)) ** 0.5 + share**2 / tail / 12
        return self._from_band(quantile, start, max(2 * error, 20 * self.rows.d / len(kept)))

    def _from_sample(
        self, quantile: float, start: Predictor, share: float
    ) -> tuple[Predictor, float]:
        """A rough fit, and the size of residual that holds such a `share` of the rows."""
        assert self.spreads is not None
        chances = self.weights * (1 + self.spreads**2)
        bounds = np.cumsum(chances)
        size = _sample_size(self.data)
        draws = (np.arange(size) + np.random.default_rng(0).random(size)) * (bounds[-1] / size)
        rows, copies = np.unique(bounds.searchsorted(draws), return_counts=True)
        weights = copies * (bounds[-1] / size) / (1 + self.spreads[rows] ** 2)
        found = self._solve(quantile, start, rows, weights)
        beta = self.rows.frame.to_solver(found.predictor)[0]
        with quiet_blas(0):
            sizes = np.abs(self.y[rows] - self.rows.matrix_of(rows) @ beta)
        sizes = sizes[sizes > 100 * found.resolution]
        return found.predictor, float(np.quantile(sizes, share)) if len(sizes) else 0.0

    def _from_band(self, quantile: float, start: Predictor, share: float) -> QuantileFit:
        """`share` is that of the rows which are tried first."""
        assert self.spreads is not None
        residuals = self.residuals(start)
        sides = np.sign(residuals).astype(np.int8)  # or zero, for the rows in the band
        distances = np.abs(residuals, out=residuals)
        distances /= self.spreads
        some = distances[self.counted] if self.data.dropped else distances
        some = some[:: 1 + int(share * len(some)) // 500]
        widen = True
        while True:
            if widen:
                sides[distances <= (np.quantile(some, share) if share < 1 else np.inf)] = 0
            rows = np.flatnonzero((sides == 0) & self.counted)
            found = self._solve(quantile, start, rows, self.weights[rows], sides)
            residuals = self.residuals(found.predictor)
            residuals *= sides
            crossed = np.flatnonzero(residuals < -found.resolution)
            if not len(crossed):
                return found
            if widen := len(crossed) > len(rows):
                share *= 3
            else:
                sides[crossed] = 0

    def _summed(self, sides: Array, side: int) -> tuple[Array, float]:
        """The design and y, summed over the rows on one side."""
        weights = self.rows.for_each(lambda own: self.weights[own] * (sides[own] == side))
        if not weights.any():
            return np.zeros(self.rows.d), 0.0
        return self.rows.design_sums(weights), float(np.einsum("i,i", weights, self.y))

    def _solve(
        self, quantile: float, start: Predictor, rows: Array, weights: Array, sides: Any = None
    ) -> QuantileFit:
        """On some `rows`, and the sums of those that have `sides`."""
        frame = self.rows.frame
        d = self.rows.d
        width = d if not self.rows.is_sparse or d <= _DENSE_COLUMNS else 0
        require_memory(32 * (len(rows) * width + 2 * d * d), f"A quantile on {d - 1:,} columns")
        Z = self.rows.matrix_of(rows)
        y = self.y[rows]
        kinds = np.arange(len(rows))
        if width:
            Z = Z.toarray() if sparse.issparse(Z) else Z
            firsts, kinds = _distinct(Z, y)
            Z, y, weights = Z[firsts], y[firsts], np.bincount(kinds, weights)
        size = float(np.median(np.abs(y) * weights)) if len(y) else 0.0
        sums = [] if sides is None else [self._summed(sides, side) for side in (1, -1)]
        # A row of either sign makes up each coefficient's penalty.
        strengths = self.alpha * self.data.count * frame.scale * (np.arange(d) > 0)
        penalised = np.flatnonzero(strengths)
        more = [sparse.csr_array(row[None]) for row, _ in sums]
        more += [sparse.diags_array(x, format="csr")[penalised] for x in (strengths, -strengths)]
        if width:
            Z = np.vstack([Z * weights[:, None], *(own.toarray() for own in more)])
        else:
            Z = sparse.vstack([Z.multiply(weights[:, None]), *more], format="csr")
        y = np.concatenate(
            [y * weights, [total for _, total in sums], np.zeros(2 * len(penalised))]
        )
        beta = frame.to_solver(start)[0]
        with quiet_blas(d):
            found: Optimum = minimise_pinball(Z, y - Z @ beta, quantile, size, self.max_iter)
        beta += found.beta
        effects = np.abs(beta) * np.sqrt((Z[: len(weights)] ** 2).sum(axis=0) + strengths**2)
        beta[penalised[effects[penalised] <= found.resolution * len(y) ** 0.5]] = 0.0
        slopes = np.zeros(len(self.y)) if sides is None else quantile - (sides < 0)
        slopes[rows] = found.slopes[kinds]
        resolution = found.resolution / float(np.median(weights)) if len(rows) else 0.0
        return QuantileFit(frame.to_user(beta[None]), slopes, resolution, *found[-2:])
