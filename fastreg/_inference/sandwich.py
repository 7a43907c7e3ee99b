"""Robust covariances: the sum of squared scores, in a basis where the bread is the identity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import Labels
from .._data.table import spans
from .._kernels import clusters as kernels
from .._kernels.pack import LINE
from .._kernels.whiten import SATURATED
from .._machine import aligned, quiet_blas, require_memory, run_tasks
from .._records import counted
from .._solvers.products import outer_sum
from .._typing import Array
from .basis import Basis
from .rows import RowBlocks, WhiteRows

_LEAST_TOTALS = 2**20  # numbers that the clusters' totals may take, however small X is
_TOTALS_SHARE = 25  # beyond that, one for this many in X: further clusters take another pass
_TASK_BLOCKS = 16

Scores = Callable[[int, int], Array]


class Sandwich(NamedTuple):
    """The covariance of a fit's components along its basis."""

    label: str
    meat: Array  # (targets, rank, rank)
    unit: Array  # for each target, the root of the meat's unit
    df: float
    clusters: int  # the fewest in any way, or 0
    saturated: Array  # the components of the rows of leverage 1, (rows, rank)
    undefined: bool  # whether the variance along those is 0 / 0
    clipped: bool  # whether negative eigenvalues were set to zero


def default_lags(n: int) -> int:
    """The rule of Newey and West (1994)."""
    return int(4 * (n / 100) ** (2 / 9))


def cluster_totals(rows: RowBlocks, scores: Scores, labels: Labels) -> Iterator[Array]:
    """Each cluster's sum of scores, (clusters, rank), as many at a time as memory allows."""
    width = -(-rows.rank // LINE) * LINE
    room = max(_LEAST_TOTALS, rows.count * rows.rank // _TOTALS_SHARE)
    for first, last in spans(labels.size, max(1, room // width)):
        yield _totals(rows, scores, labels.codes, first, last, width)[:, : rows.rank]


def _totals(
    rows: RowBlocks, scores: Scores, codes: Array, first: int, last: int, width: int
) -> Array:
    size, totals = last - first, np.zeros((last - first, width))
    few = size <= rows.block_rows

    def task(span: tuple[int, int]) -> tuple[Array, Array] | None:
        own = codes[slice(*span)].astype(np.int64) - first
        wanted = (own >= 0) & (own < size)
        if not wanted.any():
            return None
        # A task has a slot for every cluster if they are few, and else for each run of rows.
        opens = wanted if few else wanted & (np.diff(own, prepend=-1) != 0)
        slots = np.where(wanted, own if few else opens.cumsum() - 1, -1)
        slots, places = np.append(slots, [-1] * LINE), np.arange(size) if few else own[opens]
        out = aligned((len(places), width))
        out.fill(0.0)
        for start, stop in spans(len(own), rows.block_rows):
            block = scores(span[0] + start, span[0] + stop)
            kernels.add_to_slots(block, stop - start, slots[start:], out)
        return out, places

    def merge(span: tuple[int, int], result: tuple[Array, Array] | None) -> None:
        if result is not None:
            kernels.add_rows(*result, totals)

    task_rows = rows.block_rows * (_TASK_BLOCKS if few else 1)
    run_tasks(task, spans(rows.count, task_rows), rows.threads, merge)
    return totals


def _cluster_meat(rows: RowBlocks, scores: Scores, labels: Labels) -> Array:
    if labels.size == rows.count:
        meat = outer_sum(scores, rows.count, rows.rank, rows.threads)
    else:
        meat = np.zeros((rows.rank, rows.rank))
        for totals in cluster_totals(rows, scores, labels):
            meat += outer_sum(totals, len(totals), rows.rank, rows.threads)
            del totals  # before the next are made
    return meat * (labels.size / (labels.size - 1))


def _newey_west_meat(rows: RowBlocks, scores: Scores, lags: int) -> Array:
    """Two rows at distance j share lags + 1 - j windows, which gives Bartlett's weights."""

    def windows(start: int, stop: int) -> Array:
        first, last = max(0, start - lags), min(stop, rows.count)
        out = np.empty((rows.rank, stop - start))
        kernels.window_sums(scores(first, last), last - first, lags + 1, start - first, out)
        return out

    return outer_sum(windows, rows.count + lags, rows.rank, rows.threads) / (lags + 1)


def _clip(meat: Array) -> bool:
    """Make a two-way meat positive semidefinite, and say whether that changed it."""
    with quiet_blas(len(meat)):
        values, vectors = np.linalg.eigh(meat)
        if not values[0] < -1e-12 * abs(values[-1]):
            return False
        meat[:] = vectors * np.maximum(values, 0.0) @ vectors.T
    return True


class Request(NamedTuple):
    """The kind of errors that the user asked for."""

    cov_type: str
    lags: int | None
    clusters: list[Labels]
    frequencies: bool

    @property
    def is_robust(self) -> bool:
        return bool(self.clusters) or self.cov_type != "classical"

    @property
    def by_copy(self) -> bool:
        """A cluster holds every copy of a row, so its scores ignore the kind of weight."""
        return self.frequencies and not self.clusters


def least_squares_sandwich(data: Dataset, basis: Basis, n: float, request: Request) -> Sandwich:
    k = data.y.width
    require_memory(8 * k * basis.rank**2, f"Robust covariances for {k:,} targets")
    targets = (WhiteRows.of_fit(data, basis, np.array([t]), request.by_copy) for t in range(k))
    return sandwich(targets, (k, basis.rank), n, request)


def sandwich(
    targets: Iterable[RowBlocks], shape: tuple[int, int], n: float, request: Request
) -> Sandwich:
    """For `shape` = (targets, rank), from rows that stand for `n` > rank observations."""
    (k, rank), (cov_type, lags, clusters, _) = shape, request
    power = {"HC2": 1, "HC3": 2}.get(cov_type, 0)
    signed = [(1, labels) for labels in clusters]
    if len(clusters) == 2:
        signed.append((-1, clusters[0].crossed(clusters[1])))
    meat, unit = np.empty((k, rank, rank)), np.empty(k)
    saturated: set[int] = set()

    for target, rows in enumerate(targets):

        def scores(start: int, stop: int, rows: RowBlocks = rows) -> Array:
            block = rows.block(start, stop, power)
            if (leverage := block[-1, : stop - start]).max() >= 1 - SATURATED:
                saturated.update((start + np.flatnonzero(leverage >= 1 - SATURATED)).tolist())
            return block

        unit[target] = rows.unit[0]
        if clusters:
            meat[target] = sum(sign * _cluster_meat(rows, scores, own) for sign, own in signed)
        elif cov_type == "HAC":
            lags = min(default_lags(rows.count), rows.count - 1) if lags is None else int(lags)
            meat[target] = _newey_west_meat(rows, scores, lags)
        else:
            meat[target] = outer_sum(scores, rows.count, rank, rows.threads)

    label, df = f"{cov_type} errors", n - rank
    fewest = min((labels.size for labels in clusters), default=0)
    if clusters:
        meat *= (n - 1) / df
        sizes = " and ".join(f"{labels.size:,}" for labels in clusters)
        label = f"{'two-way ' * (len(clusters) - 1)}clustered errors ({sizes} clusters)"
        df = fewest - 1
    elif cov_type == "HC1":
        meat *= n / df
    elif cov_type == "HAC":
        label = f"HAC errors (Newey-West, {counted(lags or 0, 'lag')})"
    clipped = len(clusters) == 2 and any([_clip(own) for own in meat])  # noqa: C419
    directions = np.array([rows.block(row, row + 1)[:rank, 0] for row in sorted(saturated)])
    return Sandwich(label, meat, unit, float(df), fewest, directions, power > 0, clipped)
