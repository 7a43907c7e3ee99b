"""Separate problems, shared out among threads by their sizes."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.groups import Groups
from .._families import Logistic, SquaredError
from .._kernels import descent, face, gradient, lanes
from .._kernels import problems as kernels
from .._machine import run_tasks
from .._problems.problem import KernelSettings
from .._solvers.glm import rows as likelihood_rows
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

_MOST_COLUMNS = 128  # of a design that the kernels take
_TASK_WORK = 2**20  # in numbers read
_LARGE = 2**21  # a problem with more is fitted on its own, by all threads
_NO_WEIGHTS = np.empty(0)


class _Run(NamedTuple):
    """Neighbouring problems, as the first arguments of their kernel."""

    layout: Array
    bounds: Array
    weights: Array
    scale: Array
    columns: Array
    model: Array


def fit_problems(data: Dataset, groups: Groups, setting: KernelSettings, out: Results) -> None:
    """For one target. What the kernels cannot take keeps its status."""
    columns, model = setting_arrays(setting, data)
    q = len(columns)
    rows = np.diff(groups.bounds)
    if q > _MOST_COLUMNS:
        return
    table = (
        likelihood_rows.with_weights(data) if setting.kernel == "logistic" else with_weights(data)
    )
    table = table if groups.order is None else table.addressable()
    scale = unit_scales(data, setting)
    passes = (1 + q / 16) * (1 if setting.kernel == "least squares" else 4)
    large = rows * q > _LARGE
    work = np.cumsum((rows + 2 * q) * (q * passes / _TASK_WORK)).astype(np.int64)
    edges = np.flatnonzero((work[1:] != work[:-1]) | large[1:] | large[:-1]) + 1

    def task(span: tuple[int, int]) -> None:
        first, last = span
        if large[first]:
            return
        own = out.part(slice(first, last))
        bounds = groups.bounds[first : last + 1]
        which = groups.rows(first, last)
        local = table.local(which)
        weights = _NO_WEIGHTS if data.weights is None else np.array(data.weights[which])
        own.figures.fill(np.nan)
        if not local.n_rows:
            own.status[:] = lanes.TOO_FEW_ROWS
            return
        layout = next(local.blocks(0, local.n_rows))[2]
        run = _Run(layout, bounds - bounds[0], weights, scale.copy(), columns, model)
        _FITS[setting.kernel](setting, run, own)
        to_user_units(own, scale)

    run_tasks(task, list(itertools.pairwise([0, *edges.tolist(), len(rows)])), data.threads)


def _least_squares(setting: KernelSettings, run: _Run, out: Results) -> None:
    work = np.zeros(kernels.work_size(side_for(run.columns)))
    room = work, np.zeros(len(run.scale)), lane_room(run.columns)
    which = np.arange(len(run.bounds) - 1)
    for exact in (0, 1):
        kernels.least_squares(run.layout, run.bounds, which, *run[2:], exact, room, *out)
        which = np.flatnonzero(out.status == lanes.DOUBTFUL)


def _elastic_net(setting: KernelSettings, run: _Run, out: Results) -> None:
    q = len(run.columns)
    side = side_for(run.columns)
    room = (
        np.zeros(kernels.work_size(side)),
        np.zeros(len(run.scale)),
        np.zeros((2, side + 1, side)),
        np.zeros((q, q)),
        np.zeros((q + face.SPARE_ROWS,) * 2),
        np.zeros(q, np.int64),
        np.zeros(q),
        np.zeros((5, q)),
        np.zeros((4, q)),
        np.zeros(len(descent.STATE)),
    )
    limits = setting.positive, setting.tol, setting.max_iter
    kernels.elastic_net(*run, *limits, room, *out[:3])


def _logistic(setting: KernelSettings, run: _Run, out: Results) -> None:
    d = len(run.columns) - 1
    side = gradient.padded(d)
    room = (
        np.zeros(gradient.work_size(len(run.scale), 1, hessian=True)),
        np.zeros(len(run.scale)),
        np.zeros((gradient.padded(1), d)),
        np.zeros(d * bool(setting.l1)),
        np.zeros(d),
        np.zeros((side + 4, side)),
        np.zeros(d),
    )
    limits = setting.tol, setting.max_iter
    families = Logistic().compiled, SquaredError().compiled
    kernels.logistic(*run, *limits, families, room, *out[:3])


_FITS = {"least squares": _least_squares, "elastic net": _elastic_net, "logistic": _logistic}
