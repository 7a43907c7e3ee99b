"""A likelihood and its gradient in one pass: scores, losses and sums while a panel is in cache."""

from typing import Any

from .jit import kernel
from .losses import respond
from .pack import LINE, misalignment, pack
from .predict import DEPTH, STRIDE, TARGETS, multiply_panel
from .simd import (
    LANES,
    REGISTERS,
    Variable,
    from_lanes,
    loop,
    multiply_add,
    select,
    splat,
    sum_lanes,
    traced,
    when,
)

ACROSS = 4  # columns in a tile
_HEIGHT = REGISTERS // 8


@traced()
def add_dots(
    runs: Any, count: Any, panel: Any, width: Any, rows: Any, lower: Any, out: Any, stride: Any
) -> None:
    """out[t * stride + j] += run t times column j, for whole tiles; if `lower`, only to j = t."""
    for height in (1, _HEIGHT):
        with when((count > 1).equals(height > 1)):
            for top in loop(0, count, height):
                for left in loop(0, select(lower, top + height, width), ACROSS):
                    sums = [[Variable(splat(0.0)) for _ in range(ACROSS)] for _ in range(height)]
                    for i in loop(0, rows, LANES):
                        xs = [(panel + (left * STRIDE + i)).load(j * STRIDE) for j in range(ACROSS)]
                        for t, row in enumerate(sums):
                            factor = (runs + (top * STRIDE + i)).load(t * STRIDE)
                            for x, cell in zip(xs, row, strict=True):
                                cell.value = multiply_add(x, factor, cell.value)
                    for t, row in enumerate(sums):
                        target = out + ((top + t) * stride + left)
                        target[0] = target.load(0, ACROSS) + sum_lanes(*(x.value for x in row))


@traced()
def blank_unweighted(panel: Any, width: Any, rows: Any, weights: Any) -> None:
    """Rows of weight zero may hold anything."""
    blanks = Variable(splat(0.0))
    for i in loop(0, rows, LANES):
        blanks.value += select(weights.load(i) > 0.0, splat(0.0), 1.0)
    with when(sum_lanes(blanks.value) > 0.0):
        for j in loop(0, width):
            for i in loop(0, rows, LANES):
                panel[j * STRIDE + i] = select(
                    weights.load(i) > 0.0, panel.load(j * STRIDE + i), 0.0
                )


@traced()
def _add_runs(source: Any, count: Any, rows: Any, out: Any) -> None:
    for t in loop(0, count):
        for i in loop(0, rows, LANES):
            out[t * STRIDE + i] = out.load(t * STRIDE + i) + source.load(t * STRIDE + i)


@traced()
def _copy_runs(source: Any, count: Any, rows: Any, out: Any, stride: Any) -> None:
    for t in loop(0, count):
        for i in loop(0, rows, LANES):
            out[t * stride + i] = source.load(t * STRIDE + i)


@traced()
def scale_runs(source: Any, count: Any, rows: Any, factors: Any, out: Any) -> None:
    for t in loop(0, count):
        for i in loop(0, rows, LANES):
            out[t * STRIDE + i] = source.load(t * STRIDE + i) * factors.load(i)


@traced()
def _gather(effects: Any, cells: Any, values: Any, slots: Any, rows: Any, scores: Any) -> None:
    for slot in loop(0, slots * STRIDE, STRIDE):
        for i in loop(0, rows, LANES):
            found = from_lanes([effects[cells[slot + i + k].to_index()] for k in range(LANES)])
            scores[i] = multiply_add(found, values.load(slot + i), scores.load(i))


@traced()
def _scatter(slopes: Any, cells: Any, values: Any, slots: Any, rows: Any, out: Any) -> None:
    for slot in loop(0, slots * STRIDE, STRIDE):
        for top in loop(0, rows, LANES):
            for i in (top + k for k in range(LANES)):
                at = cells[slot + i].to_index()
                out[at] = multiply_add(slopes[i], values[slot + i], out[at])


@traced()
def _sparse_scores(
    starts: Any, columns: Any, values: Any, rows: Any, level: Any, coef: Any, scores: Any
) -> None:
    for i in loop(0, rows):
        total = Variable(level)
        for k in loop(starts[i], starts[i + 1]):
            total.value = multiply_add(values[k], coef[columns[k].widened()], total.value)
        scores[i] = total.value


@traced(1)
def _add_sparse_rows(
    starts: Any, columns: Any, values: Any, rows: Any, weights: Any, slopes: Any, out: Any
) -> Any:
    """Each times its slope. Returns the sum of those."""
    total = Variable(splat(0.0, 1))
    for i in loop(0, rows):
        slope = slopes[i]
        total.value += slope
        with when(weights[i] > 0.0):
            for k in loop(starts[i], starts[i + 1]):
                at = columns[k].widened()
                out[at] = multiply_add(slope, values[k], out[at])
    return total.value


def padded(count: int) -> int:
    return -(-count // TARGETS) * TARGETS


def work_size(width: int, m: int, hessian: bool = False) -> int:
    return ((1 + hessian) * (width + ACROSS) + 2 * padded(m) + 2) * STRIDE + LINE


@kernel
def add_gradient(
    layout: Any,
    start: int,
    rows: int,
    shift: Any,
    scale: Any,
    family: Any,
    beta: Any,
    m: int,
    work: Any,
    gradient: Any,
    hessian: Any,
    kept: Any,
    first: int,
) -> tuple[float, float]:
    """Add the loss's `gradient` at the m rows of `beta`; return its sum and its curvature's.

    The layout's columns are the design, the weight, y, and either m offsets or none. `beta` and
    the results are `padded`, and `work` starts as zeros. Unless they are empty, the lower triangle
    of a single score's `hessian` is added, and kept[:, first:] takes the scores.
    """
    width = len(shift)
    d = beta.shape[1]
    work = work[int(misalignment(work)) :]
    weights = work[d * STRIDE :]
    y = work[(d + 1) * STRIDE :]
    offsets = work[(d + 2) * STRIDE :]
    scores = work[(width + ACROSS) * STRIDE :]
    curvature = scores[len(beta) * STRIDE :]
    weighted = curvature[(m + 1) * STRIDE :]
    loss = total_curvature = 0.0
    for top in range(0, rows, DEPTH):
        count = DEPTH if top + DEPTH < rows else rows - top
        pack(layout, len(layout), start + top, count, shift, scale, work, STRIDE, 0)
        blank_unweighted(work, d, count, weights)
        multiply_panel(work, d, count, beta, d, m, scores)
        _add_runs(offsets, width - d - 2, count, scores)
        if len(kept):
            _copy_runs(scores, m, count, kept[0, first + top :], kept.shape[1])
        own_loss, own_curvature = respond(family, scores, STRIDE, m, count, y, weights, curvature)
        loss = loss + own_loss
        total_curvature = total_curvature + own_curvature
        add_dots(scores, m, work, d, count, False, gradient, gradient.shape[1])
        if len(hessian):
            scale_runs(work, d, count, curvature, weighted)
            add_dots(weighted, d, work, d, count, True, hessian, hessian.shape[1])
    return loss, total_curvature


@kernel
def add_sparse_gradient(
    layout: Any,
    start: int,
    rows: int,
    shift: Any,
    scale: Any,
    family: Any,
    beta: Any,
    m: int,
    work: Any,
    gradient: Any,
    matrix: Any,
    kept: Any,
    first: int,
) -> tuple[float, float]:
    """`add_gradient` for X as the CSR `matrix`. The layout holds only the design's column 0."""
    starts, columns, values = matrix
    width = len(shift)
    work = work[int(misalignment(work)) :]
    weights = work[STRIDE:]
    y = work[2 * STRIDE :]
    offsets = work[3 * STRIDE :]
    scores = work[(width + ACROSS) * STRIDE :]
    curvature = scores[len(beta) * STRIDE :]
    loss = total_curvature = 0.0
    for top in range(0, rows, DEPTH):
        count = DEPTH if top + DEPTH < rows else rows - top
        bounds = starts[start + top :]
        pack(layout, len(layout), start + top, count, shift, scale, work, STRIDE, 0)
        for t in range(m):
            level = beta[t, 0] * scale[0]
            _sparse_scores(bounds, columns, values, count, level, beta[t, 1:], scores[t * STRIDE :])
        _add_runs(offsets, width - 3, count, scores)
        if len(kept):
            _copy_runs(scores, m, count, kept[0, first + top :], kept.shape[1])
        own_loss, own_curvature = respond(family, scores, STRIDE, m, count, y, weights, curvature)
        loss = loss + own_loss
        total_curvature = total_curvature + own_curvature
        for t in range(m):
            slopes = scores[t * STRIDE :]
            total = _add_sparse_rows(
                bounds, columns, values, count, weights, slopes, gradient[t, 1:]
            )
            gradient[t, 0] += total * scale[0]
    return loss, total_curvature


@kernel
def add_coded_gradient(
    layout: Any,
    start: int,
    rows: int,
    shift: Any,
    scale: Any,
    family: Any,
    beta: Any,
    m: int,
    work: Any,
    gradient: Any,
    levels: Any,
    kept: Any,
    first: int,
) -> tuple[float, float]:
    """`add_gradient` for a design that has dummies too, as a gather and a scatter.

    `levels` has the number of slots, and the m coefficients of each cell. The layout ends with each
    slot's cell, and then each one's value. The cells' gradient follows the `padded` columns'.
    """
    slots, effects = levels
    width = len(shift)
    d = beta.shape[1]
    work = work[int(misalignment(work)) :]
    weights = work[d * STRIDE :]
    y = work[(d + 1) * STRIDE :]
    offsets = work[(d + 2) * STRIDE :]
    cells = work[(width - 2 * slots) * STRIDE :]
    values = work[(width - slots) * STRIDE :]
    scores = work[(width + ACROSS) * STRIDE :]
    curvature = scores[len(beta) * STRIDE :]
    loss = total_curvature = 0.0
    for top in range(0, rows, DEPTH):
        count = DEPTH if top + DEPTH < rows else rows - top
        pack(layout, len(layout), start + top, count, shift, scale, work, STRIDE, 0)
        blank_unweighted(work, d, count, weights)
        blank_unweighted(values, slots, count, weights)
        multiply_panel(work, d, count, beta, d, m, scores)
        for t in range(m):
            _gather(effects[t], cells, values, slots, count, scores[t * STRIDE :])
        _add_runs(offsets, width - 2 * slots - d - 2, count, scores)
        if len(kept):
            _copy_runs(scores, m, count, kept[0, first + top :], kept.shape[1])
        own_loss, own_curvature = respond(family, scores, STRIDE, m, count, y, weights, curvature)
        loss = loss + own_loss
        total_curvature = total_curvature + own_curvature
        add_dots(scores, m, work, d, count, False, gradient, gradient.shape[1])
        for t in range(m):
            out = gradient[t, -(-d // TARGETS) * TARGETS :]
            _scatter(scores[t * STRIDE :], cells, values, slots, count, out)
    return loss, total_curvature
