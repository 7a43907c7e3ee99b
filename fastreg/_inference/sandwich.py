"""Robust covariances: the sum of squared scores, in a basis where the bread is the identity."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import Labels, Totals
from .._data.table import spans
from .._kernels import clusters as kernels
from .._kernels.pack import LINE
from .._kernels.whiten import SATURATED
from .._machine import aligned, quiet_blas, require_memory, run_tasks
from .._records import counted
from .._solvers.products import outer_sum
from .._typing import Array
from .basis import Basis, product
from .rows import RowBlocks, WhiteRows

_LEAST_TOTALS = 2**20  # numbers that the clusters' totals may take, however small X is
_TOTALS_SHARE = 25  # beyond that, one for this many in X: further clusters take another pass
_TASK_BLOCKS = 16
_POWERS = {"HC2": 1, "HC3": 2}  # of 1 - leverage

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
    size = last - first
    totals = np.zeros((last - first, width))
    few = size <= rows.block_rows

    def task(span: tuple[int, int]) -> tuple[Array, Array] | None:
        own = codes[slice(*span)].astype(np.int64) - first
        wanted = (own >= 0) & (own < size)
        if not wanted.any():
            return None
        # A task has a slot for every cluster if they are few, and else for each run of rows.
        opens = wanted if few else wanted & (np.diff(own, prepend=-1) != 0)
        slots = np.where(wanted, own if few else opens.cumsum() - 1, -1)
        slots = np.append(slots, [-1] * LINE)
        places = np.arange(size) if few else own[opens]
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


def _cluster_squares(rows: RowBlocks, scores: Scores, labels: Labels) -> Array:
    if labels.size == rows.count:
        return outer_sum(scores, rows.count, rows.rank, rows.threads)
    meat = np.zeros((rows.rank, rows.rank))
    for totals in cluster_totals(rows, scores, labels):
        meat += outer_sum(totals, len(totals), rows.rank, rows.threads)
        del totals  # before the next are made
    return meat


def _newey_west_meat(rows: RowBlocks, scores: Scores, lags: int) -> Array:
    """Two rows at distance j share lags + 1 - j windows, which gives Bartlett's weights."""

    def windows(start: int, stop: int) -> Array:
        first = max(0, start - lags)
        last = min(stop, rows.count)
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


class _Meat(NamedTuple):
    """What neighbouring rows add to one target's covariance."""

    squares: Array  # one matrix for each way of clustering, and their crossing; or just one
    totals: list[Totals]  # in place of those, for clusters that may go on in other chunks
    sizes: list[int]
    head: Array  # the first and last scores that lags reach, (rows, rank)
    tail: Array
    lags: int
    saturated: Array
    unit: float

    def __add__(self, other: _Meat) -> _Meat:  # type: ignore[override]
        lags = self.lags
        squares = self.squares + other.squares
        if lags:  # a window that holds s rows of the left also holds lags + 1 - s of the right
            taken = np.arange(lags)
            left = self.tail[::-1].cumsum(axis=0).take(taken, axis=0, mode="clip")
            right = other.head.cumsum(axis=0).take(taken[::-1], axis=0, mode="clip")
            across = product(left.T, right) / (lags + 1)
            squares += across + across.T
        return self._replace(
            squares=squares,
            totals=list(map(Totals.__add__, self.totals, other.totals)),
            head=np.vstack([self.head, other.head])[:lags],
            tail=np.vstack([self.tail, other.tail])[::-1][:lags][::-1],
            saturated=np.vstack([self.saturated, other.saturated]),
        )


def _meat(data: Dataset, rows: RowBlocks, request: Request, lags: int) -> _Meat:
    rank = rows.rank
    n = rows.count
    power = _POWERS.get(request.cov_type, 0)
    saturated: set[int] = set()

    def scores(start: int, stop: int) -> Array:
        block = rows.block(start, stop, power)
        if (leverage := block[-1, : stop - start]).max() >= 1 - SATURATED:
            saturated.update((start + np.flatnonzero(leverage >= 1 - SATURATED)).tolist())
        return block

    own = data.clusters
    ways = own.numbered(data.kept) if own else request.clusters
    ways = [*ways, ways[0].crossed(ways[1])] if len(ways) == 2 else ways
    squares = []
    totals = []
    ends = [np.empty((0, rank))] * 2
    if own:
        for labels, columns in zip(ways, ([0], [1], [0, 1]), strict=False):
            sums = np.vstack(list(cluster_totals(rows, scores, labels)))
            totals.append(Totals(own.keys(labels, columns, data.kept), sums))
    elif ways:
        squares = [_cluster_squares(rows, scores, labels) for labels in ways]
    elif lags:
        squares = [_newey_west_meat(rows, scores, lags)]
        reach = min(lags, n)
        ends = [scores(start, start + reach)[:rank, :reach].T for start in (0, n - reach)]
    else:
        squares = [outer_sum(scores, n, rank, rows.threads)]
    directions = [rows.block(row, row + 1)[:rank, 0] for row in sorted(saturated)]
    return _Meat(
        np.array(squares),
        totals,
        [labels.size for labels in ways],
        ends[0],
        ends[1],
        lags,
        np.array(directions).reshape(-1, rank),
        rows.unit[0],
    )


def require_clusters(count: int) -> None:
    if count < 2:
        raise ValueError("clusters holds only one label. At least two clusters are needed.")


def _clustered(meat: _Meat, threads: int) -> tuple[Array, list[int]]:
    """Each way's meat less that of their crossing, and the number of clusters in each."""
    sums = [totals.sums for totals in meat.totals]
    squares = [outer_sum(own, len(own), own.shape[1], threads) for own in sums] or meat.squares
    sizes = list(map(len, sums)) or meat.sizes
    require_clusters(min(sizes))
    terms = zip((1, 1, -1), sizes, squares, strict=False)
    return np.sum([sign * size / (size - 1) * own for sign, size, own in terms], axis=0), sizes[:2]


def least_squares_sandwich(data: Dataset, basis: Basis, n: float, request: Request) -> Sandwich:
    k = data.y.width
    require_memory(8 * k * basis.rank**2, f"Robust covariances for {k:,} targets")

    def meats(part: Dataset, lags: int) -> tuple[_Meat, ...]:
        targets = (WhiteRows.of_fit(part, basis, np.array([t]), request.by_copy) for t in range(k))
        return tuple(_meat(part, rows, request, lags) for rows in targets)

    return _sandwich(data, meats, n, request)


def score_sandwich(
    data: Dataset, scores: Callable[[Dataset], RowBlocks], n: float, request: Request
) -> Sandwich:
    """For one target, whose `scores` use BLAS."""

    def meats(part: Dataset, lags: int) -> tuple[_Meat, ...]:
        with quiet_blas(0):  # the tasks are the threads
            return (_meat(part, scores(part), request, lags),)

    return _sandwich(data, meats, n, request)


def _sandwich(
    data: Dataset, meats: Callable[[Dataset, int], tuple[_Meat, ...]], n: float, request: Request
) -> Sandwich:
    """From rows that stand for `n` observations, which is more than the rank."""
    cov_type, lags, clusters, _ = request
    lags = min(default_lags(data.count), data.count - 1) if lags is None else int(lags)
    reach = lags * (cov_type == "HAC")
    found = data.fold(lambda part: meats(part, reach))
    label = f"{cov_type} errors"
    df = n - found[0].saturated.shape[1]
    sizes = [0]
    if clusters:
        own, (sizes, *_) = zip(*(_clustered(x, data.threads) for x in found), strict=True)
        meat = np.array(own) * ((n - 1) / df)
        listed = " and ".join(f"{size:,}" for size in sizes)
        label = f"{'two-way ' * (len(clusters) - 1)}clustered errors ({listed} clusters)"
        df = min(sizes) - 1
    else:
        meat = np.array([x.squares[0] for x in found]) * (n / df if cov_type == "HC1" else 1.0)
    if cov_type == "HAC":
        label = f"HAC errors (Newey-West, {counted(lags, 'lag')})"
    clipped = len(clusters) == 2 and any([_clip(own) for own in meat])  # noqa: C419
    unit = np.array([x.unit for x in found])
    undefined = cov_type in _POWERS
    return Sandwich(
        label, meat, unit, float(df), min(sizes), found[0].saturated, undefined, clipped
    )
