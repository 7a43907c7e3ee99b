"""Least squares and ridge with more columns than rows, on the n x n side.

If Z Z' = L L', then Z = L Q' for an orthonormal Q. So n columns of L can stand in for all of Z
without changing a fit or a norm, and the usual solver does the rest. Z Z' would lose columns far
smaller than the others, so each band of similar sizes gets its own L.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Deferred, Table
from .._machine import require_memory
from .._typing import Array
from .cholesky import PLAIN_LIMIT, DoubleFactor, ExtendedFactor, Factor, factor_of_pass
from .dependence import Rank
from .gather import gather, gather_columns
from .least_squares import LeastSquaresSettings, Solution, penalty_units, solve
from .predict import Predictor, predict
from .products import cross_products, sum_products, weight_exponent
from .sums import Sums, whole_exponent

_BAND_BITS = 12
_SPANNING_BITS = 18
_PROBES = 2


@dataclass(frozen=True)
class _Band:
    """Columns of X replaced by a factor of their products, sum(weights[j] * z[j] z[j]')."""

    weights: Array
    exponent: int  # the factor times 2 ** exponent is in the units of the penalty
    factor: Factor

    def spans(self, rank: int) -> bool:
        """Whether it has that rank, with digits to spare in every direction."""
        factor = self.factor
        order = self.factor.order
        if len(order) != rank or isinstance(factor, DoubleFactor):
            return len(order) == rank
        pivots = factor.lower[0, order, np.arange(rank)] ** 2
        return bool((pivots > 1e-14 * factor.sums.squares[order]).all())

    def columns(self) -> Array:
        return np.ldexp(self.factor.components()[..., 1:, :], self.exponent)


class StandIn(NamedTuple):
    """The `direct` columns of X followed by those of the `bands`, and their penalties' units."""

    data: Dataset
    units: tuple[Array, Array]
    direct: Array
    bands: list[_Band]


class WideDesign:
    """A wide X, measured from one of its rows if there is an intercept."""

    def __init__(self, data: Dataset, settings: LeastSquaresSettings) -> None:
        n = data.X.n_rows
        p = data.X.width
        require_memory(128 * n * n, f"A fit on the products of {n:,} rows")
        self.data = data
        self.settings = settings
        sums = gather_columns(data)
        own = slice(1, 1 + p)
        origin = np.zeros(len(sums.shift))
        if settings.fit_intercept:
            row = 0 if data.weights is None else int(data.weights.argmax())
            origin[own] = data.X.read(row, row + 1)[0, :, 0]
        magnitude = sums.magnitude(origin)
        self.origin = origin[own]
        self.exponent = whole_exponent(magnitude[own] - magnitude[0]).clip(-1000, 1000)
        self.scale = np.ldexp(1.0, -self.exponent)
        self.varies = np.isfinite(magnitude[own])
        if settings.fit_intercept:
            self.varies &= sums.centred_squares[own] > sums.floor[own]
        self.units = penalty_units(sums, p, settings.standardize and settings.alpha is not None)
        self._rounding = sums.rounding[own]
        far = np.abs(self.origin) * self.scale > 4
        self._centre = np.where(far, sums.shift[own] + sums.mean_about(sums.shift)[own], 0.0)
        self._unweighted = (
            None if data.weights is None or data.count == n else np.sign(data.weights)
        )

    def products(self, a: Array, weights: Array | None, exact: bool = True) -> Array:
        """The scaled columns' products with `a`, (columns, targets)."""
        X = self.data.X
        threads = self.data.threads
        return cross_products(a, X, weights, self.origin, self.scale, threads, exact)[0]

    def solve(self) -> tuple[Solution, Sums]:
        """The solution, and sums whose design has the singular values of X.

        A coefficient is identified if the fit recovers it from a target made with random ones.
        """
        data = self.data
        k = self.data.y.width
        hidden = np.random.default_rng(0).uniform(1, 2, (_PROBES, data.X.width))
        hidden *= self.scale * self.varies
        zero = np.zeros(_PROBES)
        probes, _ = predict(data.X, Predictor(hidden, zero, self.origin, zero), data.threads)
        y = Table([*data.y.parts, probes], data.y.n_rows)
        alpha = self.settings.alpha
        alpha = None if alpha is None else np.concatenate([alpha, zero])
        (coef, intercept, centre, level), rank, sums = self.fit(y, alpha, self.varies, probing=True)
        assert rank is not None
        found: Any = (np.abs(coef[k:] - hidden) < 1e-7 * hidden).all(axis=0)
        predictor = Predictor(coef[:k], intercept[:k], centre, level[:k])
        deficient = rank.rank < data.count - self.settings.fit_intercept
        if alpha is not None and (self.settings.standardize or (deficient and alpha[:k].all())):
            predictor = self.fit(data.y, alpha[:k], self.varies)[0]
        return Solution(predictor, Rank(rank.rank, ~found)), sums

    def stand_in(self, y: Table, allowed: Array, probing: bool) -> StandIn:
        """Few columns with the fits of the `allowed` ones.

        For `probing` the rank, they are in the user's units and leave out what is within the
        input's rounding. A penalty needs that part too.
        """
        p = len(allowed)
        units = (np.ones(p), np.zeros(p, np.int64)) if probing else self.units
        alpha = self.settings.alpha
        bands, direct = self._bands(allowed, units, probing or alpha is None or not alpha.all())
        X = Table([*self.data.X.take(direct).parts, *(band.columns() for band in bands)], y.n_rows)
        extra = np.zeros(X.width - len(direct), np.int64)
        units = np.append(units[0][direct], extra + 1), np.append(units[1][direct], extra)
        return StandIn(self.data.with_columns(X, y), units, direct, bands)

    def fit(
        self, y: Table, alpha: Array | None, allowed: Array, probing: bool = False
    ) -> tuple[Predictor, Rank | None, Sums]:
        """Fit `y` on the `allowed` columns. The rank and sums are those of the stand-in columns."""
        data, units, *_ = stand_in = self.stand_in(y, allowed, probing)
        sums, factor = gather(data, exact=self.settings.solver == "svd")
        settings = self.settings._replace(alpha=alpha, positive=False, units=units)
        small = solve(sums, settings, data.threads, factor)
        return self.expand(stand_in, small.predictor), small.rank, sums

    def expand(self, stand_in: StandIn, small: Predictor) -> Predictor:
        """From a function of the stand-in columns to the same function of X."""
        _, _, direct, bands = stand_in
        coef = np.zeros((len(small.coef), self.data.X.width))
        start = len(direct)
        level = small.level - np.einsum("ij,j", small.coef[:, start:], small.centre[start:])
        for band in bands:
            stop = start + len(band.factor.order)
            coef += self._expand(band, small.coef[:, start:stop])
            start = stop
        intercept = small.intercept - (coef * self.origin).sum(axis=1)
        level += (coef * (self._centre - self.origin)).sum(axis=1)
        centre = self._centre.copy()
        coef[:, direct] = small.coef[:, : len(direct)]
        centre[direct] = small.centre[: len(direct)]
        return Predictor(coef, intercept, centre, level)

    def _bands(
        self, allowed: Array, units: tuple[Array, Array], rounded: bool
    ) -> tuple[list[_Band], Array]:
        """The bands that have more columns than X has rows, and the other columns."""
        variance, power = units
        size = self.exponent - power - np.log2(variance) / 2
        n = self.data.X.n_rows

        def band_of(members: Array) -> _Band:
            top = int(np.ceil(size[members].max())) - 1
            relative = np.where(members, self.exponent - power - top, 0)
            weights = np.ldexp(members / variance, 2 * relative)
            shift = weight_exponent(weights)
            weights = np.ldexp(weights, -2 * shift)
            return _Band(weights, top + shift, self._factor(weights, rounded))

        sizes = -np.sort(-size[allowed])
        number = np.round((size - (np.median(sizes) if len(sizes) else 0.0)) / _BAND_BITS)
        values, counts = np.unique(number[allowed], return_counts=True)
        # If the larger columns span all rows, the smaller ones lose nothing in their band.
        if (
            len(values) > 1
            and len(sizes) > n
            and sizes[0] - sizes[n] <= _SPANNING_BITS
            and sizes[0] - sizes[-1] < 200
        ):
            whole = band_of(allowed)
            if whole.spans(self.data.count - self.settings.fit_intercept):
                return [whole], np.empty(0, np.int64)
        full = values[counts > n]
        bands = [band_of(allowed & (number == value)) for value in full]
        return bands, np.flatnonzero(allowed & ~np.isin(number, full))

    def _factor(self, weights: Array, rounded: bool) -> Factor:
        n = self.data.X.n_rows
        members = weights > 0
        # A row's rounding follows its own size and the origin's, not their difference.
        own = np.average(self._rounding**2, weights=weights) * rounded
        origin = (self.origin * self.scale * self._rounding)[members]
        shared = 2 * (weights[members] * origin**2).sum() * rounded

        def row_sums(exact: bool) -> Sums:
            zeros = np.broadcast_to(0.0, (len(weights), 1))  # where a design has its ones
            table = Table([zeros, self._transposed(exact)], len(weights))
            frame = np.zeros(1 + n), np.ones(1 + n)
            values = sum_products(table, 1 + n, weights, *frame, exact, self.data.threads)
            squares = values[0].diagonal()
            rounding = np.sqrt(own + shared / np.where(squares > 0, squares, np.inf))
            return Sums(values, frame[0], np.zeros(1 + n, np.int64), rounding, n)

        if self.settings.solver == "svd":
            return ExtendedFactor.of(row_sums(exact=True))
        return factor_of_pass(row_sums, PLAIN_LIMIT, self.data.threads)

    def _transposed(self, exact: bool) -> Deferred:
        """The shifted and scaled X with rows and columns exchanged, and zero rows for no weight."""

        def fetch(columns: slice, rows: slice) -> Array:
            table = self.data.X.select((columns.start, columns.stop))
            frame = self.origin[columns], self.scale[columns]
            block = table.read(rows.start, rows.stop, *frame, exact)
            if self._unweighted is not None:
                block[:, :, self._unweighted[rows] == 0] = 0.0
            return block if exact else block[0]

        return Deferred(fetch, range(self.data.X.n_rows), 0.0)

    def _expand(self, band: _Band, coef: Array) -> Array:
        """From coefficients of a band's stand-in columns to those of X."""
        components = np.stack([np.ldexp(coef, band.exponent), np.zeros(coef.shape)])
        dual = band.factor.combine(components)[:, :, 1:].swapaxes(1, 2)
        exact = isinstance(band.factor, ExtendedFactor)
        products = self.products(dual if exact else dual[0], self._unweighted, exact)
        return products.T * band.weights * self.scale
