"""`fit_scan`."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import dask

from .._batch.results import Results
from .._batch.scan import Scan
from .._batch.scheduler import Scheduler
from .._data.arguments import Arguments
from .._data.chunks.partitions import is_dask
from .._data.columns import Columns
from .._data.inputs import read_input
from .._data.table import Table
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._inference.results import term_names
from .._progress import Progress
from .._typing import LabelsLike, Matrix, Target
from .exports import Index
from .fits import Fits
from .job import Job, require_model


@documented()
def fit_scan(
    model: LinearModel,
    G: Matrix,
    y: Target | None = None,
    covariates: Matrix | None = None,
    *,
    gap: int | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    clusters: LabelsLike | None = None,
    verbose: bool | None = None,
) -> Fits:
    """Fit `model` once for each column of G, on that column and the `covariates`.

    The result has the intercept and that column's coefficient. Each fit leaves out the rows where
    its own column has a gap.

    Parameters
    ----------
    model : estimator
        For one y and one score. Its `formula` and `missing` apply to the covariates and y.
    G : array, memory map, frame, sparse matrix or Dask array of shape (rows, columns)
        It is read in place, whatever its dtype.
    y : array or series of shape (rows,), or the name of a column of the covariates
        Leave it out if the formula has a left side.
    covariates : array or data frame of shape (rows, covariates)
        They are part of every fit.
    gap : int
        The value that stands for a gap in G, such as -1. NaN always does.

    Examples
    --------
    >>> import fastreg as fr
    >>> G = [[0, 2], [1, 0], [2, -1], [2, 1]]
    >>> fr.fit_scan(fr.LinearRegression(), G, [0, 2, 3, 5], gap=-1).coef.round(2).tolist()
    [[2.0], [-1.0]]
    """
    require_model(model)
    if not isinstance(gap, numbers.Real | None):
        raise TypeError(f"gap must be the number that stands for a gap in G. Got {gap!r}.")
    is_lazy = is_dask(G) and hasattr(G, "chunks")
    table, columns = (None, Columns(G.shape[1])) if is_lazy else read_input(G, "G")  # type: ignore[union-attr]
    n = G.shape[0] if table is None else table.n_rows  # type: ignore[union-attr]
    X = np.broadcast_to(0.0, (n, 1)) if covariates is None else covariates
    given = Arguments(X, y, sample_weight, offset, clusters).resolved()
    Arguments(G, *given[1:5]).require_same_order()
    Arguments(G, given.X).require_same_order()
    job = _job(model, given, covariates is not None)
    data = job.data
    if data.X.n_rows != n:
        raise ValueError(f"G has {n:,} rows but the covariates have {data.X.n_rows:,}.")
    p = data.X.width - 1
    with Progress(columns.width, "fit", verbose) as progress:
        scheduler = Scheduler.of(job.problem, job.errors, data, progress.advance)
        alone = data.schema._replace(x=Columns(p, (data.schema.x.names or [])[:p]))
        shared = data.replaced(X=data.X.select((0, p)), schema=alone)
        scan = Scan.of(scheduler, shared, data.schema, np.nan if gap is None else float(gap))
        names = columns.names or range(columns.width)
        out = _on_dask(scan, G) if table is None else scan.fit(table, names, data.threads)
    job = replace(job, data=data.replaced(schema=data.schema._replace(x=Columns(1, ["G"]))))
    index = Index([np.array(columns.names)], ["column"]) if columns.names else Index([], [])
    return job.record(out.part(None), "column", [None], index)


def _job(model: LinearModel, given: Arguments, has_covariates: bool) -> Job:
    """Its X has the covariates, and then zeros in place of a column of G."""
    data = model._read(given)
    data.require_rows()
    data.require_finite()
    if data.schema.x.expansion is not None:
        raise TypeError("fit_scan takes no powers of G. Give the covariates' in a formula.")
    n = data.X.n_rows
    names = [*term_names(data.schema, False) * has_covariates, "G"]
    X = Table([*(data.X.parts if has_covariates else []), np.broadcast_to(0.0, (n, 1))], n)
    schema = data.schema._replace(x=Columns(len(names), names))
    job = Job.of(model, data.replaced(X=X, schema=schema), given)
    if job.outputs > 1:
        raise ValueError("fit_scan takes one y, with two classes at most. Scan for each in turn.")
    if job.problem.responses is None:
        job = replace(job, data=job.data.replaced(schema=schema._replace(y=Columns(1, flat=True))))
    return job


def _on_dask(scan: Scan, G: Any) -> Results:
    """Each task takes all rows of some columns."""

    def task(scan: list[Scan], block: Any, first: int) -> Results:
        table = read_input(block, "G")[0]
        return scan[0].fit(table, range(first, first + table.width), 1)

    G = G.rechunk({0: -1, 1: "auto"}) if G.numblocks[0] > 1 else G
    quiet = scan._replace(scheduler=scan.scheduler._replace(advance=lambda _: None))
    shared = dask.delayed([quiet], traverse=False, pure=False)
    blocks = zip(G.to_delayed().ravel(), np.cumsum([0, *G.chunks[1]]).tolist(), strict=False)
    results = dask.compute(*(dask.delayed(task, pure=False)(shared, *own) for own in blocks))
    return Results(*map(np.concatenate, zip(*results, strict=True)))
