"""`fit_groups`, in memory and on Dask."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch.condensed import Condensed, GroupCells
from .._batch.results import Results
from .._batch.runs import Batch
from .._batch.scheduler import Scheduler
from .._batch.shuffled import Parcel, parcels, unpacked
from .._data.arguments import Arguments
from .._data.cells import Cells
from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.partitions import Partitions, partitioned
from .._data.chunks.sources import Chunk
from .._data.groups import Grouping, Groups, grouped, read_groups
from .._data.labels import concatenated
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._kernels.lanes import SIGMA
from .._machine import thread_count
from .._typing import Array, LabelsLike, Matrix, Target
from .exports import Index
from .fits import Fits
from .job import Fitter, Job, read_grouped, require_model


@documented()
def fit_groups(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    groups: LabelsLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    offset: ArrayLike | None = None,
    clusters: LabelsLike | None = None,
    verbose: bool | None = None,
) -> Fits:
    """Fit `model` to the rows of each group. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        Any of fastreg's. Its `missing` and `n_jobs` apply.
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
    require_model(model)
    if groups is None:
        raise ValueError("fit_groups needs groups: a label for each row.")
    given = partitioned(Arguments(X, y, sample_weight, offset, clusters, groups), model.formula)
    if isinstance(given.X, Partitions):
        return _fit_partitions(model, given)
    data, grouping, _ = read_grouped(
        model,
        given,
        lambda n: read_groups(given.groups, n, model.missing, thread_count(model.n_jobs)),
    )
    return fit_grouped(Job.of(model, data, given._replace(groups=None)), grouping, "group", verbose)


def _fitter(groups: Groups) -> Fitter:
    return lambda scheduler, data, out: scheduler.fit(Batch(data, groups.spans, groups.order), out)


def fit_grouped(job: Job, grouping: Grouping, kind: str, verbose: bool | None) -> Fits:
    groups, keys, names, categories = grouping
    out = job.fit_showing_progress(_fitter(groups), groups.size, verbose)
    index = Index(list(keys), list(names), categories)
    return job.record(out, kind, job.cells(groups.cell_weights), index)


def _fit_partitions(model: LinearModel, given: Arguments) -> Fits:
    given.X.extras = "groups", "clusters"
    job = Job.of(model, model._read(given, whole_y=False, folds=0), given)
    settings = job.problem.kernel_settings()
    condenses = settings and settings.responses is None and settings.tuning is None
    out, keys, names = (_condensed if condenses and not job.errors.is_robust else _shuffled)(job)
    return job.record(out, "group", _cells(job, keys), Index(keys, names))


def _groups_of(part: Piece, missing: str) -> Grouping:
    return read_groups(part.chunk.given.groups, part.X.n_rows, missing)


def _condensed(job: Job) -> tuple[Results, list[Array], list[Any]]:
    """Each group travels as a few rows that have its moments."""
    data = job.data
    p = data.X.width

    def task(part: Piece) -> tuple[Any, ...]:
        groups, keys, names, _ = _groups_of(part, job.model.missing)
        rows = (job.rows(own, part) for own in job.parts())
        return tuple(Condensed.of(own, groups, list(keys), p) for own in rows), [list(names)]

    targets, (names, *_) = data.fold(task, weightless=True)
    out = Results.empty(job.outputs, len(targets[0].counts), p=p)
    for part, found in zip(job.parts(), targets, strict=True):
        problem = job.problem.for_target(part.start)
        # Errors need the number of original rows, which frequency weights can carry.
        counted = not (problem.is_penalised or job.errors.frequencies)
        errors = job.errors._replace(frequencies=job.errors.frequencies or counted)
        rows = found.as_rows(data, counted)
        _fitter(Groups(found.bounds))(
            Scheduler(problem, errors, [], lambda _: None), rows, out.part(part)
        )
        out.sizes[part] = found.counts
        out.figures[part, :, SIGMA] *= np.sqrt(found.mean_weights) if counted else 1.0
    return out, targets[0].keys, names


def _shuffled(job: Job) -> tuple[Results, list[Array], list[Any]]:
    """Dask brings each group's rows together."""
    data = job.data
    assert isinstance(data, Chunked) and isinstance(data.source, Partitions)
    read = data.piece_reader()
    width = data.X.width + data.y.width + data.n_offsets

    def split(chunk: Chunk, count: int) -> list[tuple[int, Parcel]]:
        return parcels(read(chunk), width, job.model.missing, count)  # type: ignore[arg-type]

    def gather(found: list[Parcel]) -> tuple[Results, Grouping]:
        rows, grouping, clusters = unpacked(found, data)
        own = replace(job, data=rows, errors=job.errors._replace(clusters=clusters))
        out = own.fit(_fitter(grouping.groups), grouping.groups.size, lambda _: None)
        return out, grouping._replace(groups=Groups(np.empty(0)))

    results, groupings = zip(*data.source.shuffled(split, gather), strict=True)
    columns = zip(*(own.keys for own in groupings), strict=True)
    groups, keys = grouped([functools.reduce(concatenated, own) for own in columns])
    order = groups.rows(0, groups.size)
    out = Results(*(np.concatenate(own, axis=1)[:, order] for own in zip(*results, strict=True)))
    return out, keys, list(groupings[0].names)


def _cells(job: Job, keys: list[Array]) -> list[list[Cells] | None]:
    """As `Job.cells`, in a pass of its own."""
    if not job.data.schema.x.encoded.categories:
        return [None]

    def task(part: Piece) -> tuple[GroupCells, ...]:
        groups, own_keys, *_ = _groups_of(part, job.model.missing)
        return tuple(GroupCells.of(job.rows(own, part), groups, own_keys) for own in job.parts())

    return [own.arranged(keys) for own in job.data.fold(task, weightless=True)]
