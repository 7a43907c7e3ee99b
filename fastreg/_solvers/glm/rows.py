"""The rows of a likelihood: passes over a dense or sparse design in well-scaled coordinates."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table, spans
from ..._families import Family, SquaredError
from ..._kernels import gradient as kernels
from ..._kernels.losses import respond_to_rows
from ..._kernels.pack import LINE
from ..._kernels.predict import DEPTH
from ..._machine import by_pieces, require_memory, run_tasks
from ..._typing import Array
from ..products import largest, sum_products, weight_exponent
from ..sums import Sums
from .frames import Frame, design_of

_SAMPLE_SHARE = 8  # a sample takes at most one row in this many
_TASK_WORK = 2**21  # numbers read in one task
_SMALL_TASKS = 16  # that a job with less work may have, each with a quarter of that
_USE_PENALTY = "Use a penalty, under which the cost follows the rows plus the columns."
NOTHING = np.empty((0, 0))


class Derivatives(NamedTuple):
    """For every row, and zero where it has no weight."""

    slopes: Array  # (m, rows), weighted
    curvature: Array  # weighted; for softmax, the mean over classes
    probabilities: Array  # (m, rows), for softmax only


def with_weights(data: Dataset) -> Table:
    """[1, X, weight, y, any offsets], as `add_gradient` reads it."""
    ones = data.ones()
    weights = ones if data.weights is None else data.weights[:, None]
    offsets = [] if data.offset is None else data.offset.parts
    return Table([ones, *data.X.parts, weights, *data.y.parts, *offsets], data.X.n_rows)


def weight_unit(data: Dataset) -> float:
    """The factor that makes the mean weight one."""
    if data.weights is None:
        return data.count / data.total_weight
    weights = data.weights
    top = largest(weights, data.threads)
    total = sum(by_pieces(lambda own: (weights[own] / top).sum(), len(weights), data.threads))
    return float(data.count / total / top)


class Rows:
    """`data` has one y, and an offset for each of the m scores or none. Weights average one."""

    is_sparse = False
    fuses = False  # whether each pass also takes the sums for a Hessian

    def __init__(
        self, data: Dataset, family: Family, m: int, frame: Frame, unit: float | None = None
    ) -> None:
        self.data = data
        self.family = family
        self.m = m
        self.frame = frame
        self.d = 1 + data.X.width
        self.n = data.X.n_rows
        self.unit = unit or weight_unit(data)
        self.design = design_of(data).table()
        self.entries = self.n * self.d
        self.table = with_weights(data)
        extra = np.zeros(self.table.width - self.d)
        self.scale = np.concatenate([frame.scale, [self.unit], extra[1:] + 1 / frame.unit])
        self.shift = np.concatenate([frame.shift * frame.scale, extra])
        self._weight_column = self.d
        self._scores = NOTHING
        self._scored = NOTHING

    def on(self, part: Dataset) -> Rows:
        """The rows of one part of `data`."""
        return self

    def fold[Result](self, task: Callable[[Rows], Result]) -> Result:
        """As `Dataset.fold`."""
        return self.data.fold(lambda part: task(self.on(part)))

    def with_response(self, data: Dataset) -> Rows:
        """The same design with another y, or unless it is sparse a sample of its rows."""
        return Rows(data, self.family, self.m, self.frame)

    def sample(self, count: int) -> Rows | None:
        """As `Dataset.sample`, if that is a small share of the rows."""
        small = count * _SAMPLE_SHARE <= self.data.count
        sample = self.data.sample(count) if small else None
        return self.with_response(sample) if sample else None

    def for_steps(self) -> Rows:
        """The same rows, as the kernels of mini-batch steps take them."""
        return self

    def _pass(self, beta: Array) -> tuple[Any, Array, Any, int]:
        """A kernel, the coefficients of the table, its own argument, and any more sums it takes."""
        return kernels.add_gradient, beta, NOTHING, 0

    def _gradient(self, sums: Array) -> Array:
        return sums[:, : self.d]

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[int, int, Array, int]]:
        """As `Table.blocks`, and the row within the layout to begin at."""
        if self.table.is_direct:
            yield start, stop - start, self.layout, start
        else:
            yield from ((*block, 0) for block in self.table.blocks(start, stop))

    @cached_property
    def layout(self) -> Array:
        """Of all rows, if the table `is_direct`."""
        return next(self.table.blocks(0, self.n))[2]

    def _task_count(self) -> int:
        tasks = self.entries * (1 + self.m / 8) / _TASK_WORK
        finer = min(int(2 * tasks * (1 + self.m / 8)), _SMALL_TASKS - 1)
        return 1 << max(int(tasks), finer, tasks > 0.2).bit_length()

    def evaluate(self, beta: Array) -> tuple[float, float, Array]:
        """The summed loss, its summed curvature, and its gradient."""
        kept = self._scores
        add_gradient, coef, extra, more = self._pass(beta)
        m, d = coef.shape
        family = self.family.compiled
        padded = np.zeros((m if m == 1 else kernels.padded(m), d))
        padded[:m] = coef
        shape = len(padded), kernels.padded(d) + more + 2  # the loss and its curvature go last

        def task(span: tuple[int, int]) -> Array:
            work = np.zeros(kernels.work_size(self.table.width, m))
            out = np.zeros(shape)
            for start, count, layout, at in self._blocks(*span):
                # A run of scores is stored in whole vectors, so a block must not be overtaken.
                own = np.empty((m, count + LINE)) if len(kept) and count % LINE else kept
                out[0, -2:] += add_gradient(
                    layout,
                    at,
                    count,
                    self.shift,
                    self.scale,
                    family,
                    padded,
                    m,
                    work,
                    out,
                    extra,
                    own,
                    start if own is kept else 0,
                )
                if own is not kept:
                    kept[:, start : start + count] = own[:, :count]
            return out

        tasks = self._task_count()
        total = np.zeros(shape)

        def merge(span: tuple[int, int], out: Array) -> None:
            total[:] += out

        with np.errstate(invalid="ignore", over="ignore"):
            row_spans = spans(self.n, -(-self.n // (tasks * DEPTH)) * DEPTH)
            run_tasks(task, row_spans, self.data.threads, merge)
        self._scored = beta.copy() if len(kept) else NOTHING
        return total[0, -2], total[0, -1], self._gradient(total[:m, :-2])

    def require_room(self, arrays: int) -> None:
        """Refuse a solver that holds so many arrays of all coefficients, unless they fit."""
        size = 8 * arrays * self.m * self.d
        require_memory(size, f"Solving for {self.m:,} x {self.d:,} coefficients")

    def keep_scores(self) -> None:
        """Have each pass store its scores, because `derivatives` is likely to follow."""
        if not len(self._scores):
            require_memory(32 * self.m * self.n, f"The scores of {self.m:,} classes")
            self._scores = np.zeros((self.m, self.n + LINE))

    def expect_preconditioner(self) -> None:
        """Prepare for `curved_sums` at the points that are evaluated."""
        if self.m == 1:
            self.keep_scores()

    def scores(self, beta: Array) -> Array:
        """(m, rows), with their offsets. They last until the next pass."""
        if not np.array_equal(self._scored, beta):
            self.keep_scores()
            self.evaluate(beta)
        return self._scores[:, : self.n]

    @cached_property
    def _weights_and_y(self) -> Array:
        both = np.zeros((2, self.n + LINE))
        first = self._weight_column
        columns = self.table.select((first, first + 2))
        scale = self.scale[first : first + 2]

        def task(own: slice) -> None:
            both[:, own] = columns.read(own.start, own.stop, scale=scale)[0]

        self.by_pieces(task)
        return both

    def by_pieces[Result](self, task: Callable[[slice], Result]) -> list[Result]:
        return by_pieces(task, self.n, self.data.threads)

    def for_each(self, function: Callable[[slice], Array]) -> Array:
        """What a function of some rows gives for all."""
        out = np.empty(self.n)
        self.by_pieces(lambda own: np.copyto(out[own], function(own)))
        return out

    @property
    def weights(self) -> Array:
        return self._weights_and_y[0, : self.n]

    def response(self, own: slice) -> Array:
        """y, and one where a row has no weight."""
        weights, y = self._weights_and_y[:, own]
        return np.where(weights > 0, y, 1.0)

    def derivatives(self, beta: Array, expected: bool = False) -> Derivatives:
        """With the `expected` curvature, or with that of the solver."""
        self.scores(beta)
        scores = np.empty(self._scores.shape)
        weights, y = self._weights_and_y
        curvature = np.empty((1 + self.m * (self.m > 1), scores.shape[1]))
        family = (self.family.with_expected_curvature() if expected else self.family).compiled

        def task(own: slice) -> None:
            padded = slice(own.start, own.stop if own.stop < self.n else None)
            scores[:, padded] = self._scores[:, padded]
            respond_to_rows(family, scores, own.start, own.stop - own.start, y, weights, curvature)

        self.by_pieces(task)
        return Derivatives(scores[:, : self.n], curvature[0, : self.n], curvature[1:, : self.n])

    def matrix_of(self, rows: Array) -> Any:
        """A copy of some rows of the design, in the frame: an array, or a sparse one."""
        return self._addressable.local(rows).read(0, len(rows), *self.frame[:2])[0].T

    @cached_property
    def _addressable(self) -> Table:
        return self.design.addressable()

    def _products(self, weights: Array, d: int, exact: bool) -> Array:
        values = sum_products(self.design, d, weights, *self.frame[:2], exact, self.data.threads)
        values *= 4.0 ** weight_exponent(weights, self.data.threads)
        return values

    def safe_curvature(self, beta: Array) -> Array:
        """With at least the family's `least_curvature`."""
        slopes, curvature, _ = self.derivatives(beta)
        share = self.family.least_curvature

        def task(own: slice) -> None:
            least = np.abs(slopes[0, own]) if self.m == 1 else np.abs(slopes[:, own]).mean(axis=0)
            np.maximum(curvature[own], least * share, out=curvature[own])

        if share:
            self.by_pieces(task)
        return curvature

    def curved_sums(self, beta: Array, exact: bool) -> Sums:
        """Of the design under the `safe_curvature`, in this frame."""
        require_memory(48 * self.d**2, f"A Newton step on {self.d - 1:,} columns", _USE_PENALTY)
        exponent = np.where(self.frame.scale > 0, 1 - np.frexp(self.frame.scale)[1], 0)
        values = self._products(self.safe_curvature(beta), self.d, exact)
        rounding = self.design.rounding()
        return Sums(values, self.frame.shift, exponent.astype(np.int64), rounding, self.data.count)

    def gram(self, weights: Array, columns: Array) -> Array:
        """The lower triangle of some columns' weighted products."""
        frame = self.frame.shift[columns], self.frame.scale[columns]
        table = self.design.take(columns)
        values = sum_products(table, len(columns), weights, *frame, False, self.data.threads)
        return values[0, :, :-1] * 4.0 ** weight_exponent(weights)

    def design_sums(self, factors: Array) -> Array:
        """Each column's sum over the rows that have weight, each times a factor of any sign."""
        y = Table([factors[:, None]], self.n)
        weights = None if not self.data.dropped else np.sign(self.weights)
        rows = self.with_response(self.data.replaced(y=y, offset=None, weights=weights))
        rows.family = SquaredError()
        return -rows.evaluate(np.zeros((1, self.d)))[2][0]

    def column_sums(self, weights: Array) -> tuple[Array, Array]:
        """Each column's weighted product with column 0, and with itself."""
        products, squares = self._products(weights, 1, False)[0].T
        return products, np.append(products[0], squares[1:])
