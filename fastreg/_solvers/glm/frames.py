"""Coordinates in which scores neither cancel nor overflow."""

from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._kernels.sparse import count_extremes, find_ranges
from ..._typing import Array
from ..gather import gather_columns
from ..predict import Predictor
from ..sparse_sums import Compressed
from ..sums import whole_exponent

_SAMPLE_ROWS = 63
_SAFE_EXPONENT = 100  # columns within this many binary digits of one are left unscaled


class Frame(NamedTuple):
    """The design [1, X] as (value - shift) * scale. Without an intercept, column 0 is zero."""

    shift: Array
    scale: Array  # powers of two
    unit: float = 1.0  # of y and the scores

    def to_user(self, beta: Array) -> Predictor:
        with np.errstate(over="ignore", invalid="ignore"):
            beta = beta * self.unit
            coef = beta[:, 1:] * self.scale[1:]
            level = beta[:, 0] * self.scale[0]
            intercept = level - np.einsum("ij,j", coef, self.shift[1:])
        if not np.isfinite(intercept).all():
            raise ValueError("The coefficients are too large for float64. Rescale X.")
        return Predictor(coef, intercept, self.shift[1:].copy(), level)

    def to_solver(self, predictor: Predictor) -> Array:
        level = predictor.recentred(self.shift[1:]).level
        return np.column_stack([level * self.scale[0], predictor.coef / self.scale[1:]]) / self.unit


def design_of(data: Dataset) -> Dataset:
    return data.map(lambda part: part.with_columns(part.X, Table([], part.X.n_rows)), k=0)


def _frame(shift: Array, exponent: Array, fit_intercept: bool, penalised: bool) -> Frame:
    # A penalty holds the coefficient of a tiny column down, so scaling it up could only overflow.
    extreme = exponent > _SAFE_EXPONENT if penalised else np.abs(exponent) > _SAFE_EXPONENT
    scale = np.ldexp(1.0, np.where(extreme, -exponent.clip(-1000, 1000), 0))
    scale[0] = fit_intercept
    return Frame(shift, scale)


def _middle_and_reach(data: Dataset, centred: bool) -> tuple[Array, Array]:
    table = design_of(data).table()
    kept = data.kept
    if kept is None:
        sample = table.sample(_SAMPLE_ROWS)[0]
        block = sample.read(0, sample.n_rows)[0]
    else:
        rows = kept[:: -(-len(kept) // _SAMPLE_ROWS)].tolist()
        block = np.hstack([table.read(row, row + 1)[0] for row in rows])
    if not np.isfinite(block).all():
        data.require_finite()
    middle = block.shape[1] // 2
    shift = np.sort(block, axis=1)[:, middle] * centred
    shift[0] = 0.0
    return shift, np.abs(block / 2 - shift[:, None] / 2).max(axis=1)


def dense_frame(data: Dataset, fit_intercept: bool, penalised: bool) -> Frame:
    """Shift by the median of a sample, which an outlier cannot drag away from the other rows."""
    shift, peak = data.first(lambda part: _middle_and_reach(part, fit_intercept))
    exponent = np.frexp(peak)[1]
    if not peak.all():  # the sample says nothing about a rare column
        magnitude = gather_columns(design_of(data)).magnitude(shift)
        exponent = whole_exponent(magnitude - magnitude[0])
    return _frame(shift, exponent, fit_intercept, penalised)


def sparse_frame(matrix: Compressed, p: int, fit_intercept: bool, penalised: bool) -> Frame:
    """From X by rows. Only a full column within a factor of two is shifted."""
    ranges = np.tile([np.inf, -np.inf, 0.0], (1 + p, 1))
    starts, columns, values = matrix
    some = np.linspace(0, len(starts) - 2, 16).astype(int).tolist()
    in_all = set.intersection(*(set(columns[starts[i] : starts[i + 1]].tolist()) for i in some))
    if in_all or count_extremes(values, 2.0**_SAFE_EXPONENT):
        find_ranges(columns, values, ranges[1:])
    least, most, count = np.where(ranges[:, 2] > 0, ranges.T, 0.0)
    narrow = (most - least < np.minimum(abs(least), abs(most))) & (count == len(starts) - 1)
    shift = np.where(narrow & fit_intercept, least, 0.0)
    peak = np.maximum(most - shift, shift - least)
    return _frame(shift, np.frexp(peak)[1], fit_intercept, penalised)
