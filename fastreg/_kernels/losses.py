"""A family's loss, slope and curvature on runs of scores, and the softmax function.

Kernels call a family through its address, so they compile once for all families.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from .elementary import exp
from .jit import callback, kernel
from .simd import (
    LANES,
    Pointer,
    Variable,
    call_address,
    loop,
    maximum,
    select,
    splat,
    sum_lanes,
    traced,
)

PROBABILITY_ROWS = 56


@traced(2)
def respond(
    family: Any, scores: Any, stride: Any, m: Any, rows: Any, y: Any, weights: Any, curvature: Any
) -> tuple[Any, Any]:
    """Replace m runs of `scores` by weighted slopes; return the weighted loss and curvature.

    `family` is a `Family.compiled`. The first run of `curvature` takes each row's weighted
    curvature, for softmax the mean over classes, which is followed by their probabilities. Runs lie
    `stride` apart, and are padded to whole vectors with rows of weight zero.
    """
    totals = Variable(splat(0.0, 2)).pointer
    call_address(family[0], family + 1, stride, m, rows, scores, y, weights, curvature, totals)
    return totals[0], totals[1]


def compile_family(make: Callable[..., Any], n_parameters: int, name: str) -> Any:
    """The code that `respond` calls, for the family that `make` builds from its parameters."""

    @traced()
    def emit(
        parameters: Any,
        stride: Any,
        m: Any,
        rows: Any,
        scores: Any,
        y: Any,
        weights: Any,
        curvature: Any,
        totals: Any,
    ) -> None:
        parameters = Pointer.at(parameters, np.float64)
        scores, y, weights, curvature, totals = map(
            Pointer.at, (scores, y, weights, curvature, totals)
        )
        family = make(*(splat(parameters[k]) for k in range(n_parameters)))
        total_loss = Variable(splat(0.0))
        total_curvature = Variable(splat(0.0))
        for i in loop(0, rows, LANES):
            weight = weights.load(i)
            spare = curvature + (stride + i)
            loss, own = family.respond(scores + i, stride, m, y.load(i), weight, spare)
            curvature[i] = own = select(weight > 0.0, weight * own, 0.0)
            total_loss.value += select(weight > 0.0, weight * loss, 0.0)
            total_curvature.value += own
        totals[0] = sum_lanes(total_loss.value)
        totals[1] = sum_lanes(total_curvature.value)

    def run(
        parameters: int,
        stride: int,
        m: int,
        rows: int,
        scores: int,
        y: int,
        weights: int,
        curvature: int,
        totals: int,
    ) -> None:
        emit(parameters, stride, m, rows, scores, y, weights, curvature, totals)

    return callback(run, name, (numba.int64,) * 9)


@kernel
def respond_to_rows(
    family: Any, scores: Any, start: int, rows: int, y: Any, weights: Any, curvature: Any
) -> tuple[float, float]:
    """`respond` on stored scores, from row `start`."""
    m, stride = scores.shape
    return respond(
        family, scores[0, start:], stride, m, rows, y[start:], weights[start:], curvature[0, start:]
    )


@traced()
def _normalise(scores: Any, m: Any) -> None:
    for i in loop(0, PROBABILITY_ROWS, LANES):
        column = scores + i
        top = Variable(scores.load(i))
        total = Variable(splat(0.0))
        for k in loop(0, m * PROBABILITY_ROWS, PROBABILITY_ROWS):
            top.value = maximum(column.load(k), top.value)
        for k in loop(0, m * PROBABILITY_ROWS, PROBABILITY_ROWS):
            column[k] = odds = exp(column.load(k) - top.value)
            total.value += odds
        share = 1.0 / total.value
        for k in loop(0, m * PROBABILITY_ROWS, PROBABILITY_ROWS):
            column[k] = column.load(k) * share


@kernel
def to_probabilities(scores: Any, work: Any, out: Any) -> None:
    """The softmax of each row. If `out` has one more column, the first score is zero."""
    m = out.shape[1]
    first = out.shape[1] - scores.shape[1]
    for top in range(0, len(out), PROBABILITY_ROWS):
        source = scores[top : top + PROBABILITY_ROWS]
        target = out[top:]
        for i in range(len(source)):
            work[0, i] = 0.0
            for k in range(first, m):
                work[k, i] = source[i, k - first]
        _normalise(work, m)
        for i in range(len(source)):
            for k in range(m):
                target[i, k] = work[k, i]
