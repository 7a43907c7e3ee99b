"""Robust covariances for many problems or targets, as `_inference.sandwich` gives them for one.

`scores` has a run for each function of an orthonormal basis. Runs have room for the rows, the
lags and PADDING more, and there are SPARE more runs than functions.
"""

import math
from typing import Any

from .clusters import window_sums
from .jit import kernel
from .problems import move_layout
from .simd import LANES
from .vectors import four_dots
from .whiten import DEPTH, SATURATED, whiten

PADDING = DEPTH + 2 * LANES
SPARE = 3
VANISHING = 1e-13  # a robust variance this far below the largest is rounding error in the meat
RESTS_ON = 1e-7  # the cosine with a row of leverage 1 above which a combination depends on it


@kernel
def _add_squares(runs: Any, length: int, factor: float, meat: Any) -> None:
    rank = len(meat)
    padded = -(-length // (2 * LANES)) * 2 * LANES
    for t in range(rank):
        for i in range(length, padded):
            runs[t, i] = 0.0
    for a in range(rank):
        for left in range(0, a + 1, 4):
            products = four_dots(runs[a], runs[left], runs.shape[1], padded)
            for b in range(left, left + 4 if left + 4 <= a else a + 1):
                meat[b, a] = meat[a, b] = meat[a, b] + factor * products[b - left]


@kernel
def _cluster_totals(scores: Any, rank: int, codes: Any, places: Any, out: Any) -> int:
    """Returns the number of clusters. `places` has a zero for each code, before and after."""
    count = 0
    for i in range(len(codes)):
        if not places[codes[i]]:
            for t in range(rank):
                out[t, count] = 0.0
            count += 1
            places[codes[i]] = count
        own = places[codes[i]] - 1
        for t in range(rank):
            out[t, own] += scores[t, i]
    for code in codes:
        places[code] = 0
    return count


@kernel
def _add_meat(scores: Any, rows: int, lags: int, codes: Any, room: Any, meat: Any) -> int:
    """Returns the fewest clusters in any way, or 0. A third row of `codes` crosses the others."""
    places, totals = room
    rank = len(meat)
    fewest = 0
    for way in range(len(codes)):
        count = _cluster_totals(scores, rank, codes[way, :rows], places, totals)
        fewest = count if way == 0 or count < fewest else fewest
        _add_squares(totals, count, (1 if way < 2 else -1) * count / (count - 1.0), meat)
    if lags:
        window_sums(scores, rows, lags + 1, len(places[:0]), totals[:rank, : rows + lags])
        _add_squares(totals, rows + lags, 1.0 / (lags + 1), meat)
    elif not len(codes):
        _add_squares(scores, rows, 1.0, meat)
    return fewest


@kernel
def meats_of_targets(
    basis: Any,
    residuals: Any,
    factors: Any,
    lags: int,
    codes: Any,
    scores: Any,
    room: Any,
    out: Any,
) -> None:
    """For targets that share the runs of a `basis`, and `factors` for their rows' scores."""
    rows = len(factors)
    for target in range(len(out)):
        residual = residuals[target]
        for t in range(out.shape[1]):
            own = scores[t]
            function = basis[t]
            for i in range(rows):
                own[i] = function[i] * (residual[i] * factors[i])
        _add_meat(scores, rows, lags, codes, room, out[target])


@kernel
def _loadings(factor: Any, term: int, out: Any) -> float:
    """A term's components in the basis of a `lanes.copy_factor`, and their sum of squares."""
    d = len(out)
    square = 0.0
    for t in range(d):
        out[t] = factor[0, t, term] if term else factor[0, d + 2, t]
        square += out[t] * out[t]
    return square


@kernel
def meats_of_problems(
    layout: Any,
    spans: Any,
    scale: Any,
    factors: Any,
    rows: Any,
    power: int,
    lags: Any,
    room: Any,
    meats: Any,
    clusters: Any,
    undefined: Any,
) -> None:
    """With the number of `clusters`, and the terms that a row of leverage 1 leaves `undefined`.

    `rows` has each row's root of its weight, its share of that for one copy, whether it counts,
    and its codes. `power` is that of 1 - leverage.
    """
    roots, shares, counted, codes = rows
    moved, shift, order, extents, work, scores, single, own_codes, vector, meat_room = room
    d = meats.shape[1]
    for k in range(len(spans)):
        start = spans[k, 0]
        factor = factors[k]
        for j in range(d + 1):
            shift[j] = factor[0, d + 1, j]
        move_layout(layout, start, moved)
        first = len(order[:0])  # a literal would make Numba compile `whiten` again
        whiten(
            moved,
            spans[k, 1] - start,
            shift,
            scale,
            factor,
            order,
            extents,
            d,
            power,
            roots[start:],
            shares[start:],
            work,
            scores,
            first,
        )
        count = 0
        for i in range(spans[k, 1] - start):
            row = start + i
            if not counted[row]:
                continue
            if power and scores[-1, i] >= 1 - SATURATED:
                move_layout(layout, row, moved)
                whiten(
                    moved,
                    first + 1,
                    shift,
                    scale,
                    factor,
                    order,
                    extents,
                    d,
                    first - 1,
                    roots[row:],
                    shares[row:],
                    work,
                    single,
                    first,
                )
                for term in range(d):
                    length = math.sqrt(_loadings(factor, term, vector))
                    product = 0.0
                    for t in range(d):
                        product += vector[t] * single[t, 0]
                    undefined[k, term] |= abs(product) > RESTS_ON * length
            for t in range(d if count < i else 0):
                scores[t, count] = scores[t, i]
            for way in range(len(codes)):
                own_codes[way, count] = codes[way, row]
            count += 1
        clusters[k] = _add_meat(scores, count, lags[k], own_codes, meat_room, meats[k])


@kernel
def term_errors(factors: Any, meats: Any, sigma: Any, vector: Any, out: Any) -> None:
    """Each term's standard error; NaN if its variance vanishes."""
    d = meats.shape[1]
    for k in range(len(meats)):
        largest = sigma[k] * sigma[k]
        for t in range(d):
            largest = meats[k, t, t] if meats[k, t, t] > largest else largest
        for term in range(d):
            square = _loadings(factors[k], term, vector)
            variance = 0.0
            for a in range(term, d):  # the factor is triangular
                row = meats[k, a, a] * vector[a]
                for b in range(term, a):
                    row += 2 * meats[k, a, b] * vector[b]
                variance += row * vector[a]
            sound = variance >= VANISHING * largest * square
            out[k, term] = math.sqrt(variance) if sound else math.nan
