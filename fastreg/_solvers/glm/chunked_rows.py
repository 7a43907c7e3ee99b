"""The rows of a likelihood that come in chunks, and the choice among the kinds of rows."""

from dataclasses import replace

import numpy as np

from ..._data.dataset import Dataset
from ..._families import Family
from ..._kernels.extended import add
from ..._typing import Array
from ..sums import Sums
from .coded_rows import CodedRows
from .frames import Frame, dense_frame, sparse_frame
from .rows import NOTHING, Rows, weight_unit
from .sparse_rows import SparseRows, by_rows

_FUSED_COLUMNS = 256  # up to here a Hessian costs less than reading the rows again


class ChunkedRows(Rows):
    """It has no table: all that takes rows goes through `fold`."""

    def __init__(self, data: Dataset, family: Family, m: int, frame: Frame) -> None:
        self.data = data
        self.family = family
        self.m = m
        self.frame = frame
        self.d = 1 + data.X.width
        self.n = data.X.n_rows
        self.unit = weight_unit(data)
        self.entries = self.n * self.d
        self.is_sparse = data.is_sparse or data.X.is_coded
        self._fused: tuple[Array, Sums | None] = NOTHING, None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_fused": (NOTHING, None)}

    def on(self, part: Dataset) -> Rows:
        if self.data.X.is_coded and part.X.is_coded:
            return CodedRows(part, self.family, self.m, self.frame, self.unit)
        if not (self.data.is_sparse and part.is_sparse):
            return Rows(part, self.family, self.m, self.frame, self.unit)
        return SparseRows.of(part, self.family, self.m, self.frame, by_rows(part), self.unit)

    def with_response(self, data: Dataset) -> Rows:
        return ChunkedRows(data, self.family, self.m, self.frame)

    def keep_scores(self) -> None:
        pass

    def expect_preconditioner(self) -> None:
        self.fuses = self.m == 1 and self.d <= _FUSED_COLUMNS

    def evaluate(self, beta: Array) -> tuple[float, float, Array]:
        def with_sums(rows: Rows) -> tuple[float, float, Array, _InFrame]:
            rows.keep_scores()
            with np.errstate(all="ignore"):  # a trial step may overflow
                return *rows.evaluate(beta), _InFrame(rows.curved_sums(beta, exact=False))

        if not self.fuses:
            return self.fold(lambda rows: rows.evaluate(beta))
        loss, total_curvature, gradient, found = self.fold(with_sums)
        self._fused = beta, found.sums
        return loss, total_curvature, gradient

    def curved_sums(self, beta: Array, exact: bool) -> Sums:
        if self._fused[0] is beta and self._fused[1] and not exact:
            return self._fused[1]
        return self.fold(lambda rows: _InFrame(rows.curved_sums(beta, exact))).sums


class _InFrame:
    """Sums that must keep the shift and scale which they share."""

    def __init__(self, sums: Sums) -> None:
        self.sums = sums

    def __add__(self, other: _InFrame) -> _InFrame:
        a = self.sums
        b = other.sums
        with np.errstate(all="ignore"):
            values = np.array(add(*a.values, *b.values))
        rounding = np.maximum(a.rounding, b.rounding)
        return _InFrame(replace(a, values=values, rounding=rounding, count=a.count + b.count))


def read_rows(
    data: Dataset,
    family: Family,
    m: int,
    fit_intercept: bool,
    penalised: bool,
    unit: float = 1.0,
    plain: bool = False,
) -> Rows:
    """`unit` is that of y; a `plain` frame leaves X as it is."""
    p = data.X.width
    frame = Frame(np.zeros(1 + p), np.append(float(fit_intercept), np.ones(p)), unit)
    if data.X.sparse is not None:
        matrix = by_rows(data)
        frame = frame if plain else sparse_frame(matrix, p, fit_intercept, penalised)
        return SparseRows.of(data, family, m, frame._replace(unit=unit), matrix)
    if data.X.is_coded and not plain:
        places = np.append(0, 1 + data.X.split.columns)
        with data.naming_faults():
            own = dense_frame(data.without_codes(), fit_intercept, penalised)
        frame.shift[places], frame.scale[places] = own[:2]
    # A column that is full in one sparse chunk need not be in the next, so none is shifted.
    elif not (plain or data.is_sparse):
        frame = dense_frame(data, fit_intercept, penalised)._replace(unit=unit)
    if data.in_memory and data.X.is_coded:
        return CodedRows(data, family, m, frame)
    return rows_in(data, family, m, frame)


def rows_in(data: Dataset, family: Family, m: int, frame: Frame) -> Rows:
    return (Rows if data.in_memory else ChunkedRows)(data, family, m, frame)
