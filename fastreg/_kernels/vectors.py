"""Dot products and updates of contiguous float64 runs."""

from typing import Any

from .jit import kernel
from .simd import LANES, Variable, loop, multiply_add, splat, sum_lanes, traced


def _dots(shared: Any, others: list[Any], length: Any, lanes: int) -> list[Any]:
    whole = length & -lanes
    sums = [Variable(splat(0.0, lanes)) for _ in others]
    for i in loop(0, whole, lanes):
        x = shared.load(i, lanes)
        for other, total in zip(others, sums, strict=True):
            total.value = multiply_add(x, other.load(i, lanes), total.value)
    tails = [Variable(sum_lanes(total.value)) for total in sums]
    for i in loop(whole, length):
        for other, total in zip(others, tails, strict=True):
            total.value = multiply_add(shared[i], other[i], total.value)
    return [total.value for total in tails]


@traced(1)
def dot(a: Any, b: Any, length: Any) -> Any:
    return _dots(a, [b], length, 4 * LANES)[0]


@traced(4)
def four_dots(shared: Any, rows: Any, stride: Any, length: Any) -> Any:
    """`shared` times each of four rows that lie `stride` apart."""
    return _dots(shared, [rows + k * stride for k in range(4)], length, 2 * LANES)


@traced()
def add_multiple(target: Any, factor: Any, source: Any, length: Any) -> None:
    whole = length & -(2 * LANES)
    for lanes, start, stop in ((2 * LANES, 0, whole), (1, whole, length)):
        for i in loop(start, stop, lanes):
            target[i] = multiply_add(source.load(i, lanes), factor, target.load(i, lanes))


@kernel
def inner_product(a: Any, b: Any) -> float:
    return dot(a, b, a.size)


@kernel
def add_scaled(target: Any, factor: float, source: Any) -> None:
    add_multiple(target, factor, source, target.size)
