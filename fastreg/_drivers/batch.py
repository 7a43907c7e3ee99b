"""`fit_batch`."""

from typing import Any

import numpy as np

from .._batch.general import fit_one
from .._batch.results import Results
from .._batch.runs import Batch, Run
from .._batch.scheduler import Scheduler
from .._data.arguments import Arguments
from .._data.columns import Columns
from .._data.dataset import Dataset
from .._data.groups import Grouping, Groups
from .._data.stacks import (
    all_in_turn,
    in_turn,
    is_shared,
    require_paired_rows,
    unstack,
    with_a_row_for_each_problem,
)
from .._data.table import Table
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._kernels.lanes import DEFERRED
from .._typing import Array, Matrix, Problems
from .exports import Index
from .fits import Fits
from .groups import fit_grouped
from .job import Job, read_grouped, require_model


@documented()
def fit_batch(
    model: LinearModel,
    X: Problems | Matrix,
    y: Problems | None = None,
    sample_weight: Problems | None = None,
    *,
    offset: Problems | None = None,
    clusters: Problems | None = None,
    verbose: bool | None = None,
) -> Fits:
    """Fit `model` to each of many problems. The model itself is not changed.

    Any argument that has no axis for the problems is shared by all of them.

    Parameters
    ----------
    model : estimator
        Any of fastreg's. Its `missing` and `n_jobs` apply.
    X : array of shape (problems, rows, columns), list of arrays or frames, or one X
        The rows of each problem.
    y : array of shape (problems, rows) or (problems, rows, targets), list, or one y
        With one X, it may be a frame or column names, with a column for each problem. With
        several, a formula's left side may stand for it.
    sample_weight, offset, clusters : array of shape (problems, rows) or (rows,), or list
        As in `fit`. For frames, the names of columns.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2]]
    >>> fr.fit_batch(fr.LinearRegression(), X, [[0, 1, 2], [0, 3, 6]]).coef.round(6).tolist()
    [[1.0], [3.0]]
    """
    require_model(model)
    given = Arguments(X, y, sample_weight, offset, clusters)
    require_paired_rows(given)
    if is_shared(X, 2):
        return _fit_on_one_design(model, given.resolved(), verbose)
    X, lengths = unstack(X, "X", (2,))
    given = all_in_turn(given._replace(X=X), lengths).resolved()
    grouping = Grouping(Groups(np.append(0, np.cumsum(lengths))))
    job = Job.of(model, read_grouped(model, given, lambda n: grouping)[0], given)
    return fit_grouped(job, grouping, "problem", verbose)


def _fit_on_one_design(model: LinearModel, given: Arguments, verbose: bool | None) -> Fits:
    """X is read once. Its rows come again for each problem, without a copy."""
    given, names = with_a_row_for_each_problem(given)
    n = given.X.shape[0] if hasattr(given.X, "shape") else len(given.X)
    own = {role: x for role, x in given.present.items() if role != "X" and not is_shared(x, 1)}
    if "y" not in own:
        raise ValueError(
            "With one X, y must be an array of shape (problems, rows), or a frame or names with a "
            "column for each problem. A formula then has no left side."
        )
    blanks: dict[str, Any] = dict.fromkeys(own) | {"y": np.zeros(n), "clusters": None}
    design = model._read(given._replace(**blanks))
    count = len(own["y"])
    lengths = np.full(count, n)
    is_alike = "offset" not in own
    if given.clusters is not None:
        has_two_ways = np.shape(given.clusters) == (n, 2) != (count, n)
        own["clusters"] = [given.clusters] * count if has_two_ways else given.clusters
        is_alike &= has_two_ways or is_shared(given.clusters, 1)
    rest = {role: in_turn(x, role, lengths) for role, x in own.items()}
    job = Job.of(model, _with_design(model, design.repeated(count), rest), given)
    shared = job.problem.for_targets(count) if job.outputs == 1 else None

    def fitter(scheduler: Scheduler, data: Dataset, out: Results) -> None:
        if shared is not None and is_alike:
            _fit_together(scheduler, design, data, out)
        which = np.flatnonzero(out.status[0] == DEFERRED)
        scheduler.fit(Batch(data, np.column_stack([which * n, which * n + n]), places=which), out)

    out = job.fit_showing_progress(fitter, count, verbose)
    groups = Groups(np.arange(count + 1) * n)
    index = Index([np.array(names)], ["problem"]) if names else Index([], [])
    return job.record(out, "problem", job.cells(groups.cell_weights), index)


def _with_design(model: LinearModel, design: Dataset, rest: dict[str, Any]) -> Dataset:
    """The `rest` are the arguments that differ between problems, with all their rows in turn."""
    nothing = np.broadcast_to(0.0, (design.X.n_rows, 1))
    weights = rest.pop("sample_weight", None)
    if design.weights is not None:
        weights = design.weights * (1.0 if weights is None else np.asarray(weights, np.float64))
    given = Arguments(nothing, sample_weight=weights, **rest)
    data = LinearModel._read(model, given, formula=None, whole_y=False)
    offsets = [own for own in (data.offset, design.offset) if own is not None]
    if len(offsets) == 2:
        first, second = (own.read(0, own.n_rows)[0].T for own in offsets)
        offsets = [Table([first + second], len(nothing))]
    schema = data.schema._replace(
        x=design.schema.x,
        has_offset=data.schema.has_offset or design.schema.has_offset,
        offset_columns=design.schema.offset_columns,
    )
    return data.replaced(X=design.X, offset=next(iter(offsets), None), schema=schema)


def _fit_together(scheduler: Scheduler, design: Dataset, data: Dataset, out: Results) -> None:
    """The problems that have the weights of the `design`, as the targets of one fit."""
    n = design.X.n_rows
    which: Array = np.arange(data.X.n_rows // n)
    if data.weights is not None:
        shared = 1.0 if design.weights is None else design.weights
        which = which[(data.weights.reshape(-1, n) == shared).all(axis=1)]
    if not len(which):
        return
    (y,) = data.y.local(slice(0, data.y.n_rows)).parts
    y = y.reshape(*y.shape[:-2], -1, n).swapaxes(-1, -2)  # type: ignore[union-attr]
    labels = Columns(len(which), list(map(str, which.tolist())), numbered=True)
    targets = Table([y if len(which) == y.shape[-1] else y[..., which]], n)
    rows = design.replaced(y=targets, schema=design.schema._replace(y=labels))
    run = Run(rows, np.array([[0, n]]), [own[which[0] * n :][:n] for own in scheduler.clusters])
    problem = scheduler.problem.for_targets(len(which))
    assert problem is not None
    for target, source in zip(
        out, fit_one(problem, scheduler.errors, run, len(which)), strict=True
    ):
        target[0, which] = source
    scheduler.advance(len(which))
