"""Kernels on compressed sparse matrices, given as (starts, indices, values)."""

import math
from typing import Any

from .extended import add_product, multiply
from .jit import kernel
from .penalty import minimiser
from .simd import Variable, loop, multiply_add, splat, traced, when

SIDES = 4


@kernel
def frame_columns(starts: Any, values: Any, rows: int, shift: Any, exponent: Any) -> bool:
    """Shift and scale each column exactly, in place. Returns whether all values are finite.

    Only a full column within a factor of two is shifted: no other lies far from zero.
    """
    finite = True
    for j in range(len(shift)):
        column = values[starts[j] : starts[j + 1]]
        least = math.inf
        most = -math.inf
        check = 0.0
        for x in column:
            least = x if x < least else least
            most = x if x > most else most
            check = check + x * 0.0
        finite &= check == 0.0
        if len(column):
            narrow = len(column) == rows and most - least < abs(least) and most - least < abs(most)
            shift[j] = column[0] if narrow else 0.0
            peak = most - shift[j] if most - shift[j] > shift[j] - least else shift[j] - least
            power = math.frexp(peak)[1]
            exponent[j] = -1000 if power < -1000 else power
            scale = math.ldexp(1.0, -exponent[j])
            for k in range(len(column)):
                column[k] = (column[k] - shift[j]) * scale
    return finite


@kernel
def count_extremes(values: Any, limit: float) -> int:
    """Of the values that are not zero: how many are above `limit` or below its reciprocal."""
    count = 0
    for k in range(len(values)):
        size = abs(values[k])
        count += (size > limit) | ((size * limit < 1.0) & (size > 0.0))
    return count


@kernel
def find_ranges(columns: Any, values: Any, out: Any) -> None:
    """out[j] takes the least and the largest finite entry of column j, and their count."""
    for k in range(len(values)):
        x = values[k]
        own = out[columns[k]]
        if abs(x) < math.inf:
            own[0] = x if x < own[0] else own[0]
            own[1] = x if x > own[1] else own[1]
            own[2] += 1.0


@kernel
def add_column_sums(starts: Any, columns: Any, values: Any, weights: Any, out: Any) -> None:
    """Add each column's weighted sum and sum of squares to out[j]."""
    for i in range(len(weights)):
        weight = weights[i]
        if weight > 0.0:
            for k in range(starts[i], starts[i + 1]):
                out[columns[k], 0] += weight * values[k]
                out[columns[k], 1] += weight * values[k] * values[k]


@kernel
def add_row_products(starts: Any, columns: Any, values: Any, weights: Any, out: Any) -> None:
    """Add rows with sorted `columns` to double-double sums laid out as in `moments`."""
    d = out.shape[2] - 1
    for row in range(len(weights)):
        where = columns[starts[row] : starts[row + 1]]
        entries = values[starts[row] :]
        for a in range(len(where)):
            x, x_low = multiply(entries[a], 0.0, weights[row], 0.0)
            high = out[0, where[a]]
            low = out[1, where[a]]
            for b in range(a + 1):
                j = where[b]
                if j >= d:  # among targets only the square is kept
                    high[d], low[d] = add_product(high[d], low[d], x, x_low, entries[a], 0.0)
                    break
                high[j], low[j] = add_product(high[j], low[j], x, x_low, entries[b], 0.0)


@kernel
def weigh_columns(
    starts: Any, rows: Any, values: Any, roots: Any, mean: Any, variance: Any
) -> None:
    """Multiply each row by its root weight, and find the columns' moments. Weights sum to one."""
    for j in range(len(mean)):
        where = rows[starts[j] : starts[j + 1]]
        column = values[starts[j] :]
        centre = covered = spread = 0.0
        for k in range(len(where)):
            column[k] *= roots[where[k]]
            centre += column[k] * roots[where[k]]
            covered += roots[where[k]] ** 2
        for k in range(len(where)):
            spread += (column[k] - centre * roots[where[k]]) ** 2
        rest = 1.0 - covered if len(where) < len(roots) and covered < 1.0 else 0.0
        mean[j] = centre
        variance[j] = spread + rest * centre * centre


@kernel
def copy_columns(
    starts: Any, rows: Any, values: Any, columns: Any, rows_out: Any, values_out: Any
) -> None:
    at = 0
    for j in columns:
        for k in range(starts[j], starts[j + 1]):
            rows_out[at] = rows[k]
            values_out[at] = values[k]
            at += 1


@kernel
def add_columns(starts: Any, rows: Any, values: Any, factors: Any, out: Any) -> None:
    for j in range(len(factors)):
        factor = factors[j]
        if factor != 0.0:
            for k in range(starts[j], starts[j + 1]):
                out[rows[k]] += factor * values[k]


@traced()
def _multiply_column(
    rows: Any, values: Any, first: Any, last: Any, vectors: Any, count: Any, out: Any
) -> None:
    for lanes in (1, SIDES):
        with when((count > 1).equals(lanes > 1)):
            for side in loop(0, count, lanes):
                total = Variable(splat(0.0, lanes))
                for k in loop(first, last):
                    beside = vectors.load(rows[k].widened() * count + side, lanes)
                    total.value = multiply_add(values[k], beside, total.value)
                out[side] = total.value


@kernel
def multiply_columns(starts: Any, rows: Any, values: Any, vectors: Any, out: Any) -> None:
    """out = matrix.T @ vectors, of which there are one or a multiple of SIDES."""
    for j in range(len(out)):
        _multiply_column(rows, values, starts[j], starts[j + 1], vectors, out.shape[1], out[j])


@kernel
def sweep(
    starts: Any,
    rows: Any,
    values: Any,
    scale: Any,
    mean: Any,
    order: Any,
    theta: Any,
    l1: Any,
    l2: Any,
    positive: bool,
    noise: float,
    move: bool,
    residual: Any,
    correlation: Any,
) -> float:
    """One pass of coordinate descent over the columns in `order`; returns the movement's norm.

    Column j stands for scale[j] * values - mean[j] * roots. The residual stands for
    residual[:-1] + residual[-1] * roots, so centring costs nothing. Unless it may `move`, the pass
    only measures `correlation`.
    """
    movement = 0.0
    carried = residual[-1]
    for j in order:
        first = starts[j]
        last = starts[j + 1]
        total = 0.0
        for k in range(first, last):
            total += values[k] * residual[rows[k]]
        correlation[j] = total * scale[j] + carried * mean[j]
        old = theta[j]
        new = minimiser(old, correlation[j], l1[j], l2[j], positive, noise)
        if move and new != old:
            change = (new - old) * scale[j]
            for k in range(first, last):
                residual[rows[k]] -= change * values[k]
            carried += (new - old) * mean[j]
            movement += (new - old) ** 2
            theta[j] = new
    residual[-1] = carried
    return movement**0.5
