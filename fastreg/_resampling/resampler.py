"""Fitting a model to every resample.

In the full data's basis, a resample's sums are its multipliers times the products of each row's
components: one matrix product for many resamples. They are near the identity, so a plain solve is
accurate. A resample for which that fails is refitted from its rows.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from .._data.dataset import Dataset, NoRows
from .._data.numbering import Labels
from .._data.table import Table
from .._families import OutOfRange
from .._inference.basis import Basis, product
from .._inference.rows import WhiteRows
from .._kernels import resample as kernels
from .._kernels.resample import TILE
from .._kernels.whiten import HEIGHT
from .._machine import aligned, run_tasks
from .._problems.fit import Fit
from .._problems.problem import Problem
from .._progress import Progress
from .._solvers.predict import Predictor, predict
from .._solvers.sums import Sums
from .._typing import Array
from .draws import Draws
from .restore import Restorer

_DOUBTFUL = 1e-4  # a smaller pivot, or share of the residuals, would leave under 12 digits
_MOST_TILES = 4  # for one reading of the rows
_TASK_BYTES = 2**24
_PAIRS_RANK = 256  # beyond this the Gram kernel is as quick, one resample at a time


class Resampler:
    """Holds the full fit, and fills `coef`, `intercept`, `level`, `identified` and `converged`."""

    def __init__(
        self, data: Dataset, problem: Problem, full: Fit, draws: Draws, size: int, n: int
    ) -> None:
        self.data = data
        self.problem = problem
        self.full = full
        self.draws = draws
        self.size = size
        self.kept = data.kept
        self.known = problem.identified(data.schema, full)
        self.basis: Basis | None = None
        self._n = n
        if full.sums is not None:
            # Other models take sums, which hold the means whether or not they fit an intercept.
            self.basis = Basis(full.sums, problem.fit_intercept or not problem.is_projection)
        k, p = full.predictor.coef.shape
        self.coef = np.empty((size, k, p))
        self.intercept, self.level = np.empty((2, size, k))
        self.identified = np.tile(self.known, (size, 1))
        self.converged = np.ones(size, bool)
        self._refitted, self.separated = np.zeros((2, size), bool)
        self._varies = problem.varying_terms(data, full) if problem.is_penalised else None

    def fit_rows(self, data: Dataset) -> Fit:
        """A fit to a resample, with the terms that it identifies.

        A penalty would return zero for a column that the resample has lost, which says nothing
        about that column.
        """
        problem = self.problem
        lost = self.full._replace(identified=np.zeros(len(self.known), bool), converged=True)
        if not data.count:
            return lost
        if problem.is_penalised and problem.fit_intercept and problem.is_degenerate(data):
            return lost._replace(separated=True)
        try:
            fit = problem.solve(data, self.full.predictor)
        except NoRows:  # in a fold
            return lost
        except OutOfRange:
            return lost._replace(converged=False)
        identified = problem.identified(data.schema, fit).copy()
        if self._varies is not None:
            identified[int(problem.fit_intercept) :] &= (
                problem.varying_terms(data, fit) | ~self._varies
            )
        return fit._replace(identified=identified)

    def fit_moments(self, sums: Sums) -> Fit:
        return self.problem.solve_moments(self.data.schema, sums, 1, self.full.predictor)

    def inflation(self, clusters: Labels | None = None) -> float:
        """Makes up for the shrinking of residuals, as classical, HC1 and clustered errors do."""
        n = self._n
        size = clusters.size if clusters else self._n
        if self.problem.is_penalised or self.basis is None or n <= self.basis.rank:
            return 1.0
        return ((n - 1) / (n - self.basis.rank) * size / (size - 1)) ** 0.5

    def residuals(self) -> Array:
        """The full fit's residuals times the roots of the weights, (targets, rows with weight)."""
        return weighted_residuals(self.data, self.full.predictor)

    def rows_about_fit(
        self, basis: Basis, targets: Array, frequencies: bool = False
    ) -> tuple[WhiteRows, Array]:
        """The rows with the model's own residuals, and its components along the basis."""
        if self.problem.is_projection:
            fitted = basis.components[basis.system.d :]
            return WhiteRows.of_fit(self.data, basis, targets, frequencies), fitted
        fitted = basis.fitted(self.full.predictor)
        beta = basis.factor.combine(np.stack([fitted, np.zeros(fitted.shape)]))
        norm = np.sqrt(basis.squares_about(fitted))
        return WhiteRows(self.data, basis, beta, norm, targets, frequencies), fitted

    def run(self, progress: Progress, residuals: Array) -> None:
        basis = self.basis
        method = self.draws.method
        self._inflation = self.inflation(self.draws.clusters)
        self._residuals = residuals * self._inflation
        self._pools = self.draws.pools(self._residuals) if method == "residual" else None
        # With X fixed, sums in the basis keep the residual sum of the full data.
        fixed_x = not self.draws.are_pairs and not self.problem.reads_residual_sum
        if (
            basis is not None
            and basis.rank
            and (fixed_x or (self.draws.are_pairs and basis.rank <= _PAIRS_RANK))
        ):
            self._run_in_basis(basis, progress)
        else:

            def task(resample: int) -> None:
                self._refit(resample)
                progress.advance(1)

            run_tasks(task, range(self.size), self.data.threads)

    def _run_in_basis(self, basis: Basis, progress: Progress) -> None:
        k = self.data.y.width
        rank = basis.rank
        pairs = self.draws.are_pairs
        if pairs:  # least-squares residuals, whatever the model, keep the sums near the identity
            rows = WhiteRows.of_fit(self.data, basis, np.arange(k))
            fitted = basis.components[basis.system.d :]
        else:
            rows, fitted = self.rows_about_fit(basis, np.arange(k))
        unit = np.ldexp(rows.unit, -basis.system.exponent[basis.system.d :])
        tiles = -(-self.size // TILE)
        restorer = Restorer(basis)
        steps = np.zeros((tiles, k, rank, TILE))
        solving = 0.0 if self.problem.is_projection else 0.5  # of the progress

        def task(span: tuple[int, int]) -> None:
            first = span[0] * TILE
            stop = min(span[1] * TILE, self.size)
            keys = self.draws.keys[first : span[1] * TILE].reshape(-1, TILE)
            out = steps[slice(*span)]
            share = (stop - first) / self.draws.count

            def advance(count: float) -> None:
                progress.advance(count * share * (1.0 - solving))

            least = np.ones(keys.shape)
            if not self.data.in_memory:
                factors = _chunk_sums(self.data, basis, self.draws, keys)
                advance(self.draws.count)
            elif pairs:
                factors = _sums(rows, self.draws, keys, _gram_pairs(rank, k), None, advance)
            else:
                self._fill_scores(rows, keys, advance, out)
            if pairs:
                kernels.solve_tiles(factors, least, out)
            for resample in range(first, stop):
                at = divmod(resample - first, TILE)
                if not least[at] > _DOUBTFUL:
                    out[at[0], :, :, at[1]] = 0.0
                    self._refit(resample)
                    progress.advance(solving)
                elif not self.problem.is_projection:
                    if pairs:
                        sums = restorer.of_factor(factors[at[0], :, at[1]], unit)
                    else:
                        sums = restorer.of_targets(fitted + out[at[0], :, :, at[1]] * unit[:, None])
                    self._store(resample, self.fit_moments(sums))
                    progress.advance(solving)

        # Results do not depend on how resamples are grouped, so this may follow the threads.
        held = 4 * (rank + k) ** 2 + (self.draws.clusters.size if self.draws.clusters else 0)
        most = max(1, _TASK_BYTES // (TILE * held))
        threads = 1
        if self.data.in_memory:  # otherwise each task is a pass, so few are better
            most = min(most, _MOST_TILES)
            threads = self.data.threads
        tasks = min(tiles, -(-tiles // (most * threads)) * threads)
        edges = (np.arange(tasks + 1) * tiles // tasks).tolist()
        run_tasks(task, list(itertools.pairwise(edges)), threads)
        if self.problem.is_projection:
            steps = steps.transpose(0, 3, 1, 2).reshape(-1, k, rank)[: self.size]
            self._store_steps(basis, steps * rows.unit[:, None])

    def _fill_scores(
        self, rows: WhiteRows, keys: Array, advance: Callable[[float], None], out: Array
    ) -> None:
        """With X fixed, a resample moves the components by its residuals' own."""
        tiles, k, rank, _ = out.shape
        if self._pools is None:
            pairs = np.mgrid[rank : rank + k, :rank].reshape(2, -1).T
            sums = _sums(rows, self.draws, keys, pairs, None, advance)[:, : k * rank]
            out[:] = sums.reshape(tiles, k, rank, TILE) * self._inflation
            return
        pools, places = self._pools
        pairs = np.column_stack([np.arange(rank), np.full(rank, rows.height - 1)])
        for t, pool in enumerate(pools):
            sums = _sums(
                rows, self.draws, keys, pairs, (pool, places), lambda count: advance(count / k)
            )
            out[:, t] = sums[:, :rank] / rows.unit[t]

    def _store_steps(self, basis: Basis, steps: Array) -> None:
        """Store the least-squares fits that lie `steps` along the basis from the full one."""
        full = self.full.predictor
        functions = basis.functions
        own = ~self._refitted
        levels = functions.recentred(full.centre).level
        both = np.column_stack([functions.intercept, levels, functions.coef])
        moves = product(steps.reshape(-1, basis.rank), both).reshape(*steps.shape[:2], -1)[own]
        self.intercept[own] = full.intercept + moves[:, :, 0]
        self.level[own] = full.level + moves[:, :, 1]
        self.coef[own] = full.coef + moves[:, :, 2:]

    def _store(self, resample: int, refit: Fit) -> None:
        predictor = refit.predictor
        self.coef[resample] = predictor.coef
        self.intercept[resample] = predictor.intercept
        self.level[resample] = predictor.recentred(self.full.predictor.centre).level
        self.converged[resample] = refit.converged
        self.separated[resample] = refit.separated
        if refit.identified is not None:
            self.identified[resample] &= refit.identified

    def _refit(self, resample: int) -> None:
        data = self.data.replaced(threads=1)
        draws = self.draws
        rows = slice(None) if self.kept is None else self.kept
        if draws.are_pairs:
            data = data.reweigh(functools.partial(_resampled, draws, resample))
        else:
            if self._pools is None:
                noise = self._residuals * draws.single(resample)
            else:
                pools, places = self._pools
                noise = np.array([draws.single(resample, (pool, places)) for pool in pools])
            y = predict(data.X, self.full.predictor, 1)[0]
            y[rows] += (noise if data.weights is None else noise / np.sqrt(data.weights[rows])).T
            data = data.replaced(y=Table([y], len(y)))
        self._store(resample, self.fit_rows(data))
        self._refitted[resample] = True


def _gram_pairs(rank: int, targets: int) -> Array:
    """In the order that `solve_tiles` takes."""
    i, j = np.indices((rank + targets,) * 2)
    return np.argwhere((j <= i) & ((j < rank) | (j == i)))


def weighted_residuals(data: Dataset, predictor: Predictor) -> Array:
    about_level = predictor._replace(level=np.zeros(data.y.width))
    y = data.y.read(0, data.y.n_rows, predictor.level)[0]
    with np.errstate(invalid="ignore"):
        y = y - predict(data.X, about_level, data.threads)[0].T
        y = y if data.weights is None else y * np.sqrt(data.weights)
    return y if data.kept is None else y[:, data.kept]


def _sums(
    rows: WhiteRows,
    draws: Draws,
    keys: Array,
    pairs: Array,
    pool: tuple[Array, Array] | None,
    advance: Callable[[float], None],
) -> Array:
    """Each resample's sums of products of the `pairs`, (tiles, pairs and padding, TILE)."""
    pairs = np.vstack([pairs, np.zeros((-len(pairs) % HEIGHT, 2), np.int64)]).copy()
    sums = aligned((len(keys), len(pairs), TILE))
    work = aligned((HEIGHT * kernels.STRIDE,))
    sums.fill(0.0)
    for start, stop, multipliers in draws.multipliers(keys, pool):
        block = rows.block(start, stop)
        if pool is not None:
            block[-1] = 1.0
        kernels.add_products(block, stop - start, pairs, multipliers, work, sums)
        advance(stop - start)
    return sums


def _chunk_sums(data: Dataset, basis: Basis, draws: Draws, keys: Array) -> Array:
    """`_sums` of the Gram's pairs, in one pass for any number of tiles."""
    k = data.y.width

    def task(part: Dataset) -> Array:
        rows = WhiteRows.of_fit(part, basis, np.arange(k))
        own = draws.on(part)
        tiles = np.split(keys, range(_MOST_TILES, len(keys), _MOST_TILES))
        pairs = _gram_pairs(basis.rank, k)
        return np.vstack([_sums(rows, own, x, pairs, None, lambda _: None) for x in tiles])

    return data.fold(task)


def _resampled(draws: Draws, resample: int, data: Dataset) -> Dataset:
    weights = np.ones(data.X.n_rows) if data.weights is None else data.weights.copy()
    weights[slice(None) if data.kept is None else data.kept] *= draws.on(data).single(resample)
    return data.reweighted(weights)
