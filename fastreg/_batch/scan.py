"""One fit for each column of G, on covariates that all of them share."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from .._data.columns import Columns
from .._data.dataset import Dataset, Schema
from .._data.finite import require_finite
from .._data.table import Table, spans, with_roundoff
from .._families import Family
from .._inference.basis import Basis
from .._inference.rows import WhiteRows
from .._kernels import gradient, lanes, likelihood_scan, predict, scan
from .._kernels.pack import LINE
from .._kernels.simd import LANES
from .._machine import aligned, run_tasks
from .._problems.fit import Fit
from .._solvers import predict as predictions
from .._typing import Array
from .results import Results
from .runs import Batch, spans_of
from .scheduler import MOST_COLUMNS, Scheduler

_BLOCK_NUMBERS = 2**21
_SHIFT_ROWS = 9


def _frame(G: Table, centred: bool, gap: float) -> Array:
    """Each column's shift, scale and shifted code for a gap. The shift is a usual value."""
    rows = min(G.n_rows, _SHIFT_ROWS) * centred
    shift = np.zeros(G.width)
    scan.usual_values(
        G.local(slice(0, rows)).read_padded(np.ones(G.width), False)[0], rows, gap, shift
    )
    return np.array([shift, np.ones(G.width), gap - shift])


def _padded(values: Array, length: int) -> Array:
    """Along the first axis, with zeros."""
    out = aligned((length, *values.shape[1:]))
    out[: len(values)] = values
    out[len(values) :] = 0.0
    return out


class Shortcut(Protocol):
    """What the fit of the covariates alone spares each column. It may leave any DEFERRED."""

    @property
    def width(self) -> int:
        """The columns in a task."""

    def fit(self, G: Table, frame: Array, out: Results) -> None: ...


class _Linear(NamedTuple):
    """The arguments of the kernels in `scan`."""

    basis: Array
    weights: Array
    null: tuple[Array, Array, Array, float, float, int]
    flags: tuple[bool, bool]

    @classmethod
    def of(cls, data: Dataset, fit: Fit, basis: Basis) -> _Linear:
        n = data.X.n_rows
        kept = slice(n) if data.kept is None else data.kept
        length = -(-n // scan.DEPTH) * scan.DEPTH
        weights = _padded(np.ones(n) if data.weights is None else data.weights, length)
        rows = WhiteRows.of_fit(data, basis, np.zeros(1, np.int64))
        white = rows.block(0, data.count)[: basis.rank + 1, : data.count]
        white[-1] *= rows.unit[0]
        functions = _padded(np.empty((0, -(-len(white) // LANES) * LANES)), length)
        functions[kept, : len(white)] = (white * np.sqrt(weights[kept])).T
        y = np.zeros(length)
        y[kept] = data.y.column(0)[kept]
        y[kept] -= np.average(y, weights=weights) * basis.fit_intercept
        of_y = np.array([(weights * y**power).sum() for power in range(3)])
        origin = basis.root[:, 0].copy() if basis.fit_intercept else np.zeros(basis.rank)
        residual = float(basis.residual_norm[0] ** 2)
        null = y, of_y, origin, float(fit.predictor.intercept[0]), residual, data.count
        return cls(functions, weights, null, (basis.fit_intercept, fit.frequencies))

    @property
    def width(self) -> int:
        """Their gaps take a few MB."""
        return int(np.clip(8 * _BLOCK_NUMBERS // len(self.weights), 16, 2048))

    def fit(self, G: Table, frame: Array, out: Results) -> None:
        size = self.basis.shape[1]
        rank = len(self.null[2])
        products = aligned((G.width + scan.ACROSS, size))
        products.fill(0.0)
        squares = np.zeros((G.width, LANES))
        gaps = np.zeros((len(self.weights) // scan.DEPTH, G.width))
        work = np.zeros(scan.WIDTH * scan.STRIDE + LINE)
        bits = np.exp2(np.arange(scan.DEPTH))
        step = G.n_rows if G.is_direct else scan.DEPTH * (1 + _BLOCK_NUMBERS // 128 // G.width)
        for start, stop in spans(G.n_rows, step):
            block = G.local(slice(start, stop))
            layout = next(block.blocks(0, block.n_rows))[2]
            rows = self.basis[start:], self.weights[start:]
            own = products, squares, gaps[start // scan.DEPTH :]
            scan.add_products(layout, block.n_rows, frame, *rows, bits, (work, layout.copy()), own)
        room = np.zeros((rank + 1, size)), np.zeros((4, rank)), np.zeros(3)
        shared = self.basis, self.weights, self.null, self.flags
        scan.solve_columns(
            (products, squares.sum(axis=1), gaps), frame[0], *shared, room, tuple(out[:3])
        )


class _Likelihood(NamedTuple):
    """The arguments of `likelihood_scan.fit_columns`."""

    family: Family
    panels: Array
    null: tuple[Array, Array, Array, Array, float, float, float]
    frequencies: bool

    @classmethod
    def of(cls, data: Dataset, fit: Fit, basis: Basis, level: Fit) -> _Likelihood:
        """`level` is the fit of an intercept alone."""
        family = fit.family
        assert family is not None
        n = data.X.n_rows
        length = -(-n // predict.DEPTH) * predict.DEPTH
        weights = np.ones(n) if data.weights is None else data.weights

        def counted(values: Array) -> Array:
            return _padded(np.where(weights > 0, values.T, 0.0).T, length)

        offsets = np.zeros(n) if data.offset is None else data.offset.column(0)
        scores = predictions.predict(data.X, fit.predictor, data.threads)[0][:, 0] + offsets
        given = np.array([counted(x) for x in (scores, np.ones(n), data.y.column(0), weights)])
        functions = counted(predictions.predict(data.X, basis.functions, data.threads)[0])
        panels = aligned((length // predict.DEPTH, gradient.padded(basis.rank), predict.STRIDE))
        panels.fill(0.0)
        by_panel = functions.reshape(len(panels), predict.DEPTH, basis.rank)
        panels[:, : basis.rank, : predict.DEPTH] = by_panel.swapaxes(1, 2)
        levels = counted(level.predictor.intercept[0] + offsets)
        losses = np.empty(length)
        work = np.zeros((4, predict.STRIDE))
        likelihood_scan.row_losses(family.compiled, levels, given[2], work, losses)
        least = losses - family.unit_deviance(given[2], levels) / 2
        origin = basis.root[:, 0].copy() if basis.fit_intercept else np.zeros(basis.rank)
        curvature = fit.information[0].sums.total_weight
        intercept = float(fit.predictor.intercept[0])
        null = given, levels, least, origin, intercept, curvature, float((given[3] * losses).sum())
        return cls(family, panels, null, fit.frequencies)

    @property
    def width(self) -> int:
        return int(np.clip(_BLOCK_NUMBERS // 8 // len(self.null[1]), 1, 512))

    def fit(self, G: Table, frame: Array, out: Results) -> None:
        given = self.null[0]
        rank = len(self.null[3])
        side = gradient.padded(rank + 1)
        work = aligned(((side + 2 * predict.TARGETS) * predict.STRIDE,))
        work.fill(0.0)
        steps = np.zeros(rank + 1), work, np.zeros((predict.TARGETS, side)), np.zeros((side, side))
        room = given.copy(), np.zeros((4, given.shape[1] + LINE)), steps
        block = np.ascontiguousarray(G.read(0, G.n_rows, frame[0])[0])
        shared = self.family.compiled, self.panels, self.null, self.frequencies
        likelihood_scan.fit_columns(block, frame, *shared, room, tuple(out[:3]))


class Scan(NamedTuple):
    scheduler: Scheduler
    data: Dataset  # of the covariates
    schema: Schema  # with a column of G after those
    gap: float  # the code for one, or NaN
    shortcut: Shortcut | None = None
    identified: Array | None = None  # among the terms of the covariates alone

    @classmethod
    def of(cls, scheduler: Scheduler, data: Dataset, schema: Schema, gap: float) -> Scan:
        """Unpenalised fits with classical errors take a shortcut."""
        problem, errors = scheduler[:2]
        model = problem.kernel_settings()
        scanner = cls(
            scheduler._replace(problem=problem.for_scan()), data.addressable(), schema, gap
        )
        if not model or model.penalised or model.positive or errors.is_robust:
            return scanner
        family = model.responses and model.responses.family
        is_plain = not family or family.is_plain
        if not is_plain or not 0 < data.X.width + model.fit_intercept < MOST_COLUMNS:
            return scanner
        fit = problem.solve(data, errors=errors)._replace(frequencies=errors.frequencies)
        if not fit.has_covariance or fit.separated or not fit.converged:
            return scanner
        basis = fit.covariances()[0].basis
        if family:
            alone = data.without_columns()
            level = replace(problem, fit_intercept=True).solve(alone)
            shortcut: Shortcut = _Likelihood.of(data, fit, basis, level)
        else:
            shortcut = _Linear.of(data, fit, basis)
        return scanner._replace(shortcut=shortcut, identified=basis.identified)

    def fit(self, G: Table, names: list[str] | range, threads: int) -> Results:
        """Of the intercept and each column, which errors call by its name."""
        out = Results.blank(G.width, p=1)
        width = self.shortcut.width if self.shortcut else 1 + _BLOCK_NUMBERS // 16 // G.n_rows

        def task(span: tuple[int, int]) -> None:
            own = slice(*span)
            self._fit_block(G.select(span), names[own], out.part(own))
            self.scheduler.advance(span[1] - span[0])

        run_tasks(task, spans(G.width, min(width, 16 + G.width // min(4 * threads, 16))), threads)
        return out

    def _fit_block(self, G: Table, names: list[str] | range, out: Results) -> None:
        centred = self.scheduler.problem.fit_intercept
        if self.shortcut is not None and self.identified is not None:
            self.shortcut.fit(G, _frame(G, centred, self.gap), out)
            if not centred:
                out.estimates[:, 0], out.errors[:, 0] = 0.0, np.nan
            elif not self.identified[0]:
                out.estimates[:, 0] = out.errors[:, 0] = np.nan
            if not self.identified.all():
                out.status[out.status == lanes.OK] = lanes.RANK_DEFICIENT
        deferred = np.flatnonzero(out.status == lanes.DEFERRED)
        for span in spans(len(deferred), 1 + _BLOCK_NUMBERS // 16 // G.n_rows):
            which = deferred[slice(*span)]
            labels = [str(names[j]) for j in which.tolist()]
            columns = Columns(len(which), labels, numbered=isinstance(names, range))
            require_finite(G.take(which), "G", columns, 1, self.data.weights, allow_missing=True)
            out.put(which, self._fit_whole(G.take(which)))

    def _fit_whole(self, G: Table) -> Results:
        """As a batch of problems, each with all the covariates."""
        n = G.n_rows
        values = G.read(0, n, exact=True).reshape(2, -1, 1)
        data = self.data.repeated(G.width)
        X = Table([*data.X.parts, with_roundoff(values, G.rounding().max())], data.X.n_rows)
        data = data.replaced(X=X, schema=self.schema, threads=1)
        if (gaps := np.isnan(values[0, :, 0]) | (values[0, :, 0] == self.gap)).any():
            data = data.without(gaps)
        clusters = [np.tile(own, G.width) for own in self.scheduler.clusters]
        scheduler = self.scheduler._replace(clusters=clusters, advance=lambda _: None)
        out = Results.empty(1, G.width, p=X.width)
        scheduler.fit(Batch(data, spans_of(np.full(G.width, n))), out)
        d = out.d
        figures = out.figures[0][:, [0, d - 1, d, 2 * d - 1, *lanes.MEASURES]]
        own = {"general": np.zeros((G.width, 4)), "statistics": out.statistics[0][:, [0, d - 1]]}
        return out.part(0)._replace(figures=figures, **own)
