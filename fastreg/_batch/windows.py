"""Which rows each moving window holds, and fitting them all."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.table import spans
from .._inference.basis import Basis, norms, product
from .._kernels import lanes, rolling
from .._kernels.levels import window_totals
from .._machine import aligned, by_pieces, require_memory, run_tasks
from .._solvers.gather import gather
from .._solvers.predict import predict
from .._typing import Array
from .penalised import Designs
from .results import Results
from .runs import Batch
from .scheduler import MOST_COLUMNS, Scheduler
from .setting import Setting, with_weights
from .timeline import Timeline

_TASK_ROWS = 2**14
_MOST_TASK_ROWS = 2**16
_HALF_LIVES = 256  # older rows are left out, which keeps every window's shift a recent one
_KEPT_NUMBERS = 2**18  # in the sums that wait for the elastic net
_NO_CLOCK = np.empty(0)
_NOT_KEPT = np.empty((0, 0, 0, 0))


class Windows(NamedTuple):
    """All is by position; see `Timeline`. The window that ends at i holds starts[i] to i."""

    timeline: Timeline
    starts: Array
    summed: Array  # likewise, without the rows that have decayed away
    clock: Array
    rate: float  # halvings of a weight for each unit of the clock
    min_rows: int
    longest: int  # the most rows that any window sums

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        times: Array | None,
        span: float | None,
        half_life: float | None,
        min_rows: int,
        threads: int,
    ) -> Windows:
        """`span` and `half_life` are in the unit of `times`, or else in rows."""
        bounds = timeline.bounds
        n = int(bounds[-1])
        clock = np.empty(0, np.int64) if times is None else times

        def starts_for(length: float) -> tuple[Array, int]:
            if clock.dtype.kind == "i":
                length = min(math.ceil(min(length, 2**63)), 2**63 - 1)
            starts = np.empty(n, np.int64)

            def task(own: slice) -> int:
                first, last = bounds.searchsorted([own.start, own.stop - 1], "right")
                groups = bounds[max(0, first - 1) : last + 1]
                return rolling.window_starts(clock, groups, length, own.start, own.stop, starts)

            return starts, max(by_pieces(task, n, threads))

        starts, longest = starts_for(span := 1e300 if span is None else span)
        if half_life is None:
            return cls(timeline, starts, starts, _NO_CLOCK, 0.0, min_rows, longest)
        summed, longest = starts_for(min(span, float(_HALF_LIVES * half_life)))
        since = np.arange(n) if times is None else times - times[:1]
        rate = 1 / half_life
        return cls(timeline, starts, summed, since.astype(np.float64), rate, min_rows, longest)

    def cell_weights(self, cells: Array, size: int, weights: Array | None) -> Array:
        """(results, size): each cell's weight in each window."""
        require_memory(16 * len(cells) * size, f"The levels of {len(cells):,} windows")
        out = np.zeros((len(cells), size))
        order = self.timeline.order
        order = np.arange(len(self.starts)) if order is None else order
        own = np.where(cells < 0, 0.0, 1.0 if weights is None else weights)[order]
        cells = cells[order].clip(0).astype(np.int32)
        counts = np.zeros(size, np.int64)
        window_totals(cells, own, self.summed, self.clock * self.rate, order, counts, out)
        return out[self.timeline.last_rows()]

    def ends(self, first: int, last: int) -> Array:
        ends = self.timeline.ends
        return np.arange(first, last) if ends is None else ends[first:last]

    @property
    def size(self) -> int:
        return len(self.starts if self.timeline.ends is None else self.timeline.ends)


def fit_windows(scheduler: Scheduler, data: Dataset, windows: Windows, out: Results) -> None:
    """`out` is (outputs, results)."""
    timeline = windows.timeline
    data = data if timeline.order is None else data.addressable()
    counter = _Counter(data, windows)
    if windows.size < timeline.size:  # some rows have no group
        out.figures.fill(np.nan)
        out.status.fill(lanes.TOO_FEW_ROWS)
        out.status[:, timeline.order] = lanes.DEFERRED
    model = scheduler.problem.kernel_settings()
    rolls = model and model.needs_only_sums and not scheduler.errors.is_robust
    if model and rolls and (model.kernel == "least squares" or data.X.width <= MOST_COLUMNS):
        roller = _Roller(data, Setting.of(model, scheduler.errors, data), windows, counter)
        run_tasks(
            lambda span: scheduler.advance(roller.fit(*span, out.part(0))),
            roller.tasks(),
            data.threads,
        )
        if out.status.max(initial=0) == lanes.DEFERRED:
            _fit_apart(scheduler, data, windows, counter, out, kernels=False)
    else:
        _fit_apart(scheduler, data, windows, counter, out, kernels=True)


def _fit_apart(
    scheduler: Scheduler,
    data: Dataset,
    windows: Windows,
    counter: _Counter,
    out: Results,
    kernels: bool,
) -> None:
    """Each DEFERRED window from its own rows."""
    timeline = windows.timeline
    ends = windows.ends(0, windows.size)
    places = np.arange(len(ends)) if timeline.places is None else timeline.places
    sizes, enough = counter.sizes(ends)
    out.status[:, places[~enough]] = lanes.TOO_FEW_ROWS
    out.figures[:, places[~enough]] = np.nan
    which = np.flatnonzero(out.status[0, places] == lanes.DEFERRED)
    rows = np.column_stack([windows.summed[ends[which]], ends[which] + 1])
    halvings = windows.clock * windows.rate if windows.rate else None
    batch = Batch(data, rows, timeline.order, places[which], halvings)
    if kernels:
        scheduler.fit(batch, out)
    else:
        scheduler.fit_deferred(batch, out)
    out.sizes[:, places] = sizes
    has_own_errors = not (kernels or scheduler.problem.is_penalised)
    for k in range(len(which) if has_own_errors and halvings is not None else 0):
        own = batch.run(k, k + 1, []).data
        decay = np.exp2(halvings[slice(*rows[k])] - halvings[rows[k, 1] - 1])  # type: ignore[index]
        errors, sigma, freedom = _decayed_errors(own, decay, scheduler.problem.fit_intercept)
        out.figures[0, places[which[k]], -3 - len(errors) : -3] = errors
        out.figures[0, places[which[k]], lanes.SIGMA :] = sigma, freedom


def _decayed_errors(data: Dataset, decay: Array, fit_intercept: bool) -> tuple[Array, float, float]:
    """The errors, sigma and residual freedom of a window whose weights include `decay`.

    As in `lanes`, the covariance is s² A^-1 B A^-1, here in a basis that makes A the identity.
    """
    assert data.weights is not None
    basis = Basis(gather(data, exact=True)[0], fit_intercept)
    if not 0 < basis.rank < data.count:
        return np.full(len(basis.identified), np.nan), np.nan, np.nan
    kept = data.weights > 0
    rows = predict(data.X, basis.functions, data.threads)[0][kept]
    rows *= (np.sqrt(data.weights) * np.sqrt(decay))[kept, None]
    total = decay[kept].sum()
    freedom = total - (rows * rows).sum()
    sigma = basis.residual_norm[0] / np.sqrt(freedom if freedom > 1e-12 * total else np.nan)
    errors = sigma * norms(product(rows, basis.root), axis=0)
    return np.where(basis.identified, errors, np.nan), sigma, freedom


class _Counter:
    """Of the rows that have weight."""

    def __init__(self, data: Dataset, windows: Windows) -> None:
        self.windows = windows
        self.before = None
        order = windows.timeline.order
        if data.dropped and data.weights is not None:
            self.before = np.append(
                0, np.cumsum((data.weights > 0)[... if order is None else order])
            )

    def _between(self, starts: Array, stops: Array) -> Array:
        return stops - starts if self.before is None else self.before[stops] - self.before[starts]

    def sizes(self, ends: Array) -> tuple[Array, Array]:
        """For the windows that end there, and whether that is enough."""
        windows = self.windows
        sizes = self._between(windows.starts[ends], ends + 1)
        enough = sizes >= windows.min_rows
        if windows.rate:
            enough &= self._between(windows.summed[ends], ends + 1) > 0
        return sizes, enough


class _Roller:
    """Fits that need only each window's sums."""

    def __init__(
        self, data: Dataset, setting: Setting, windows: Windows, counter: _Counter
    ) -> None:
        self.table = with_weights(data)
        self.setting = setting
        self.windows = windows
        self.counter = counter

    def tasks(self) -> list[tuple[int, int]]:
        """They start at fixed rows, so that appending rows changes no bit of an earlier result."""
        windows = self.windows
        n = len(windows.starts)
        least = max(_TASK_ROWS, 1 << (2 * windows.longest).bit_length())
        rows = [0]
        while rows[-1] < n:  # they grow with the job, since each one's Python holds the GIL
            rows.append(min(n, rows[-1] + max(least, min(rows[-1] // 16, _MOST_TASK_ROWS))))
        ends = windows.timeline.ends
        edges = rows if ends is None else ends.searchsorted(rows).tolist()
        return [(first, last) for first, last in itertools.pairwise(edges) if first < last][::-1]

    def fit(self, first: int, last: int, out: Results) -> int:
        """Returns how many of these windows are settled."""
        places = self.windows.timeline.places
        with out.filling(slice(first, last) if places is None else places[first:last]) as own:
            self._fit(self.windows.ends(first, last), own)
            return int(np.count_nonzero(own.status != lanes.DEFERRED))

    def _fit(self, ends: Array, out: Results) -> None:
        windows = self.windows
        setting = self.setting
        out.sizes[:], enough = self.counter.sizes(ends)
        out.status[:] = lanes.TOO_FEW_ROWS
        out.figures[~enough] = np.nan
        which = np.flatnonzero(enough)
        rows = slice(int(windows.summed[ends[0]]), int(ends[-1]) + 1)
        order = windows.timeline.order
        local = self.table.local(rows if order is None else order[rows])
        own = np.column_stack([windows.summed[ends], ends + 1]) - rows.start
        room = self._room(int((own[:, 1] - own[:, 0]).max()))
        shared = windows.clock[rows.start :], windows.rate, setting.columns, setting.flags

        def roll(block: Array, which: Array, exact: int, state: Array, kept: Array) -> None:
            rolling.roll(
                block, own, out.sizes, which, *shared, exact, room, state, kept, tuple(out[:4])
            )

        for exact in (0, 1):
            if not len(which):
                break
            has_whole_numbers = not setting.columns[:, lanes.ROUNDING].all()
            block = local.read_padded(setting.scale, exact=bool(exact) or has_whole_numbers)
            state = np.full(4, -1)
            if setting.model.kernel == "least squares":
                roll(block, which, exact, state, _NOT_KEPT)
            else:
                shape = 1, setting.side + 1, setting.side
                for span in spans(len(which), 1 + _KEPT_NUMBERS // setting.side**2):
                    some = which[slice(*span)]
                    roll(block, some, exact, state, kept := np.zeros((len(some), *shape)))
                    designs = Designs.of(kept, setting)
                    found = Results.blank(len(some), p=out.d - 1)._replace(sizes=out.sizes[some])
                    designs.solve(setting.model, designs.penalties(setting.model), found)
                    out.put(some, found)
            which = np.flatnonzero(out.status == lanes.DOUBTFUL)
        setting.to_user_units(out)

    def _room(self, longest: int) -> tuple[object, ...]:
        setting = self.setting
        side = setting.side
        # Errors under decay need a second set of sums.
        layers = 4 if self.windows.rate and not setting.model.penalised else 2
        shape = layers, side + 1, side
        depths = longest // rolling.BLOCK + 2, min(longest, rolling.BLOCK)
        purpose = f"Windows of {len(setting.columns) - 2:,} columns"
        require_memory(8 * layers * sum(depths) * side * side, purpose)
        sums = (aligned((depth, *shape)) for depth in depths)
        return *sums, aligned(shape), aligned(shape), setting.lane_room(layers)
