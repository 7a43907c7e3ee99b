"""Products of columns, each from an earlier product and one more column, and their coefficients."""

from typing import Any

from .extended import add_product, multiply
from .jit import kernel


@kernel
def expand(columns: Any, parents: Any, out: Any) -> None:
    """out[:, k] = columns[:, parents[k, 1]] times out[:, parents[k, 0]], or alone if that is -1.

    Both are (layer, column, row), and a second layer holds low parts.
    """
    rows = out.shape[2]
    for k in range(len(parents)):
        parent = parents[k, 0]
        j = parents[k, 1]
        x = columns[0, j]
        x_low = columns[-1, j]
        high = out[0, k]
        low = out[-1, k]
        earlier = out[0, parent]
        earlier_low = out[-1, parent]
        if parent < 0:
            for i in range(rows):
                low[i], high[i] = x_low[i], x[i]
        elif len(out) == 1:
            for i in range(rows):
                high[i] = earlier[i] * x[i]
        else:
            for i in range(rows):
                high[i], low[i] = multiply(earlier[i], earlier_low[i], x[i], x_low[i])


@kernel
def to_raw(splits: Any, counts: Any, powers: Any, coef: Any, out: Any) -> None:
    """Add to `out` the coefficients of x that the rows of `coef` give to monomials of x + u.

    `splits` and `counts` are the `binomial_terms`, and `powers` holds the monomials of u. All
    numbers are double-double.
    """
    for i in range(len(splits)):
        whole = splits[i, 0]
        own = splits[i, 1]
        rest = splits[i, 2]
        x, x_low = multiply(powers[0, rest], powers[1, rest], counts[i], 0.0)
        for t in range(coef.shape[1]):
            out[0, t, own], out[1, t, own] = add_product(
                out[0, t, own], out[1, t, own], x, x_low, coef[0, t, whole], coef[1, t, whole]
            )


@kernel
def add_constants(shift: Any, coef: Any) -> None:
    """Turn each row of `coef` from a function of z - shift, for y - shift, into one of z for y."""
    d = coef.shape[2]
    for t in range(coef.shape[1]):
        total, low = add_product(coef[0, t, 0], coef[1, t, 0], shift[d + t], 0.0, 1.0, 0.0)
        for j in range(1, d):
            total, low = add_product(total, low, -shift[j], 0.0, coef[0, t, j], coef[1, t, j])
        coef[0, t, 0] = total
        coef[1, t, 0] = low
