"""The elastic net on columns and a target of unit norm.

The objective is |y - Z theta|^2 / 2 + sum(l1 * |theta| + l2 * theta^2 / 2). A column's
`correlation` is its product with the residual.
"""

import math
from typing import Any

from .jit import kernel
from .simd import select, traced

# The rounding error of a correlation, for each unit of 1 + sum(|theta|).
CORRELATION_NOISE = 1e-14
CANCELLING = 1e3  # a coefficient so large comes only from nearly dependent columns
FAINT = 1e-7  # a penalty this small may leave room for columns whose correlation is as near one
HUGE = 1e100  # a penalty that holds any coefficient at zero, and keeps products finite


@traced(1)
def minimiser(theta: Any, correlation: Any, l1: Any, l2: Any, positive: Any, noise: Any) -> Any:
    """The best value of one coordinate. Within `noise` of the threshold, a zero stays zero."""
    free = theta + correlation
    slack = select(theta.equals(0.0), noise, 0.0)
    below = select((free < -(l1 + slack)) & positive.equals(0), free + l1, 0.0)
    return select(free > l1 + slack, free - l1, below) / (1.0 + l2)


@kernel
def duality_gap(
    theta: Any, correlation: Any, l1: Any, l2: Any, positive: bool, residual: float
) -> float:
    """A bound on the objective's excess over its minimum; `residual` is the sum of squares.

    One dual point is the residual, shrunk until no correlation exceeds its threshold by more than
    its rounding error. If every column has an l2 penalty, the residual itself is another.
    """
    size = 1.0
    for j in range(len(theta)):
        size += abs(theta[j])
    shrink = 1.0
    absolute = 0.0
    square = 0.0
    aligned = 0.0
    direct = 0.0
    for j in range(len(theta)):
        absolute += l1[j] * abs(theta[j])
        square += l2[j] * theta[j] * theta[j]
        aligned += theta[j] * correlation[j]
        net = correlation[j] - l2[j] * theta[j]
        net = (net if positive else abs(net)) - CORRELATION_NOISE * size
        if net * shrink > l1[j]:
            shrink = l1[j] / net
        excess = (
            (correlation[j] if positive else abs(correlation[j])) - l1[j] - CORRELATION_NOISE * size
        )
        if excess > 0.0:
            direct += excess * excess / (2 * l2[j]) if l2[j] > 0.0 else math.inf
    direct += absolute + square / 2 - aligned
    gap = (1 - shrink) ** 2 * (residual + square) / 2 + absolute - shrink * (aligned - square)
    gap = direct if direct < gap else gap
    return 0.0 if gap < 0.0 else gap
