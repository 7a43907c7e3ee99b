"""Robust covariances: the sum of squared scores, in a basis where the bread is the identity."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import Totals
from .._data.numbering import Labels
from .._data.table import spans
from .._kernels import clusters as kernels
from .._kernels import robust, whiten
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
_MOST_ADDERS = 32  # each holds a block
_TASK_BLOCKS = 16
_MANY_TARGETS = 8
_MOST_HELD = 2**21  # numbers in the components of all rows, for many targets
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


def default_lags(n: Any) -> Any:
    """The rule of Newey and West (1994)."""
    return np.minimum(np.int64(4 * (n / 100) ** (2 / 9)), n - 1)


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
    totals = np.zeros((size, width))
    some = codes[: rows.block_rows]
    is_few = size <= rows.block_rows
    if not is_few and 8 * np.count_nonzero(np.diff(some)) > len(some):
        _add_scattered(rows, scores, codes, first, totals)
        return totals

    def task(span: tuple[int, int]) -> tuple[Array, Array] | None:
        own = codes[slice(*span)].astype(np.int64) - first
        wanted = (own >= 0) & (own < size)
        if not wanted.any():
            return None
        # A task has a slot for every cluster if they are few, and else for each run of rows.
        opens = wanted if is_few else wanted & (np.diff(own, prepend=-1) != 0)
        slots = np.where(wanted, own if is_few else opens.cumsum() - 1, -1)
        places = np.arange(size) if is_few else own[opens]
        out = aligned((len(places), width))
        _fill_slots(rows, scores, span, np.append(slots, [-1] * LINE), out)
        return out, places

    def merge(span: tuple[int, int], result: tuple[Array, Array] | None) -> None:
        if result is not None:
            kernels.add_rows(*result, totals)

    task_rows = rows.block_rows * (_TASK_BLOCKS if is_few else 1)
    run_tasks(task, spans(rows.count, task_rows), rows.threads, merge)
    return totals


def _fill_slots(
    rows: RowBlocks, scores: Scores, span: tuple[int, int], slots: Array, out: Array
) -> None:
    out.fill(0.0)
    for start, stop in spans(span[1] - span[0], rows.block_rows):
        block = scores(span[0] + start, span[0] + stop)
        kernels.add_to_slots(block, stop - start, slots[start:], out)


def _add_scattered(
    rows: RowBlocks, scores: Scores, codes: Array, first: int, totals: Array
) -> None:
    """Many clusters in no order. Threads share the scores of some blocks, and then the clusters.

    So each cluster's rows are added in their order, whatever the threads.
    """
    threads = min(rows.threads, _MOST_ADDERS)
    held = rows.block_rows * max(4, threads)
    room = aligned((held, totals.shape[1]))
    slots = np.arange(rows.block_rows)  # a short block's padding lands in its own unused room
    shares = spans(len(totals), -(-len(totals) // threads))

    def fill(top: int, span: tuple[int, int]) -> None:
        _fill_slots(rows, scores, (top + span[0], top + span[1]), slots, room[slice(*span)])

    def add(own: Array, share: tuple[int, int]) -> None:
        kernels.add_to_own(room, own, first + share[0], totals[slice(*share)])

    for top, stop in spans(rows.count, held):
        run_tasks(functools.partial(fill, top), spans(stop - top, rows.block_rows), threads)
        run_tasks(functools.partial(add, codes[top:stop]), shares, threads)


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


def clip(meats: Array) -> bool:
    """Make two-way meats positive semidefinite, and say whether that changed any."""
    with quiet_blas(meats.shape[1]):
        values, vectors = np.linalg.eigh(meats)
        own = values[:, 0] < -1e-12 * np.abs(values[:, -1])
        meats[own] = vectors[own] * np.maximum(values[own, None], 0.0) @ vectors[own].swapaxes(1, 2)
    return bool(own.any())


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
    def power(self) -> int:
        """Of 1 - leverage, by which squared scores are divided."""
        return _POWERS.get(self.cov_type, 0)

    def reach(self, rows: Any) -> Any:
        """The lags that count in a fit on so many rows."""
        lags = default_lags(rows) if self.lags is None else np.minimum(self.lags, rows - 1)
        return lags * (self.cov_type == "HAC")

    def correction(self, n: Any, df: Any) -> Any:
        """The factor of a meat, for `n` observations that leave `df` degrees of freedom."""
        return (n - 1) / df if self.clusters else n / df if self.cov_type == "HC1" else df / df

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
            totals=list(map(Totals.__add__, self.totals, other.totals, strict=True)),
            head=np.vstack([self.head, other.head])[:lags],
            tail=np.vstack([self.tail, other.tail])[::-1][:lags][::-1],
            saturated=np.vstack([self.saturated, other.saturated]),
        )


def with_crossing(ways: list[Labels]) -> list[Labels]:
    return [*ways, ways[0].crossed(ways[1])] if len(ways) == 2 else ways


def _meat(data: Dataset, rows: RowBlocks, request: Request, lags: int) -> _Meat:
    rank = rows.rank
    n = rows.count
    power = request.power
    saturated: set[int] = set()

    def scores(start: int, stop: int) -> Array:
        block = rows.block(start, stop, power)
        if (leverage := block[-1, : stop - start]).max() >= 1 - SATURATED:
            saturated.update((start + np.flatnonzero(leverage >= 1 - SATURATED)).tolist())
        return block

    own = data.clusters
    ways = with_crossing(own.numbered(data.kept) if own else request.clusters)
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
    if k >= _MANY_TARGETS and data.in_memory and data.count * basis.rank <= _MOST_HELD:
        return _of_many_targets(data, basis, n, request)

    def meats(part: Dataset, lags: int) -> tuple[_Meat, ...]:
        targets = (WhiteRows.of_fit(part, basis, np.array([t]), request.by_copy) for t in range(k))
        return tuple(_meat(part, rows, request, lags) for rows in targets)

    return _sandwich(data, meats, n, request)


def meat_room(rank: int, rows: int, codes: Array) -> tuple[Array, tuple[Array, Array]]:
    """Room for scores and their sums in the kernels of `robust`. `rows` counts the lags too."""
    runs = np.zeros((2, rank + whiten.HEIGHT + robust.SPARE, (rows + robust.PADDING) | LINE))
    return runs[0], (np.zeros(1 + codes.max(initial=0), np.int32), runs[1])


def _of_many_targets(data: Dataset, basis: Basis, n: float, request: Request) -> Sandwich:
    """They share their rows' components and leverage, which are held whole."""
    rank = basis.rank
    count = data.count
    first = WhiteRows.of_fit(data, basis, np.zeros(1, np.int64), request.by_copy)
    functions = first.block(0, count)
    rest = 1 - functions[-1, :count]
    copies = data.weights[data.weights > 0] if request.by_copy and data.weights is not None else 1.0
    factors = (copies * np.where(rest > SATURATED, rest, np.inf) ** request.power) ** -0.5
    codes = np.array([x.codes for x in with_crossing(request.clusters)], np.int32).reshape(
        -1, count
    )
    lags = int(request.reach(count))
    meat = np.zeros((data.y.width, rank, rank))
    unit = np.empty(len(meat))

    def task(span: tuple[int, int]) -> None:
        rows = WhiteRows.of_fit(data, basis, np.arange(*span))
        unit[slice(*span)] = rows.unit
        residuals = rows.block(0, count)[rank:]
        room = meat_room(rank, count + lags, codes)
        robust.meats_of_targets(
            functions, residuals, factors, lags, codes, *room, meat[slice(*span)]
        )

    run_tasks(task, spans(len(meat), max(1, min(48, _MOST_HELD // count))), data.threads)
    saturated = functions[:rank, np.flatnonzero(rest <= SATURATED)].T.copy()
    return _finished(meat, unit, saturated, [x.size for x in request.clusters], lags, n, request)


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
    lags = int(request.reach(data.count))
    found = data.fold(lambda part: meats(part, lags))
    sizes: list[int] = []
    if request.clusters:
        own, (sizes, *_) = zip(*(_clustered(x, data.threads) for x in found), strict=True)
    meat = np.array(own if request.clusters else [x.squares[0] for x in found])
    unit = np.array([x.unit for x in found])
    return _finished(meat, unit, found[0].saturated, sizes, lags, n, request)


def _finished(
    meat: Array,
    unit: Array,
    saturated: Array,
    sizes: list[int],
    lags: int,
    n: float,
    request: Request,
) -> Sandwich:
    """`sizes` are the numbers of clusters."""
    df = n - meat.shape[1]
    meat *= request.correction(n, df)
    label = f"{request.cov_type} errors"
    if sizes:
        listed = " and ".join(f"{size:,}" for size in sizes)
        label = f"{'two-way ' * (len(sizes) - 1)}clustered errors ({listed} clusters)"
        df = min(sizes) - 1
    if request.cov_type == "HAC":
        label = f"HAC errors (Newey-West, {counted(lags, 'lag')})"
    clipped = len(sizes) == 2 and clip(meat)
    fewest = min(sizes, default=0)
    return Sandwich(label, meat, unit, float(df), fewest, saturated, request.power > 0, clipped)
