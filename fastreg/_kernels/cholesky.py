"""A pivoted Cholesky factorisation in double-double, and its back-substitution."""

from typing import Any

from .extended import add, add_product, divide, dot, multiply, root
from .jit import kernel


@kernel
def eliminate(
    values: Any, floor: Any, first: int, last: int, lower: Any, remaining: Any, order: Any
) -> int:
    """Take pivot steps `first` to `last` on sums laid out as in `moments`; return the next step.

    Each step takes the design column that stands furthest above its `floor`, column 0 first, and
    stops early when none does. lower[:, i, s] is column i's component along step s. `remaining`
    is what is left of each column's square, and -1 once it has been a pivot.
    """
    q = values.shape[1]
    d = values.shape[2] - 1
    stride = lower.shape[2]
    low = q * stride
    for i in range(q if first == 0 else 0):
        own = i if i < d else d
        remaining[0, i] = values[0, i, own]
        remaining[1, i] = values[1, i, own]
    for step in range(first, last):
        pivot = -1
        height = 1.0
        for j in range(d):
            if remaining[0, j] > height * floor[j]:
                pivot = j
                height = remaining[0, j] / floor[j]
                if j == 0:
                    break
        if pivot < 0:
            return step
        order[step] = pivot
        length, length_low = root(remaining[0, pivot], remaining[1, pivot])
        inverse, inverse_low = divide(1.0, 0.0, length, length_low)
        remaining[0, pivot] = -1.0
        for i in range(q):
            if remaining[0, i] != -1.0:
                known, known_low = dot(lower, low, i * stride, pivot * stride, step)
                a, b = (i, pivot) if i > pivot else (pivot, i)
                x, x_low = add(values[0, a, b], values[1, a, b], -known, -known_low)
                x, x_low = multiply(x, x_low, inverse, inverse_low)
                lower[0, i, step] = x
                lower[1, i, step] = x_low
                remaining[0, i], remaining[1, i] = add_product(
                    remaining[0, i], remaining[1, i], x, x_low, -x, -x_low
                )
        lower[0, pivot, step] = length
        lower[1, pivot, step] = length_low
    return last


@kernel
def back_substitute(lower: Any, order: Any, components: Any, noise: Any, out: Any) -> None:
    """Write each row of `components` as a combination of the pivot columns, into `out`.

    `components` is used up. A component within its row's `noise` takes no part.
    """
    for t in range(components.shape[1]):
        high = components[0, t]
        low = components[1, t]
        for step in range(len(order) - 1, -1, -1):
            if abs(high[step]) > noise[t]:
                pivot = order[step]
                row = lower[0, pivot]
                row_low = lower[1, pivot]
                x, x_low = divide(high[step], low[step], row[step], row_low[step])
                out[0, t, pivot] = x
                out[1, t, pivot] = x_low
                for s in range(step):
                    high[s], low[s] = add_product(high[s], low[s], row[s], row_low[s], -x, -x_low)
