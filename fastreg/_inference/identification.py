"""Which terms of an unpenalised likelihood its rows identify."""

import functools

import numpy as np

from .._data.dataset import Dataset
from .._machine import quiet_blas, require_memory
from .._solvers.gather import gather, gather_columns
from .._solvers.glm.frames import design_of
from .._solvers.glm.preconditioners import LARGEST_SIDE, softmax_hessian
from .._solvers.glm.rows import Derivatives, Rows
from .._solvers.predict import Predictor
from .._typing import Array
from .basis import Basis, product
from .covariance import directions
from .rows import ScoreRows

# A row's curvature or a class's probability, over the mean curvature, that counts as zero.
# The solver's tolerance takes a separated one a hundred times lower.
PERFECT = 1e-6
FLAT = 1e-9  # a mean curvature at which all rows are
_SINGULAR = 1e-13
_LEADING = 0.25  # of the largest standardised coefficient: worth naming in a complete separation


class Identification:
    """Which terms a fit leaves open: for want of independent columns, or through separation."""

    def __init__(self, rows: Rows, predictor: Predictor, expected: bool = False) -> None:
        self.rows = rows
        self.beta = rows.frame.to_solver(predictor)
        self.expected = expected
        self.complete = False
        self._known: Derivatives | None = None
        data = rows.data
        centred = bool(rows.frame.scale[0])
        self._mean, self.inner_share = rows.fold(self._totals) / data.count
        is_flat = self._mean < FLAT and not self.inner_share
        self.complete = rows.family.models_probability and is_flat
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
        self.omits_perfect_rows = bool(self.separated.any())
        if not self.omits_perfect_rows and self.sums.count < data.count:  # their curvature counts
            self.sums = gather(self._weighted(informative=False))[0]
            basis = self.basis = Basis(self.sums, centred)
        self.inverse = np.eye(basis.rank)
        self.flat = np.empty((0, basis.rank))
        if rows.m > 1 and basis.rank:
            self._couple_classes(basis)

    def derivatives(self, rows: Rows) -> Derivatives:
        """For a part of the rows, or for all, whose derivatives are then kept."""
        if rows is not self.rows:
            return rows.derivatives(self.beta, self.expected)
        self._known = self._known or rows.derivatives(self.beta, self.expected)
        return self._known

    def _curvature(self, rows: Rows) -> Array:
        return rows.weights if self.complete else self.derivatives(rows).curvature

    def _totals(self, rows: Rows) -> Array:
        """The curvature, and the rows whose y lies inside the range of the means."""
        curvature = self._curvature(rows)

        def of_rows(own: slice) -> tuple[float, int]:
            is_inner = np.logical_not(rows.family.is_at_edge(rows.response(own)))
            return curvature[own].sum(), int(np.count_nonzero(is_inner & (rows.weights[own] > 0)))

        return np.sum(rows.by_pieces(of_rows), axis=0)

    def weights(self, rows: Rows, informative: bool) -> Array:
        """Each row's curvature, in the user's weights. If `informative`, 0 where separated."""
        curvature = self._curvature(rows)

        def of_rows(own: slice) -> Array:
            values = curvature[own]
            if (
                informative
                and (is_flat := values <= PERFECT * self._mean * rows.weights[own]).any()
            ):
                values = np.where(is_flat & rows.family.is_at_edge(rows.response(own)), 0.0, values)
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
        return self.basis.at(rows.design, start, stop)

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

    def scores(self, copies: Array | None, by_copy: bool, data: Dataset) -> ScoreRows:
        """For a part of the rows. `copies` are the frequency weights of the whole."""
        rows = self.rows.on(data)
        return ScoreRows(
            rows.data,
            functools.partial(self.functions, rows),
            len(self.inverse),
            self.weights(rows, self.omits_perfect_rows),
            self.derivatives(rows).slopes[rows.m > 1 :] / rows.unit,
            data.frequencies(copies) if by_copy else None,
        )
