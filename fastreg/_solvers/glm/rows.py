"""The rows of a likelihood: passes over a dense or sparse design in well-scaled coordinates."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table, spans
from ..._kernels import gradient as kernels
from ..._kernels.losses import respond_to_rows
from ..._kernels.pack import LINE
from ..._kernels.predict import DEPTH
from ..._machine import map_tasks, require_memory, run_tasks
from ..._typing import Array
from ..gather import gather_columns
from ..predict import Predictor
from ..products import sum_products, weight_exponent
from ..sparse_sums import Compressed, frame_columns, is_worthwhile, row_products
from ..sums import Sums, whole_exponent
from .families import Family

_SAMPLE_ROWS = 63
_SAFE_EXPONENT = 100  # columns within this many binary digits of one are left unscaled
_TASK_WORK = 2**21  # numbers read in one task
_TASK_ROWS = 2**14
NOTHING = np.empty((0, 0))


class Frame(NamedTuple):
    """The design [1, X] as (value - shift) * scale. Without an intercept, column 0 is zero."""

    shift: Array
    scale: Array  # powers of two

    def to_user(self, beta: Array) -> Predictor:
        with np.errstate(over="ignore", invalid="ignore"):
            coef, level = beta[:, 1:] * self.scale[1:], beta[:, 0] * self.scale[0]
            intercept = level - np.einsum("ij,j", coef, self.shift[1:])
        if not np.isfinite(intercept).all():
            raise ValueError("The coefficients are too large for float64. Rescale X.")
        return Predictor(coef, intercept, self.shift[1:].copy(), level)

    def to_solver(self, predictor: Predictor) -> Array:
        level = predictor.recentred(self.shift[1:]).level
        return np.column_stack([level * self.scale[0], predictor.coef / self.scale[1:]])


class Derivatives(NamedTuple):
    """For every row, and zero where it has no weight."""

    slopes: Array  # (m, rows), weighted
    curvature: Array  # weighted; for softmax, the mean over classes
    probabilities: Array  # (m, rows), for softmax only


def with_weights(data: Dataset) -> Table:
    """[1, X, weight, y], as `add_gradient` reads it."""
    ones, *_ = parts = data.table().parts
    weights = ones if data.weights is None else data.weights[:, None]
    return Table([*parts[: 1 + len(data.X.parts)], weights, *data.y.parts], data.X.n_rows)


def weight_unit(data: Dataset) -> float:
    """The factor that makes the mean weight one."""
    if data.weights is None:
        return 1.0
    top = data.weights.max()
    return float(data.count / (data.weights / top).sum() / top)


def design_of(data: Dataset) -> Dataset:
    return data.with_columns(data.X, Table([], data.X.n_rows))


def _frame(shift: Array, exponent: Array, fit_intercept: bool, penalised: bool) -> Frame:
    # A penalty holds the coefficient of a tiny column down, so scaling it up could only overflow.
    extreme = exponent > _SAFE_EXPONENT if penalised else np.abs(exponent) > _SAFE_EXPONENT
    scale = np.ldexp(1.0, np.where(extreme, -exponent.clip(-1000, 1000), 0))
    scale[0] = fit_intercept
    return Frame(shift, scale)


def _dense_frame(data: Dataset, fit_intercept: bool, penalised: bool) -> Frame:
    """Shift by the median of a sample, which an outlier cannot drag away from the other rows."""
    table, kept = design_of(data).table(), data.kept
    if kept is None:
        sample = table.sample(_SAMPLE_ROWS)[0]
        block = sample.read(0, sample.n_rows)[0]
    else:
        rows = kept[:: -(-len(kept) // _SAMPLE_ROWS)].tolist()
        block = np.hstack([table.read(row, row + 1)[0] for row in rows])
    if not np.isfinite(block).all():
        data.require_finite()
    middle = block.shape[1] // 2
    shift = np.sort(block, axis=1)[:, middle] * fit_intercept
    shift[0] = 0.0
    peak = np.abs(block / 2 - shift[:, None] / 2).max(axis=1)
    exponent = np.frexp(peak)[1]
    if not peak.all():  # the sample says nothing about a rare column
        magnitude = gather_columns(design_of(data)).magnitude(shift)
        exponent = whole_exponent(magnitude - magnitude[0])
    return _frame(shift, exponent, fit_intercept, penalised)


class Rows:
    """`data.y` holds y, then an offset for each of the m scores or none. Weights average one."""

    def __init__(self, data: Dataset, family: Family, m: int, frame: Frame) -> None:
        self.data, self.family, self.m, self.frame = data, family, m, frame
        self.d, self.n, self.unit = 1 + data.X.width, data.X.n_rows, weight_unit(data)
        self.design, self.entries = design_of(data).table(), self.n * self.d
        self._table, extra = with_weights(data), np.zeros(1 + data.y.width)
        self._scale = np.concatenate([frame.scale, [self.unit], extra[1:] + 1])
        self._shift = np.concatenate([frame.shift * frame.scale, extra])
        self._scores, self._scored = NOTHING, NOTHING

    def with_response(self, data: Dataset) -> Rows:
        """The same design, with another y."""
        return Rows(data, self.family, self.m, self.frame)

    def evaluate(self, beta: Array) -> tuple[float, float, Array]:
        """The summed loss, its summed curvature, and its gradient."""
        (m, d), kept = beta.shape, self._scores
        padded = np.zeros((kernels.padded(m), d))
        padded[:m] = beta

        def task(span: tuple[int, int]) -> Array:
            work = np.zeros(kernels.work_size(self._table.width, m))
            out = np.zeros((len(padded) + 1, kernels.padded(d)))
            for start, count, layout in self._table.blocks(*span):
                # A run of scores is stored in whole vectors, so a block must not be overtaken.
                own = np.empty((m, count + LINE)) if len(kept) and count % LINE else kept
                out[-1, :2] += kernels.add_gradient(
                    layout, 0, count, self._shift, self._scale, self.family.code, padded, m,
                    work, out, NOTHING, own, start if own is kept else 0,
                )  # fmt: skip
                if own is not kept:
                    kept[:, start : start + count] = own[:, :count]
            return out

        tasks = 1 << int(self.entries * (1 + m / 8) // _TASK_WORK).bit_length()
        total = np.zeros((len(padded) + 1, kernels.padded(d)))

        def merge(span: tuple[int, int], out: Array) -> None:
            total[:] += out

        with np.errstate(invalid="ignore", over="ignore"):
            row_spans = spans(self.n, -(-self.n // (tasks * DEPTH)) * DEPTH)
            run_tasks(task, row_spans, self.data.threads, merge)
        self._scored = beta if len(kept) else NOTHING
        return total[-1, 0], total[-1, 1], total[:m, :d]

    def keep_scores(self) -> None:
        """Have each pass store its scores, because `derivatives` is likely to follow."""
        if not len(self._scores):
            require_memory(32 * self.m * self.n, f"The scores of {self.m:,} classes")
            self._scores = np.zeros((self.m, self.n + LINE))

    def scores(self, beta: Array) -> Array:
        """(m, rows), with their offsets. They last until the next pass."""
        if self._scored is not beta:
            self.keep_scores()
            self.evaluate(beta)
        return self._scores[:, : self.n]

    @cached_property
    def _weights_and_y(self) -> Array:
        both, own = np.zeros((2, self.n + LINE)), slice(self.d, self.d + 2)
        both[:, : self.n] = self._table.select((own.start, own.stop)).read(
            0, self.n, scale=self._scale[own]
        )[0]
        return both

    @property
    def weights(self) -> Array:
        return self._weights_and_y[0, : self.n]

    def _respond(self, scores: Array) -> tuple[float, float, Derivatives]:
        """`scores` are padded, and are used up."""
        m, (weights, y) = self.m, self._weights_and_y
        bends = np.empty((1 + m * (m > 1), scores.shape[1]))

        def task(span: tuple[int, int]) -> tuple[float, float]:
            rows = span[1] - span[0]
            return respond_to_rows(self.family.code, scores, span[0], rows, y, weights, bends)

        totals = map_tasks(task, spans(self.n, _TASK_ROWS), self.data.threads)
        loss, mass = map(sum, zip(*totals, strict=True))
        return loss, mass, Derivatives(scores[:, : self.n], bends[0, : self.n], bends[1:, : self.n])

    def derivatives(self, beta: Array) -> Derivatives:
        self.scores(beta)
        return self._respond(self._scores.copy())[2]

    def _products(self, weights: Array, d: int, exact: bool) -> Array:
        values = sum_products(self.design, d, weights, *self.frame, exact, self.data.threads)
        values *= 4.0 ** weight_exponent(weights)
        return values

    def sums(self, weights: Array, exact: bool) -> Sums:
        """Of the design under other weights, in this frame."""
        require_memory(48 * self.d**2, f"A Newton step on {self.d - 1:,} columns")
        exponent = np.where(self.frame.scale > 0, 1 - np.frexp(self.frame.scale)[1], 0)
        values, rounding = self._products(weights, self.d, exact), self.design.rounding()
        return Sums(values, self.frame.shift, exponent.astype(np.int64), rounding, self.data.count)

    def column_sums(self, weights: Array) -> tuple[Array, Array]:
        """Each column's weighted product with column 0, and with itself."""
        products, squares = self._products(weights, 1, False)[0].T
        return products, np.append(products[0], squares[1:])


class SparseRows(Rows):
    """Two passes, over the design by rows and by columns, so that no thread needs a gradient."""

    def __init__(
        self, data: Dataset, family: Family, m: int, frame: Frame, columns: Compressed,
        rows: Compressed | None = None,
    ) -> None:  # fmt: skip
        super().__init__(data, family, m, frame)
        self._columns, self._rows = columns, rows or columns.transposed(self.n)
        self.entries = len(columns.values)
        self._offsets = data.y.select((1, data.y.width)).read(0, self.n)[0]
        self.keep_scores()

    def with_response(self, data: Dataset) -> Rows:
        return SparseRows(data, self.family, self.m, self.frame, self._columns, self._rows)

    def evaluate(self, beta: Array) -> tuple[float, float, Array]:
        threads, scores = self.data.threads, self._scores[:, : self.n]
        scores[:], self._scored = self._rows.products(beta, threads), beta
        if len(self._offsets):
            scores += self._offsets
        loss, mass, derivatives = self._respond(self._scores.copy())
        return loss, mass, self._columns.products(derivatives.slopes, threads)

    def _products(self, weights: Array, d: int, exact: bool) -> Array:
        if not is_worthwhile(self.data, d):
            return super()._products(weights, d, exact)
        return row_products(self._rows, weights, self.d, d, self.data.threads)

    def column_sums(self, weights: Array) -> tuple[Array, Array]:
        squared = self._columns._replace(values=self._columns.values**2)
        products, squares = (
            matrix.products(weights[None], self.data.threads)[0]
            for matrix in (self._columns, squared)
        )
        return products * self.frame.scale[0], squares


def read_rows(data: Dataset, family: Family, m: int, fit_intercept: bool, penalised: bool) -> Rows:
    if data.X.sparse is None:
        return Rows(data, family, m, _dense_frame(data, fit_intercept, penalised))
    (starts, rows, values), shift, exponent, _ = frame_columns(design_of(data))
    frame = _frame(shift * fit_intercept, exponent, fit_intercept, penalised)
    lengths = np.diff(starts).astype(np.int64)
    values *= np.repeat(np.ldexp(frame.scale, exponent.clip(max=1023)), lengths)
    if not fit_intercept and shift.any():
        values += np.repeat(shift * frame.scale, lengths)
    if (kept := data.kept) is not None:
        rows = kept.astype(np.uint32)[rows]
    return SparseRows(data, family, m, frame, Compressed(starts, rows, values))
