"""From rows to sums: choose a shift, a scale and the cheapest precision that keeps the digits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._kernels import moments
from .._machine import map_tasks, require_memory
from .._typing import Array
from .cholesky import DoubleFactor, plain_factor
from .dummy_sums import all_products, column_products, dense_places
from .products import sum_products, weight_exponent
from .sparse_sums import is_worthwhile, sparse_sums
from .sums import Sums

_SMALL_JOB = 2**22  # in rows times columns times columns: compensation costs no noticeable time
_SHIFT_ROWS = 32
_PILOT_ROWS = 1024
_PILOT_SHARE = 16  # the pilot takes at most one row in this many
_COARSE = 1e-10  # a unit roundoff that can matter beside an outlier
_OUTLIER = 100.0
_MOST_CHEAP = 2048
_PAIRS_PER_MOMENT = 40  # storing and factoring one costs as much as summing so many products
_NO_WEIGHTS = np.empty(0)
_WITHOUT_MOMENTS = (
    "For many levels or sparse columns, these need no moments: fit of Ridge, Lasso or "
    "RidgeCV(cv=5) in memory, penalised likelihoods, and the SGD models."
)


def require_moments(size: int, p: int) -> None:
    require_memory(size, f"A fit on the moments of {p:,} columns", _WITHOUT_MOMENTS)


def are_cheap(data: Dataset, uses: int = 1) -> bool:
    """Whether moments cost less than iterating for so many fits, if X comes as codes."""
    split = data.X.split
    pairs = data.count * split.n_slots * (split.dense.width + split.n_slots)
    return data.X.width <= _MOST_CHEAP and _PAIRS_PER_MOMENT * data.X.width**2 <= uses * pairs


def gather(data: Dataset, exact: bool = False) -> tuple[Sums, DoubleFactor | None]:
    """The sums of [1, X, y], and their factor if checking a plain pass produced one."""
    if not data.in_memory:
        return _of_chunks(data, lambda part: gather(part, exact)[0].tallied(part)), None
    table = data.table()
    d = 1 + data.X.width
    q = table.width
    require_moments(48 * q * d, d - 1)
    if is_worthwhile(data, d):
        return sparse_sums(data, d), None
    if data.X.is_coded:
        return _by_level(data, d), None
    hopeless = data.count < 1.02 * d  # a nearly square design is never well conditioned
    if not (exact or hopeless or table.n_rows * q * d <= _SMALL_JOB) and _pilot_passes(data, table):
        sums = _framed_sums(data, table, d, exact=False)
        if factor := plain_factor(sums):
            return sums, factor
    return _framed_sums(data, table, d, exact=True), None


def gather_columns(data: Dataset) -> Sums:
    """Only each column's sum and square: the design is the ones, and X and y are its targets."""
    return gather_plainly(data, 1)


def gather_plainly(data: Dataset, d: int | None = None) -> Sums:
    """Sums that are only right to 15 digits of each column's square, and must not be kept."""
    if not data.in_memory:
        return _of_chunks(data, lambda part: gather_plainly(part, d))
    d = d or 1 + data.X.width
    table = data.table()
    require_moments(32 * table.width * d, data.X.width)
    if data.X.is_coded:
        return _by_level(data, d)
    return sparse_sums(data, d) if is_worthwhile(data, d) else _framed_sums(data, table, d, False)


def _of_chunks(data: Dataset, task: Callable[[Dataset], Sums]) -> Sums:
    """Each chunk chooses its own precision. Sums that the first pass took serve any purpose."""
    sums = sum(data.fold_sums[1:], data.fold_sums[0]) if data.fold_sums else data.fold(task)
    return replace(sums, dropped=data.X.n_rows - sums.count)


def _by_level(data: Dataset, d: int) -> Sums:
    """With the first `d` columns as the design: all, or only the ones."""
    X = data.X.split
    others = data.with_columns(X.dense)
    table = others.table()
    if not X.is_finite:
        data.require_finite()
    with data.naming_faults():
        sums = _framed_sums(others, table, 1 if d == 1 else 1 + X.dense.width, exact=d > 1)
    unit = weight_exponent(data.weights)
    places = dense_places(X, data.X.width, data.y.width)
    rounding = data.table().rounding()
    q = len(rounding)
    shift = np.zeros(q)
    exponent = np.full(q, unit)
    shift[places], exponent[places], rounding[places] = sums.shift, sums.exponent, sums.rounding
    if d > 1:
        frame = sums.shift, np.ldexp(1.0, unit - sums.exponent)
        values = all_products(X, places, q, sums.values, table, frame, data.weights, data.threads)
        return Sums(values, shift, exponent, rounding, data.count)
    values = column_products(X, places, q, sums.values, data.weights, data.threads)
    # A dummy that is one in every row is constant, whatever the rounding of two sums says.
    constant = np.abs(values[0] - values[0, 0, 0]).max(axis=1) <= 1e-13 * values[0, 0, 0]
    constant[places] = False
    shift[constant] = 1.0
    values[:, constant] = 0.0
    return Sums(values, shift, exponent, rounding, data.count)


def _sample(table: Table, weights: Array | None, count: int) -> tuple[Table, Array | None]:
    sample, rows = table.sample(count)
    return sample, None if weights is None else weights[rows].copy()


def _choose_shift(table: Table, weights: Array | None, exact: bool) -> Array:
    if table.n_rows > _PILOT_ROWS:
        table, weights = _sample(table, weights, _SHIFT_ROWS)
    rows = min(table.n_rows, _SHIFT_ROWS)
    shift = np.zeros(table.width)
    kept = _NO_WEIGHTS if weights is None else weights[:rows].copy()
    moments.choose_shift(np.ascontiguousarray(table.read(0, rows)), kept, exact, shift)
    return shift


def _pilot_passes(data: Dataset, table: Table) -> bool:
    """Whether a sample of rows leaves hope for a plain pass. A wrong guess only costs time."""
    d = 1 + data.X.width
    rows = max(_PILOT_ROWS, 4 * d) * table.n_rows // data.count
    if rows * _PILOT_SHARE > table.n_rows:
        return True
    sample, weights = _sample(table, data.weights, rows)
    shift = _choose_shift(sample, weights, False)
    exponent = np.zeros(table.width, np.int64)
    values = sum_products(sample, d, weights, shift, np.ones(table.width), False, data.threads)
    sums = Sums(values, shift, exponent, np.zeros(table.width), sample.n_rows)
    return plain_factor(sums) is not None


def _framed_sums(data: Dataset, table: Table, d: int, exact: bool) -> Sums:
    """One pass, repeated in the rare case that it shows the shift or the scale to be poor."""
    weights = data.weights
    rounding = table.rounding()
    shift = _choose_shift(table, weights, exact)
    exponent = np.zeros(table.width, np.int64)
    unit = weight_exponent(weights, data.threads)
    for _ in range(4):
        scale = np.ldexp(1.0, -exponent)
        values = sum_products(table, d, weights, shift, scale, exact, data.threads)
        sums = Sums(values, shift, exponent + unit, rounding, data.count)
        if sums.is_sound:
            break
        squares = sums.squares
        if not np.isfinite(squares).all():
            data.require_finite()
        in_range = (squares > moments.SMALLEST_SQUARE) & (squares < moments.LARGEST_SQUARE)
        doubtful = np.flatnonzero(~in_range)
        fitting = exponent.copy()
        fitting[doubtful] = _peak_exponent(table, doubtful, shift, data)
        if (fitting != exponent).any():
            exponent = fitting
            continue
        off_centre = squares > moments.OFF_CENTRE * sums.centred_squares
        centred = np.where(off_centre, shift + sums.mean_about(shift), shift)
        if (centred == shift).all():
            break
        shift = centred
    return sums if sums.is_sound and rounding.max() < _COARSE else _vouched_for(sums, data, table)


def _vouched_for(sums: Sums, data: Dataset, table: Table) -> Sums:
    """`sums`, with less rounding assumed where a few rows make a column's size misleading."""
    rounding = sums.rounding.copy()
    # Rare steps of many units in the last place are variation, however small their mean square.
    faint = np.flatnonzero(
        (sums.centred_squares <= sums.floor) & (sums.squares > 0) & (rounding > 0)
    )
    steps = np.ldexp(1.0, _peak_exponent(table, faint, sums.shift, data))
    rounding[faint[steps > 8 * rounding[faint] * np.abs(sums.shift[faint])]] = 0.0
    # An outlier's own rounding is fitted away with it, and hides nothing in the other rows.
    if rounding.max() >= _COARSE:
        sample = _sample(table, None, _SHIFT_ROWS)[0]
        sizes = np.abs(sample.read(0, sample.n_rows)[0])
        usual = np.sort(sizes, axis=1)[:, 3 * sample.n_rows // 4 - 1]
        size = np.hypot(sums.deviations(), sums.shift + sums.mean_about(sums.shift))
        inflated = (size > _OUTLIER * usual) & (usual > 0)
        rounding[inflated] *= _OUTLIER * usual[inflated] / size[inflated]
    return replace(sums, rounding=rounding)


def _peak_exponent(table: Table, columns: Array, shift: Array, data: Dataset) -> Array:
    """The exponent of some columns' largest weighted distance from `shift`; 0 if there is none."""
    if not len(columns):
        return columns
    if 8 * len(columns) < table.width:
        table = table.take(columns)
        shift = shift[columns]
        columns = np.arange(len(columns))
    half = np.full(table.width, 0.5)  # so that no difference overflows
    unit = 2.0 ** -weight_exponent(data.weights)

    def peak(span: tuple[int, int]) -> Array:
        block = np.abs(table.read(*span, shift, half)[0])
        if data.weights is not None:
            roots = np.sqrt(data.weights[slice(*span)]) * unit
            block = block[:, roots > 0] * (roots[roots > 0] / 2)
        return block.max(axis=1, initial=0.0)

    peaks = np.max(map_tasks(peak, table.row_spans(), data.threads), axis=0)
    return np.frexp(peaks[columns])[1].clip(-1000, 1000)
