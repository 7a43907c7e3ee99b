"""`fit_batch`, `fit_groups` and `fit_rolling`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch.condensed import Condensed, GroupCells
from .._batch.deficient import Deficient
from .._batch.general import fit_one
from .._batch.problems import fit_problems
from .._batch.setting import Results
from .._batch.windows import Windows, decayed_errors, fit_windows
from .._data.arguments import Arguments
from .._data.cells import Cells
from .._data.chunks.chunked import Piece
from .._data.chunks.partitions import is_dask, partitioned
from .._data.dataset import Dataset
from .._data.frames import index_of
from .._data.groups import Grouping, Groups, read_groups
from .._data.recipe import Reach
from .._data.stacks import is_listed, unstack
from .._data.times import read_length, read_times
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._inference.arguments import check_count
from .._inference.sandwich import Request
from .._kernels.lanes import DEFERRED
from .._problems.problem import Problem
from .._records import Status
from .._typing import Array, LabelsLike, Matrix, Problems, Span, Target
from .fits import Fits
from .job import Job, target_rows


@documented()
def fit_batch(
    model: LinearModel,
    X: Problems,
    y: Problems | None = None,
    sample_weight: Problems | None = None,
) -> Fits:
    """Fit `model` to each of many problems. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        Least squares, ridge, Lasso, elastic net, or a logistic, Poisson or Gamma model. Its
        `missing` and `n_jobs` apply. A logistic model takes two classes.
    X : array of shape (problems, rows, columns), or list of arrays or frames
        The rows of each problem.
    y : array of shape (problems, rows) or (problems, rows, targets), or list
        Leave it out if the formula has a left side.
    sample_weight : array of shape (problems, rows), or list
        Rows of weight zero do not count.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[[0], [1], [2]], [[0], [1], [2]]]
    >>> fr.fit_batch(fr.LinearRegression(), X, [[0, 1, 2], [0, 3, 6]]).coef.round(6).tolist()
    [[1.0], [3.0]]
    """
    others: dict[str, Any] = {"y": y, "sample_weight": sample_weight}
    _require_paired_rows(X, others)
    X, lengths = unstack(X, "X", (2,))
    for name, given in others.items():
        if given is not None and not Arguments(X, y=given).named:
            others[name], own = unstack(given, name, (1, 2))
            if len(own) != len(lengths):
                raise ValueError(f"X has {len(lengths):,} problems but {name} has {len(own):,}.")
            for k in np.flatnonzero(own != lengths)[:1]:
                raise ValueError(
                    f"Problem {k} has {lengths[k]:,} rows in X but {own[k]:,} in {name}."
                )
    grouping = Grouping(Groups(np.append(0, np.cumsum(lengths))))
    return _fit_each(Job(model, Arguments(X, **others).resolved(), lambda n: grouping), "problem")


@documented()
def fit_groups(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    groups: LabelsLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Fits:
    """Fit `model` to the rows of each group. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        As for `fit_batch`.
    groups : labels of shape (rows,) or (rows, keys), or column names
        Of any type, in any order.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [0], [1]]
    >>> fits = fr.fit_groups(fr.LinearRegression(), X, [0, 1, 0, 5], groups=list("aabb"))
    >>> fits.keys.tolist(), fits.coef.round(6).tolist()
    (['a', 'b'], [[1.0], [5.0]])
    """
    if groups is None:
        raise ValueError("fit_groups needs groups: a label for each row.")
    given = Arguments(X, y, sample_weight, groups=groups)
    given = partitioned(given, getattr(model, "formula", None))
    if is_dask(X):
        return _fit_condensed(Job(model, given))
    job = Job(model, given, lambda n: read_groups(given.groups, n, model.missing))
    return _fit_each(job, "group")


def _require_paired_rows(X: Any, others: dict[str, Any]) -> None:
    """Within each of a list of frames."""
    if is_listed(X) and not all(isinstance(problem, np.ndarray) for problem in X):
        listed = {name: given for name, given in others.items() if is_listed(given)}
        for problem in zip(X, *listed.values(), strict=False):
            Arguments(**dict(zip(["X", *listed], problem, strict=True))).require_same_order()


def _fit_each(job: Job, kind: str) -> Fits:
    groups, keys, names = job.grouping
    out = Results.empty(job.data.y.width, groups.size, job.data.X.width)
    for target in range(job.data.y.width):
        data = job.balanced(job.rows(target), groups)
        _fit_target(job.problem.for_target(target), job.errors, data, groups, out.part(target))
    return _record(job, out, job.cells(groups.cell_weights), kind, list(keys), list(names))


def _fit_target(
    problem: Problem, errors: Request, data: Dataset, groups: Groups, out: Results
) -> None:
    out.status[:] = DEFERRED
    if settings := problem.kernel_settings(errors):
        fit_problems(data, groups, settings, out)
    if len(deferred := np.flatnonzero(out.status == DEFERRED)):
        if groups.order is not None:
            data = data.addressable()
        with data.naming_faults():
            for k in deferred.tolist():
                fit_one(problem, errors, data.local(groups.rows(k, k + 1)), out, k)


def _fit_condensed(job: Job) -> Fits:
    data = job.data
    missing = job.model.missing
    p = data.X.width
    k = data.y.width

    def task(part: Piece) -> tuple[Any, ...]:
        groups, keys, names = read_groups(part.chunk.given.groups, part.X.n_rows, missing)
        targets = [target_rows(part, target, missing) for target in range(k)]
        condensed = tuple(Condensed.of(rows, groups, list(keys), p) for rows in targets)
        return (
            condensed,
            tuple(GroupCells.of(rows, groups, keys) for rows in targets),
            [list(names)],
        )

    targets, tallies, (names, *_) = data.fold(task, weightless=True)
    out = Results.empty(k, len(targets[0].counts), p)
    for target, found in enumerate(targets):
        problem = job.problem.for_target(target)
        # Errors need the number of original rows, which frequency weights can carry.
        counted = not (problem.is_penalised or job.errors.frequencies)
        errors = job.errors._replace(frequencies=job.errors.frequencies or counted)
        rows = found.as_rows(data, counted)
        _fit_target(problem, errors, rows, Groups(found.bounds), out.part(target))
        out.sizes[target] = found.counts
    cells = [own.arranged(targets[0].keys) for own in tallies]
    return _record(job, out, cells, "group", targets[0].keys, names)


@documented()
def fit_rolling(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    window: Span | None = None,
    *,
    min_rows: int | None = None,
    half_life: Span | None = None,
    times: ArrayLike | None = None,
    groups: LabelsLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Fits:
    """Fit least squares or ridge to the window that ends at each row.

    Parameters
    ----------
    model : LinearRegression or Ridge
        With `missing="drop"`, a gap keeps its place in a window, and each target has its own.
    window : int, number or timedelta
        How many rows a window holds, or with `times` how long it is: (t - window, t]. By default
        it expands from the first row.
    min_rows : int
        The fewest rows that give a fit. The default is a `window` in rows, and otherwise the
        number of terms.
    half_life : number or timedelta
        The age, in rows or time, at which a row's weight has halved.
    times : array of dates or numbers, or a column's name
        They must not fall within a group.
    groups : labels, or column names
        A window holds only rows of its own group.

    Examples
    --------
    >>> import fastreg as fr
    >>> fits = fr.fit_rolling(fr.LinearRegression(), [[0], [1], [2], [3]], [0, 1, 4, 9], window=2)
    >>> fits.coef[:, 0].round(6)
    array([nan,  1.,  3.,  5.])
    """

    given = Arguments(X, y, sample_weight, groups=groups, times=times).resolved()

    def arrange(n: int) -> Grouping:
        if groups is None:
            return Grouping(Groups(np.array([0, n])))
        return read_groups(given.groups, n, model.missing)

    job = Job(model, given, arrange, Reach.PAST)
    n = job.data.X.n_rows
    k = job.data.y.width
    p = job.data.X.width
    problems = [job.problem.for_target(target) for target in range(k)]
    settings = list(filter(None, (problem.kernel_settings(job.errors) for problem in problems)))
    if not settings or settings[0].kernel != "least squares":
        raise ValueError(
            "fit_rolling takes LinearRegression or Ridge, with classical errors and positive=False."
        )
    clock, unit = (None, None) if times is None else read_times(given.times, n)
    span = read_length(window, "window", unit)
    half_life = read_length(half_life, "half_life", unit)
    if half_life is not None and settings[0].frequencies:
        raise ValueError('Decayed weights are not counts. Use weight_type="precision".')
    least = p + model._has_intercept
    if clock is None and span is not None:
        least = span = check_count(window, "window", 1)
    if min_rows is not None:
        least = check_count(min_rows, "min_rows", 1)
        if clock is None and span is not None and least > span:
            raise ValueError(f"min_rows is {least:,}, but a window holds only {span:,} rows.")
    found = job.grouping.groups
    windows = Windows.of(found, clock, span, half_life, least)
    out = Results.empty(k, len(windows.starts), p)
    fit_windows(job.rows, windows, settings, job.data.threads, out)
    for target in np.flatnonzero(out.status.max(axis=1, initial=0) == DEFERRED).tolist():
        data = job.rows(target)
        own = out.part(target)
        data.require_finite()
        data = data.addressable()
        for i in np.flatnonzero(own.status == DEFERRED).tolist():
            rows, decay = windows.rows_and_decay(i)
            rows_held = data.local(rows)
            weights = (
                np.ones(rows_held.X.n_rows) if rows_held.weights is None else rows_held.weights
            )
            rows_held = rows_held.reweighted(weights * decay)
            fit_one(problems[target], job.errors, rows_held, own, i)
            if windows.rate and rows_held.count and not settings[target].penalised:
                errors = decayed_errors(rows_held, decay, model._has_intercept)
                own.figures[i, -1 - len(errors) : -1] = errors
    cells = job.cells(windows.cell_weights)
    if (index := index_of(X)) is None:
        return _record(job, out, cells, "window", [], [], found.order)
    levels = [np.asarray(index.get_level_values(level)) for level in range(index.nlevels)]
    return _record(job, out, cells, "window", levels, list(index.names), found.order)


def _in_row_order(out: Results, order: Array, n: int) -> tuple[Array, ...]:
    places = np.full(n, -1)
    places[order] = np.arange(len(order))
    if not len(order):
        out = Results.empty(len(out.sizes), 1, (out.figures.shape[2] - 3) // 2)
    figures, sizes, status = (x.take(places, axis=1) for x in out[:3])
    unlabelled = np.flatnonzero(places < 0)
    figures[:, unlabelled] = np.nan
    sizes[:, unlabelled] = 0
    status[:, unlabelled] = Status.TOO_FEW_ROWS
    return figures, sizes, status


def _record(
    job: Job,
    out: Results,
    cells: list[list[Cells] | None],
    kind: str,
    index: list[Array],
    names: list[Any],
    order: Array | None = None,
) -> Fits:
    """`order` gives the row of each window, if they are not in the order of the rows."""
    schema = job.data.schema
    d = 1 + job.data.X.width
    keys = None
    deficient = Deficient.of(out, order, float(job.data.X.rounding().max(initial=0.0)))
    arrays = out[:3] if order is None else _in_row_order(out, order, job.data.X.n_rows)
    figures, sizes, status = (x[0] if schema.y.flat else x.swapaxes(0, 1) for x in arrays)
    if kind == "group":
        keys = (
            index[0]
            if len(index) == 1
            else np.rec.fromarrays(
                index, [(name, x.dtype) for name, x in zip(names, index, strict=True)]
            )
        )
    responses = job.problem.responses
    return Fits(
        coef=figures[..., 1:d],
        intercept=figures[..., 0],
        stderr=figures[..., d + 1 : -1],
        intercept_stderr=figures[..., d],
        r2=figures[..., -1],
        n=sizes,
        status=status,
        keys=keys,
        classes=responses.attributes.get("classes_") if responses else None,
        _title=type(job.model).__name__,
        _kind=kind,
        _schema=schema._replace(cells=None),
        _cells=cells,
        _unseen=job.model.unseen,
        _family=responses and responses.family,
        _fit_intercept=job.problem.fit_intercept,
        _index=index,
        _index_names=names,
        _missing=job.model.missing,
        _n_jobs=job.model.n_jobs,
        _groups=job.codes if kind == "window" else None,
        _deficient=deficient,
    )
