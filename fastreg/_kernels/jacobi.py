"""Eigenvalues of many small symmetric matrices, one to a vector lane, by Jacobi's rotations.

The method keeps the relative digits of small eigenvalues when the columns differ widely in size.
"""

from typing import Any

from .jit import kernel
from .simd import (
    LANES,
    Variable,
    loop,
    maximum,
    multiply_add,
    select,
    splat,
    sqrt,
    sum_lanes,
    traced,
)

_NEGLIGIBLE = 1e-32  # an entry's square, over the product of the two on its diagonal
_LAST = 1e-18  # a sweep whose entries are all below this leaves only negligible ones
_MOST_SWEEPS = 30


def _turn(a: Any, b: Any, cosine: Any, sine: Any) -> tuple[Any, Any]:
    return multiply_add(cosine, a, -sine * b), multiply_add(sine, a, cosine * b)


@traced(1)
def _sweep(matrix: Any, vectors: Any, p: Any) -> Any:
    """Returns how many entries were large. The rows of `vectors` turn as those of `matrix` do."""
    row = p * LANES
    large = Variable(splat(0.0))
    # Neighbouring rotations share no row, so that their roots and quotients overlap in time.
    for total in loop(1, 2 * p - 2):
        for i in loop(select(total < p, total * 0, total - p + 1), (total + 1) / 2):
            j = total - i
            first, second = matrix + i * row, matrix + j * row
            a, b, both = first.load(i * LANES), second.load(j * LANES), first.load(j * LANES)
            size = maximum(a * b, -(a * b))
            large.value += select(both * both > _LAST * size, splat(1.0), 0.0)
            gap = b - a
            radius = sqrt(multiply_add(gap, gap, 4.0 * both * both))
            tangent = 2.0 * both / select(gap < 0.0, gap - radius, gap + radius)
            tangent = select(both * both > _NEGLIGIBLE * size, tangent, 0.0)
            cosine = 1.0 / sqrt(multiply_add(tangent, tangent, 1.0))
            sine = tangent * cosine
            for k in loop(0, p):
                at = k * LANES
                x, y = _turn(first.load(at), second.load(at), cosine, sine)
                first[at] = matrix[k * row + i * LANES] = x
                second[at] = matrix[k * row + j * LANES] = y
                u, v = i * row + at, j * row + at
                vectors[u], vectors[v] = _turn(vectors.load(u), vectors.load(v), cosine, sine)
            first[i * LANES] = a - tangent * both
            second[j * LANES] = b + tangent * both
            first[j * LANES] = second[i * LANES] = splat(0.0)
    return sum_lanes(large.value)


@kernel
def diagonalise(matrices: Any, work: Any, values: Any) -> None:
    """Replace each matrix by its eigenvectors, as rows. `work` is (2, p, p, LANES)."""
    p = matrices.shape[1]
    for first in range(0, len(matrices), LANES):
        count = LANES if first + LANES < len(matrices) else len(matrices) - first
        for i in range(p):
            for j in range(p):
                for lane in range(LANES):
                    work[0, i, j, lane] = matrices[first + lane, i, j] if lane < count else 0.0
                    work[1, i, j, lane] = i == j
        for _ in range(_MOST_SWEEPS):
            if not _sweep(work[0], work[1], p):
                break
        for lane in range(count):
            for i in range(p):
                values[first + lane, i] = work[0, i, i, lane]
                for j in range(p):
                    matrices[first + lane, i, j] = work[1, i, j, lane]
