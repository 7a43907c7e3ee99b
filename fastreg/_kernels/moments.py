"""Kernels on sums of products.

`values` has shape (2, q, d + 1) for the q columns [1, X, y], of which the first d are the design.
It holds the lower triangle of their products with the design, and each target's square last.
"""

import math
from typing import Any

from .extended import add, add_product, divide, multiply
from .jit import kernel
from .simd import maximum, minimum, traced

SQUARE, CENTRED, FLOOR = range(3)

# Squares in this range leave room for their low parts, and for ratios of columns.
SMALLEST_SQUARE = 2.0**-400
LARGEST_SQUARE = 2.0**400
# A square this many times its centred part wastes digits on a poor shift.
OFF_CENTRE = 2.0**12
# The error of compensated sums, relative to a column's square, with room for its growth.
NOISE = 1e-28
# The error in what is left of a column, relative to the squares of all that was taken out of it.
INHERITED = 1e-27


@kernel
def choose_shift(sample: Any, weights: Any, exact: bool, shift: Any) -> None:
    """A value near each column's centre, and equal to it if the sample is constant.

    An `exact` pass shifts only a column whose sample lies within a factor of two, where
    subtraction leaves no low part to slow the tiles.
    """
    for j in range(1, len(shift)):
        count = 0
        total = 0.0
        first = 0.0
        least = math.inf
        most = -math.inf
        for i in range(sample.shape[2]):
            if len(weights) == 0 or weights[i] > 0.0:
                x = sample[0, j, i]
                first = x if count == 0 else first
                least = x if x < least else least
                most = x if x > most else most
                count = count + 1
                total = total + (x - first)
        mean = first + total / count
        narrow = most - least < abs(least) and most - least < abs(most)
        shift[j] = mean if abs(mean) < math.inf and (narrow or not exact) else 0.0


@traced(1)
def noise_floor(
    square: Any, centred: Any, offset: Any, weight: Any, rounding: Any, noise: Any
) -> Any:
    """The square below which what is left of a column is the rounding of its input or its sums.

    `offset` is the rounding error of its shift. A column holds a spread above one rounding error,
    and one that was computed from others carries a few.
    """
    rounded = offset * offset * weight + rounding * rounding * square
    return maximum(minimum(maximum(0.01 * centred, rounded), 16.0 * rounded), noise * square)


@kernel
def describe(values: Any, shift: Any, exponent: Any, rounding: Any, out: Any) -> bool:
    """Each column's SQUARE, its CENTRED square, and the FLOOR below which a remainder is noise.

    Returns whether all are finite, in range, well centred and above their floor.
    """
    q = values.shape[1]
    d = values.shape[2] - 1
    weight = values[0, 0, 0]
    weight_low = values[1, 0, 0]
    noise = NOISE * (1.0 + d / 16)
    sound = True
    for j in range(q):
        own = j if j < d else d
        square = centred = values[0, j, own]
        if j > 0 and weight > 0.0:
            mean, mean_low = divide(-values[0, j, 0], -values[1, j, 0], weight, weight_low)
            centred, _ = add_product(
                square, values[1, j, own], mean, mean_low, values[0, j, 0], values[1, j, 0]
            )
        offset = math.ldexp(rounding[j] * shift[j], exponent[0] - exponent[j])
        out[SQUARE, j] = square
        out[CENTRED, j] = centred
        out[FLOOR, j] = noise_floor(square, centred, offset, weight, rounding[j], noise)
        sound &= SMALLEST_SQUARE < square < LARGEST_SQUARE and square < OFF_CENTRE * centred
        sound &= centred > noise_floor(square, centred, offset, weight, rounding[j], 0.0)
    return sound


@kernel
def add_transformed(values: Any, factor: Any, move: Any, out: Any) -> None:
    """Add to `out` the sums for the columns factor[i] * z[i] + move[i] * z[0].

    `factor` holds powers of two, and `move` double-double numbers.
    """
    q = values.shape[1]
    d = values.shape[2] - 1
    weight = values[0, 0, 0]
    weight_low = values[1, 0, 0]
    for i in range(q):
        # The new column i times the old column 0.
        mixed, mixed_low = add_product(
            values[0, i, 0] * factor[i],
            values[1, i, 0] * factor[i],
            move[0, i],
            move[1, i],
            weight,
            weight_low,
        )
        for at in range(i + 1 if i < d else d + 1):
            j = at if at < d else i
            high, low = add_product(
                values[0, i, at] * factor[i] * factor[j],
                values[1, i, at] * factor[i] * factor[j],
                move[0, i],
                move[1, i],
                values[0, j, 0] * factor[j],
                values[1, j, 0] * factor[j],
            )
            high, low = add_product(high, low, move[0, j], move[1, j], mixed, mixed_low)
            out[0, i, at], out[1, i, at] = add(out[0, i, at], out[1, i, at], high, low)


@kernel
def to_user_units(
    beta: Any,
    squares: Any,
    shift: Any,
    exponent: Any,
    coef: Any,
    intercept: Any,
    centre: Any,
    level: Any,
) -> bool:
    """Undo shift and scale in the double-double `beta` of shape (2, targets, d).

    `centre` takes the shift of each column that lies far from zero, and `level` the fitted value
    there. Returns whether all results are finite.
    """
    k = beta.shape[1]
    d = beta.shape[2]
    for j in range(1, d):
        offset = math.ldexp(shift[j], exponent[0] - exponent[j])
        centre[j - 1] = shift[j] if offset * offset * squares[0] > 16.0 * squares[j] else 0.0
    finite = True
    for t in range(k):
        at_centre = shift[d + t]
        at_centre_low = 0.0
        rest = 0.0
        rest_low = 0.0
        for j in range(d):
            power = exponent[d + t] - exponent[j]
            high = math.ldexp(beta[0, t, j], power)
            low = math.ldexp(beta[1, t, j], power)
            term, term_low = multiply(high, low, -shift[j] if j else 1.0, 0.0)
            if j and centre[j - 1] != 0.0:
                rest, rest_low = add(rest, rest_low, term, term_low)
            else:
                at_centre, at_centre_low = add(at_centre, at_centre_low, term, term_low)
            if j:
                coef[t, j - 1] = high
        level[t] = at_centre
        intercept[t], _ = add(at_centre, at_centre_low, rest, rest_low)
        finite &= abs(intercept[t]) < math.inf
    return finite


@kernel
def correlations(values: Any, scale: Any, lift: Any, first: int, stop: int, out: Any) -> None:
    """Products of the centred, scaled columns with the design's, after `lift` is added to each.

    `scale`, `lift` and the rows and columns of `out` leave out column 0. The design's part is
    symmetric. One call fills the rows `first` to `stop` of its lower triangle, and their mirror.
    """
    d = values.shape[2] - 1
    weight = values[0, 0, 0]
    weight_low = values[1, 0, 0]
    totals = values[0, 1:, 0].copy()
    totals_low = values[1, 1:, 0].copy()
    for i in range(first, stop):
        mean, mean_low = divide(-totals[i], -totals_low[i], weight, weight_low)
        mean, mean_low = (mean, mean_low) if weight > 0.0 else (0.0, 0.0)
        high = values[0, i + 1, 1:]
        low = values[1, i + 1, 1:]
        row = out[i]
        for j in range(i + 1 if i < d - 1 else d - 1):
            centred, _ = add_product(high[j], low[j], mean, mean_low, totals[j], totals_low[j])
            row[j] = centred * scale[i] * scale[j] + lift[i] * lift[j]
    stop = stop if stop < d - 1 else d - 1
    for top in range(0, stop, 8):  # a cache line at a time
        for i in range(top + 1 if top >= first else first, stop):
            for j in range(top, top + 8 if top + 8 < i else i):
                out[j, i] = out[i, j]


@kernel
def residual_squares(values: Any, target: int, beta: Any, out: Any) -> None:
    """For each row of `beta`, the sum of squares of a target less beta times the design."""
    d = values.shape[2] - 1
    for t in range(len(beta)):
        b = beta[t]
        total = values[0, target, d]
        total_low = values[1, target, d]
        for i in range(d):
            if b[i] != 0.0:
                x = -values[0, target, i]
                x_low = -values[1, target, i]
                high = values[0, i]
                low = values[1, i]
                for j in range(i):
                    if b[j] != 0.0:
                        x, x_low = add_product(x, x_low, high[j], low[j], b[j], 0.0)
                x, x_low = add_product(2 * x, 2 * x_low, high[i], low[i], b[i], 0.0)
                total, total_low = add_product(total, total_low, x, x_low, b[i], 0.0)
        out[t] = total if total > 0.0 else 0.0
