"""A few weighted rows that have the same means and products as many."""

import math
from typing import Any

from .extended import add
from .jit import kernel
from .vectors import add_multiple, dot


@kernel
def _orthogonalise(values: Any, roots: Any, n: int, work: Any, j: int, parts: Any) -> float:
    """Modified Gram-Schmidt for column j about its first value; `roots` is the ones' direction.

    `parts` takes its mean and then its components, both in the unit that is returned.
    """
    z = work[j]
    peak = 0.0
    for i in range(n):
        z[i] = (0.5 * values[0, i] - 0.5 * values[0, 0]) + 0.5 * (values[1, i] - values[1, 0])
        peak = max(peak, abs(z[i]))
    unit = math.ldexp(1.0, max(math.frexp(peak)[1], -1000) - 1)
    inverse = 1.0 / unit
    for i in range(n):
        z[i] *= roots[i] * inverse
    for k in range(j + 1):
        axis = work[k - 1] if k else roots
        parts[k] = dot(z, axis, n)
        add_multiple(z, -parts[k], axis, n)
    parts[j + 1] = math.sqrt(dot(z, z, n))
    inverse = 1.0 / parts[j + 1] if parts[j + 1] > 1e-100 else 0.0
    for i in range(n):
        z[i] *= inverse
    return 2.0 * unit


@kernel
def condense(
    rows: Any,
    weights: Any,
    bounds: Any,
    corners: Any,
    work: Any,
    parts: Any,
    out: Any,
    out_weights: Any,
) -> None:
    """Replace each group of more than q + 1 `rows`, (2, q, rows), by q + 1 of equal weight.

    They are its mean plus its triangular factor times the `corners` of a simplex, (q, q + 1).
    """
    q = rows.shape[1]
    at = 0
    for group in range(len(bounds) - 1):
        first = bounds[group]
        n = bounds[group + 1] - bounds[group]
        if n <= q + 1:
            for i in range(n):
                out_weights[at + i] = weights[first + i]
                for j in range(q):
                    out[0, j, at + i] = rows[0, j, first + i]
                    out[1, j, at + i] = rows[1, j, first + i]
            at += n
            continue
        total = 0.0
        roots = work[q]
        for i in range(n):
            total += weights[first + i]
        for i in range(n):
            roots[i] = math.sqrt(weights[first + i] / total)
        for j in range(q):
            unit = _orthogonalise(rows[:, j, first:], roots, n, work, j, parts)
            for i in range(q + 1):
                value = parts[0]
                for k in range(j + 1):
                    value += parts[k + 1] * corners[k, i]
                out[0, j, at + i], out[1, j, at + i] = add(
                    rows[0, j, first], rows[1, j, first], value * unit, 0.0
                )
                out_weights[at + i] = total / (q + 1)
        at += q + 1
