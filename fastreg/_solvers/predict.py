"""Threaded predictions, and error sums in one pass."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.columns import Columns
from .._data.dataset import Dataset
from .._data.finite import require_finite
from .._data.recipe import Recipe
from .._data.records import Entries
from .._data.sparse import row_span
from .._data.table import Split, Table, spans
from .._kernels import predict as kernels
from .._kernels.pack import LINE
from .._machine import map_tasks, require_memory
from .._typing import Array

_TASK_WORK = 2**20  # numbers read in one task
_TASK_RESULTS = 2**16  # and written
_CANCELLING = 1e3  # terms so much larger than their sum need the fit's own centre


class Predictor(NamedTuple):
    """A linear function for each target.

    Predictions are level + (x - centre) @ coef, so that large offsets in x do not cancel.
    """

    coef: Array  # (targets, columns)
    intercept: Array
    centre: Array
    level: Array

    def select(self, targets: slice) -> Predictor:
        return Predictor(
            self.coef[targets], self.intercept[targets], self.centre, self.level[targets]
        )

    def times(self, factor: float) -> Predictor:
        coef, intercept, centre, level = self
        return Predictor(coef * factor, intercept * factor, centre, level * factor)

    def recentred(self, centre: Array) -> Predictor:
        if centre is self.centre:
            return self
        level = self.level + ((centre - self.centre) * self.coef).sum(axis=1)
        return self._replace(centre=centre, level=level)


def stacked(predictors: Sequence[Predictor]) -> Predictor:
    """One predictor for the targets of several that share a centre."""
    if len(predictors) == 1:
        return predictors[0]
    coef, intercept, _, level = (np.concatenate(part) for part in zip(*predictors, strict=True))
    return Predictor(coef, intercept, predictors[0].centre, level)


def _task_spans(X: Table, targets: int) -> list[tuple[int, int]]:
    width = max(X.width, 1) if X.sparse is None else 1 + X.sparse.nnz // max(X.n_rows, 1)
    width = X.split.dense.width + 8 * X.split.n_slots if X.is_coded else width
    rows = min(max(_TASK_WORK // width, 4 * kernels.DEPTH), _TASK_RESULTS // targets)
    # Work worth a fraction of a task is still worth two threads.
    work = X.n_rows * (width * (1 if X.sparse is None else 3) + 4 * targets)
    rows = min(rows, X.n_rows // 2 + LINE) if 2 * work > _TASK_WORK else rows
    return spans(X.n_rows, max(1, rows // LINE) * LINE)


def _adder(X: Table, coef: Array, centre: Array) -> Callable[[int, Array], None]:
    """A function that adds (x - centre) @ coef to `out`, for the rows from `start`."""
    if X.sparse is not None:
        return _sparse_adder(X.sparse.tocsr(), coef, centre)
    if X.is_coded:
        return _coded_adder(X.split, coef, centre)
    padded = np.zeros((len(coef) + kernels.TARGETS, X.width))
    frame = (np.array(centre), np.ones(X.width))
    padded[: len(coef)] = coef

    def add(start: int, out: Array) -> None:
        work = np.zeros(kernels.work_size(min(X.width, kernels.ACROSS)))
        for first, count, layout in X.blocks(start, start + len(out)):
            window = np.empty_like(layout)
            kernels.add_predictions(
                layout, count, *frame, padded, work, window, out[first - start :]
            )

    return add


def _sparse_adder(matrix: Any, coef: Array, centre: Array) -> Callable[[int, Array], None]:
    far = np.flatnonzero(centre)  # these columns were full, or nearly so, in the fit
    near_coef = np.ascontiguousarray(np.where(centre == 0, coef, 0.0).T)

    def add(start: int, out: Array) -> None:
        rows = matrix if len(out) == matrix.shape[0] else row_span(matrix, start, start + len(out))
        out += rows @ near_coef
        if len(far):
            _adder(Table([rows[:, far].toarray()], len(out)), coef[:, far], centre[far])(0, out)

    return add


def _coded_adder(X: Split, coef: Array, centre: Array) -> Callable[[int, Array], None]:
    add_dense = _adder(X.dense, coef[:, X.columns], centre[X.columns])
    far = np.setdiff1d(np.flatnonzero(centre), X.columns)
    constant = np.einsum("ij,j", coef[:, far], centre[far])
    effects = [
        (slot, own)
        for start, coded in X.terms
        for slot, own in zip(coded.slots(start), coded.effects(coef, start), strict=True)
    ]

    def add(start: int, out: Array) -> None:
        rows = slice(start, start + len(out))
        add_dense(start, out)
        out -= constant
        for slot, own in effects:
            found = own.take(slot.cells[rows], axis=0)
            with np.errstate(invalid="ignore", over="ignore"):
                out += found if slot.values is None else found * slot.values[rows, None]

    return add


def predict_entries(entries: Entries, coef: Any, intercept: Any) -> Array | None:
    """For a few rows, at a cost that does not grow with the levels; unless digits would be lost."""
    terms = np.atleast_2d(coef)[:, entries.columns] * entries.values
    scores = terms.sum(axis=2).T + intercept
    return scores if (_CANCELLING * np.abs(scores) >= np.abs(terms).max(axis=2).T).all() else None


def predict(X: Table, predictor: Predictor, threads: int) -> tuple[Array, bool]:
    """The predictions, (rows, targets), and whether all are finite."""
    k = len(predictor.coef)
    require_memory(8 * X.n_rows * k, f"Predicting {k:,} targets for {X.n_rows:,} rows")
    result = np.empty((X.n_rows, k))
    add = _adder(X, predictor.coef, predictor.centre)

    def task(span: tuple[int, int]) -> bool:
        out = result[slice(*span)]
        out[:] = predictor.level
        add(span[0], out)
        return bool(np.isfinite(out).all())

    return result, all(map_tasks(task, _task_spans(X, k), threads))


def predict_checked(X: Table, predictor: Predictor, columns: Columns, recipe: Recipe) -> Array:
    """`predict` for new rows, which may have gaps only if such are dropped."""
    result, finite = predict(X, predictor, recipe.threads)
    if not finite:
        require_finite(X, "X", columns, recipe.threads, allow_missing=recipe.missing == "drop")
    if recipe.unseen == "nan":
        result[X.unseen_rows] = np.nan
    return result


def residuals_of(data: Dataset, predictor: Predictor) -> Array:
    """For one target, less any offset. They are zero where a row has no weight."""
    with np.errstate(invalid="ignore", over="ignore"):
        values = data.y.column(0) - predict(data.X, predictor, data.threads)[0][:, 0]
        values -= data.offset.column(0) if data.offset else 0.0
    return values if data.weights is None else np.where(data.weights > 0, values, 0.0)


class ErrorSums(NamedTuple):
    """Weighted sums for each target, of values in `unit`s and with weights in `weight_unit`s."""

    weight: float
    total: Array  # squares of y about its mean
    model: Array  # squares of the predictions about that mean
    residual: Array
    absolute: Array
    unit: Array
    weight_unit: float
    origin: Array  # in the user's units
    mean: Array  # of y, from the origin
    lean: Array  # the sum of the predictions about that mean

    def _parts(self, like: ErrorSums) -> Array:
        """As `_pooled` takes them, in the frame of `like`."""
        size = self.unit / like.unit
        share = self.weight_unit / like.weight_unit
        mean = self.mean * size + (self.origin / like.unit - like.origin / like.unit)
        once = size * share
        twice = size * size * share
        return np.array(
            [
                np.full(len(mean), self.weight * share),
                mean,
                self.total * twice,
                self.lean * once,
                self.model * twice,
                self.residual * twice,
                self.absolute * once,
            ]
        )


def pooled(parts: Sequence[ErrorSums]) -> ErrorSums:
    """Of several sets of rows together."""
    unit = np.max([x.unit for x in parts], axis=0)
    weight_unit = max(x.weight_unit for x in parts)
    like = parts[0]._replace(unit=unit, weight_unit=weight_unit)
    return _pooled(
        np.stack([x._parts(like) for x in parts], axis=1), unit, weight_unit, like.origin
    )


def _pooled(parts: Array, unit: Array, weight_unit: float, origin: Array) -> ErrorSums:
    weight, means, squares, fitted, fitted_squares, residual, absolute = parts
    mean = (weight * means).sum(axis=0) / weight.sum(axis=0)
    gap = means - mean
    total = squares + weight * gap**2
    model = fitted_squares + gap * (2 * fitted + weight * gap)
    sums = (values.sum(axis=0) for values in (total, model, residual, absolute))
    lean = (fitted + weight * gap).sum(axis=0)
    return ErrorSums(weight[:, 0].sum(), *sums, unit, weight_unit, origin, mean, lean)  # type: ignore[call-arg]


def error_sums(data: Dataset, predictor: Predictor) -> ErrorSums:
    k = data.y.width
    weights = data.weights
    weight_unit = 1.0 if weights is None else 2.0 ** min(np.frexp(weights.max())[1], 1023)
    # Measured from one observed y, a constant target has no spread at all.
    row = 0 if weights is None else int(weights.argmax())
    origin = data.y.read(row, row + 1)[0, :, 0].copy()
    if not np.isfinite(origin).all():
        data.require_finite()
    size = np.frexp(np.maximum(abs(origin), abs(predictor.level)))[1]
    unit = np.ldexp(1.0, np.where(abs(size) > 300, size.clip(-1000, 1000), 0))
    add = _adder(data.X, predictor.coef / unit[:, None], predictor.centre)

    def task(span: tuple[int, int]) -> Array:
        y = data.y.read(*span, origin, 1 / unit)[0]
        fitted = np.empty(y.shape[::-1])
        fitted[:] = (predictor.level - origin) / unit
        add(span[0], fitted)
        fitted = fitted.T
        w = None if weights is None else weights[slice(*span)] / weight_unit
        if w is not None and not w.all():
            y = y[:, w > 0]
            fitted = fitted[:, w > 0]
            w = w[w > 0]

        def total(values: Array) -> Array:
            return (values if w is None else values * w).sum(axis=1)

        with np.errstate(invalid="ignore", over="ignore"):
            weight = np.full(k, y.shape[1] if w is None else w.sum())
            mean = total(y) / np.maximum(weight, 1e-300)
            error = np.abs(y - fitted)
            y = y - mean[:, None]
            fitted = fitted - mean[:, None]
            terms = y * y, fitted, fitted * fitted, error * error, error
            return np.array([weight, mean, *map(total, terms)])

    parts = np.stack(map_tasks(task, _task_spans(data.X, k), data.threads), axis=1)
    if not np.isfinite(parts).all():
        data.require_finite()
    return _pooled(parts, unit, weight_unit, origin)
