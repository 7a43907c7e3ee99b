"""Sums and solves for many resamples at once, one resample to a vector lane."""

from typing import Any

from .jit import kernel
from .pack import LINE
from .simd import LANES, Variable, loop, multiply_add, select, splat, sqrt, traced
from .whiten import HEIGHT, VECTORS, product_tile

TILE = 32  # resamples side by side; the same on every CPU
DEPTH = 128  # rows whose multipliers stay in the second-level cache
STRIDE = DEPTH + LINE


@traced()
def _form_products(block: Any, gap: Any, rows: Any, pairs: Any, products: Any) -> None:
    runs = [(block + pairs[2 * t] * gap, block + pairs[2 * t + 1] * gap) for t in range(HEIGHT)]
    for i in loop(0, rows, LANES):
        for t, (a, b) in enumerate(runs):
            products[i + t * STRIDE] = a.load(i) * b.load(i)


@traced()
def _add_tile(products: Any, rows: Any, multipliers: Any, out: Any) -> None:
    for lane in loop(0, TILE, VECTORS * LANES):

        def row(i: Any, lane: Any = lane) -> Any:
            return multipliers + (i * TILE + lane)

        for t, at, total in product_tile(products, STRIDE, row, rows):
            (out + lane)[t * TILE + at] = (out + lane).load(t * TILE + at) + total


@kernel
def add_products(block: Any, rows: int, pairs: Any, multipliers: Any, work: Any, out: Any) -> None:
    """out[tile, f] += the sum over i of block[pairs[f], i].prod() * multipliers[tile, i].

    The number of pairs is a multiple of HEIGHT, and `work` has HEIGHT * STRIDE doubles.
    """
    for top in range(0, rows, DEPTH):
        count = DEPTH if top + DEPTH < rows else rows - top
        for first in range(0, len(pairs), HEIGHT):
            _form_products(block[0, top:], block.shape[1], count, pairs[first], work)
            for tile in range(len(out)):
                _add_tile(work, count, multipliers[tile, top], out[tile, first])


@traced()
def _factor(sums: Any, rank: Any, targets: Any, least: Any) -> None:
    for lane in loop(0, TILE, LANES):
        smallest = Variable(splat(1.0))
        for i in loop(0, rank + targets):
            length = select(i < rank, i, rank)
            row = sums + (((length * (length + 1)) / 2 + (i - length) * (rank + 1)) * TILE + lane)
            square = row.load(length * TILE)
            rest = Variable(square)
            for j in loop(0, length):
                above = sums + ((j * (j + 1)) / 2 * TILE + lane)
                x = Variable(row.load(j * TILE))
                for s in loop(0, j):
                    x.value = multiply_add(-row.load(s * TILE), above.load(s * TILE), x.value)
                row[j * TILE] = component = x.value / above.load(j * TILE)
                rest.value = multiply_add(-component, component, rest.value)
            row[length * TILE] = sqrt(select(rest.value > 0.0, rest.value, 0.0))
            # Residuals are measured against their own square, which may be zero.
            share = select(square > 0.0, rest.value / square, 1.0)
            pivot = select(i < rank, rest.value, share)
            smallest.value = select(
                pivot > 0.0, select(pivot < smallest.value, pivot, smallest.value), 0.0
            )
        least[lane] = smallest.value


@traced()
def _substitute(sums: Any, rank: Any, target: Any, out: Any) -> None:
    wanted = sums + ((rank * (rank + 1)) / 2 + target * (rank + 1)) * TILE
    for i in loop(0, rank * TILE, LANES):
        out[i] = wanted.load(i)
    for step in loop(0, rank):
        j = rank - 1 - step
        row = sums + (j * (j + 1)) / 2 * TILE
        for lane in loop(0, TILE, LANES):
            out[j * TILE + lane] = x = out.load(j * TILE + lane) / row.load(j * TILE + lane)
            for s in loop(0, j):
                at = s * TILE + lane
                out[at] = multiply_add(-x, row.load(at), out.load(at))


@kernel
def solve_tiles(sums: Any, least: Any, out: Any) -> None:
    """Solve for out[tile, target, :, lane], replacing `sums` by their Cholesky factors.

    sums[tile, :, lane] holds a lower triangle by rows, then for each target its products with the
    design and its square. `least` takes the smallest pivot, or share of a target's square.
    """
    _, targets, rank, _ = out.shape
    for tile in range(len(out)):
        _factor(sums[tile], rank, targets, least[tile])
        for target in range(targets):
            _substitute(sums[tile], rank, target, out[tile, target])
