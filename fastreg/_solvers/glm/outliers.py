"""A false minimum beside an outlier.

A row with a huge value in some column is soon fitted almost perfectly. Its curvature, though tiny,
then still outweighs that of all other rows in that column. Newton's steps become too short to gain
anything, however far the other rows would move the coefficient.
"""

import itertools

import numpy as np

from ..._data.dataset import Dataset
from ..._typing import Array
from .objective import Objective
from .rows import Rows
from .start import centred

_FLAT = 1e-5  # a row's curvature, over the mean, at which it is fitted almost perfectly
_DOMINANT = 1e8  # the factor by which such rows would inflate a column's curvature, if not flat
_PROBE = 1e-3  # a trial's change in the vector of the other rows' scores
_HELD = 1e-5  # a coefficient's effect on a usual row, if an outlier holds it
_SAMPLE_ROWS = 256


def usual_sizes(rows: Rows) -> Array:
    """The size that a tenth of a sample exceeds, for each column of a dense design."""

    def task(part: Dataset) -> Array:
        sample = rows.on(part).design.sample(_SAMPLE_ROWS)[0]
        sizes = np.sort(np.abs(sample.read(0, sample.n_rows, *rows.frame[:2])[0]), axis=1)
        return sizes[:, sample.n_rows * 9 // 10]

    return rows.data.first(task)


def may_be_held(rows: Rows, beta: Array) -> bool:
    """A cheap first test. A held coefficient is nearly zero, or nearly that of another class."""
    if rows.is_sparse or rows.n < _SAMPLE_ROWS:
        return True
    gaps = np.abs(beta) if rows.m == 1 else np.diff(np.sort(beta, axis=0), axis=0)
    return bool(((gaps > 0) & (gaps * usual_sizes(rows) < _HELD))[:, 1:].any())


def escape(objective: Objective, beta: Array) -> Array | None:
    """A better point that lies past an outlier's curvature, if there is one."""
    rows = objective.rows
    # The solver's last point is as good as `beta` for this, and its scores may be at hand.
    near = objective.last or objective.at(beta)
    mean = near.total_curvature / rows.data.count

    def diagonal(part: Rows, flat: bool) -> Array:
        """From the flat rows, or the others. The last Hessian may not show them as flat."""
        curvature = part.derivatives(near.beta).curvature
        typical = mean * part.weights
        weights = (typical if flat else curvature) * ((curvature < _FLAT * typical) == flat)
        return part.column_sums(weights)[1] if weights.any() else np.zeros(part.d)

    inflated = rows.fold(lambda part: diagonal(part, flat=True))
    if not (inflated > _DOMINANT * objective.penalty.l2).any():
        return None
    usual = rows.fold(lambda part: diagonal(part, flat=False)) + objective.penalty.l2
    columns = np.flatnonzero((inflated > _DOMINANT * usual) & (usual > 0))
    if not len(columns):
        return None
    best = start = objective.at(beta)
    for j in columns:
        length = _PROBE * np.sqrt(mean / usual[j])
        for k, sign in itertools.product(range(rows.m), (1, -1)):
            trial = best.beta.copy()
            trial[k, j] += sign * length
            if (new := objective.at(trial)).value < best.value - best.noise:
                best = new
    if best is start:
        return None
    return centred(best.beta) if objective.smooth else best.beta
