"""Sums by the levels of categories, in place of products with their dummies."""

import math
from typing import Any

import numpy as np

from .extended import add_product, multiply
from .jit import kernel
from .penalty import minimiser
from .simd import LANES, loop, splat, traced


@kernel
def add_level_totals(cells: Any, weights: Any, values: Any, out: Any) -> None:
    """out[1 + cell] += weight * value, and that times the value. An empty array stands for ones."""
    for i in range(len(cells)):
        weight = weights[i] if len(weights) else 1.0
        at = np.uint32(cells[i] + 1)
        if not len(values):
            out[at, 0] += weight
        elif weight > 0.0:
            out[at, 0] += weight * values[i]
            out[at, 1] += weight * values[i] * values[i]


@traced()
def _add_row(rows: Any, i: Any, factor: Any, rest: Any, out: Any, at: Any, width: Any) -> None:
    """out[at] += rows[i] * (factor + rest), for runs of `width` high parts and as many low ones."""
    source = rows + 2 * width * i
    target = out + 2 * width * at
    for j in loop(0, width, LANES):
        target[j], target[width + j] = add_product(
            target.load(j),
            target.load(width + j),
            source.load(j),
            source.load(width + j),
            splat(factor),
            splat(rest),
        )


@kernel
def add_level_products(
    block: Any,
    count: int,
    weights: Any,
    places: Any,
    found: Any,
    rows: Any,
    by_level: Any,
    crossed: Any,
) -> None:
    """Add the dummies' products with the other columns, and with each other, in double-double.

    The `block` has those columns, then for each of the slots an index into `places`, then for
    each its value. `found` has room for the slots, and `rows` for `count` rows of `by_level`.
    """
    slots = len(found)
    q = block.shape[1] - 2 * slots
    for layer in range(2):
        for j in range(q):
            source = block[layer, j]
            for i in range(count):
                rows[i, layer, j] = source[i]
    for i in range(count):
        weight = weights[i] if len(weights) else 1.0
        for s in range(slots if weight > 0.0 else 0):
            found[s] = a = places[np.uint32(block[0, q + s, i])]
            if a < 0:
                continue
            x, x_low = multiply(block[0, q + slots + s, i], 0.0, weight, 0.0)
            _add_row(rows, i, x, x_low, by_level, a, rows.shape[2])
            for t in range(s + 1):
                if found[t] >= 0:
                    own = crossed[np.uint32(a), np.uint32(found[t])]
                    other = block[0, q + slots + t, i]
                    own[0], own[1] = add_product(own[0], own[1], x, x_low, other, 0.0)


@kernel
def window_totals(
    cells: Any, weights: Any, starts: Any, ages: Any, order: Any, counts: Any, out: Any
) -> None:
    """out[order[i]] takes each cell's weight among the rows from starts[i] to i.

    A weight halves with each unit of `ages`, unless those are empty. `counts` starts as zeros.
    """
    first = 0
    for i in range(len(cells)):
        totals = out[order[i]]
        if starts[i] < i:
            decay = 2.0 ** (ages[i - 1] - ages[i]) if len(ages) else 1.0
            for cell in range(len(totals)):
                totals[cell] = decay * out[order[i - 1], cell]
        for old in range(first, starts[i]):
            if weights[old] > 0.0:
                counts[cells[old]] -= 1
                decay = 2.0 ** (ages[old] - ages[i]) if len(ages) else 1.0
                rest = totals[cells[old]] - decay * weights[old]
                # The count tells whether any row is left, which rounding might hide or feign.
                totals[cells[old]] = (rest if rest > 0.0 else 1e-300) if counts[cells[old]] else 0.0
        first = starts[i]
        counts[cells[i]] += weights[i] > 0.0
        totals[cells[i]] += weights[i]


@kernel
def minimise_slot(
    columns: Any,
    mean: Any,
    theta: Any,
    correlation: Any,
    l1: Any,
    l2: Any,
    positive: bool,
    out: Any,
) -> float:
    """Minimise the elastic net over one slot's `columns`; return the squared change in the fit.

    Before they lose their `mean` those are orthogonal. So given the change in the intercept, each
    has its own minimum, and that change is the root of a rising broken line: Newton's method finds
    it, within a bracket.
    """
    change = moved = 0.0
    low = -math.inf
    high = math.inf
    flattest = 0.1
    for _ in range(100):
        lift = moved = size = 0.0
        slope = 1.0
        for j in columns:
            share = 1.0 / (1.0 + mean[j] * mean[j])
            own = (correlation[j] + change * mean[j]) * share
            out[j] = new = minimiser(theta[j], own, l1[j] * share, l2[j] * share, positive, 0.0)
            lift += mean[j] * (new - theta[j])
            moved += (new - theta[j]) ** 2 / share
            size += abs(mean[j] * new)
            slope -= (new != 0.0) * (1.0 - share) / (1.0 + l2[j] * share)
        moved = moved - lift * lift
        excess = change - lift
        if excess * excess <= 1e-4 * moved or abs(excess) <= 1e-15 * size:
            break
        low, high = (low, change) if excess > 0.0 else (change, high)
        change -= excess / (slope if slope > flattest else flattest)
        change = change if low < change < high else (low + high) / 2
        flattest /= 8
    return moved
