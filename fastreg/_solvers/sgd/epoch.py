"""One pass of mini-batch steps. Shards take their own shuffled rows, and are then averaged."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._data.table import Table, spans
from ..._kernels import gradient, sgd
from ..._kernels.predict import DEPTH
from ..._machine import map_tasks
from ..._typing import Array
from ..glm.objective import Objective
from ..glm.rows import Rows
from ..glm.scaling import StepScaling
from ..glm.sparse_rows import SparseRows

_MOST_SHARDS = 16
# The least that is worth a shard.
_SHARD_STEPS = 400
_SHARD_ENTRIES = 2**19
_CALL_WORK = 2**26  # numbers read or moved in one kernel call, so that Ctrl-C is answered
_MANY_ROWS = 2**18
_REUSE = 4
_BUFFER = 2**20  # numbers, for a table that is read block by block
_PIECE = 512  # and rows


class Plan(NamedTuple):
    rate: float
    batch: int
    momentum: float = 0.0
    skipped: float = 1.0  # the share of the steps before averaging starts
    even: bool = True  # whether a short last batch takes a step that is short too


class Pass(NamedTuple):
    beta: Array
    velocity: Array
    average: Array
    steps: int  # of one shard
    loss: float  # summed over the rows as each was met
    total_curvature: float


def is_lazy(rows: Rows, batch: int) -> bool:
    """Whether moving every column would cost far more than a batch's own entries."""
    if not rows.data.in_memory:
        return rows.is_sparse  # any chunk may be
    return rows.is_sparse and 8 * rows.entries * batch < rows.d * rows.n


def _run_length(rows: Rows, batch: int, shuffled: bool) -> int:
    """Neighbouring rows are read together, as long as a batch still mixes several places."""
    if not shuffled:
        return math.gcd(batch, DEPTH)
    fits = (
        run for run in (DEPTH, 8) if batch % run == 0 and batch >= 4 * run and rows.n >= 512 * run
    )
    return next(fits, 1)


def _in_turn(places: Array, reuse: int, runs: int, n: int) -> Array:
    """Each group of `runs` places, `reuse` times over, a run further on each time."""
    groups = np.append(places, [n] * (-len(places) % runs)).reshape(-1, 1, runs).astype(np.int64)
    starts = (groups + DEPTH * np.arange(reuse)[:, None]).ravel()
    return starts[starts < n]


def _buffers(rows: Rows, pieces: Array, size: int, batch: int) -> Iterator[Table]:
    """Copies of the pieces of `size` rows that start at `pieces`, several batches at a time."""
    whole = math.lcm(size, batch) // size
    count = max(1, _BUFFER // (rows.table.width * size * whole)) * whole
    for first, last in spans(len(pieces), count):
        starts = pieces[first:last].tolist()
        block = np.hstack([rows.table.read(at, min(at + size, rows.n))[0] for at in starts])
        yield Table([block.T], block.shape[1])


def run_epoch(
    objective: Objective,
    scaling: StepScaling,
    plan: Plan,
    beta: Array,
    velocity: Array,
    rng: np.random.Generator | None,
) -> Pass:
    """Without `rng`, one shard takes the rows in order."""
    rows = objective.rows.for_steps()
    m, d = beta.shape
    batch = plan.batch
    run = _run_length(rows, batch, rng is not None)
    shards = 1
    size = run if rows.table.is_direct else _PIECE
    # On many rows a place serves several batches in turn, which lets reading run ahead.
    reuse = _REUSE if size == DEPTH and rng is not None and rows.n >= _MANY_ROWS else 1
    order = np.arange(0, rows.n, size * reuse)
    if rng is not None:
        rng.shuffle(order)
        most = min(
            _MOST_SHARDS, rows.n // (batch * _SHARD_STEPS), rows.entries * m // _SHARD_ENTRIES
        )
        shards = 1 << max(min(most, len(order)).bit_length() - 1, 0)
    rows.require_room(6 * shards)  # each has a state of three, and all are copied to be averaged
    seeds = [None] * shards if rng is None or rows.table.is_direct else rng.spawn(shards)
    columns = np.array(
        [scaling.factor, scaling.mean, *objective.penalty.times(1 / rows.data.count)]
    )
    skipped = float(int(plan.skipped * rows.n / shards / batch))
    numbers = plan.rate, plan.momentum, rows.n / rows.data.count, skipped
    settings = (*map(float, numbers), batch // run, run, batch * plan.even)
    lazy = is_lazy(rows, batch)
    family = rows.family.compiled
    step_work = m * (batch * (DEPTH // run) * rows.entries // rows.n + d * (not lazy) + 1)
    call_runs = max(1, _CALL_WORK // step_work) * (batch // run)

    def task(shard: int) -> tuple[Array, Array]:
        state = np.zeros((3, gradient.padded(m), d))
        tally = np.zeros(3)
        state[sgd.BETA, :m] = beta
        state[sgd.VELOCITY, :m] = velocity
        work = np.zeros(gradient.work_size(rows.table.width, m))
        sums = np.zeros((gradient.padded(m), gradient.padded(d)))
        steps = sgd.dense_steps
        extra = []
        if isinstance(rows, SparseRows):
            steps = sgd.sparse_steps
            extra = [tuple(rows.matrix), np.zeros(d * lazy), np.zeros(d * lazy, np.int64)]
        own = order[shard::shards].copy()
        seed = seeds[shard]
        own = own if reuse == 1 else _in_turn(own, reuse, batch // run, rows.n)
        for table in [rows.table] if rows.table.is_direct else _buffers(rows, own, size, batch):
            starts = own if table is rows.table else np.arange(0, table.n_rows, run)
            if seed is not None:
                seed.shuffle(starts)
            layout = next(table.blocks(0, table.n_rows))[2]
            for first, last in spans(len(starts), call_runs):
                steps(
                    layout,
                    table.n_rows,
                    starts[first:last],
                    rows.shift,
                    rows.scale,
                    family,
                    m,
                    state,
                    columns,
                    settings,
                    work,
                    sums,
                    tally,
                    *extra,
                )
        averaged = tally[sgd.STEPS] - skipped
        state[sgd.TOTAL] = state[sgd.TOTAL] / averaged if averaged > 0 else state[sgd.BETA]
        return state[:, :m], tally

    states, tallies = zip(*map_tasks(task, range(shards), rows.data.threads), strict=True)
    with np.errstate(invalid="ignore", over="ignore"):
        last, moving, average = np.mean(states, axis=0)
        steps, loss, total_curvature = np.sum(tallies, axis=0)
    return Pass(last, moving, average, int(steps) // shards, loss, total_curvature)
