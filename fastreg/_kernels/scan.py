"""Least squares on shared covariates and one more column, for each of very many columns.

The covariates enter as an orthonormal basis. A row of `basis` is a row's weight times its values
of those functions and of y's residual, padded to whole vectors. A column's gaps are taken out of
the identity, which is safe while its pivots stay large.
"""

import math
from typing import Any

from .jit import kernel
from .lanes import DEFERRED, OK, RANK_DEFICIENT
from .likelihoods import inverse_norm
from .newton import solve_in_place
from .pack import LINE, ROW_STRIDE, misalignment, pack, select_columns
from .simd import (
    LANES,
    Variable,
    any_lane,
    loop,
    minimum,
    multiply_add,
    nan_where,
    select,
    splat,
    sum_lanes,
    traced,
    when,
)
from .vectors import add_multiple, dot

DEPTH = 48  # a float64 has a bit for each row of a panel
STRIDE = DEPTH + LINE
WIDTH = 32  # columns in a panel, which then stays in the first-level cache
ACROSS = 4  # columns in a tile
_VECTORS = 3
_LEAST_SHARE = 1e-4  # of a square, that is left after a subtraction: 11 digits survive


@kernel
def usual_values(first: Any, rows: int, gap: float, out: Any) -> None:
    """By Boyer and Moore's vote among each column's first rows: that of a majority, if any."""
    for j in range(len(out)):
        lead = 0
        for i in range(rows):
            x = first[j, i]
            if abs(x) < math.inf and x != gap:
                out[j] = out[j] if lead else x
                lead += 1 if x == out[j] else -1


@traced()
def _blank_gaps(
    panel: Any, width: Any, codes: Any, weights: Any, bits: Any, squares: Any, gaps: Any
) -> None:
    """Add to each column's weighted squares; `gaps` takes the sum of its gaps' `bits`."""
    for j in loop(0, width):
        column = panel + j * STRIDE
        # Most panels need no more than this. A gap makes the sum NaN.
        parts = [splat(0.0)] * 4
        for k, i in enumerate(range(0, DEPTH, LANES)):
            x = column.load(i)
            weighted = nan_where(x * weights.load(i), x.equals(codes[j]))
            parts[k % 4] = multiply_add(weighted, x, parts[k % 4])
        square = Variable(parts[0] + parts[1] + (parts[2] + parts[3]))
        with when(any_lane(square.value.equals(square.value).equals(0))):
            square.value = found = splat(0.0)
            for i in range(0, DEPTH, LANES):
                x, weight = column.load(i), weights.load(i)
                is_value = x.equals(x) & x.equals(codes[j]).equals(0)
                found += select(is_value, 0.0, bits.load(i))
                column[i] = x = select(is_value & (weight > 0.0), x, 0.0)
                square.value = multiply_add(x * weight, x, square.value)
            gaps[j] = sum_lanes(found)
        squares[j * LANES] = squares.load(j * LANES) + square.value


@traced()
def _add_products(panel: Any, width: Any, basis: Any, size: Any, out: Any) -> None:
    """out[j] += column j times the rows of `basis`, which are `size` long."""
    for first in loop(0, size, _VECTORS * LANES):
        for count in range(1, _VECTORS + 1):
            with when(minimum(size - first, _VECTORS * LANES).equals(count * LANES)):
                for left in loop(0, width, ACROSS):
                    tile = out + (left * size + first)
                    cells = [(j, v * LANES) for j in range(ACROSS) for v in range(count)]
                    sums = {(j, v): Variable(tile.load(j * size + v)) for j, v in cells}
                    for top in loop(0, DEPTH, 2):
                        for i in (top, top + 1):
                            row = basis + (i * size + first)
                            vectors = [row.load(v * LANES) for v in range(count)]
                            for (j, v), cell in sums.items():
                                x = (panel + (left * STRIDE + i))[j * STRIDE]
                                cell.value = multiply_add(x, vectors[v // LANES], cell.value)
                    for (j, v), cell in sums.items():
                        tile[j * size + v] = cell.value


@kernel
def add_products(
    layout: Any, rows: int, frame: Any, basis: Any, weights: Any, bits: Any, room: Any, out: Any
) -> None:
    """For rows from the start of a panel. `frame` has each column's shift, scale and gap.

    `out` has the columns' products, their squares by lanes, and their gaps in each panel as bits.
    """
    products, squares, gaps = out
    work, own = room
    work = work[int(misalignment(work)) :]
    depth = rows if layout[0, ROW_STRIDE] <= 8 else DEPTH  # read in the order of memory
    for first in range(0, rows, depth):
        for left in range(0, frame.shape[1], WIDTH):
            width = WIDTH if left + WIDTH < frame.shape[1] else frame.shape[1] - left
            groups = select_columns(layout, left, left + width, own)
            shift, scale, codes = frame[0, left:], frame[1, left:], frame[2, left:]
            for top in range(first, first + depth if first + depth < rows else rows, DEPTH):
                count = DEPTH if top + DEPTH < rows else rows - top
                pack(own, groups, top, count, shift, scale, work, STRIDE, 0)
                found = gaps[top // DEPTH, left:]
                _blank_gaps(work, width, codes, weights[top:], bits, squares[left], found)
                _add_products(work, width, basis[top], basis.shape[1], products[left])


@kernel
def _take_out_gaps(
    gaps: Any, column: int, basis: Any, weights: Any, y: Any, sums: Any, of_y: Any
) -> int:
    """From the `sums` of the basis, and from y's weight, sum and square. Returns their count."""
    count = 0
    for panel in range(len(gaps)):
        bits = int(gaps[panel, column])
        while bits:
            row = panel * DEPTH + math.frexp(float(bits & -bits))[1] - 1
            bits &= bits - 1
            if weights[row] > 0.0:
                count += 1
                own = basis[row]
                inverse = -1.0 / weights[row]
                for t in range(len(sums)):
                    add_multiple(sums[t], own[t] * inverse, own, len(own))
                for power in range(3):
                    of_y[power] -= weights[row] * y[row] ** power
    return count


@kernel
def solve_columns(
    found: Any, shifts: Any, basis: Any, weights: Any, null: Any, flags: Any, room: Any, out: Any
) -> None:
    """From what `add_products` has `found`, the figures of the intercept and each column.

    The `null` fit has y about its mean, that one's weight, sum and square, the intercept's
    loadings, and then the intercept, the residual sum and the rows that count.
    """
    products, squares, gaps = found
    y, of_all, origin, intercept, residual, n = null
    centred, frequencies = flags
    sums, vectors, of_y = room
    results, sizes, status = out
    rank = len(origin)
    along, of_residual, of_origin = vectors[0], vectors[1], vectors[2]
    lost = 1
    for j in range(len(shifts)):
        if lost:
            for t in range(rank + 1):
                for s in range(sums.shape[1]):
                    sums[t, s] = (s == t) * (1.0 if t < rank else residual)
            for power in range(3):
                of_y[power] = of_all[power]
        lost = _take_out_gaps(gaps, j, basis, weights, y, sums, of_y)
        sizes[j] = n - lost
        status[j] = DEFERRED
        for t in range(rank):
            along[t], of_residual[t], of_origin[t] = products[j, t], sums[rank, t], origin[t]
        if lost:
            smallest = 1.0 if solve_in_place(sums, lost * 0, _LEAST_SHARE, vectors[3]) else 0.0
            for t in range(rank):
                smallest = min(smallest, sums[t, t] ** -2)
            if smallest < _LEAST_SHARE:
                continue
            for vector in (along, of_residual, of_origin):
                inverse_norm(sums, lost * 0, vector)
        left = squares[j] - dot(along, along, rank)
        both = products[j, rank] - dot(along, of_residual, rank)
        slope = both / left if squares[j] else 0.0
        rest = sums[rank, rank] - dot(of_residual, of_residual, rank) - slope * both
        freedom = (of_y[0] if frequencies else sizes[j]) - rank - (squares[j] > 0.0)
        is_flat = squares[j] == 0.0 and products[j, rank] == 0.0
        is_sound = 1e-200 < squares[j] < 1e200 and left > _LEAST_SHARE * squares[j]
        if not ((is_flat or is_sound) and rest > _LEAST_SHARE * residual and freedom > 0.5):
            continue
        status[j] = RANK_DEFICIENT if is_flat else OK
        sigma = math.sqrt(rest / freedom)
        reach = math.nan if is_flat and shifts[j] else shifts[j] + dot(of_origin, along, rank)
        variance = dot(of_origin, of_origin, rank) + reach * reach / (left or 1.0)
        results[j, 0] = intercept + dot(of_origin, of_residual, rank) - slope * reach
        results[j, 1] = math.nan if is_flat else slope
        results[j, 2] = sigma * math.sqrt(variance)
        results[j, 3] = math.nan if is_flat else sigma / math.sqrt(left)
        results[j, 4] = 1 - rest / (of_y[2] - centred * of_y[1] ** 2 / of_y[0])
        results[j, 5] = sigma
        results[j, 6] = freedom
