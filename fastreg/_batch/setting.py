"""The arrays that the kernels for many fits take and fill."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._kernels import lanes
from .._kernels.pack import LINE
from .._kernels.simd import LANES
from .._machine import aligned, require_memory
from .._problems.problem import KernelSettings
from .._typing import Array

_SAFE_EXPONENT = 100


def setting_arrays(setting: KernelSettings, data: Dataset) -> tuple[Array, Array]:
    """The kernels' `columns` and `model`."""
    columns = np.zeros((data.X.width + 2, 3))
    columns[:, lanes.ROUNDING] = data.table().rounding()
    columns[1:-1, lanes.L1] = setting.l1
    columns[1:-1, lanes.L2] = setting.l2
    flags = setting.fit_intercept, setting.standardize, setting.frequencies, setting.penalised
    return columns, np.array(flags, np.float64)


class Results(NamedTuple):
    """For each fit, along the last axes: figures as in `lanes`, its rows, and its status."""

    figures: Array
    sizes: Array
    status: Array
    general: Array  # zeros, and so untouched memory, unless the fit leaves coefficients open

    @classmethod
    def empty(cls, targets: int, fits: int, p: int) -> Results:
        require_memory(8 * targets * fits * (2 * p + 5), f"Keeping {targets * fits:,} fits")
        shape = targets, fits
        return cls(
            np.empty((*shape, 2 * p + 3)),
            np.zeros(shape, np.int64),
            np.empty(shape, np.int8),
            np.zeros((*shape, 2 * p + 2)),
        )

    def part(self, index: int | slice) -> Results:
        return Results(
            self.figures[index], self.sizes[index], self.status[index], self.general[index]
        )


def side_for(columns: Array) -> int:
    return -(-len(columns) // LINE) * LINE


def lane_room(columns: Array, layers: int = 2) -> tuple[Array, ...]:
    """The slots, counts, places and work arrays of `solve_slots`."""
    side = side_for(columns)
    slots = aligned((LANES, layers, side + 1, side))
    work = aligned(lanes.work_shape(side))
    slots[:] = work[:] = 0.0
    return (
        slots,
        np.ones(LANES),
        np.zeros(LANES, np.int64),
        work,
        aligned((4 * len(columns), LANES)),
    )


def with_weights(data: Dataset) -> Table:
    """[1, X, y, weight]."""
    parts = data.table().parts
    return Table(
        [*parts, parts[0] if data.weights is None else data.weights[:, None]], data.X.n_rows
    )


def unit_scales(data: Dataset, setting: KernelSettings) -> Array:
    """Powers of two that bring extreme columns of [1, X, y, weight] into range."""
    scale = np.ones(data.X.width + 3)
    if setting.kernel == "least squares" and not setting.penalised:
        sample = data.table().sample(64)[0]
        sizes = np.abs(sample.read(0, sample.n_rows)[0])
        if ((sizes < 2.0**_SAFE_EXPONENT) & ((sizes > 2.0**-_SAFE_EXPONENT) | (sizes == 0))).all():
            return scale
        exponent = np.frexp(np.sort(np.nan_to_num(sizes, posinf=0.0))[:, 3 * sample.n_rows // 4])[1]
        scale[:-1] = np.ldexp(
            1.0, np.where(abs(exponent) > _SAFE_EXPONENT, -exponent.clip(-1000, 1000), 0)
        )
    return scale


def to_user_units(out: Results, scale: Array) -> None:
    if (scale != 1).any():
        out.figures[:, :-1] *= np.tile(scale[:-2] / scale[-2], 2)
        out.general[:] *= np.append(scale[:-2] / scale[-2], scale[:-2])
