"""Which rows each moving window holds, and fitting them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.groups import Groups
from .._data.table import spans
from .._inference.basis import Basis, norms, product
from .._kernels import lanes, rolling
from .._kernels.levels import window_totals
from .._machine import aligned, require_memory, run_tasks
from .._problems.problem import KernelSettings
from .._solvers.gather import gather
from .._solvers.predict import predict
from .._typing import Array
from .setting import (
    Results,
    lane_room,
    setting_arrays,
    side_for,
    to_user_units,
    unit_scales,
    with_weights,
)

_TASK_ROWS = 2**14
_HALF_LIVES = 256  # older rows are left out, which keeps every window's shift a recent one
_NO_CLOCK = np.empty(0)


class Windows(NamedTuple):
    """All is in the order of `groups`. Window i holds rows starts[i] to i."""

    groups: Groups
    starts: Array
    summed: Array  # likewise, without the rows that have decayed away
    clock: Array
    rate: float  # halvings of a weight for each unit of the clock
    min_rows: int

    @classmethod
    def of(
        cls,
        groups: Groups,
        times: Array | None,
        span: float | None,
        half_life: float | None,
        min_rows: int,
    ) -> Windows:
        """`span` and `half_life` are in the unit of `times`, or else in rows."""
        n = int(groups.bounds[-1])
        times = np.arange(n) if times is None else np.array(times[groups.rows(0, groups.size)])

        def starts_for(length: float) -> Array:
            if times.dtype.kind == "i":
                length = (
                    int(min(np.ceil(length), 2**63 - 1)) if isinstance(length, float) else length
                )
            starts = np.empty(n, np.int64)
            if (late := rolling.window_starts(times, groups.bounds, length, starts)) >= 0:
                raise ValueError(
                    f"times falls in row {late if groups.order is None else groups.order[late]}. "
                    "Sort the rows by time; groups may be interleaved."
                )
            return starts

        starts = starts_for(1e300 if span is None else span)
        if half_life is None:
            return cls(groups, starts, starts, _NO_CLOCK, 0.0, min_rows)
        summed = np.maximum(starts, starts_for(float(_HALF_LIVES * half_life)))
        clock = (times - times[:1]).astype(np.float64)
        return cls(groups, starts, summed, clock, 1 / half_life, min_rows)

    def cell_weights(self, cells: Array, size: int, weights: Array | None) -> Array:
        """(rows, size): each cell's weight in the window that ends at each row."""
        require_memory(16 * len(cells) * size, f"The levels of {len(cells):,} windows")
        out = np.zeros((len(cells), size))
        order = np.arange(len(cells))[self.groups.rows(0, self.groups.size)]
        own = np.where(cells < 0, 0.0, 1.0 if weights is None else weights)[order]
        cells = cells[order].clip(0).astype(np.int32)
        counts = np.zeros(size, np.int64)
        window_totals(cells, own, self.summed, self.clock * self.rate, order, counts, out)
        return out

    def rows_and_decay(self, i: int) -> tuple[slice | Array, Array]:
        own = slice(int(self.summed[i]), i + 1)
        order = self.groups.order
        decay = 2.0 ** ((self.clock[own] - self.clock[i]) * self.rate) if self.rate else np.ones(1)
        return own if order is None else order[own], decay


def fit_windows(
    target_data: Callable[[int], Dataset],
    windows: Windows,
    settings: list[KernelSettings],
    threads: int,
    out: Results,
) -> None:
    """`target_data(t)` gives the rows for target t, and `out` is in the order of the windows."""
    n = len(windows.starts)
    order = windows.groups.order
    longest = int((np.arange(n) - windows.summed).max(initial=0)) + 1
    # Tasks start at fixed rows, so that appending rows changes no bit of an earlier result.
    row_spans = spans(n, max(_TASK_ROWS, 1 << (2 * longest).bit_length()))
    for first, last in spans(len(settings), max(1, 64 * threads // max(len(row_spans), 1))):
        prepared = {t: _Target(target_data(t), settings[t], order) for t in range(first, last)}

        def task(
            item: tuple[int, tuple[int, int]], prepared: dict[int, _Target] = prepared
        ) -> None:
            target, span = item
            prepared[target].fit(windows, *span, out.part(target).part(slice(*span)))

        run_tasks(task, [(t, span) for t in prepared for span in row_spans], threads)


def decayed_errors(data: Dataset, decay: Array, fit_intercept: bool) -> Array:
    """The terms' errors in a window that the kernel left, whose weights include `decay`.

    As in `lanes`, the covariance is s² A^-1 B A^-1, here in a basis that makes A the identity.
    """
    assert data.weights is not None
    basis = Basis(gather(data, exact=True)[0], fit_intercept)
    if not 0 < basis.rank < data.count:
        return np.full(len(basis.identified), np.nan)
    kept = data.weights > 0
    rows = predict(data.X, basis.functions, data.threads)[0][kept]
    rows *= (np.sqrt(data.weights) * np.sqrt(decay))[kept, None]
    total = decay[kept].sum()
    freedom = total - (rows * rows).sum()
    sigma = basis.residual_norm[0] / np.sqrt(freedom if freedom > 1e-12 * total else np.nan)
    return np.where(basis.identified, sigma * norms(product(rows, basis.root), axis=0), np.nan)


class _Target:
    def __init__(self, data: Dataset, setting: KernelSettings, order: Array | None) -> None:
        self.columns, self.model = setting_arrays(setting, data)
        self.table = with_weights(data)
        self.order = order
        self.table = self.table if order is None else self.table.addressable()
        self.scale = unit_scales(data, setting)
        self.counted = None
        if data.dropped and data.weights is not None:
            self.counted = np.append(
                0, np.cumsum((data.weights > 0)[... if order is None else order])
            )

    def _sizes(self, starts: Array, first: int, last: int) -> Array:
        if self.counted is None:
            return np.arange(first + 1, last + 1) - starts[first:last]
        return self.counted[first + 1 : last + 1] - self.counted[starts[first:last]]

    def fit(self, windows: Windows, first: int, last: int, out: Results) -> None:
        columns = self.columns
        top = int(windows.summed[first])
        out.sizes[:] = self._sizes(windows.starts, first, last)
        out.status[:] = lanes.TOO_FEW_ROWS
        enough = out.sizes >= windows.min_rows
        if windows.rate:
            enough &= self._sizes(windows.summed, first, last) > 0
        out.figures[~enough] = np.nan
        local = self.table.local(slice(top, last) if self.order is None else self.order[top:last])
        starts = windows.summed[first:last] - top
        which = np.flatnonzero(enough)
        side = side_for(columns)
        longest = int((np.arange(first - top, last - top) - starts).max()) + 1
        # Errors under decay need a second set of sums.
        layers = 4 if windows.rate and not self.model[lanes.PENALISED] else 2
        shape = (layers, side + 1, side)
        depths = (longest // rolling.BLOCK + 2, min(longest, rolling.BLOCK))
        require_memory(
            8 * layers * sum(depths) * side * side, f"Windows of {len(columns) - 2:,} columns"
        )
        sums = (aligned((depth, *shape)) for depth in depths)
        room = *sums, aligned(shape), aligned(shape), lane_room(columns, layers)
        for exact in (0, 1):
            if len(which):
                block = local.read_padded(self.scale, exact=bool(exact) or not columns[:, 0].all())
                rolling.roll(
                    block,
                    starts,
                    out.sizes,
                    which,
                    first - top,
                    windows.clock[top:],
                    windows.rate,
                    columns,
                    self.model,
                    exact,
                    room,
                    out.figures,
                    out.status,
                    out.general,
                )
                which = np.flatnonzero(out.status == lanes.DOUBTFUL)
        to_user_units(out, self.scale)
