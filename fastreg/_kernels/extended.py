"""Double-double arithmetic: a number is high + low, good to about 104 bits.

Arrays of such numbers have a leading axis of length two. The functions take scalars or vectors.
"""

from typing import Any

from .jit import kernel
from .simd import LANES, Variable, fma, halves, loop, select, splat, sqrt, traced

Pair = tuple[Any, Any]


@traced(2)
def two_sum(a: Any, b: Any) -> Pair:
    """a + b, and what rounding took from it. NumPy arrays work too."""
    total = a + b
    moved = total - a
    return total, (a - (total - moved)) + (b - moved)


def normalise(high: Any, low: Any) -> Pair:
    """`two_sum` for a `high` that is the larger of the two."""
    total = high + low
    return total, low - (total - high)


@traced(2)
def add(a: Any, a_low: Any, b: Any, b_low: Any) -> Pair:
    total, lost = two_sum(a, b)
    return two_sum(total, lost + (a_low + b_low))


def _product(a: Any, a_low: Any, b: Any, b_low: Any) -> Pair:
    product = a * b
    return product, fma(a_low, b, fma(a, b_low, fma(a, b, -product)))


@traced(2)
def multiply(a: Any, a_low: Any, b: Any, b_low: Any) -> Pair:
    return normalise(*_product(a, a_low, b, b_low))


@traced(2)
def add_product(c: Any, c_low: Any, a: Any, a_low: Any, b: Any, b_low: Any) -> Pair:
    """c + a * b."""
    return add(c, c_low, *_product(a, a_low, b, b_low))


@traced(2)
def divide(a: Any, a_low: Any, b: Any, b_low: Any) -> Pair:
    first = a / b
    return normalise(first, (fma(-first, b, a) + fma(-first, b_low, a_low)) / b)


@traced(2)
def root(a: Any, a_low: Any) -> Pair:
    first = sqrt(a)
    return normalise(first, select(a > 0.0, (fma(-first, first, a) + a_low) / (2.0 * first), 0.0))


@traced(2)
def dot(array: Any, low: Any, a: Any, b: Any, length: Any) -> Pair:
    """The dot product of the runs at offsets a and b, whose low parts lie `low` further on.

    It reads whole vectors, so one run must be padded with zeros.
    """
    total = Variable(splat(0.0))
    rest = Variable(splat(0.0))
    for i in loop(0, length, LANES):
        product, lost = _product(*(array.load(i + at) for at in (a, a + low, b, b + low)))
        total.value, carry = two_sum(total.value, product)
        rest.value += carry + lost
    high = total.value
    rests = rest.value
    while high.lanes > 1:
        high, carry = two_sum(*halves(high))
        first, second = halves(rests)
        rests = carry + (first + second)
    return two_sum(high, rests)


@kernel
def add_block(total: Any, top: int, left: int, block: Any, height: int, width: int) -> None:
    """Add `height` rows and `width` columns of `block` to `total` at (top, left).

    The last column of the one is added to the last of the other. `block` need not have low parts.
    """
    lows = float(len(block) - 1)
    for i in range(height):
        high = total[0, top + i, left:]
        low = total[1, top + i, left:]
        more = block[0, i]
        more_low = block[-1, i]
        for j in range(width):
            high[j], low[j] = add(high[j], low[j], more[j], lows * more_low[j])
        high[-1], low[-1] = add(high[-1], low[-1], more[-1], lows * more_low[-1])
