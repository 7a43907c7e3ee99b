"""An epoch over chunks. A stream takes them in turn, and partitions are shards."""

import numpy as np

from ..._data.chunks.chunked import Piece
from ..._typing import Array
from ..glm.objective import Objective
from ..glm.scaling import StepScaling
from .epoch import Pass, Plan, run_epoch


def run_chunks(
    objective: Objective,
    scaling: StepScaling,
    plan: Plan,
    beta: Array,
    velocity: Array,
    rng: np.random.Generator | None,
) -> Pass:
    """As `run_epoch`."""
    rows = objective.rows
    penalty = objective.penalty
    seed = None if rng is None else int(rng.integers(2**63))
    in_turn = rows.data.in_order
    state = [beta, velocity]

    def task(part: Piece) -> tuple[Array, Array, Array]:
        n = part.X.n_rows
        share = part.count / rows.data.count
        skipped = min(max((plan.skipped * rows.n - part.start) / n, 0.0), 1.0)
        result = run_epoch(
            Objective(rows.on(part), penalty.times(share)),
            scaling,
            plan._replace(skipped=skipped) if in_turn else plan,
            state[0],
            state[1],
            None if seed is None else np.random.default_rng([seed, part.chunk.number]),
        )
        if in_turn:
            state[:] = result[:2]
        counted = share * (1 - skipped * in_turn)
        tally = (
            counted,
            result.steps * (1.0 if in_turn else share),
            result.loss,
            result.total_curvature,
        )
        with np.errstate(invalid="ignore", over="ignore"):
            return share * np.array(result[:2]), counted * result.average, np.array(tally)

    ends, average, (counted, steps, loss, total_curvature) = rows.data.fold(task)
    last, moving = state if in_turn else ends
    return Pass(
        last,
        moving,
        average / counted if counted else last,
        max(1, int(steps)),
        loss,
        total_curvature,
    )
