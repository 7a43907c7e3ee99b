"""A model and a run of rows, as the kernels for many fits take them."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._inference.sandwich import Request
from .._kernels import lanes
from .._kernels.pack import LINE
from .._kernels.simd import LANES
from .._machine import aligned
from .._problems.problem import KernelSettings
from .._typing import Array
from .results import Results
from .runs import Run

_SAFE_EXPONENT = 100
_NO_WEIGHTS = np.empty(0)


class Setting(NamedTuple):
    model: KernelSettings
    errors: Request
    # The kernels' own arguments; see `lanes`.
    scale: Array  # powers of two for [1, X, y, weight]
    columns: Array
    flags: Array

    @classmethod
    def of(cls, model: KernelSettings, errors: Request, data: Dataset) -> Setting:
        columns = np.zeros((data.X.width + 2, 3))
        columns[:, lanes.ROUNDING] = data.table().rounding()
        columns[1:-1, lanes.L1] = model.l1
        columns[1:-1, lanes.L2] = model.l2
        flags = model.fit_intercept, model.standardize, errors.frequencies, model.penalised, False
        is_free = model.kernel == "least squares" and not model.penalised
        scale = _unit_scales(data) if is_free else np.ones(len(columns) + 1)
        return cls(model, errors, scale, columns, np.array(flags, np.float64))

    @property
    def side(self) -> int:
        return -(-len(self.columns) // LINE) * LINE

    def flagged(self, flags: dict[int, bool]) -> Setting:
        own = self.flags.copy()
        own[list(flags)] = list(flags.values())
        return self._replace(flags=own)

    def lane_room(self, layers: int = 2) -> tuple[Array, ...]:
        """The slots, counts, places and work arrays of `solve_slots`."""
        slots = aligned((LANES, layers, self.side + 1, self.side))
        work = aligned(lanes.work_shape(self.side))
        slots[:] = work[:] = 0.0
        solved = aligned((4 * len(self.columns), LANES))
        return slots, np.ones(2 * LANES), np.zeros(LANES, np.int64), work, solved

    def to_user_units(self, out: Results) -> None:
        scale = self.scale
        if (scale != 1).any():
            out.figures[:, : 2 * out.d] *= np.tile(scale[:-2] / scale[-2], 2)
            out.figures[:, lanes.SIGMA] /= scale[-2]
            out.general[:] *= np.append(scale[:-2] / scale[-2], scale[:-2])


def with_weights(data: Dataset) -> Table:
    """[1, X, y, weight]."""
    parts = data.table().parts
    weights = parts[0] if data.weights is None else data.weights[:, None]
    return Table([*parts, weights], data.X.n_rows)


def kernel_rows(run: Run, table: Table | None = None) -> tuple[Array, Array, Array]:
    """The layout, spans and weights. They last as long as the run does."""
    table = table or with_weights(run.data)
    weights = _NO_WEIGHTS if run.data.weights is None else run.data.weights
    return next(table.blocks(0, table.n_rows))[2], run.spans, weights


def _unit_scales(data: Dataset) -> Array:
    """Powers of two that bring extreme columns into range."""
    scale = np.ones(data.X.width + 3)
    sample = data.table().sample(64)[0]
    sizes = np.abs(sample.read(0, sample.n_rows)[0])
    if ((sizes < 2.0**_SAFE_EXPONENT) & ((sizes > 2.0**-_SAFE_EXPONENT) | (sizes == 0))).all():
        return scale
    exponent = np.frexp(np.sort(np.nan_to_num(sizes, posinf=0.0))[:, 3 * sample.n_rows // 4])[1]
    extreme = abs(exponent) > _SAFE_EXPONENT
    scale[:-1] = np.ldexp(1.0, np.where(extreme, -exponent.clip(-1000, 1000), 0))
    return scale
