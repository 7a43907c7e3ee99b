"""Each family's loss, slope and curvature as functions of a row's scores."""

from typing import Any

from .elementary import exp, log1p
from .jit import kernel
from .simd import (
    LANES,
    Value,
    Variable,
    loop,
    maximum,
    minimum,
    select,
    splat,
    sum_lanes,
    traced,
    when,
)

LOGISTIC, POISSON, GAMMA, SOFTMAX, SQUARED, HUBER = range(6)
PROBABILITY_ROWS = 56

Derivatives = tuple[Value, Value, Value]


def _logistic(score: Value, y: Value) -> Derivatives:
    # From the smaller of the two probabilities, which never overflows or cancels.
    sign = 1.0 - 2.0 * y
    against = sign * score
    odds = exp(-maximum(score, -score))
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    loss = log1p(odds) + maximum(against, 0.0)
    return loss, sign * select(against > 0.0, larger, smaller), smaller * larger


def _poisson(score: Value, y: Value) -> Derivatives:
    mean = exp(score)
    return mean - y * score, mean - y, mean


def _gamma(score: Value, y: Value) -> Derivatives:
    ratio = y * exp(-score)
    return ratio + score, 1.0 - ratio, ratio


def _squared(score: Value, y: Value) -> Derivatives:
    error = score - y
    return 0.5 * error * error, error, splat(1.0)


def _huber(score: Value, y: Value) -> Derivatives:
    """With a threshold of one. The curvature is that of the parabola which lies above it."""
    error = score - y
    slope = minimum(maximum(error, -1.0), 1.0)
    return slope * (error - 0.5 * slope), slope, 1.0 / maximum(maximum(error, -error), 1.0)


_SINGLE = {LOGISTIC: _logistic, POISSON: _poisson, GAMMA: _gamma, SQUARED: _squared, HUBER: _huber}


def _softmax(
    scores: Any, stride: Any, m: Any, y: Value, weight: Value, probabilities: Any
) -> tuple[Value, Value]:
    """One vector of rows: writes slopes and probabilities; returns loss and mean curvature."""
    top, own = Variable(scores.load()), Variable(splat(0.0))
    for k in loop(0, m):
        score = scores.load(k * stride)
        top.value = maximum(score, top.value)
        own.value = select(y.equals(k.to_double()), score, own.value)
    others, mine = Variable(splat(0.0)), Variable(splat(0.0))
    for k in loop(0, m):
        probabilities[k * stride] = odds = exp(scores.load(k * stride) - top.value)
        chosen = y.equals(k.to_double())
        others.value += select(chosen, 0.0, odds)
        mine.value = select(chosen, odds, mine.value)
    share, spread = 1.0 / (others.value + mine.value), Variable(splat(0.0))
    for k in loop(0, m):
        chosen, p = y.equals(k.to_double()), probabilities.load(k * stride) * share
        probabilities[k * stride] = select(weight > 0.0, p, 0.0)
        slope = select(chosen, -others.value * share, p)  # p - 1 would cancel
        scores[k * stride] = select(weight > 0.0, weight * slope, 0.0)
        spread.value += p * select(chosen, -slope, 1.0 - p)
    loss = log1p(others.value + (mine.value - 1.0)) + (top.value - own.value)
    return loss, spread.value / m.to_double()


@traced(2)
def respond(
    family: Any, scores: Any, stride: Any, m: Any, rows: Any, y: Any, weights: Any, curvature: Any
) -> tuple[Any, Any]:
    """Replace m runs of `scores` by weighted slopes; return the weighted loss and curvature.

    The first run of `curvature` takes each row's weighted curvature, for softmax the mean over
    classes, which is followed by their probabilities. Runs lie `stride` apart, and are padded to
    whole vectors with rows of weight zero.
    """
    total, mass = Variable(splat(0.0)), Variable(splat(0.0))
    for kind in (*_SINGLE, SOFTMAX):
        with when(family.equals(kind)):
            for i in loop(0, rows, LANES):
                weight = weights.load(i)
                counts = weight > 0.0
                if kind == SOFTMAX:
                    probabilities = curvature + (stride + i)
                    loss, bend = _softmax(scores + i, stride, m, y.load(i), weight, probabilities)
                else:
                    loss, slope, bend = _SINGLE[kind](scores.load(i), y.load(i))
                    scores[i] = select(counts, weight * slope, 0.0)
                curvature[i] = bend = select(counts, weight * bend, 0.0)
                total.value += select(counts, weight * loss, 0.0)
                mass.value += bend
    return sum_lanes(total.value), sum_lanes(mass.value)


@kernel
def respond_to_rows(
    family: int, scores: Any, start: int, rows: int, y: Any, weights: Any, curvature: Any
) -> tuple[float, float]:
    """`respond` on stored scores, from row `start`."""
    m, stride = scores.shape
    return respond(
        family, scores[0, start:], stride, m, rows, y[start:], weights[start:], curvature[0, start:]
    )


@traced()
def _normalise(scores: Any, m: Any) -> None:
    for i in loop(0, PROBABILITY_ROWS, LANES):
        column, top, total = scores + i, Variable(scores.load(i)), Variable(splat(0.0))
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
    m, first = out.shape[1], out.shape[1] - scores.shape[1]
    for top in range(0, len(out), PROBABILITY_ROWS):
        source, target = scores[top : top + PROBABILITY_ROWS], out[top:]
        for i in range(len(source)):
            work[0, i] = 0.0
            for k in range(first, m):
                work[k, i] = source[i, k - first]
        _normalise(work, m)
        for i in range(len(source)):
            for k in range(m):
                target[i, k] = work[k, i]
