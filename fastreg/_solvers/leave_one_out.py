"""Exact leave-one-out errors of ridge regression."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import spans
from .._kernels import leave_one_out as kernels
from .._kernels.predict import DEPTH, TARGETS
from .._kernels.simd import LANES
from .._machine import by_pieces, map_tasks, quiet_blas, require_memory
from .._typing import Array
from .cholesky import choose_factor
from .folds import Fold, sums_of_others
from .gather import gather
from .grids import ridge_grids
from .least_squares import LeastSquaresSettings, penalty_units
from .ridge_folds import ridge_errors
from .search import require_squarable
from .sums import Sums
from .svd import left_vectors

_LEAST_COMPLEMENT = 1e-7  # of a leverage; below it, the row is refitted without
_TASK_WORK = 2**26
_BLOCK_TARGETS = 8
_FEW_ROWS = 2**14  # with fewer, the threads go to the targets


class Spectrum:
    """The design in orthonormal coordinates that the penalty shrinks one by one."""

    def __init__(self, sums: Sums, settings: LeastSquaresSettings) -> None:
        system = sums if settings.fit_intercept else sums.through_origin()
        factor = choose_factor(system)
        first = int(settings.fit_intercept)
        d = sums.d
        variance, exponent = settings.units or penalty_units(sums, d - 1, settings.standardize)
        components = factor.rounded_components()
        triangle = np.ldexp(components[1:d, first:].T, system.exponent[1:d] - exponent)
        rotation = np.eye(components.shape[1])
        with quiet_blas(d):
            rotation[first:, first:], self.singular = left_vectors(triangle / np.sqrt(variance))
            self.targets = components[d:] @ rotation
        self.from_design = factor.combine(np.stack([rotation.T, np.zeros(rotation.shape)]))[0]
        self.system = system
        self.factor = factor
        self._log_weight = np.log10(sums.squares[0]) + sums.exponent[0] * np.log10(4)

    def shrinkage(self, alphas: Array) -> tuple[Array, Array]:
        """The share of each coordinate that each alpha takes away, and the share it leaves."""
        ratio = np.full((len(alphas), len(self.from_design)), np.inf)  # the intercept's
        with np.errstate(over="ignore", divide="ignore"):
            ratio[:, ratio.shape[1] - len(self.singular) :] = (
                self.singular / np.sqrt(alphas)[:, None]
            ) ** 2
            return 1 / (1 + ratio), 1 / (1 + 1 / ratio)

    def default_grid(self, count: int | None) -> Array:
        """From where every coordinate is shrunk away to where none is touched."""
        require_squarable(self.singular, "X")
        return ridge_grids(self.singular[None], self._log_weight, count)[0]


class _Single(NamedTuple):
    """A row whose leverage is too near one for the closed form."""

    row: int
    sums: Sums


class LeaveOneOut:
    """Each row's error under the fit that leaves it out."""

    def __init__(
        self, data: Dataset, sums: Sums, settings: LeastSquaresSettings, keep: bool
    ) -> None:
        require_squarable(sums.deviations()[sums.d :], "y")
        self.data = data
        self.spectrum = Spectrum(sums, settings)
        self.settings = settings._replace(
            units=settings.units or penalty_units(sums, sums.d - 1, settings.standardize)
        )
        self.keep = keep
        self._weight = sums.total_weight
        self.squares: dict[float, Array] = {}  # (rows, targets) for each alpha, if kept
        self.spread: dict[float, Array] = {}  # the standard error of each target's mean

    def errors(self, alphas: Array) -> Array:
        """The weighted mean squared errors for decreasing `alphas`, as (alphas, 1, targets)."""
        system = self.spectrum.system
        keep = self.keep
        size = 8 * self.data.X.n_rows * self.data.y.width * len(alphas)
        require_memory(size * keep, "Storing every leave-one-out error")
        # In the solver's units until the end, so that fourth powers stay in range.
        exponent = int(system.exponent[0])
        unit = np.ldexp(1.0, 2 * (system.exponent[system.d :] - exponent))
        sums, kept, singles = self.data.fold(lambda part: self._of_part(part, alphas, exponent))
        squares = np.concatenate(kept)
        for single, own in zip(singles, self._refits(singles, alphas), strict=True):
            weight = np.ldexp(single.sums.total_weight, -2 * exponent)
            sums += weight * np.array([own / unit, (own / unit) ** 2])
            squares[single.row : single.row + 1] = own.T / unit[:, None]
        second, fourth = sums / np.ldexp(self._weight, -2 * exponent)
        spread = np.sqrt(np.maximum(fourth - second**2, 0) / max(self.data.count - 1, 1)) * unit
        for at, alpha in enumerate(alphas.tolist()):
            self.spread[alpha] = spread[at]
            self.squares[alpha] = squares[:, :, at] * unit
        return (second * unit)[:, None]

    def _of_part(
        self, data: Dataset, alphas: Array, exponent: int
    ) -> tuple[Array, list[Array], list[_Single]]:
        """The sums of `_closed_form`, any squares to keep, and the rows that it leaves out."""
        n = data.X.n_rows
        k = data.y.width
        weights = np.empty(n)
        given = np.broadcast_to(1.0, n) if data.weights is None else data.weights
        unit = np.ldexp(1.0, -exponent)
        by_pieces(lambda own: np.multiply(given[own] * unit, unit, weights[own]), n, data.threads)
        kept = np.zeros((n * self.keep, k, len(alphas)))
        doubtful = np.zeros(n, bool)
        beta = self.spectrum.factor.coefficients(1)[0]
        blocks = [slice(*span) for span in spans(k, _BLOCK_TARGETS)]
        is_short = n < _FEW_ROWS and len(blocks) > 1

        def task(own: slice) -> Array:
            rows = data.replaced(y=data.y.select((own.start, own.stop)))
            rows = rows.replaced(threads=1) if is_short else rows
            shared = alphas, weights, exponent, doubtful
            return self._closed_form(rows, own, beta[own], *shared, kept[:, own])

        sums = map_tasks(task, blocks, data.threads if is_short else 1)
        singles = [
            _Single(data.start + row, gather(data.subset(slice(row, row + 1)), exact=True)[0])
            for row in np.flatnonzero(doubtful).tolist()
        ]
        return np.concatenate(sums, axis=2), [kept], singles

    def _closed_form(
        self,
        data: Dataset,
        targets: slice,
        beta: Array,
        alphas: Array,
        weights: Array,
        exponent: int,
        doubtful: Array,
        kept: Array,
    ) -> Array:
        """Sums of weighted squares and fourth powers, (2, alphas, targets), for a few `targets`."""
        spectrum = self.spectrum
        system = self.spectrum.system
        d = system.d
        rank = len(spectrum.from_design)
        count = len(alphas)
        taken, left = spectrum.shrinkage(alphas)
        # The last coordinates are the unpenalised residuals. If the fit passes through every row,
        # those are zero and the leverages are one: leaving them out avoids cancelling.
        saturated = rank == system.count
        k = len(beta)
        rotation = np.zeros((rank + k + TARGETS, d + k))
        rotation[:rank, :d] = spectrum.from_design
        rotation[rank : rank + k] = np.hstack([-beta, np.eye(k)])
        to_residual = np.zeros((k * count + TARGETS, rank + k))
        by_target = to_residual[: k * count].reshape(k, count, -1)
        by_target[:, :, :rank] = taken * spectrum.targets[targets, None]
        by_target[:, :, rank:] = np.eye(k)[:, None] * (not saturated)
        to_leverage = np.zeros((count + TARGETS, rank + k))
        to_leverage[:count, :rank] = -taken if saturated else left
        limits = (0.0, -np.inf) if saturated else (1.0, _LEAST_COMPLEMENT)
        table = data.table()
        columns = np.append(np.arange(d), d + np.arange(targets.start, targets.stop))
        scale = np.ldexp(1.0, exponent - system.exponent[columns])
        shift = system.shift[columns] * scale
        squares = np.zeros((len(kept), k * count))

        def task(span: tuple[int, int]) -> Array:
            sums = np.zeros((k * count, 2, LANES))
            work = np.zeros(kernels.work_size(d + k, rank + k, k * count))
            for start, rows, layout in table.blocks(*span):
                kernels.add_errors(
                    layout,
                    rows,
                    shift,
                    scale,
                    weights[start:],
                    rotation,
                    to_residual,
                    to_leverage,
                    *limits,
                    work,
                    sums,
                    doubtful[start:],
                    squares[start:],
                )
            return sums.sum(axis=2).reshape(k, count, 2).T

        size = DEPTH * max(1, _TASK_WORK // (DEPTH * (rank + 8) * (d + (1 + k) * count)))
        parts = map_tasks(task, spans(table.n_rows, size), data.threads)
        kept[:] = squares.reshape(kept.shape)
        return np.sum(parts, axis=0)

    def _refits(self, singles: list[_Single], alphas: Array) -> list[Array]:
        """For each row, its squared errors (alphas, targets) under fits without it."""
        if not singles:
            return []
        self.data.require_fixed_order()
        rows = np.array([x.row for x in singles])
        tests = [x.sums for x in singles]
        rest = self.data.reweigh(
            lambda part: part.without(np.isin(part.start + np.arange(part.X.n_rows), rows))
        )
        others, _ = sums_of_others(tests + ([gather(rest, exact=True)[0]] if rest.count else []))
        return [
            ridge_errors(Fold(train, test), self.settings, alphas, rest.threads, [])
            for train, test in zip(others, tests, strict=False)
        ]
