"""`fit_rolling`."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch.timeline import Timeline
from .._batch.windows import Windows, fit_windows
from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._data.frames import index_of
from .._data.groups import Grouping, by_time, read_groups
from .._data.labels import LabelColumns
from .._data.recipe import Reach, Refusal
from .._data.times import read_length, read_times
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._inference.arguments import check_count
from .._machine import thread_count
from .._typing import Array, LabelsLike, Matrix, Span, Target
from .exports import Index
from .fits import Fits
from .job import Job, read_grouped, require_model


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
    every: int | Literal["time"] = 1,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    clusters: LabelsLike | None = None,
    verbose: bool | None = None,
) -> Fits:
    """Fit `model` to the window that ends at each row. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        Any of fastreg's. With `missing="drop"`, a gap keeps its place in a window.
    window : int, number, timedelta or str
        How many rows a window holds, or with `times` how long it is, such as "250d":
        (t - window, t]. By default it expands from the first row.
    min_rows : int
        The fewest rows that give a fit. The default is a `window` in rows, and otherwise the
        number of terms.
    half_life : number, timedelta or str
        The age, in rows or time, at which a row's weight has halved.
    times : array of dates or numbers, or a column's name
        In any order. Rows with the same time keep theirs.
    groups : labels, or column names
        A window holds only rows of its own group.
    every : int or "time"
        Fit only at every so many rows of a group; or once for each time, with all of its rows.

    Examples
    --------
    >>> import fastreg as fr
    >>> fits = fr.fit_rolling(fr.LinearRegression(), [[0], [1], [2], [3]], [0, 1, 4, 9], window=2)
    >>> fits.coef[:, 0].round(6)
    array([nan,  1.,  3.,  5.])
    """
    require_model(model)
    each_time = isinstance(every, str) and every == "time"
    if each_time and times is None:
        raise ValueError('every="time" needs times.')
    step = None if each_time else check_count(every, 'every, unless it is "time",', 1)
    given = Arguments(X, y, sample_weight, offset, clusters, groups, times)
    named = {role: x for role, x in given.named.items() if role in ("groups", "times")}
    given = given.resolved()
    clock = unit = None

    def arrange(n: int) -> Grouping:
        nonlocal clock, unit
        threads = thread_count(model.n_jobs)
        grouping = read_groups(given.groups, n, model.missing, threads)
        if times is None:
            return grouping
        values, unit = read_times(given.times, n)
        arranged, clock = by_time(grouping.groups, values, threads)
        return grouping._replace(groups=arranged)

    data, grouping, codes = read_grouped(model, given, arrange, Reach.PAST)
    order = grouping.groups.order
    if clock is not None and order is not None:
        _require_no_lags(model, data, given, order, codes)
    job = Job.of(model, data, given._replace(groups=None))
    span = read_length(window, "window", unit)
    half_life = read_length(half_life, "half_life", unit)
    job = job if half_life is None else _with_decay(job)
    least = data.X.width + model._has_intercept
    if clock is None and span is not None:
        least = span = check_count(window, "window", 1)
    if min_rows is not None:
        least = check_count(min_rows, "min_rows", 1)
        if clock is None and span is not None and least > span:
            raise ValueError(f"min_rows is {least:,}, but a window holds only {span:,} rows.")
    timeline = Timeline.of(grouping.groups, data.X.n_rows, clock, step)
    windows = Windows.of(timeline, clock, span, half_life, least, data.threads)
    out = job.fit_showing_progress(
        lambda schedule, rows, own: fit_windows(schedule, rows, windows, own),
        timeline.size,
        verbose,
    )
    index = index_of(X)
    labels = [np.asarray(index.get_level_values(at)) for at in range(getattr(index, "nlevels", 0))]
    index = _index(timeline, grouping, given, labels, list(getattr(index, "names", [])))
    cells = job.cells(windows.cell_weights)
    of_rows = {"_groups": codes, "_row_labels": labels, "_named": named}
    return job.record(out, "window", cells, index, timeline, **of_rows)


def _require_no_lags(
    model: LinearModel, data: Dataset, given: Arguments, order: Array, codes: Array | None
) -> None:
    """A formula's terms go by the order of the rows, so that must be the order of their times."""
    if codes is None or not (np.diff(order) < 0)[np.diff(codes[order]) == 0].any():
        return
    try:
        model._read(given, data.schema, reach=Reach.OWN, whole_y=False, unseen="nan", cells=[])
    except Refusal:
        raise ValueError(
            "The formula has a term that looks at earlier rows, but the rows are not in the order "
            "of their times. Sort them by time; groups may be interleaved."
        ) from None


def _with_decay(job: Job) -> Job:
    """Decay is no precision. Only the rolling sums of least squares allow for it on their own."""
    errors = job.errors
    if errors.frequencies:
        raise ValueError('Decayed weights are not counts. Use weight_type="precision".')
    settings = job.problem.kernel_settings()
    is_handled = settings and (settings.needs_only_sums or settings.positive)
    if errors.is_robust or job.problem.is_penalised or is_handled:
        return job
    return replace(job, errors=errors._replace(cov_type="HC0"))


def _index(
    timeline: Timeline, grouping: Grouping, given: Arguments, labels: list[Array], names: list[Any]
) -> Index:
    """Each window goes by its group and time, or else by the `labels` of its last row."""
    rows = timeline.last_rows()
    if isinstance(rows, slice):
        return Index(labels, names)
    if not timeline.by_time:
        return Index(
            [own[rows] for own in labels] or [rows],
            names if any(names) else ["row"] * max(1, len(names)),
        )
    assert timeline.ends is not None
    times = LabelColumns(given.times, "times")
    groups = timeline.bounds.searchsorted(timeline.ends, "right") - 1
    levels = [*(key[groups] for key in grouping.keys), times.values(0, rows)]
    return Index(levels, [*grouping.names, *times.names], grouping.categories)
