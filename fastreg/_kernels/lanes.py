"""Many small least-squares problems, one to a vector lane, in plain or double-double arithmetic.

A *slot* holds one problem, as (layer, side + 1, side) with `side` a whole number of cache lines:
the lower triangle of the sums of products of the shifted [1, X, y], then the shifts as a last row.
A result is the estimates, their standard errors and the `MEASURES`. One with dependent columns also
gets a *general solution*: one solution, then a random combination of its null space.

Errors under decay need a *meat* slot after that one. With precisions w and decay d, the first holds
A = sum(w d z z') and the meat B = sum(w d² z z'), with sum(d) in place of the shifts.
"""

from collections.abc import Iterator
from typing import Any

from . import extended
from .jit import kernel
from .moments import INHERITED, LARGEST_SQUARE, NOISE, noise_floor
from .simd import (
    LANES,
    Pointer,
    Value,
    Variable,
    from_lanes,
    loop,
    maximum,
    multiply_add,
    select,
    splat,
    sqrt,
    traced,
    transpose,
    when,
)

# Those of `fastreg.Status`, and two that ask for another try: in double-double, or on its own.
OK, RANK_DEFICIENT, NOT_CONVERGED, SEPARATED, TOO_FEW_ROWS, DOUBTFUL, DEFERRED = range(7)
# A column's settings, and those of the model.
ROUNDING, L1, L2 = range(3)
INTERCEPT, STANDARDIZE, FREQUENCIES, PENALISED, UNIT_VARIANCE = range(5)
R2, SIGMA, DF_RESID = MEASURES = range(-3, 0)

_PLAIN_LIMIT = 1e4  # of a column's square over what the others leave of it: 11 digits survive
_RIDGE_LIMIT = 1e19  # likewise in double-double, where only the penalty may be left of a column
_VECTORS = 8
Number = tuple[Any, ...]  # one value, or a high and a low one


class _Arithmetic:
    """On numbers whose low parts, if they have any, lie `low` doubles further on."""

    def __init__(self, exact: bool, low: Any) -> None:
        self.exact = exact
        self.offsets = (0, low) if exact else (0,)

    def lift(self, value: Any) -> Number:
        return (splat(value), splat(0.0))[: len(self.offsets)]

    def load(self, at: Pointer) -> Number:
        return tuple(at.load(offset) for offset in self.offsets)

    def store(self, at: Pointer, number: Number) -> None:
        for offset, part in zip(self.offsets, number, strict=True):
            at[offset] = part

    def times(self, a: Number, b: Number) -> Number:
        return extended.multiply(*a, *b) if self.exact else (a[0] * b[0],)

    def add_product(self, c: Number, a: Number, b: Number) -> Number:
        return extended.add_product(*c, *a, *b) if self.exact else (multiply_add(*a, *b, *c),)

    def inverse_root(self, a: Number) -> Number:
        if self.exact:
            return extended.divide(splat(1.0), splat(0.0), *extended.root(*a))
        return (1.0 / sqrt(a[0]),)

    def dot(self, a: Pointer, step: Any, b: Pointer, start: Any, stop: Any) -> Number:
        """Of the vectors a[k * step] and b[k]."""
        total = [Variable(part) for part in self.lift(0.0)]
        for k in loop(start, stop):
            factors = self.load(a + k * step * LANES), self.load(b + k * LANES)
            new = self.add_product(tuple(cell.value for cell in total), *factors)
            for cell, part in zip(total, new, strict=True):
                cell.value = part
        return tuple(cell.value for cell in total)

    def quadratic(self, lower: Pointer, row: Any, v: Pointer, start: Any, stop: Any) -> Number:
        """v' B v, for the lower triangle of B with rows that lie `row` apart."""
        total = [Variable(part) for part in self.lift(0.0)]
        for i in loop(start, stop):
            x = self.load(v + i * LANES)
            below = tuple(2.0 * part for part in self.dot(lower + i * row, 1, v, start, i))
            along = self.add_product(below, self.load(lower + (i * row + i * LANES)), x)
            new = self.add_product(tuple(cell.value for cell in total), along, x)
            for cell, part in zip(total, new, strict=True):
                cell.value = part
        return tuple(cell.value for cell in total)


def _negative(a: Number) -> Number:
    return tuple(-part for part in a)


def _precisions(exact: Value, low: Any) -> Iterator[_Arithmetic]:
    for flag in (False, True):
        with when((exact > 0).equals(flag)):
            yield _Arithmetic(flag, low)


def _add_outer(
    math: _Arithmetic, q: Any, side: Any, z: Any, weight: Number, decay: Number, old: Any, new: Any
) -> None:
    for i in loop(0, q):
        factor = math.times(tuple(splat(z[i + at]) for at in math.offsets), weight)
        for left in loop(0, i + 1, LANES):
            kept = math.times(math.load(old + (i * side + left)), decay)
            math.store(new + (i * side + left), math.add_product(kept, factor, math.load(z + left)))


def _add_sums(
    math: _Arithmetic, q: Any, side: Any, a: Any, factor: Number, b: Any, out: Any
) -> None:
    for i in loop(0, q):
        for at in loop(i * side, i * side + i + 1, LANES):
            math.store(out + at, math.add_product(math.load(b + at), math.load(a + at), factor))


@traced()
def add_row(
    exact: Any,
    q: Any,
    side: Any,
    row: Any,
    stride: Any,
    row_low: Any,
    shift: Any,
    weight: Any,
    decay: Any,
    old: Any,
    work: Any,
    new: Any,
) -> None:
    """Slot `new` = decay * `old` + weight * z z', for z[j] = row[j * stride] - shift[j].

    The row's low parts lie `row_low` further on, unless that is 0. `work` is as large as a slot.
    """
    for math in _precisions(exact, side * (side + 1)):
        for left in loop(0, q, LANES):
            places = [select(left + j < q, left + j, 0) * stride for j in range(LANES)]
            high, lost = extended.two_sum(from_lanes([row[at] for at in places]), -shift.load(left))
            rest = Variable(lost if math.exact else splat(0.0))
            with when(row_low > 0):
                rest.value += from_lanes([row[at + row_low] for at in places])
            z = extended.two_sum(high, rest.value)[: 1 + math.exact]
            math.store(work + left, tuple(select(weight > 0.0, x, 0.0) for x in z))
        _add_outer(math, q, side, work, math.lift(weight), math.lift(decay), old, new)


@traced()
def add_decayed_row(
    exact: Any,
    layers: Any,
    q: Any,
    side: Any,
    row: Any,
    stride: Any,
    row_low: Any,
    shift: Any,
    weight: Any,
    row_decay: Any,
    decay: Any,
    old: Any,
    work: Any,
    new: Any,
) -> None:
    """`add_row` at `row_decay` times its weight, and the same for a meat if there are 4 `layers`.

    The meat's factors are not rounded, since sum(d) nearly cancels after a long gap.
    """
    weight = weight * row_decay
    add_row(exact, q, side, row, stride, row_low, shift, weight, decay, old, work, new)
    size = side * (side + 1)
    with when(layers > 2):
        old = old + 2 * size
        new = new + 2 * size
        total = side * side
        for math in _precisions(exact, size):
            kept = math.lift(decay)
            own = math.lift(select(weight > 0.0, row_decay, 0.0))
            twice_decayed = math.times(math.lift(weight), own)
            _add_outer(math, q, side, work, twice_decayed, math.times(kept, kept), old, new)
            math.store(new + total, math.add_product(own, math.load(old + total), kept))


@traced()
def merge(
    exact: Any, layers: Any, q: Any, side: Any, a: Any, factor: Any, b: Any, out: Any
) -> None:
    """Slot `out` = factor * a + b, with the shifts of b; and any meat likewise."""
    size = side * (side + 1)
    meat = 2 * size
    total = meat + side * side
    for math in _precisions(exact, size):
        kept = math.lift(factor)
        _add_sums(math, q, side, a, kept, b, out)
        with when(layers > 2):
            _add_sums(math, q, side, a + meat, math.times(kept, kept), b + meat, out + meat)
            decays = math.add_product(math.load(b + total), math.load(a + total), kept)
            math.store(out + total, decays)
    for at in loop(side * side, side * side + q, LANES):
        out[at] = b.load(at)


def work_shape(side: int) -> tuple[int, ...]:
    return 2, 2 * side + 1 + _VECTORS, side, LANES


def _emit_transpose(
    math: _Arithmetic, q: Any, side: Any, slots: Any, layers: Any, work: Any
) -> None:
    """Copy one slot for each lane, from slots of so many `layers`, to the start of `work`."""
    size = side * (side + 1)
    for layer, offset in enumerate(math.offsets):
        for i in loop(0, q + 1):
            top = select(i < q, i, side) * side
            for at in loop(top, top + select(i < q, i + 1, q), LANES):
                source = slots + (layer * size + at)
                square = transpose([source.load(lane * layers * size) for lane in range(LANES)])
                for j, vector in enumerate(square):
                    (work + (offset + at * LANES))[j * LANES] = vector


def _emit_sandwich(
    math: _Arithmetic, first: Any, d: Any, side: Any, work: Any, components: Any, variance: Any
) -> tuple[Value, Value]:
    """With the meat in place of the sums, make `variance` the diagonal of A^-1 B A^-1.

    Place 0 takes the intercept's, whose `components` are given, and used up. Returns the residual
    degrees of freedom, sum(d) - trace(A^-1 B), and sum(d).
    """
    row = side * LANES
    inverse = work + (side + 1) * row
    solved = inverse + side * row
    total = math.load(work + side * row)
    freedom = [Variable(part) for part in total]
    for k in loop(first, d):
        leverage = math.quadratic(work, row, inverse + k * row, first, k + 1)
        rest = math.add_product(tuple(cell.value for cell in freedom), leverage, math.lift(-1.0))
        for cell, part in zip(freedom, rest, strict=True):
            cell.value = part
    for j in loop(first, d):
        with when(j > 0):  # the term's components are a column of the inverse factor
            for k in loop(first, d):
                entry = math.load(inverse + (k * row + j * LANES))
                math.store(components + k * LANES, tuple(select(k >= j, x, 0.0) for x in entry))
        size = Variable(splat(0.0))
        for k in loop(first, d):
            x = math.dot(inverse + k * LANES, side, components, k, d)
            math.store(solved + k * LANES, x)
            size.value = multiply_add(x[0] * x[0], work.load(k * row + k * LANES), size.value)
        # Just after a gap of many half-lives, older rows still count in A but are lost in B.
        own = math.quadratic(work, row, solved, first, d)[0]
        variance[j * LANES] = select(own > INHERITED * size.value, own, float("nan"))
    return freedom[0].value, total[0]


def _emit_solve(
    math: _Arithmetic,
    q: Any,
    side: Any,
    slots: Any,
    layers: Any,
    columns: Any,
    model: Any,
    counts: Any,
    work: Any,
    out: Any,
) -> None:
    """Orthogonalise the columns in turn, y last, keeping the `inverse` of their Cholesky factor.

    Column j less its `relation` to the earlier ones is what is left of it. For y that relation is
    the solution, and for a dependent column it shows which terms are aliased.
    """
    _emit_transpose(math, q, side, slots, layers, work)
    d = q - 1
    row = side * LANES
    sums = work
    shifts = work + side * row
    inverse = work + (side + 1) * row
    along, relation, origin, variance, aliased, penalty, squares, origin_components = (
        inverse + (side + k) * row for k in range(_VECTORS)
    )
    centred_fit = model[INTERCEPT] > 0.0
    penalised = model[PENALISED] > 0.0
    first = select(centred_fit, d * 0, 1)
    zero = splat(0.0)
    weight = sums.load()
    count = counts.load()
    rank, worst, origin_variance, origin_aliased, total, biggest = (
        Variable(zero) for _ in range(6)
    )

    def left_of(j: Any) -> tuple[Number, Value, Value, Value, Number]:
        """What is left of column j, its size and floor, its centred square, its value at X = 0."""
        own = sums + j * row
        here = j * LANES
        square = math.load(own + here)
        mean = math.times(math.load(own), math.inverse_root(math.load(sums)))
        centred = math.add_product(square, _negative(mean), mean)[0]
        rounding = columns[3 * j + ROUNDING]
        noise = NOISE * (1.0 + d.to_double() / 16.0)
        floor = noise_floor(
            square[0], centred, shifts.load(here) * rounding, weight, splat(rounding), noise
        )
        spread = select((centred > floor) & (model[STANDARDIZE] > 0.0), centred / weight, 1.0)
        penalty[here] = ridge = columns[3 * j + L2] * spread * counts.load(LANES)
        square = math.add_product(square, math.lift(ridge), math.lift(1.0))
        floor = select(penalised & (j < d), noise * square[0], floor)
        squares[here] = square[0]
        biggest.value = biggest.value + square[0]
        if not math.exact:
            lost = select(model[STANDARDIZE] > 0.0, square[0] / maximum(centred, 1e-300), 0.0)
            worst.value = maximum(select(ridge > 0.0, lost, 0.0), worst.value)
        for k in loop(first, j):
            math.store(along + k * LANES, math.dot(inverse + k * row, 1, own, first, k + 1))
        size = Variable(square[0])
        for k in loop(first, j):
            x = math.dot(inverse + k * LANES, side, along, k, j)
            math.store(relation + k * LANES, x)
            size.value = multiply_add(x[0] * x[0], squares.load(k * LANES), size.value)
        minus = math.lift(-1.0)
        left = math.add_product(square, math.dot(along, 1, along, first, j), minus)
        math.store(origin + here, math.lift(select(j > 0, -shifts.load(here), 1.0)))
        gap = math.add_product(
            math.load(origin + here), math.dot(relation, 1, origin, first, j), minus
        )
        return (
            left,
            size.value,
            maximum(floor, select(j < d, splat(INHERITED), 1e-3 * NOISE) * size.value),
            centred,
            gap,
        )

    solution = out + 2 * (q + 1) * LANES
    null = solution + d * LANES
    if math.exact:  # plain arithmetic leaves dependent columns in doubt
        for j in loop(0, d * LANES, LANES):
            null[j] = zero
    for j in loop(first, d):
        left, size, floor, _, gap = left_of(j)
        free = (left[0] > floor) & (rank.value < select(penalised, splat(1e300), count))
        scale = tuple(select(free, x, 0.0) for x in math.inverse_root(left))
        rank.value += select(free, splat(1.0), 0.0)
        worst.value = maximum(select(left[0] > 16.0 * floor, size / left[0], 1e300), worst.value)
        noise = 64.0 * maximum(left[0], NOISE * size) * origin_variance.value
        moves_origin = free.equals(0) & (gap[0] * gap[0] > noise)
        origin_aliased.value += select(moves_origin, splat(1.0), 0.0)
        if math.exact:
            shift = shifts.load(j * LANES)
            spread = size / weight + shift * shift + gap[0] * gap[0]
            share = sqrt((j.to_double() + 3.141592653589793) / select(spread > 0.0, spread, 1.0))
            null[0] = null.load() + select(moves_origin, share * gap[0], 0.0)
            null[j * LANES] = null.load(j * LANES) + select(free, zero, share)
        step = math.times(gap, scale)
        math.store(origin_components + j * LANES, step)
        origin_variance.value = multiply_add(step[0], step[0], origin_variance.value)
        math.store(inverse + (j * row + j * LANES), scale)
        variance[j * LANES] = scale[0] * scale[0]
        aliased[j * LANES] = select(free, zero, 1.0)
        for k in loop(first * LANES, j * LANES, LANES):
            x = math.load(relation + k)
            known = variance.load(k)
            involved = free.equals(0) & (x[0] * x[0] > floor * known)
            aliased[k] = select(involved, 1.0, aliased.load(k))
            if math.exact:
                with when(k > 0):
                    null[k] = null.load(k) - select(involved, share * x[0], 0.0)
            entry = math.times(_negative(x), scale)
            math.store(inverse + (j * row + k), entry)
            variance[k] = multiply_add(entry[0], entry[0], known)

    unresolved = penalised & (worst.value > _RIDGE_LIMIT)
    left, size, floor, centred, gap = left_of(d)
    worst.value = maximum(select(left[0] > 16.0 * floor, size / left[0], 1e300), worst.value)
    residual = select(left[0] > floor, left[0], 0.0)
    nan = splat(float("nan"))
    freedom = select(model[FREQUENCIES] > 0.0, weight, count) - rank.value
    divisor = Variable(freedom)
    with when(layers > 2):
        _emit_transpose(math, q, side, slots + 2 * side * (side + 1), layers, work)
        divisor.value, decays = _emit_sandwich(
            math, first, d, side, work, origin_components, variance
        )
        origin_variance.value = variance.load()
        worst.value = maximum(
            select(divisor.value > 0.0, decays / divisor.value, 1e300), worst.value
        )
        divisor.value = select(divisor.value > NOISE * decays, divisor.value, nan)
    noise = select((freedom > 0.5) & penalised.equals(0), residual / divisor.value, nan)
    noise = select(model[UNIT_VARIANCE] > 0.0, splat(1.0), noise)
    out[(2 * d + 1) * LANES] = sqrt(noise)
    out[(2 * d + 2) * LANES] = select(penalised, nan, divisor.value)
    for j in loop(LANES, d * LANES, LANES):
        beta = relation.load(j)
        known = aliased.load(j).equals(0.0)
        out[j] = select(known, beta, nan)
        if math.exact:
            solution[j] = beta
        out[d * LANES + j] = select(known, sqrt(noise * variance.load(j)), nan)
        total.value = multiply_add(penalty.load(j) * beta, beta, total.value)
    known = origin_aliased.value.equals(0.0)
    out[0] = select(centred_fit, select(known, -gap[0], nan), zero)
    out[d * LANES] = select(known & centred_fit, sqrt(noise * origin_variance.value), nan)
    whole = select(centred_fit, centred, squares.load(d * LANES))
    out[2 * d * LANES] = select(whole > floor, 1.0 - (residual - total.value) / whole, nan)
    status = select(rank.value < (d - first).to_double(), splat(RANK_DEFICIENT), OK)
    if math.exact:
        solution[0] = select(centred_fit, -gap[0], zero)
        status = select(unresolved, splat(DEFERRED), status)
    else:
        status = select(worst.value < _PLAIN_LIMIT, status, DOUBTFUL)
    in_range = (biggest.value < LARGEST_SQUARE) & (weight > 1.0 / LARGEST_SQUARE)
    out[(2 * d + 3) * LANES] = select(in_range, status, DEFERRED)


@traced()
def _solve(
    exact: Any,
    q: Any,
    side: Any,
    slots: Any,
    layers: Any,
    columns: Any,
    model: Any,
    counts: Any,
    work: Any,
    out: Any,
) -> None:
    for math in _precisions(exact, (2 * side + 1 + _VECTORS) * side * LANES):
        _emit_solve(math, q, side, slots, layers, columns, model, counts, work, out)


@kernel
def solve_slots(
    exact: int,
    room: Any,
    filled: int,
    columns: Any,
    model: Any,
    results: Any,
    status: Any,
    general: Any,
) -> None:
    """Solve the first `filled` slots into results[places].

    `counts` has the rows of each, and then a factor for each one's penalty.
    """
    slots, counts, places, work, solved = room
    _, layers, _, side = slots.shape
    _solve(exact, len(columns), side, slots, layers, columns, model, counts, work, solved)
    for lane in range(filled):
        place = places[lane]
        for k in range(results.shape[1]):
            results[place, k] = solved[k, lane]
        status[place] = solved[results.shape[1], lane]
        if exact and status[place] == RANK_DEFICIENT:
            for k in range(general.shape[1]):
                general[place, k] = solved[2 * len(columns) + 2 + k, lane]


@kernel
def copy_factor(work: Any, lane: int, q: int, out: Any) -> None:
    """After a solve, in as many layers as `out` has: functions of the shifted [1, X, y].

    Its rows are an orthonormal basis, the residual, the shifts, and the intercept's loadings.
    """
    side = work.shape[2]
    vectors = 2 * side + 1
    for layer in range(len(out)):
        for j in range(q - 1):
            for k in range(j + 1):
                out[layer, j, k] = work[layer, side + 1 + j, k, lane]
            out[layer, q - 1, j] = -work[layer, vectors + 1, j, lane]
            out[layer, q + 1, j] = work[layer, vectors + _VECTORS - 1, j, lane]
    out[0, q - 1, q - 1] = 1.0
    for j in range(q):
        out[0, q, j] = work[0, side, j, lane]
