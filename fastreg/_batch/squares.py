"""Least squares and ridge for a run of problems, with any kind of errors."""

import numpy as np

from .._inference.sandwich import clip, meat_room, with_crossing
from .._kernels import lanes, problems, robust, whiten
from .._typing import Array
from .results import CLUSTERS, Results
from .runs import Run
from .setting import Setting, kernel_rows


def fit_least_squares(
    run: Run,
    setting: Setting,
    out: Results,
    strengths: Array | None = None,
    copies: Array | None = None,
) -> None:
    """`strengths` multiply the penalty. `copies` are the user's weights, if the run has others."""
    q = len(setting.columns)
    shared = *kernel_rows(run), setting.scale, setting.columns, setting.flags
    room = np.zeros(problems.work_size(setting.side)), np.zeros(q + 1), setting.lane_room()
    strengths = np.ones(run.size) if strengths is None else strengths
    is_robust = setting.errors.is_robust
    which = np.arange(run.size)
    for exact in (0, 1):
        factors = np.zeros((len(which) * is_robust, 1 + exact, q + whiten.HEIGHT, q))
        problems.least_squares(*shared, which, strengths, exact, room, factors, tuple(out[:4]))
        if is_robust:
            is_solved = out.status[which] <= lanes.RANK_DEFICIENT
            kept = is_solved & (out.figures[which, lanes.SIGMA] > 0)
            if kept.any():
                own = factors if kept.all() else factors[kept]
                _make_robust(run, setting, which[kept], own, copies, out)
        which = np.flatnonzero(out.status == lanes.DOUBTFUL)
        if not len(which):
            break
    setting.to_user_units(out)


def _make_robust(
    run: Run, setting: Setting, which: Array, factors: Array, copies: Array | None, out: Results
) -> None:
    """Replace the classical errors of the problems `which`, from their factors."""
    errors = setting.errors
    run = run.some(which)
    own = run.observations(run.data.weights, bool(setting.flags[lanes.FREQUENCIES]))
    rank = own - out.figures[which, lanes.DF_RESID]
    copies = run.data.weights if copies is None else copies
    n = run.observations(copies, errors.frequencies)
    meats, clusters, undefined = _meats(run, setting, factors, copies)
    is_known = (n > rank) & (rank > 0) & (clusters != 1)
    meats[~is_known] = 0.0
    with np.errstate(all="ignore"):
        meats *= np.where(is_known, errors.correction(n, n - rank), 0.0)[:, None, None]
    if len(errors.clusters) == 2:
        clip(meats)
    found = np.empty(undefined.shape)
    robust.term_errors(factors, meats, out.figures[which, lanes.SIGMA], np.empty(out.d), found)
    out.errors[which] = np.where(undefined | np.isnan(out.errors[which]), np.nan, found)
    if errors.clusters:
        out.extras[which, CLUSTERS] = clusters


def _meats(
    run: Run, setting: Setting, factors: Array, copies: Array | None
) -> tuple[Array, Array, Array]:
    """What `robust.meats_of_problems` gives."""
    errors = setting.errors
    n = run.data.X.n_rows
    q = len(setting.columns)
    roots, shares = np.ones((2, n + whiten.DEPTH))
    if run.data.weights is not None:
        np.sqrt(run.data.weights, out=roots[:n])
    counted = np.ones(n, bool) if copies is None else copies > 0
    if errors.by_copy and copies is not None:
        np.divide(1.0, copies, out=shares[:n], where=counted)
    codes = np.array([own.codes for own in with_crossing(run.labels())], np.int32).reshape(-1, n)
    lags = errors.reach(run.observations(copies))
    longest = int((run.lengths + lags).max())
    layout, spans, _ = kernel_rows(run)
    scores, sums_room = meat_room(q, longest, codes)
    room = (
        layout.copy(),
        np.zeros(q + 1),
        np.arange(q),
        np.arange(whiten.HEIGHT, q + whiten.HEIGHT, whiten.HEIGHT).clip(max=q),
        np.zeros(whiten.work_size(q + 1)),
        scores,
        meat_room(q, 1, codes[:0])[0],
        np.zeros((len(codes), longest), np.int32),
        np.zeros(q - 1),
        sums_room,
    )
    shape = run.size, q - 1
    out = np.zeros((*shape, q - 1)), np.zeros(run.size, np.int64), np.zeros(shape, bool)
    rows = roots, shares, counted, codes
    robust.meats_of_problems(
        layout, spans, setting.scale, factors, rows, errors.power, lags, room, *out
    )
    return out
